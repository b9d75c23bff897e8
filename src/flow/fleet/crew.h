/* Runs items as jobs on this host, several at a time. The process must never have loaded a key. */
#pragma once

#include "flow/fleet/terms.h"

typedef struct {
    const jb_fleet_terms *terms;
    const jb_fleet_front *front;
    size_t jobs;
    int scratch_fd,
        output_fd;    /* folders: a stream moves from one to the other, unless it is empty */
    const char *name; /* sets this crew's scratch files apart */

    void *context;
    /* The next item, whose text is in `arena`. */
    jb_status (*next)(void *context, jb_arena *arena, jb_fleet_item *out, jb_error *err);
    /* Takes an item that ran to its end, whatever the outcome. Its output is in place. */
    jb_status (*finished)(void *context, jb_fleet_item item, const jb_job_result *result,
                          jb_error *err);
    void (*idle)(void *context); /* unless NULL, hears that nothing has happened for a while */
} jb_crew;

/* The most jobs at once that this process has descriptors for, and one for each of its processors.
 */
size_t jb_crew_most_jobs(void);
size_t jb_crew_usual_jobs(void);

/* Fails unless every item was finished. It goes on past an item that is refused, but not past many
 * in a row. No job outlasts it. */
JB_MUST_USE jb_status jb_crew_run(const jb_crew *crew, jb_error *err);
