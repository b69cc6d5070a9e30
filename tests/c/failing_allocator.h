/* Stands in for the C library's ways to get memory and threads, in every library of the process,
 * and refuses one request. */
#ifndef TESTS_FAILING_ALLOCATOR_H
#define TESTS_FAILING_ALLOCATOR_H

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The sanitizer calls these before it is ready. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))
#define STAND_IN UNCHECKED __attribute__((visibility("default")))
#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __interceptor_##name
#else
#define REAL(name) __libc_##name
#endif

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *REAL(malloc)(size_t size);
void *REAL(calloc)(size_t count, size_t size);
void *REAL(realloc)(void *block, size_t size);
void *REAL(memalign)(size_t alignment, size_t size);
void REAL(free)(void *block);
/* NOLINTEND(bugprone-reserved-identifier) */

static struct {
  atomic_bool armed, refused;
  atomic_long requests, to_refuse; /* counted from 1 while it is armed */
  atomic_long blocks, pages;       /* that are in use */
  void (*on_request)(long number);
} allocator;

/* The loader, OpenBLAS and libsndfile end the process when they are refused. */
static bool can_be_refused(const void *caller) {
  Dl_info about;
  const char *file = dladdr(caller, &about) ? about.dli_fname : "";
  return !strstr(file, "/ld-") && !strstr(file, "/libopenblas") && !strstr(file, "/libsndfile");
}

UNCHECKED static bool refuses(const void *caller) {
  if (!allocator.armed)
    return false;
  long number = ++allocator.requests;
  if (allocator.on_request)
    allocator.on_request(number);
  if (number != allocator.to_refuse || !can_be_refused(caller))
    return false;
  errno = ENOMEM;
  allocator.refused = true;
  return true;
}

#define REFUSED refuses(__builtin_return_address(0))

#ifdef __SANITIZE_ADDRESS__
/* The sanitizer finds leaks itself. It needs a tail call, to tell the loader's blocks apart. */
#define COUNT(change) (void)0
#else
#define COUNT(change) (allocator.blocks += (change))
#endif

UNCHECKED static void *counted(void *block) {
  COUNT(block != NULL);
  return block;
}

STAND_IN void *malloc(size_t size) {
  return REFUSED ? NULL : counted(REAL(malloc)(size));
}

STAND_IN void *calloc(size_t count, size_t size) {
  return REFUSED ? NULL : counted(REAL(calloc)(count, size));
}

STAND_IN void *realloc(void *block, size_t size) {
  if (REFUSED)
    return NULL;
  return block ? REAL(realloc)(block, size) : counted(REAL(malloc)(size));
}

STAND_IN void *aligned_alloc(size_t alignment, size_t size) {
  return REFUSED ? NULL : counted(REAL(memalign)(alignment, size));
}

STAND_IN int posix_memalign(void **block, size_t alignment, size_t size) {
  return (*block = REFUSED ? NULL : counted(REAL(memalign)(alignment, size))) ? 0 : ENOMEM;
}

STAND_IN char *strdup(const char *text) {
  char *copy = REFUSED ? NULL : counted(REAL(malloc)(strlen(text) + 1));
  return copy ? strcpy(copy, text) : NULL;
}

STAND_IN void free(void *block) {
  COUNT(-(block != NULL));
  REAL(free)(block);
}

static long pages_of(size_t size) {
  return (long)(size + (size_t)getpagesize() - 1) / getpagesize();
}

STAND_IN void *mmap(void *place, size_t size, int access, int flags, int file, off_t offset) {
  void *start = REFUSED ? MAP_FAILED : mmap64(place, size, access, flags, file, offset);
  allocator.pages += start == MAP_FAILED ? 0 : pages_of(size);
  return start;
}

STAND_IN int munmap(void *start, size_t size) {
  allocator.pages -= pages_of(size);
  return (int)syscall(SYS_munmap, start, size);
}

STAND_IN int pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                            void *(*work)(void *), void *context) {
  __typeof__(&pthread_create) create = dlsym(RTLD_NEXT, "pthread_create");
  return REFUSED ? EAGAIN : create(thread, attributes, work, context);
}

#endif
