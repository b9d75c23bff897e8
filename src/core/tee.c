#include "core/tee.h"

#include "codec/encoding.h"

const char *const jb_tee_kind_names[JB_TEE_KINDS] = {
    [JB_TEE_SEV_SNP] = "SevSnp",       [JB_TEE_TDX] = "Tdx",
    [JB_TEE_ARM_CCA] = "ArmCca",       [JB_TEE_SOFTWARE] = "Software",
    [JB_TEE_NVIDIA_GPU] = "NvidiaGpu",
};

const char *const jb_tee_kind_words[JB_TEE_KINDS] = {
    [JB_TEE_SEV_SNP] = "sev-snp",       [JB_TEE_TDX] = "tdx",
    [JB_TEE_ARM_CCA] = "arm-cca",       [JB_TEE_SOFTWARE] = "software",
    [JB_TEE_NVIDIA_GPU] = "nvidia-gpu",
};

const char *const jb_tee_collateral_names[JB_TEE_COLLATERAL_FILES] = {
    [JB_TEE_TCB_INFO] = "tcb_info.json",
    [JB_TEE_QE_IDENTITY] = "qe_identity.json",
    [JB_TEE_TCB_SIGNING_CHAIN] = "tcb_signing_chain.pem",
    [JB_TEE_PCK_CRL] = "pck_crl.der",
    [JB_TEE_ROOT_CRL] = "root_crl.der",
    [JB_TEE_AMD_CHAIN] = "amd_chain.pem",
    [JB_TEE_AMD_CRL] = "amd_crl.der",
};

static jb_status refuse_absent(const jb_tee_facts *facts, const char *what, jb_error *err)
{
    return jb_fail(err, JB_E_DENIED, "%s evidence has no %s to check",
                   jb_tee_kind_words[facts->kind], what);
}

static jb_status check_equal(jb_arena *arena, const jb_tee_facts *facts, const char *what,
                             jb_bytes found, jb_bytes expected, jb_error *err)
{
    if (expected.len == 0 || jb_bytes_equal(found, expected))
        return JB_OK;
    if (found.len == 0)
        return refuse_absent(facts, what, err);
    if (found.len != expected.len)
        return jb_fail(err, JB_E_DENIED, "the %s has %zu bytes, and the expected one has %zu", what,
                       found.len, expected.len);
    return jb_fail(err, JB_E_DENIED, "the %s is %s, not the expected %s", what,
                   jb_hex(arena, found), jb_hex(arena, expected));
}

static jb_status check_measurement(jb_arena *arena, const jb_tee_facts *facts, jb_bytes expected,
                                   jb_error *err)
{
    size_t size = facts->measurement.len;
    if (facts->registers.len == 0 || size == 0 || expected.len <= size)
        return check_equal(arena, facts, "measurement", facts->measurement, expected, err);
    if (expected.len % size != 0 || expected.len - size > facts->registers.len)
        return jb_fail(err, JB_E_DENIED,
                       "the expected measurement has %zu bytes: give the launch measurement and "
                       "up to %zu registers, of %zu bytes each",
                       expected.len, facts->registers.len / size, size);
    JB_TRY(check_equal(arena, facts, "measurement", facts->measurement,
                       jb_bytes_of(expected.data, size), err));
    for (size_t at = 0; at + size < expected.len; at += size)
        JB_TRY(check_equal(arena, facts,
                           jb_arena_format(arena, "measurement in register %zu", at / size),
                           jb_bytes_of(facts->registers.data + at, size),
                           jb_bytes_of(expected.data + size + at, size), err));
    return JB_OK;
}

/* Each byte is the version of one component, so a newer one cannot make up for an older one. */
static jb_status check_tcb(jb_arena *arena, const jb_tee_facts *facts, jb_bytes least,
                           jb_error *err)
{
    if (least.len == 0)
        return JB_OK;
    if (facts->tcb.len == 0 || facts->kind == JB_TEE_ARM_CCA)
        return refuse_absent(facts, "TCB version", err);
    if (least.len != facts->tcb.len)
        return jb_fail(err, JB_E_DENIED, "the TCB has %zu bytes, and the minimum has %zu",
                       facts->tcb.len, least.len);
    for (size_t i = 0; i < least.len; i++)
        if (facts->tcb.data[i] < least.data[i])
            return jb_fail(err, JB_E_DENIED, "the TCB %s is below the minimum %s in byte %zu",
                           jb_hex(arena, facts->tcb), jb_hex(arena, least), i);
    return JB_OK;
}

jb_status jb_tee_check_policy(jb_arena *arena, const jb_tee_facts *facts,
                              const jb_tee_policy *policy, jb_error *err)
{
    JB_TRY(check_measurement(arena, facts, policy->measurement, err));
    JB_TRY(check_tcb(arena, facts, policy->min_tcb, err));
    JB_TRY(check_equal(arena, facts, "report_data", facts->report_data, policy->report_data, err));
    return check_equal(arena, facts, "nonce", facts->nonce, policy->nonce, err);
}

static void put_hex(jb_arena *arena, jb_json *object, const char *key, jb_bytes bytes)
{
    if (bytes.len)
        jb_json_put(object, key, jb_json_hex(arena, bytes));
}

jb_json *jb_tee_facts_json(jb_arena *arena, const jb_tee_facts *facts)
{
    jb_json *object = jb_json_object(arena);
    jb_json_put(object, "kind", jb_json_text(arena, jb_tee_kind_names[facts->kind]));
    put_hex(arena, object, "measurement_hex", facts->measurement);
    put_hex(arena, object, "registers_hex", facts->registers);
    put_hex(arena, object, "tcb_hex", facts->tcb);
    put_hex(arena, object, "report_data_hex", facts->report_data);
    put_hex(arena, object, "nonce_hex", facts->nonce);
    if (facts->status)
        jb_json_put(object, "status", jb_json_text(arena, facts->status));
    if (facts->details)
        jb_json_put(object, "details", jb_json_alias(arena, facts->details));
    return object;
}
