/* Warm pools (§15). A pool has slots for one set of terms, and one process that serves it. */
#pragma once

#include "flow/pool/book.h"
#include "flow/pool/terms.h"
#include "store/store.h"

typedef struct {
    const jb_request *request;
    size_t slots;      /* to keep ready; zero for the tier's default */
    jb_notice *notice; /* hears that it is ready, and of each slot that could not be warmed */
} jb_pool_order;

/* Serves until SIGINT, SIGTERM or SIGHUP, and evicts what is left. It fails if the first slot
 * cannot be warmed. It never loads the key, so no slot is made in memory that has held it. */
JB_MUST_USE jb_status jb_pool_serve(jb_arena *arena, const jb_folder *home,
                                    const jb_pool_order *order, jb_error *err);

/* Gets a slot that is as the jail of `plan` would be now, or refuses and says what differs. Waits
 * while the pool warms one. `*jail` is for jb_run_attested, which makes the claim on `*line`. The
 * caller closes that after the run, even after a failure. */
JB_MUST_USE jb_status jb_pool_take(jb_arena *arena, const jb_folder *home,
                                   const jb_request *request, jb_plan *plan, jb_notice *notice,
                                   int *line, jb_jail **jail, jb_error *err);
