/* Vendors' evidence, in process. By default one bit of every few bytes is changed, each of the
 * eight places in turn; with EVERY_BIT set, all of evidence and collateral are. */
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "base/number.h"
#include "codec/cbor.h"
#include "codec/rfc3339.h"
#include "core/tee_wire.h"
#include "support/check.h"
#include "support/tee_sample.h"
#include "support/vectors.h"
#include "tee/check.h"
#include "tee/tdx_collateral.h"
#include "tee/tdx_levels.h"

#define VECTORS "../shared/vectors/"

static const jb_tee_kind kinds[] = {
    JB_TEE_SEV_SNP,
    JB_TEE_TDX,
    JB_TEE_ARM_CCA,
    JB_TEE_NVIDIA_GPU,
};

static jb_status check(const tee_sample *sample, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena scratch = jb_arena_capped(64 * JB_MIB);
    jb_tee_facts facts;
    return jb_tee_check(&scratch, &sample->evidence, &sample->policy, &facts, err);
}

static size_t every_bit_or(size_t stride)
{
    return getenv("EVERY_BIT") ? 1 : stride;
}

/* `file` is a member of `sample`, and the bytes from `from` to `to` are signed. `stride` is odd. */
static void change_bits(const char *name, tee_sample *sample, jb_bytes *file, size_t from,
                        size_t to, size_t stride)
{
    jb_error err;
    uint8_t *bytes = (uint8_t *)file->data;
    check_ok(name, check(sample, &err), &err);
    assert_true(from < to && to <= file->len);
    for (size_t bit = 8 * from; bit < 8 * to; bit += stride) {
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        jb_status status = check(sample, &err);
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        if (status != JB_E_DENIED && status != JB_E_MALFORMED)
            fail_msg("%s: bit %zu of byte %zu gives status %d", name, bit % 8, bit / 8, status);
    }
}

/* A quote's certificates are PEM text, in which not every bit counts. */
static void change_report(const char *name, tee_sample *sample, size_t stride)
{
    jb_bytes *report = &sample->evidence.report;
    size_t end = report->len;
    if (sample->evidence.kind == JB_TEE_TDX) {
        jb_tdx_quote quote;
        jb_error err;
        check_ok(name, jb_tdx_quote_read(*report, &quote, &err), &err);
        end = (size_t)(quote.pck_chain.data - report->data);
    }
    change_bits(name, sample, report, 0, end, every_bit_or(stride));
}

static jb_bytes vector(jb_arena *arena, const char *vendor, const char *path)
{
    if (access(VECTORS, R_OK) != 0) {
        print_message("the vendors' real evidence is absent: " VECTORS "\n");
        skip();
    }
    return load_bytes(arena, jb_arena_format(arena, VECTORS "%s/%s", vendor, path));
}

static json_t *expected(jb_arena *arena, const char *vendor)
{
    jb_bytes text = vector(arena, vendor, "expected.json");
    return json_loadb((const char *)text.data, text.len, 0, NULL);
}

static int64_t number(const json_t *object, const char *key)
{
    return json_integer_value(member(object, key));
}

static tee_sample real_report(jb_arena *arena, const json_t *row)
{
    tee_sample sample = {
        .evidence = { .kind = JB_TEE_SEV_SNP,
                      .report = vector(arena, "sev-snp", text_member(row, "report")) },
        .policy.at_s = number(row, "verify_at_unix"),
    };
    sample.evidence.certs =
        (jb_tee_certs){ { vector(arena, "sev-snp", text_member(row, "leaf")) }, 1 };
    sample.policy.certs =
        (jb_tee_certs){ { vector(arena, "sev-snp", text_member(row, "chain")) }, 1 };
    return sample;
}

static tee_sample real_quote(jb_arena *arena, const json_t *row, const char *collateral)
{
    tee_sample sample = {
        .evidence = { .kind = JB_TEE_TDX,
                      .report = vector(arena, "tdx", text_member(row, "file")) },
        .policy.at_s = number(row, "chain_verify_at_unix"),
    };
    if (!collateral)
        return sample;
    sample.policy.has_collateral = true;
    sample.policy.at_s = number(member(member(row, "collateral"), collateral), "verify_at_unix");
    for (size_t i = 0; i <= JB_TEE_ROOT_CRL; i++)
        sample.policy.collateral[i] = vector(
            arena, "tdx",
            jb_arena_format(arena, "collateral/%s/%s", collateral, jb_tee_collateral_names[i]));
    return sample;
}

static void test_s7_6_a_changed_bit_of_any_kind_of_evidence_is_refused(void **state)
{
    EACH_ROW(kind, kinds) {
        tee_sample sample = tee_sample_load(*state, *kind);
        change_report(jb_tee_kind_words[*kind], &sample, 31);
    }
}

static void test_s7_6_a_changed_bit_of_real_evidence_is_refused(void **state)
{
    json_t *amd = expected(*state, "sev-snp");
    tee_sample sample = real_report(*state, member(member(amd, "reports"), "turin-v5-microsoft"));
    json_decref(amd);
    change_report("a report", &sample, 7);
    jb_bytes *leaf = &sample.evidence.certs.items[0];
    change_bits("a VCEK", &sample, leaf, 0, leaf->len, 101);

    json_t *intel = expected(*state, "tdx");
    sample = real_quote(*state, member(member(intel, "quotes"), "v4-phala"), "phala-2025");
    json_decref(intel);
    change_report("a quote", &sample, 7);

    sample = (tee_sample){ .evidence = { .kind = JB_TEE_ARM_CCA,
                                         .report = vector(*state, "arm-cca", "token-02.cbor") } };
    sample.policy.jwks = vector(*state, "arm-cca", "ta-02-ok.json");
    change_report("a CCA token", &sample, 31);
}

static void test_s7_6_a_changed_bit_of_collateral_is_refused(void **state)
{
    static const struct {
        jb_tee_kind kind;
        jb_tee_collateral_file file;
        const char *signed_member;
    } rows[] = {
        { JB_TEE_TDX, JB_TEE_TCB_INFO, "tcbInfo" },
        { JB_TEE_TDX, JB_TEE_QE_IDENTITY, "enclaveIdentity" },
        { JB_TEE_TDX, JB_TEE_PCK_CRL, NULL },
        { JB_TEE_TDX, JB_TEE_ROOT_CRL, NULL },
        { JB_TEE_SEV_SNP, JB_TEE_AMD_CRL, NULL },
    };
    EACH_ROW(row, rows) {
        tee_sample sample = tee_sample_load(*state, row->kind);
        jb_bytes *file = &sample.policy.collateral[row->file];
        jb_bytes span = *file;
        jb_bytes list = { 0 };
        if (row->signed_member)
            span = jb_tdx_signed_span(*state, *file, row->signed_member);
        else
            assert_true(jb_der_take(&span, V_ASN1_SEQUENCE, &list) &&
                        jb_der_take(&list, V_ASN1_SEQUENCE, &span));
        size_t from = (size_t)(span.data - file->data);
        change_bits(jb_tee_collateral_names[row->file], &sample, file, from, from + span.len,
                    every_bit_or(101));
    }
}

static void test_evidence_that_is_cut_short_is_refused(void **state)
{
    EACH_ROW(kind, kinds) {
        tee_sample sample = tee_sample_load(*state, *kind);
        jb_error err;
        while (sample.evidence.report.len-- > 0)
            check_number(jb_tee_kind_words[*kind], check(&sample, &err), JB_E_MALFORMED);
    }
}

/* The command stops at the first fault, so only here is each status of each pairing seen. */
static void check_levels(jb_arena *arena, const char *name, const tee_sample *sample,
                         const json_t *wanted)
{
    jb_error err;
    jb_tdx_quote quote;
    JB_AUTO(jb_cert_pool_drop) jb_cert_pool pool = { 0 };
    jb_chain pck;
    jb_tdx_platform platform;
    jb_tdx_collateral signed_by_intel;
    jb_tdx_levels levels;
    check_ok(name, jb_tdx_quote_read(sample->evidence.report, &quote, &err), &err);
    check_ok(name, jb_cert_pool_add(arena, &pool, quote.pck_chain, &err), &err);
    check_ok(name, jb_chain_verify(arena, &pool, pool.items, 3, sample->policy.at_s, &pck, &err),
             &err);
    jb_bytes extension = jb_cert_extension(pool.items, JB_TDX_PLATFORM_OID);
    check_ok(name, jb_tdx_platform_read(extension, &platform, &err), &err);
    check_ok(name, jb_tdx_collateral_verify(arena, &sample->policy, &pck, &signed_by_intel, &err),
             &err);
    check_ok(name,
             jb_tdx_levels_find(arena, signed_by_intel.tcb_info, signed_by_intel.qe_identity,
                                &quote, &platform, &levels, &err),
             &err);
    check_text(name, levels.qe, text_member(wanted, "qe_status"));
    check_text(name, levels.platform, text_member(wanted, "platform_status"));
    check_text(name, levels.module ?: "none",
               json_string_value(json_object_get(wanted, "tdx_module_status")) ?: "none");
    if (strcmp(levels.platform, JB_TDX_NO_LEVEL) != 0)
        check_text(name, to_jcs(arena, jb_json_texts(arena, &levels.advisories)),
                   dump(arena, json_object_get(wanted, "advisories")));
}

static void test_s7_6_real_quotes_get_intels_statuses(void **state)
{
    json_t *intel = expected(*state, "tdx");
    const char *name = NULL;
    const char *collateral = NULL;
    json_t *row = NULL;
    json_t *wanted = NULL;
    size_t pairings = 0;
    json_object_foreach(member(intel, "quotes"), name, row)
    {
        json_object_foreach(json_object_get(row, "collateral"), collateral, wanted)
        {
            tee_sample sample = real_quote(*state, row, collateral);
            check_levels(*state, name, &sample, wanted);
            pairings++;
        }
    }
    json_decref(intel);
    assert_true(pairings > 0);
}

static void test_a_platforms_key_is_never_taken_from_the_evidence(void **state)
{
    jb_error err;
    tee_sample sample = tee_sample_load(*state, JB_TEE_ARM_CCA);
    sample.evidence.certs = (jb_tee_certs){ { sample.policy.jwks }, 1 };
    sample.policy.jwks = (jb_bytes){ 0 };
    check_refusal("the host's", check(&sample, &err), &err, "needs the platform's key");
    sample.policy.certs = sample.evidence.certs;
    check_ok("the verifier's", check(&sample, &err), &err);
    sample.evidence.kind = JB_TEE_SOFTWARE;
    check_refusal("software", check(&sample, &err), &err, "no vendor stands behind");
}

static void test_the_reply_carries_the_chain_and_the_length_without_padding(void **state)
{
    for (jb_tee_kind kind = JB_TEE_SEV_SNP; kind <= JB_TEE_TDX; kind++) {
        jb_error err;
        jb_tee_facts facts;
        jb_tee_facts heard;
        tee_sample sample = tee_sample_load(*state, kind);
        size_t len = sample.evidence.report.len;
        sample.evidence.report.len += kind == JB_TEE_TDX; /* the terminator */
        jb_buffer reply = jb_buffer_in(*state);
        check_ok("check", jb_tee_check(*state, &sample.evidence, &sample.policy, &facts, &err),
                 &err);
        check_ok("write", jb_tee_facts_write(&reply, &facts, &err), &err);
        check_ok("read", jb_tee_reply_read(*state, jb_buffer_bytes(&reply), &heard, &err), &err);
        check_number("length", heard.report_len, len);
        if (kind == JB_TEE_SEV_SNP) {
            sample.policy = (jb_tee_policy){ .at_s = sample.policy.at_s };
            sample.evidence.certs = heard.chain;
            check_ok("the chain alone", check(&sample, &err), &err);
        }
        while (reply.len-- > 0)
            assert_int_not_equal(jb_tee_reply_read(*state, jb_buffer_bytes(&reply), &heard, &err),
                                 JB_OK);
    }
}

static void test_unsorted_cbor_still_refuses_a_repeated_key(void **state)
{
    static const struct {
        const char *hex, *refusal;
    } rows[] = {
        { "a2 02 00 01 00", NULL },
        { "a2 01 00 21 00", NULL },
        { "a2 61 62 00 61 61 00", NULL },
        { "a3 02 00 01 00 02 01", "repeated" },
        { "a1 00 a2 61 61 00 61 61 01", "repeated" },
        { "a1 80 00", "an integer or a string" },
    };
    EACH_ROW(row, rows) {
        jb_cbor item;
        jb_error err;
        check_refusal(row->hex,
                      jb_cbor_decode_unsorted(*state, from_hex(*state, row->hex), &item, &err),
                      &err, row->refusal);
    }
}

static void test_times_are_read_as_rfc_3339_says(void **state)
{
    static const struct {
        const char *text;
        int64_t time_s; /* or -1 */
    } rows[] = {
        { "1970-01-01T00:00:00Z", 0 },
        { "2000-02-29t01:00:00.999z", 951786000 },
        { "2000-02-29 02:30:00+01:30", 951786000 },
        { "2000-02-28T23:00:00-02:00", 951786000 },
        { "9999-12-31T23:59:59Z", 253402300799 },
        { "9999-12-31T23:59:59-00:01", -1 },
        { "1970-01-01T00:00:00+00:01", -1 },
        { "2100-02-29T00:00:00Z", -1 },
        { "2026-01-01T24:00:00Z", -1 },
        { "2026-01-01T00:00:00", -1 },
        { "2026-01-01T00:00:00.Z", -1 },
        { "2026-01-01T00:00:00Z ", -1 },
        { "2026-01-01", -1 },
    };
    EACH_ROW(row, rows) {
        int64_t time_s = -1;
        check_number(row->text, jb_rfc3339_read(jb_str(row->text), &time_s), row->time_s >= 0);
        check_number(row->text, (uint64_t)time_s, (uint64_t)row->time_s);
    }
    for (time_t time_s = 0; time_s < 253402300800; time_s += 12345677) {
        char text[32];
        struct tm parts;
        int64_t read_s = 0;
        strftime(text, sizeof text, "%FT%TZ", gmtime_r(&time_s, &parts));
        check_text(text, jb_rfc3339(*state, time_s), text);
        assert_true(jb_rfc3339_read(jb_str(text), &read_s) && read_s == time_s);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_s7_6_a_changed_bit_of_any_kind_of_evidence_is_refused),
        ARENA_TEST(test_s7_6_a_changed_bit_of_real_evidence_is_refused),
        ARENA_TEST(test_s7_6_a_changed_bit_of_collateral_is_refused),
        ARENA_TEST(test_evidence_that_is_cut_short_is_refused),
        ARENA_TEST(test_s7_6_real_quotes_get_intels_statuses),
        ARENA_TEST(test_a_platforms_key_is_never_taken_from_the_evidence),
        ARENA_TEST(test_the_reply_carries_the_chain_and_the_length_without_padding),
        ARENA_TEST(test_unsorted_cbor_still_refuses_a_repeated_key),
        ARENA_TEST(test_times_are_read_as_rfc_3339_says),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
