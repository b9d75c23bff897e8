#include "core/commitment.h"

#include "core/receipt.h"

enum { UNCHALLENGED = 0x00, CHALLENGED = 0x01, LEAF = 0x00, NODE = 0x01 };

static void hash_tag(blake3_hasher *hasher, uint8_t tag)
{
    jb_hash(hasher, jb_bytes_of(&tag, 1));
}

static jb_status hash_json(jb_arena *arena, blake3_hasher *hasher, const jb_json *value,
                           jb_error *err)
{
    jb_bytes canonical = { 0 };
    JB_TRY(jb_jcs(arena, value, &canonical, err));
    jb_hash_prefixed(hasher, canonical);
    return JB_OK;
}

jb_status jb_profile_id(jb_arena *arena, const char *runtime, const jb_json *profile,
                        const jb_json *egress, jb_id *out, jb_error *err)
{
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    jb_hash_prefixed(&hasher, jb_str(runtime));
    JB_TRY(hash_json(arena, &hasher, profile, err));
    JB_TRY(hash_json(arena, &hasher, egress, err));
    *out = jb_id_finish(&hasher);
    return JB_OK;
}

jb_status jb_report_data(jb_arena *arena, const char *unit_id, const char *receipt_id,
                         const jb_outcome *outcome, const uint8_t *challenge,
                         uint8_t out[JB_REPORT_DATA_BYTES], jb_error *err)
{
    blake3_hasher hasher;
    blake3_hasher_init_derive_key(&hasher, "sandbox/1 run report_data v1");
    jb_hash_prefixed(&hasher, jb_str(unit_id));
    jb_hash_prefixed(&hasher, jb_str(receipt_id));
    JB_TRY(hash_json(arena, &hasher, jb_outcome_json(arena, outcome), err));
    hash_tag(&hasher, challenge ? CHALLENGED : UNCHALLENGED);
    if (challenge)
        jb_hash(&hasher, jb_bytes_of(challenge, JB_CHALLENGE_BYTES));
    blake3_hasher_finalize(&hasher, out, JB_REPORT_DATA_BYTES);
    return JB_OK;
}

jb_id jb_chain_extend(jb_id head, jb_id attestation_id)
{
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    jb_hash(&hasher, jb_bytes_of(head.bytes, sizeof head.bytes));
    jb_hash_id(&hasher, attestation_id);
    return jb_id_finish(&hasher);
}

jb_id jb_fleet_leaf(jb_bytes item, jb_id attestation_id)
{
    jb_id_text id = jb_id_format(attestation_id);
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    hash_tag(&hasher, LEAF);
    jb_hash_prefixed(&hasher, item);
    jb_hash_prefixed(&hasher, jb_str(id.text));
    return jb_id_finish(&hasher);
}

jb_id jb_fleet_node(jb_id left, jb_id right)
{
    jb_id halves[] = { left, right };
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    hash_tag(&hasher, NODE);
    jb_hash(&hasher, jb_bytes_of(halves, sizeof halves));
    return jb_id_finish(&hasher);
}
