/* Every vector in conformance/. */
#include "core/commitment.h"
#include "core/fleet_tree.h"
#include "core/verify.h"
#include "support/check.h"
#include "support/signer.h"
#include "support/vectors.h"

/* The vector files say only that an input is refused. These tables say for what. */
typedef struct {
    const char *name, *words;
} reason;

static const reason refused_grants[] = {
    { "misspelt member", "unknown key \"reads\": did you mean \"read\"?" },
    { "a ceiling of zero", "max_iops: a ceiling of zero" },
    { "a float", "cpu_time_ms: 1.5 is a float" },
    { "beyond 2^53 - 1", "energy_budget_uj: 9007199254740992 is beyond 2^53 - 1 (§4)" },
    { "unknown device class", "devices: unknown value \"Fpga\"" },
    { "credential without egress", "api.example.com:443, which is not granted (§5.3)" },
    { "secret by value", "never carries a secret by value (§5.3)" },
};

static const reason invalid_bundles[] = {
    { "grants edited after sealing", "not those that grants_id attests (§1.2)" },
    { "receipt of another run", "not the one that receipt_id attests (§7.1)" },
    { "EAT of another run", "EAT: its nonce is not that of this run (§7.8)" },
    { "Estimator with a measured figure", "Estimator must not carry measured_uj (§6.3)" },
    { "HwShunt without one", "HwShunt needs a measured_uj (§6.3)" },
    { "total is not the sum", "not the sum of the devices (§6.2)" },
    { "measured total with an unmeasured class", "needs every class measured (§6.2)" },
    { "tier below the grants", "but the grants require S2 (§1.1)" },
    { "mechanism without a version", "must be name/version (§7.9)" },
    { "ended for tampering", "tamper, which invalidates it (§7.5)" },
    { "S6 without TEE evidence", "S6 needs TEE evidence, and there is none (§7.6)" },
    { "integer not in its shortest form", "not in its shortest form (§4)" },
};

static const char *reason_for(const char *name, const reason *reasons, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(reasons[i].name, name) == 0)
            return reasons[i].words;
    fail_msg("%s: add the reason for refusing this vector", name);
    return NULL;
}

static void check_id(const char *row, jb_id got, const char *want)
{
    jb_id_text text = jb_id_format(got);
    check_text(row, text.text, want);
}

static jb_id parse_id(const json_t *text)
{
    jb_id id;
    assert_true(jb_id_parse(jb_str(json_string_value(text)), &id));
    return id;
}

static jb_status read_grants(jb_arena *arena, const json_t *vector, jb_grants *grants,
                             jb_error *err)
{
    jb_json *file = NULL;
    JB_TRY(jb_json_parse_written(arena, jb_str(dump(arena, member(vector, "file"))), &file, err));
    JB_TRY(jb_grants_read_file(arena, file, grants, err));
    return jb_grants_settle(grants, err);
}

static void test_s5_grants_have_their_canonical_form_id_and_tier(void **state)
{
    json_auto_t *vectors = load_json("conformance/grants.json");
    EACH_ELEMENT(vector, list_member(vectors, "accepted")) {
        const char *name = text_member(vector, "name");
        const char *canonical = text_member(vector, "canonical");
        jb_grants grants = { 0 };
        jb_error err;
        check_ok(name, read_grants(*state, vector, &grants, &err), &err);
        check_text(name, to_jcs(*state, jb_grants_json(*state, &grants)), canonical);
        check_text(name, jb_tier_names[jb_grants_tier(&grants, NULL)], text_member(vector, "tier"));

        jb_id id;
        const jb_json *parsed = from_json(*state, canonical);
        check_ok(name, jb_grants_read_canonical(*state, parsed, &grants, &id, &err), &err);
        check_id(name, id, text_member(vector, "grants_id"));
        check_text(name, jb_tier_names[jb_grants_tier(&grants, NULL)], text_member(vector, "tier"));
    }
}

static void test_s5_bad_grants_are_refused_for_the_right_rule(void **state)
{
    json_auto_t *vectors = load_json("conformance/grants.json");
    EACH_ELEMENT(vector, list_member(vectors, "refused")) {
        const char *name = text_member(vector, "name");
        jb_grants grants = { 0 };
        jb_error err;
        check_refusal(name, read_grants(*state, vector, &grants, &err), &err,
                      reason_for(name, refused_grants, JB_COUNT(refused_grants)));
    }
}

static void test_s7_6_report_data(void **state)
{
    json_auto_t *vectors = load_json("conformance/preimages.json");
    EACH_ELEMENT(vector, list_member(vectors, "report_data")) {
        const char *want = text_member(vector, "report_data_hex");
        const char *challenge = json_string_value(json_object_get(vector, "challenge_hex"));
        const jb_json *written = from_json(*state, dump(*state, member(vector, "outcome")));
        jb_outcome outcome;
        uint8_t data[JB_REPORT_DATA_BYTES];
        jb_error err;
        check_ok(want, jb_outcome_read(written, &outcome, &err), &err);
        check_ok(want,
                 jb_report_data(*state, text_member(vector, "unit_id"),
                                text_member(vector, "receipt_id"), &outcome,
                                challenge ? from_hex(*state, challenge).data : NULL, data, &err),
                 &err);
        check_bytes(want, jb_bytes_of(data, sizeof data), from_hex(*state, want));
    }
}

static void test_s7_9_profile_id(void **state)
{
    json_auto_t *vectors = load_json("conformance/preimages.json");
    const json_t *vector = member(vectors, "profile_id");
    const jb_json *profile = from_json(*state, dump(*state, member(vector, "profile")));
    const jb_json *egress = from_json(*state, dump(*state, member(vector, "egress")));
    const char *runtime = text_member(vector, "runtime");
    jb_id id;
    jb_error err;
    check_ok(runtime, jb_profile_id(*state, runtime, profile, egress, &id, &err), &err);
    check_id(runtime, id, text_member(vector, "profile_id"));
}

static void test_s7_7_audit_chain(void **state)
{
    (void)state;
    json_auto_t *vectors = load_json("conformance/preimages.json");
    const json_t *heads = list_member(member(vectors, "audit"), "heads");
    jb_id head = { 0 };
    size_t count = 0;
    check_id("first head", head, json_string_value(json_array_get(heads, count++)));
    EACH_ELEMENT(id, list_member(member(vectors, "audit"), "attestation_ids")) {
        head = jb_chain_extend(head, parse_id(id));
        check_id("head", head, json_string_value(json_array_get(heads, count++)));
    }
}

static void test_s16_fleet_root(void **state)
{
    json_auto_t *vectors = load_json("conformance/preimages.json");
    const json_t *fleet = member(vectors, "fleet");
    jb_fleet_tree tree = { 0 };
    EACH_ELEMENT(leaf, list_member(fleet, "leaves")) {
        jb_fleet_tree_add(&tree, jb_fleet_leaf(jb_str(text_member(leaf, "item")),
                                               parse_id(member(leaf, "attestation_id"))));
        const char *name = jb_arena_format(*state, "%zu", (size_t)tree.count);
        check_id(name, jb_fleet_tree_root(&tree),
                 text_member(member(fleet, "root_of_first"), name));
    }
}

static jb_status verify_vector(jb_arena *arena, const json_t *vectors, const json_t *vector,
                               const jb_verified **out, jb_error *err)
{
    jb_public_key *key = jb_arena_raw(arena, sizeof *key);
    check_ok("host_id", jb_public_key_parse(jb_str(text_member(vectors, "host_id")), key, err),
             err);
    jb_expect expect = { .keys = key, .key_count = 1 };
    return jb_verify(arena, jb_str(dump(arena, member(vector, "bundle"))), &expect, out, err);
}

static void test_s4_valid_bundles_verify_and_seal_to_the_same_bytes(void **state)
{
    json_auto_t *vectors = load_json("conformance/bundles.json");
    test_signer host = test_signer_from(0);
    check_bytes("seed", jb_bytes_of(host.secret, crypto_sign_SEEDBYTES),
                from_hex(*state, text_member(vectors, "test_seed_hex")));
    EACH_ELEMENT(vector, list_member(vectors, "valid")) {
        const char *name = text_member(vector, "name");
        const json_t *bundle = member(vector, "bundle");
        const jb_verified *verified = NULL;
        jb_error err;
        check_ok(name, verify_vector(*state, vectors, vector, &verified, &err), &err);
        const jb_claims *claims = jb_verified_claims(verified);
        check_id(name, claims->attestation_id, text_member(vector, "attestation_id"));

        const jb_json *unit = from_json(*state, dump(*state, member(bundle, "unit")));
        jb_bytes sealed = { 0 };
        jb_id id;
        check_ok(name,
                 jb_bundle_seal(*state, unit, claims->attestation, claims->receipt, &host.signer,
                                &sealed, &id, &err),
                 &err);
        check_id(name, id, text_member(vector, "attestation_id"));
        check_text(name, jb_arena_text(*state, sealed),
                   to_jcs(*state, from_json(*state, dump(*state, bundle))));
    }
}

static void test_s7_invalid_bundles_are_refused_for_the_right_rule(void **state)
{
    json_auto_t *vectors = load_json("conformance/bundles.json");
    EACH_ELEMENT(vector, list_member(vectors, "invalid")) {
        const char *name = text_member(vector, "name");
        const jb_verified *verified = NULL;
        jb_error err;
        check_refusal(name, verify_vector(*state, vectors, vector, &verified, &err), &err,
                      reason_for(name, invalid_bundles, JB_COUNT(invalid_bundles)));
        assert_null(verified);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_s5_grants_have_their_canonical_form_id_and_tier),
        ARENA_TEST(test_s5_bad_grants_are_refused_for_the_right_rule),
        ARENA_TEST(test_s7_6_report_data),
        ARENA_TEST(test_s7_9_profile_id),
        cmocka_unit_test(test_s7_7_audit_chain),
        ARENA_TEST(test_s16_fleet_root),
        ARENA_TEST(test_s4_valid_bundles_verify_and_seal_to_the_same_bytes),
        ARENA_TEST(test_s7_invalid_bundles_are_refused_for_the_right_rule),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
