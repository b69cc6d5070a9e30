/* The checksum that opens the header of each safetensors file that we write. It counts only in our
 * spelling, with its spaces: a program that changes the tensors and keeps the metadata prints the
 * header anew, and its file is then unsealed, not damaged. gguf_seal.c places it in a GGUF file. */
#ifndef FORMATS_SEAL_H
#define FORMATS_SEAL_H

#include "base/file.h"
#include "formats/weights_source.h"

#define SEAL_START "{\"__metadata__\" : {\"moonlet.checksum\" : \""
enum { SEAL_OFFSET = sizeof SEAL_START - 1, SEAL_END = SEAL_OFFSET + SEAL_DIGITS };

/* A seal is the checksum of the header from SEAL_END on, plus this for each tensor. */
uint64_t seal_share(const tensor_entry *entry, uint64_t checksum);
/* Writes a tensor in its entry's place and dtype, and gives the checksum of those bytes. */
moonlet_status seal_write_tensor(atomic_file *file, const tensor_stream *stream,
                                 const tensor_entry *entry, const moonlet_tensor *from,
                                 uint64_t *checksum, moonlet_error *error);
moonlet_status seal_write(atomic_file *file, int64_t offset, uint64_t seal, moonlet_error *error);
/* Sets the source's `seal` and `header_checksum`. */
moonlet_status seal_find(weights_source *source, const char *header, size_t length,
                         moonlet_error *error);
/* Against the checksums of all the source's tensors. */
moonlet_status seal_check(const weights_source *source, const uint64_t *checksums,
                          moonlet_error *error);
/* Reads through a source that is sealed. */
moonlet_status seal_verify(weights_source *source, moonlet_error *error);
/* Whether the file states these digits. Only its start is read. */
bool seal_is_stated(const char *path, const char *digits);

#endif
