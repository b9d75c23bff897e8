#include "core/tee_wire.h"

#include "base/endian.h"

static void put_field(jb_buffer *out, jb_bytes field)
{
    jb_little_endian_add(out, field.len, 8);
    jb_buffer_add(out, field);
}

static void put_certs(jb_buffer *out, const jb_tee_certs *certs)
{
    jb_little_endian_add(out, certs->count, 8);
    for (size_t i = 0; i < certs->count; i++)
        put_field(out, certs->items[i]);
}

static jb_status take_number(jb_reader *r, uint64_t max, uint64_t *out, jb_error *err)
{
    jb_bytes bytes;
    JB_TRY(jb_read(r, sizeof *out, &bytes, err));
    uint64_t number = jb_little_endian(bytes);
    if (number > max)
        return jb_fail(err, JB_E_MALFORMED, "a size or count of %llu is past the limit of %llu",
                       (unsigned long long)number, (unsigned long long)max);
    *out = number;
    return JB_OK;
}

static jb_status take_fields(jb_reader *r, jb_bytes *const *fields, size_t count, jb_error *err)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t len = 0;
        JB_TRY(take_number(r, JB_TEE_MAX_FILE_BYTES, &len, err));
        JB_TRY(jb_read(r, len, fields[i], err));
    }
    return JB_OK;
}

static jb_status take_field(jb_reader *r, jb_bytes *out, jb_error *err)
{
    return take_fields(r, &out, 1, err);
}

static jb_status take_certs(jb_reader *r, jb_tee_certs *out, jb_error *err)
{
    uint64_t count = 0;
    JB_TRY(take_number(r, JB_TEE_MAX_CERTS, &count, err));
    for (out->count = 0; out->count < count; out->count++)
        JB_TRY(take_field(r, &out->items[out->count], err));
    return JB_OK;
}

static jb_status take_kind(jb_reader *r, jb_tee_kind *out, jb_error *err)
{
    uint64_t kind = 0;
    JB_TRY(take_number(r, JB_TEE_KINDS - 1, &kind, err));
    if (kind == JB_TEE_NONE)
        return jb_fail(err, JB_E_MALFORMED, "the kind of evidence is missing");
    *out = (jb_tee_kind)kind;
    return JB_OK;
}

void jb_tee_request_write(jb_buffer *out, const jb_tee_evidence *evidence,
                          const jb_tee_policy *policy)
{
    const jb_bytes fields[] = {
        evidence->report,    policy->measurement, policy->min_tcb,
        policy->report_data, policy->nonce,       policy->jwks,
    };
    jb_little_endian_add(out, evidence->kind, 8);
    for (size_t i = 0; i < JB_COUNT(fields); i++)
        put_field(out, fields[i]);
    put_certs(out, &evidence->certs);
    put_certs(out, &policy->certs);
    jb_little_endian_add(out, (uint64_t)policy->at_s, 8);
    jb_little_endian_add(out, policy->has_collateral, 8);
    for (size_t i = 0; i < JB_TEE_COLLATERAL_FILES; i++)
        put_field(out, policy->collateral[i]);
}

jb_status jb_tee_request_read(jb_bytes message, jb_tee_evidence *evidence, jb_tee_policy *policy,
                              jb_error *err)
{
    const uint64_t year_10000_s = 253402300800;
    jb_bytes *const fields[] = {
        &evidence->report,    &policy->measurement, &policy->min_tcb,
        &policy->report_data, &policy->nonce,       &policy->jwks,
    };
    jb_reader r = { message };
    uint64_t at_s = 0;
    uint64_t has_collateral = 0;
    JB_TRY(take_kind(&r, &evidence->kind, err));
    JB_TRY(take_fields(&r, fields, JB_COUNT(fields), err));
    JB_TRY(take_certs(&r, &evidence->certs, err));
    JB_TRY(take_certs(&r, &policy->certs, err));
    JB_TRY_IN(take_number(&r, year_10000_s - 1, &at_s, err), err, "the time");
    JB_TRY(take_number(&r, 1, &has_collateral, err));
    policy->at_s = (int64_t)at_s;
    policy->has_collateral = has_collateral;
    for (size_t i = 0; i < JB_TEE_COLLATERAL_FILES; i++)
        JB_TRY(take_field(&r, &policy->collateral[i], err));
    return JB_OK;
}

jb_status jb_tee_facts_write(jb_buffer *out, const jb_tee_facts *facts, jb_error *err)
{
    jb_bytes details;
    JB_TRY(jb_jcs(out->arena, facts->details, &details, err));
    const jb_bytes fields[] = {
        facts->measurement, facts->registers,      facts->tcb, facts->report_data,
        facts->nonce,       jb_str(facts->status), details,
    };
    jb_little_endian_add(out, JB_OK, 8);
    jb_little_endian_add(out, facts->kind, 8);
    for (size_t i = 0; i < JB_COUNT(fields); i++)
        put_field(out, fields[i]);
    jb_little_endian_add(out, facts->report_len, 8);
    put_certs(out, &facts->chain);
    return jb_arena_check(out->arena, err);
}

void jb_tee_refusal_write(jb_buffer *out, const jb_error *why)
{
    jb_little_endian_add(out, why->status == JB_OK ? JB_E_SYSTEM : why->status, 8);
    put_field(out, jb_str(why->text));
}

jb_status jb_tee_reply_read(jb_arena *arena, jb_bytes message, jb_tee_facts *out, jb_error *err)
{
    jb_reader r = { message };
    uint64_t verdict = 0;
    jb_bytes text = { 0 };
    JB_TRY(take_number(&r, JB_E_NOT_FOUND, &verdict, err));
    if (verdict != JB_OK) {
        JB_TRY(take_field(&r, &text, err));
        return jb_fail(err, (jb_status)verdict, "%s", jb_arena_text(arena, text));
    }
    jb_tee_facts facts = { 0 };
    jb_bytes details = { 0 };
    jb_bytes *const fields[] = {
        &facts.measurement, &facts.registers, &facts.tcb, &facts.report_data, &facts.nonce, &text,
        &details,
    };
    uint64_t report_len = 0;
    jb_json *parsed = NULL;
    JB_TRY(take_kind(&r, &facts.kind, err));
    JB_TRY(take_fields(&r, fields, JB_COUNT(fields), err));
    JB_TRY(take_number(&r, JB_TEE_MAX_FILE_BYTES, &report_len, err));
    JB_TRY(take_certs(&r, &facts.chain, err));
    JB_TRY(jb_json_parse(arena, details, &parsed, err));
    facts.report_len = report_len;
    facts.status = jb_arena_text(arena, text);
    facts.details = parsed;
    JB_TRY(jb_arena_check(arena, err));
    *out = facts;
    return JB_OK;
}
