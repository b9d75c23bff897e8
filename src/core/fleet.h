/* A fleet record (§16), the entries that it commits to, and the proof of one of them. */
#pragma once

#include "core/fleet_tree.h"
#include "core/verify.h"

#define JB_FLEET_PROFILE "sandbox.fleet/1"
#define JB_FLEET_PROOF_FORMAT "joulebox.fleet-proof/1"
#define JB_FLEET_MARK "{}"
#define JB_FLEET_RECORD_MAX_BYTES (16 * JB_MIB)
#define JB_FLEET_ENTRY_MAX_BYTES (JB_BUNDLE_MAX_BYTES + JB_MIB)

enum {
    JB_FLEET_ITEM_MAX_BYTES = 65536,
    JB_FLEET_MAX_ITEMS = 100000000,
    JB_FLEET_MAX_NODES = 65536
};

typedef struct {
    uint64_t completed, estimated_uj;
} jb_fleet_sums;

/* Another implementation's record may have only the first two. */
typedef struct {
    jb_id root;
    uint64_t count;
    const jb_json *command; /* each unit's argv, with JB_FLEET_MARK for its item; or NULL */
    jb_public_key *nodes;   /* the keys that signed its bundles */
    size_t node_count;
    bool summed;
    jb_fleet_sums sums;
    const jb_public_key *key; /* set by jb_fleet_open: which of the trusted keys signed it */
} jb_fleet;

/* One line of items.jsonl. */
typedef struct {
    jb_bytes item; /* a terminator follows it */
    const jb_json *bundle;
} jb_fleet_entry;

jb_json *jb_fleet_command_json(jb_arena *arena, const jb_strings *argv);

/* Whether a unit's `argv` is `command` with `item` for each mark. */
bool jb_fleet_command_matches(jb_arena *arena, const jb_json *command, const char *item,
                              const jb_json *argv);

/* Counts one item. The energy stops at the largest integer. */
void jb_fleet_sums_add(jb_fleet_sums *sums, const jb_outcome *outcome, uint64_t estimated_uj);

JB_MUST_USE jb_status jb_fleet_seal(jb_arena *arena, const jb_fleet *fleet, const jb_signer *signer,
                                    jb_json **out, jb_error *err);

/* Reads a signed record. Only the second checks the signature, against the expected keys; it is
 * JB_E_NOT_FOUND for a key that is not among them. */
JB_MUST_USE jb_status jb_fleet_peek(jb_arena *arena, const jb_json *record, jb_fleet *out,
                                    jb_error *err);
JB_MUST_USE jb_status jb_fleet_open(jb_arena *arena, const jb_json *record, const jb_expect *expect,
                                    jb_fleet *out, jb_error *err);

JB_MUST_USE jb_status jb_fleet_entry_read(jb_arena *arena, jb_bytes line, jb_fleet_entry *out,
                                          jb_error *err);

/* The leaf of an entry, whose bundle is not verified. */
JB_MUST_USE jb_status jb_fleet_entry_leaf(jb_arena *arena, const jb_fleet_entry *entry, jb_id *out,
                                          jb_error *err);

/* Verifies the bundle of an entry of an opened fleet, and that it ran the fleet's command on the
 * item. The keys are the fleet's nodes, for which its signer vouches, or else the expected ones. */
JB_MUST_USE jb_status jb_fleet_entry_verify(jb_arena *arena, const jb_fleet *fleet,
                                            const jb_fleet_entry *entry, const jb_expect *expect,
                                            const jb_claims **out, jb_error *err);

jb_json *jb_fleet_proof_json(jb_arena *arena, const jb_json *record, const jb_fleet_entry *entry,
                             const jb_fleet_path *path);

typedef struct {
    jb_fleet fleet;
    uint64_t number; /* of the item, from one */
    jb_fleet_entry entry;
    const jb_claims *claims;
} jb_fleet_proven;

JB_MUST_USE jb_status jb_fleet_proof_verify(jb_arena *arena, const jb_json *proof,
                                            const jb_expect *expect, jb_fleet_proven *out,
                                            jb_error *err);
