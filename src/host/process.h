/* What /proc and the kernel's clocks tell of the host's other processes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* Whether `pid` is `ancestor`, or descends from it. */
bool jb_process_within(pid_t pid, pid_t ancestor);

/* Calls `visit` for the process and then for each that descends from it. False when the first has
 * gone, or the kernel lists no children. */
typedef void jb_process_visitor(void *context, pid_t pid);
JB_MUST_USE bool jb_process_tree(pid_t pid, jb_process_visitor *visit, void *context);

/* The CPU time of all of those, and of the children that they have reaped. It can fall for a moment
 * while one is being reaped. */
JB_MUST_USE bool jb_process_tree_cpu_us(pid_t pid, uint64_t *out);

/* Whether `wanted` accepts what one of its descriptors leads to. Those of another user's process
 * cannot be seen. */
bool jb_process_holds(pid_t pid, bool (*wanted)(const char *target, const void *context),
                      const void *context);
