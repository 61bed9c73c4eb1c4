/* How many CPUs this process may use. */
#ifndef NT_BASE_CPU_COUNT_H
#define NT_BASE_CPU_COUNT_H

#include <stddef.h>

/* The lesser of the affinity mask's size and the cgroup quota; at least 1. */
size_t nt_usable_cpus(void);

/* The tightest CPU quota, rounded up, on the cgroups that the file `membership` lists and on their ancestors.
 * `mount` is where the hierarchies are. SIZE_MAX if there is none. */
size_t nt_cgroup_cpu_limit(const char *membership, const char *mount);

#endif
