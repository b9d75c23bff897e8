/* One vector, and the checks that hold this build to one. */
#pragma once

#include "core/grants.h"
#include "core/verify.h"

typedef struct {
    jb_arena *arena;
    const jb_json *file, *json;
    const char *lacks; /* the first member that was asked for in vain, which fails the vector */
} jb_vector;

/* A member of `from`. Where there is none of that kind, or the list is empty, each sets `lacks`
 * and returns something empty, so a check reads freely. */
const jb_json *jb_vector_get(jb_vector *v, const jb_json *from, const char *key, jb_json_kind kind);
const char *jb_vector_text(jb_vector *v, const jb_json *from, const char *key);
uint64_t jb_vector_uint(jb_vector *v, const jb_json *from, const char *key);
jb_id jb_vector_id(jb_vector *v, const jb_json *from, const char *key);
jb_bytes jb_vector_hex(jb_vector *v, const jb_json *from, const char *key);

/* The grants file in a member of the vector, read as a user's would be. */
JB_MUST_USE jb_status jb_vector_grants(jb_vector *v, const char *key, jb_grants *out,
                                       jb_error *err);

/* The file's `test_seed_hex` as a signer; its `host_ids`, `host_id` or else that key as trusted. */
JB_MUST_USE jb_status jb_vector_expect(jb_vector *v, jb_expect *out, jb_error *err);
JB_MUST_USE jb_status jb_vector_signer(jb_vector *v, const jb_signer **out, jb_error *err);

/* Each holds what this build gave against the member `key` of `from`. */
JB_MUST_USE jb_status jb_vector_is_text(jb_vector *v, const jb_json *from, const char *key,
                                        const char *got, jb_error *err);
JB_MUST_USE jb_status jb_vector_is_number(jb_vector *v, const jb_json *from, const char *key,
                                          uint64_t got, jb_error *err);
JB_MUST_USE jb_status jb_vector_is_id(jb_vector *v, const jb_json *from, const char *key, jb_id got,
                                      jb_error *err);
JB_MUST_USE jb_status jb_vector_is_json(jb_vector *v, const jb_json *from, const char *key,
                                        const jb_json *got, jb_error *err);

/* Passes if `status` is a refusal, in `err`, whose text holds the member `key` of `from`. */
JB_MUST_USE jb_status jb_vector_is_refused_for(jb_vector *v, const jb_json *from, const char *key,
                                               jb_status status, jb_error *err);

/* The same for the vector's `reason`, or each of its `reasons`. */
JB_MUST_USE jb_status jb_vector_is_refused(jb_vector *v, jb_status status, jb_error *err);

typedef jb_status jb_vector_check(jb_vector *v, jb_error *err);

/* vector_forms.c */
jb_vector_check jb_vector_jcs, jb_vector_jcs_refused, jb_vector_cbor, jb_vector_cbor_refused,
    jb_vector_grants_form, jb_vector_grants_refused, jb_vector_manifest, jb_vector_manifest_refused;

/* vector_decisions.c */
jb_vector_check jb_vector_storage, jb_vector_network, jb_vector_kv, jb_vector_browser,
    jb_vector_tier, jb_vector_exec;

/* vector_evidence.c */
jb_vector_check jb_vector_receipt, jb_vector_receipt_refused, jb_vector_bundle,
    jb_vector_bundle_refused, jb_vector_report_data, jb_vector_profile_id;

/* vector_chains.c */
jb_vector_check jb_vector_audit, jb_vector_journal, jb_vector_journal_refused, jb_vector_build,
    jb_vector_build_refused;

/* vector_durable.c */
jb_vector_check jb_vector_record, jb_vector_record_refused, jb_vector_snapshot,
    jb_vector_snapshot_refused;

/* vector_flows.c */
jb_vector_check jb_vector_pool, jb_vector_pool_refused, jb_vector_fleet_roots, jb_vector_proof,
    jb_vector_proof_refused;
