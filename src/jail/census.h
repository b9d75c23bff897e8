/* Counts a unit's memory where no cgroup does: what its processes hold, and what it has put in
 * scratch, memfds and System V objects, which is in no process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct {
    int root, stage, segments, queues; /* borrowed; all but the first may be negative */
    bool deserted;                     /* no process is left */
    /* The unit's lowest process above `pid`, or zero. NULL when /proc shows no others. */
    int (*next_process)(void *context, int pid);
    bool (*share_memory)(void *context, int pid, int other);
    void *context;
} jb_census;

/* A quick count takes a page that forks share once for each. When that could be above `limit_bytes`
 * an exact count follows, so a result above the limit is true. */
JB_MUST_USE bool jb_census_take(const jb_census *census, uint64_t limit_bytes, uint64_t *out);

/* The part of that which is in scratch. */
JB_MUST_USE bool jb_census_scratch(int stage, uint64_t *out);
