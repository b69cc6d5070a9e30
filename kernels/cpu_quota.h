#ifndef KERNELS_CPU_QUOTA_H
#define KERNELS_CPU_QUOTA_H

/* The CPUs that this process's cgroups allow, rounded up, or INT_MAX without a quota.
 * `root` is put before /proc and /sys. */
int cpu_quota(const char *root);

#endif
