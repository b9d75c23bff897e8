/* The unit of a durable run (§13): what all of its executions have in common. */
#pragma once

#include "core/receipt.h"
#include "core/unit.h"

typedef struct {
    uint8_t nonce[JB_NONCE_BYTES]; /* so that no two runs are one */
    jb_grants grants;              /* without the workspace, whose path is each host's own */
    bool defaults;                 /* they began as the defaults, which give a module Simd */
    jb_strings env, passed;        /* sets, as in a jb_unit */
    jb_unit_mounts mounts;
    bool has_manifest;
    jb_id manifest;
    const char *image; /* with a manifest, the digest that its image had at the start */
} jb_run_unit;

jb_json *jb_run_unit_json(jb_arena *arena, const jb_run_unit *unit);

/* The result borrows from `value`. */
JB_MUST_USE jb_status jb_run_unit_read(jb_arena *arena, const jb_json *value, jb_run_unit *out,
                                       jb_id *grants_id, jb_error *err);

/* Refuses a verified `bundle` whose environment, or whose grants beside those of its workspace, are
 * not the unit's. A module has fewer, since it goes without the system's files. */
JB_MUST_USE jb_status jb_run_unit_covers(jb_arena *arena, const jb_run_unit *unit,
                                         const jb_json *bundle, const jb_grants *attested,
                                         jb_error *err);
