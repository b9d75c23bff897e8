/* What a run must have in common with a slot. */
#pragma once

#include "supervisor/plan.h"

/* What the user chose. A pool is named by its terms' id. */
typedef struct {
    const jb_json *json;
    jb_id id;
    jb_id environment; /* the manifest's id (§14) or, on the host's own system, `id` */
} jb_pool_terms;

JB_MUST_USE jb_status jb_pool_terms_of(jb_arena *arena, const jb_request *request,
                                       const jb_plan *plan, jb_pool_terms *out, jb_error *err);

/* Adds a phrase for each member that differs. `pools` may be any JSON. */
void jb_pool_terms_compare(jb_arena *arena, const jb_json *pools, const jb_json *runs,
                           jb_strings *differences);

/* What those terms came to on this host, as terminated strings of the form "WHAT\nVALUE". A unit
 * inherits the first from whoever builds its jail; the second is that jail. */
enum { JB_POOL_PROCESS, JB_POOL_JAIL, JB_POOL_FACTS };
JB_MUST_USE jb_status jb_pool_facts_of(jb_arena *arena, const jb_plan *plan,
                                       jb_bytes out[JB_POOL_FACTS], jb_error *err);

/* WHAT of the first fact that only one of them has. */
const char *jb_pool_facts_compare(jb_arena *arena, jb_bytes pools, jb_bytes runs);
