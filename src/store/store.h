/* The state folder: the Supervisor's key, the sequence and the run log. One thread at a time; any
 * number of processes. */
#pragma once

#include "core/id.h"
#include "core/key.h"
#include "keys/custody.h"
#include "keys/secret_terms.h"
#include "keys/trusted.h"

typedef struct jb_store jb_store;

/* Every folder that may hold this user's keys, as it is named, absolute but not resolved: the one
 * in use first, then the default ones. A unit must reach none of them. Touches no file. */
JB_MUST_USE jb_status jb_store_folders(jb_arena *arena, jb_strings *out, jb_error *err);

/* Opens the folder, and makes it on first use. Reads no key. The store lives in `arena`. */
JB_MUST_USE jb_status jb_store_open(jb_arena *arena, jb_store **out, jb_error *err);

/* The same, but makes nothing: a missing folder is JB_E_NOT_FOUND. */
JB_MUST_USE jb_status jb_store_find(jb_arena *arena, jb_store **out, jb_error *err);

const jb_folder *jb_store_folder(const jb_store *store);

/* Opens the lasting part of a jb_id_cache. -1 when it cannot be had, or another could write it. */
int jb_store_id_cache(const jb_store *store, int flags);

/* Hears, a line at a time, of a long wait for the lock and of damage that was repaired. */
typedef JB_PRINTF(1) void jb_notice(const char *format, ...);
void jb_store_on_notice(jb_store *store, jb_notice *notice);

/* Closes its files and wipes the key. Accepts a pointer to NULL. */
void jb_store_drop(jb_store **store);

/* This host's key. A missing one is made if `make` is set, and is otherwise JB_E_NOT_FOUND. A child
 * process does not inherit the key, and must open a store of its own. */
JB_MUST_USE jb_status jb_store_key(jb_store *store, bool make, jb_public_key *out, jb_error *err);

/* That key, for the sealing functions of core. It lasts until the store is dropped. */
JB_MUST_USE jb_status jb_store_signer(jb_store *store, const jb_signer **out, jb_error *err);

/* Where the key is held. It is loaded once jb_store_key has succeeded. */
jb_custody *jb_store_custody(jb_store *store);

/* Adds to the trusted keys. */
JB_MUST_USE jb_status jb_store_trust(jb_store *store, const jb_keys *keys, jb_error *err);

/* jb_secret_file_write and jb_secret_file_remove, under the lock. */
JB_MUST_USE jb_status jb_store_set_secret(jb_store *store, const jb_secret_terms *terms,
                                          jb_bytes value, jb_error *err);
JB_MUST_USE jb_status jb_store_remove_secret(jb_store *store, const char *name, jb_error *err);

/* Loads the key, making it on first use, and finds what would stop a record from being stored, so
 * that a run can be refused before it starts. */
JB_MUST_USE jb_status jb_store_prepare(jb_store *store, jb_error *err);

/* A run's sequence number, and the head of the log just before it (§7.7). */
typedef struct {
    uint64_t sequence;
    jb_id audit_prev;
} jb_log_place;

/* Seals one run. The bundle is JCS, and lives as long as the caller's context. */
typedef jb_status jb_sealer(void *context, const jb_signer *signer, jb_log_place place,
                            jb_bytes *bundle, jb_id *attestation_id, jb_error *err);

/* What the log keeps beside a bundle. None of it is signed, but the bundle commits to `profile`. */
typedef struct {
    const jb_json *profile; /* the profile applied (§7.9) */
    const jb_json *egress;  /* the egress list installed */
    const jb_json *usage;   /* as in the report */
    const jb_json *energy;  /* as in the report */
    const jb_json *denials; /* as in the report */
} jb_run_details;

/* Calls `seal` at most once, and appends the run to the log. `sequence` is the number that was
 * reserved for it, or zero to take the next. After a failure the log is as it was; `seal` may still
 * have produced a bundle. */
JB_MUST_USE jb_status jb_store_record(jb_store *store, uint64_t sequence, jb_sealer *seal,
                                      void *context, const jb_run_details *details, jb_error *err);

/* Takes a number and gives the lock up again, for a run whose receipt must be fixed well before it
 * can be sealed. */
JB_MUST_USE jb_status jb_store_reserve(jb_store *store, uint64_t *sequence, jb_error *err);
