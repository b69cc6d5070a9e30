/* Stand-ins for the C library's calls that change the disk. */
#ifndef TESTS_DISK_CALLS_H
#define TESTS_DISK_CALLS_H

#include <stdio.h>

/* A write that meets FAULT_SHORT or FAULT_DEATH does half of its work. FAULT_FULL fails every later
 * write too. */
typedef enum { FAULT_FULL, FAULT_IO, FAULT_SHORT, FAULT_DEATH } fault;

/* From now on, this thread's call number `at` meets the fault. Those that succeed go in `log` as
 * four strings, each after its size: the call, its path, its data or new path, and its offset. */
void calls_watch(FILE *log, long at, fault kind);
/* Gives the number of calls that were still to come before the fault: 0 or less once it was met. */
long calls_unwatch(void);

#endif
