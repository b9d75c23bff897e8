/* Work of many runs: classes C9 and C10. */
#include "conformance/vector.h"
#include "core/fleet.h"
#include "core/signed.h"
#include "core/warm_account.h"

/* `result` gets the name of the member that holds `*value`, if the step has a result. */
static jb_status act(jb_vector *v, const jb_json *step, jb_warm_account *account,
                     const char **result, uint64_t *value, jb_error *err)
{
    jb_bytes what = jb_str(jb_vector_text(v, step, "do"));
    if (jb_bytes_are(what, "advance"))
        return jb_warm_advance(account, jb_vector_uint(v, step, "at_us"), err);
    if (jb_bytes_are(what, "warm")) {
        *result = "slot";
        return jb_warm_add(account, jb_vector_uint(v, step, "power_uw"), value, err);
    }
    uint64_t slot = jb_vector_uint(v, step, "slot");
    if (jb_bytes_are(what, "work"))
        return jb_warm_work(account, slot, jb_vector_uint(v, step, "energy_uj"), err);
    *result = "idle_uj";
    if (jb_bytes_are(what, "claim"))
        return jb_warm_claim(account, slot, jb_vector_id(v, step, "environment"), value, err);
    if (jb_bytes_are(what, "evict"))
        return jb_warm_evict(account, slot, value, err);
    v->lacks = "do";
    return JB_OK;
}

static jb_status take_step(jb_vector *v, const jb_json *step, jb_warm_account *account,
                           jb_error *err)
{
    const char *result = NULL;
    uint64_t value = 0;
    jb_status status = act(v, step, account, &result, &value, err);
    if (jb_json_get(step, "refused"))
        status = jb_vector_is_refused_for(v, step, "refused", status, err);
    else if (status == JB_OK && result)
        status = jb_vector_is_number(v, step, result, value, err);
    JB_TRY(status);
    JB_TRY(jb_vector_is_number(v, step, "drawn_uj", account->drawn_uj, err));
    JB_TRY(jb_vector_is_number(v, step, "claimed_uj", account->claimed_uj, err));
    JB_TRY(jb_vector_is_number(v, step, "overhead_uj", account->overhead_uj, err));
    return jb_vector_is_number(v, step, "pending_uj", jb_warm_pending_uj(account), err);
}

static jb_status open_account(jb_vector *v, jb_warm_account *out, jb_error *err)
{
    jb_expect expect;
    jb_signed opened;
    JB_TRY(jb_vector_expect(v, &expect, err));
    JB_TRY(jb_signed_open(v->arena, jb_vector_get(v, v->json, "account", JB_JSON_OBJECT),
                          expect.keys, expect.key_count, &opened, err));
    return jb_warm_account_read(opened.core, out, err);
}

static jb_status seals_alike(jb_vector *v, const jb_warm_account *account, jb_error *err)
{
    const jb_signer *signer = NULL;
    jb_json *sealed = NULL;
    jb_id id;
    JB_TRY(jb_vector_signer(v, &signer, err));
    JB_TRY(jb_signed_seal(v->arena, jb_warm_account_json(v->arena, account), signer, &sealed, &id,
                          err));
    JB_TRY(jb_vector_is_json(v, v->json, "account", sealed, err));
    return jb_vector_is_id(v, v->json, "id", id, err);
}

jb_status jb_vector_pool(jb_vector *v, jb_error *err)
{
    jb_warm_account account = { .environment = jb_vector_id(v, v->file, "environment"),
                                .terms_id = jb_vector_id(v, v->file, "terms_id") };
    size_t number = 0;
    JB_JSON_EACH(step, jb_vector_get(v, v->json, "steps", JB_JSON_ARRAY)) {
        number++;
        JB_TRY_IN(take_step(v, step, &account, err), err, "step %zu", number);
    }
    JB_TRY(seals_alike(v, &account, err));
    JB_TRY(open_account(v, &account, err));
    return seals_alike(v, &account, err);
}

jb_status jb_vector_pool_refused(jb_vector *v, jb_error *err)
{
    jb_warm_account account;
    return jb_vector_is_refused(v, open_account(v, &account, err), err);
}

jb_status jb_vector_fleet_roots(jb_vector *v, jb_error *err)
{
    jb_json *roots = jb_json_object(v->arena);
    jb_fleet_tree tree = { 0 };
    JB_JSON_EACH(leaf, jb_vector_get(v, v->json, "leaves", JB_JSON_ARRAY)) {
        jb_fleet_tree_add(&tree, jb_fleet_leaf(jb_str(jb_vector_text(v, leaf, "item")),
                                               jb_vector_id(v, leaf, "attestation_id")));
        jb_json_put(roots, jb_arena_format(v->arena, "%llu", (unsigned long long)tree.count),
                    jb_id_json(v->arena, jb_fleet_tree_root(&tree)));
    }
    return jb_vector_is_json(v, v->json, "root_of_first", roots, err);
}

jb_status jb_vector_proof(jb_vector *v, jb_error *err)
{
    jb_expect expect;
    jb_fleet_proven proven;
    JB_TRY(jb_vector_expect(v, &expect, err));
    return jb_fleet_proof_verify(v->arena, jb_vector_get(v, v->json, "proof", JB_JSON_OBJECT),
                                 &expect, &proven, err);
}

jb_status jb_vector_proof_refused(jb_vector *v, jb_error *err)
{
    return jb_vector_is_refused(v, jb_vector_proof(v, err), err);
}
