#include "formats/picture.h"

#include "base/file.h"
#include "formats/exif.h"
#include "formats/png.h"
#include "kernels/integers.h"

#include <errno.h>
#include <setjmp.h>
#include <stb_image.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <jpeglib.h>

#include <jerror.h>

enum { MOST_PIXELS = 1 << 28, LARGEST_FILE = 1 << 30 };

moonlet_status picture_check_size(int64_t width, int64_t height, moonlet_error *error) {
  if (width > 0 && height > 0 && width * height <= MOST_PIXELS)
    return MOONLET_OK;
  return bad_file(error, "an image of %dx%d pixels cannot be read: it must have 1 to %d",
                  (int)width, (int)height, MOST_PIXELS);
}

/* Drops the last channel: alpha, or the inverted black of Adobe's CMYK. */
static void flatten(picture *image, bool is_alpha) {
  int colors = image->channels - 1;
  const uint8_t *from = image->pixels;
  uint8_t *to = image->pixels;
  for (int64_t i = 0; i < (int64_t)image->width * image->height; i++, from++) {
    int last = from[colors];
    for (int c = 0; c < colors; c++)
      // NOLINTNEXTLINE(*.UndefinedBinaryOperatorResult): the decoder has filled it
      *to++ = (uint8_t)((*from++ * last + 127) / 255 + (is_alpha ? 255 - last : 0));
  }
  image->channels = colors;
}

static moonlet_status read_lossless(const uint8_t *file, int size, picture *image,
                                    moonlet_error *error) {
  if (!strncmp((const char *)file, "\x89PNG", 4))
    TRY(png_read(file, (size_t)size, image, error));
  else if (!strncmp((const char *)file, "BM", 2) &&
           bytes_number(file, (size_t)size, 2, 4, false) > (uint32_t)size)
    return bad_file(error, "the image is cut off");
  if (!image->pixels &&
      stbi_info_from_memory(file, size, &image->width, &image->height, &image->channels)) {
    TRY(picture_check_size(image->width, llabs(image->height), error));
    image->pixels =
        stbi_load_from_memory(file, size, &image->width, &image->height, &image->channels, 0);
  }
  if (!image->pixels)
    return bad_file(error, "it is %s", size ? "damaged, or not a PNG, JPEG or BMP image" : "empty");
  if (image->channels % 2 == 0)
    flatten(image, true);
  return MOONLET_OK;
}

/* libjpeg can leave a failed call only by a long jump, which stays within this file. */
typedef struct {
  struct jpeg_decompress_struct decoder;
  struct jpeg_error_mgr handlers;
  jmp_buf escape;
} jpeg_reader;

static void escape(j_common_ptr decoder) {
  longjmp(((jpeg_reader *)decoder)->escape, 1);
}

/* These warnings mean that pixels would be made up. */
static void judge_warning(j_common_ptr decoder, int level) {
  int code = decoder->err->msg_code;
  if (level < 0 && (code == JWRN_JPEG_EOF || code == JWRN_HIT_MARKER ||
                    code == JWRN_HUFF_BAD_CODE || code == JWRN_MUST_RESYNC))
    escape(decoder);
}

static moonlet_status decode_jpeg(struct jpeg_decompress_struct *d, int enough, picture *image,
                                  moonlet_error *error) {
  jpeg_save_markers(d, JPEG_APP0 + 1, 0xffff);
  jpeg_read_header(d, TRUE);
  TRY(picture_check_size(d->image_width, d->image_height, error));
  for (jpeg_saved_marker_ptr m = d->marker_list; m; m = m->next)
    if (m->data_length > 6 && !memcmp(m->data, "Exif\0", 6))
      image->orientation = exif_orientation(m->data + 6, m->data_length - 6);
  d->scale_num = d->scale_denom = 1;
  while (d->scale_denom < 8 &&
         min64(d->image_width, d->image_height) / d->scale_denom / 2 >= enough)
    d->scale_denom *= 2;
  jpeg_start_decompress(d);
  image->width = (int)d->output_width;
  image->height = (int)d->output_height;
  image->channels = d->output_components;
  size_t row_size = (size_t)image->width * (size_t)image->channels;
  if (!(image->pixels = malloc(row_size * d->output_height)))
    return out_of_memory(error);
  while (d->output_scanline < d->output_height)
    jpeg_read_scanlines(d, &(JSAMPROW){image->pixels + row_size * d->output_scanline}, 1);
  if (d->out_color_space == JCS_CMYK)
    flatten(image, false);
  return image->channels == 1 || image->channels == 3 ? MOONLET_OK
                                                      : bad_file(error, "its colours are unknown");
}

static moonlet_status try_jpeg(jpeg_reader *reader, const uint8_t *file, int size, int enough,
                               picture *image, moonlet_error *error) {
  if (setjmp(reader->escape)) {
    char reason[JMSG_LENGTH_MAX];
    reader->handlers.format_message((j_common_ptr)&reader->decoder, reason);
    return bad_file(error, "the image is damaged: %s", reason);
  }
  jpeg_create_decompress(&reader->decoder);
  jpeg_mem_src(&reader->decoder, file, (unsigned long)size);
  return decode_jpeg(&reader->decoder, enough, image, error);
}

static moonlet_status read_jpeg(const uint8_t *file, int size, int enough, picture *image,
                                moonlet_error *error) {
  jpeg_reader reader = {.decoder.err = NULL};
  reader.decoder.err = jpeg_std_error(&reader.handlers);
  reader.handlers.error_exit = escape;
  reader.handlers.emit_message = judge_warning;
  moonlet_status status = try_jpeg(&reader, file, size, enough, image, error);
  jpeg_destroy_decompress(&reader.decoder);
  return status;
}

moonlet_status picture_read(const char *path, int enough, picture *image, moonlet_error *error) {
  *image = (picture){.orientation = 1};
  char *bytes;
  size_t size;
  TRY(file_read_whole(path, LARGEST_FILE, &bytes, &size, error));
  errno = 0;
  moonlet_status status = strncmp(bytes, "\xff\xd8", 2)
                              ? read_lossless((uint8_t *)bytes, (int)size, image, error)
                              : read_jpeg((uint8_t *)bytes, (int)size, enough, image, error);
  if (status != MOONLET_OK && errno == ENOMEM) /* which the decoders report as damage */
    status = out_of_memory(error);
  free(bytes);
  return status == MOONLET_OK ? status : error_within(error, "%s", path);
}
