/* The preimages that bind one thing to another. */
#pragma once

#include "core/id.h"
#include "core/outcome.h"

enum { JB_REPORT_DATA_BYTES = 64 };

/* §7.9: the runtime, the profile that it applied and the egress list that it installed. */
JB_MUST_USE jb_status jb_profile_id(jb_arena *arena, const char *runtime, const jb_json *profile,
                                    const jb_json *egress, jb_id *out, jb_error *err);

/* §7.6. The ids are text. `challenge` is 32 bytes, or NULL when there was none. */
JB_MUST_USE jb_status jb_report_data(jb_arena *arena, const char *unit_id, const char *receipt_id,
                                     const jb_outcome *outcome, const uint8_t *challenge,
                                     uint8_t out[JB_REPORT_DATA_BYTES], jb_error *err);

/* §7.7: the head of the chain after one more attestation. The first head is all zeros. */
jb_id jb_chain_extend(jb_id head, jb_id attestation_id);

/* §16: a leaf, and a node above two subtrees. */
jb_id jb_fleet_leaf(jb_bytes item, jb_id attestation_id);
jb_id jb_fleet_node(jb_id left, jb_id right);
