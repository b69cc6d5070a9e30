#include "base/pages.h"

#include "base/swap_file.h"
#include "kernels/integers.h"
#include "kernels/threads.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { HUGE_PAGE = 2 << 20, MAPPED_GRAIN = 64 << 10 };

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

#ifndef __has_feature
#define __has_feature(name) 0
#endif

/* Sanitizers see only what comes from the heap. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define MAPPED_FROM INT64_MAX
#else
#define MAPPED_FROM (64 << 10)
#endif

/* Starts large blocks on a huge page's boundary, which saves misses in the TLB. */
static void *map(size_t bytes) {
  size_t slack = bytes >= HUGE_PAGE ? HUGE_PAGE : 0;
  bytes = (size_t)round_up((int64_t)bytes, getpagesize());
  char *start =
      mmap(NULL, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    return NULL;
  if (!slack)
    return start;
  size_t before = -(uintptr_t)start & (HUGE_PAGE - 1);
  if (before)
    munmap(start, before);
  munmap(start + before + bytes, slack - before);
  madvise(start + before, bytes, MADV_HUGEPAGE);
  return start + before;
}

void pages_prefer_huge(void *block, int64_t bytes) {
  int64_t before = (int64_t)(-(uintptr_t)block & (HUGE_PAGE - 1));
  if (bytes - before >= HUGE_PAGE)
    madvise((char *)block + before, (size_t)(bytes - before) / HUGE_PAGE * HUGE_PAGE,
            MADV_HUGEPAGE);
}

moonlet_status pages_new(int64_t bytes, void **block, moonlet_error *error) {
  size_t size = (size_t)round_up(max64(bytes, 1), CACHE_LINE);
  *block = bytes >= MAPPED_FROM ? map(size)
                                : aligned_alloc(size % SWAP_BLOCK ? CACHE_LINE : SWAP_BLOCK, size);
  if (!*block)
    return fail(error, MOONLET_NO_MEMORY, "out of memory for %s", BYTES_TEXT(bytes));
  if (bytes < MAPPED_FROM)
    memset(*block, 0, size);
  return MOONLET_OK;
}

typedef struct {
  char *start;
  int64_t bytes;
} region;

static void touch_share(void *context, worker self) {
  const region *whole = context;
  span share =
      worker_share(self, whole->bytes, whole->bytes >= HUGE_PAGE ? HUGE_PAGE : MAPPED_GRAIN);
  /* Only a hint: older kernels refuse it. */
  madvise(whole->start + share.begin, (size_t)(share.end - share.begin), MADV_POPULATE_WRITE);
}

void pages_touch(void *block, int64_t bytes) {
  if (bytes >= MAPPED_FROM)
    threads_run(bytes / 16, touch_share, &(region){block, bytes});
}

void pages_free(void *block, int64_t bytes) {
  if (block && bytes >= MAPPED_FROM)
    munmap(block, (size_t)bytes);
  else
    free(block);
}

void pages_trim_heap(void) {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}
