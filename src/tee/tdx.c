/* Intel's root certifies a platform's key (PCK), which signs the quoting enclave's report, which
 * names the attestation key, which signs the quote. */
#include <sodium.h>

#include "tee/check.h"
#include "tee/ecdsa.h"
#include "tee/tdx_collateral.h"
#include "tee/tdx_levels.h"

#define INTEL_QE_MRSIGNER "dc9e2a7c6f948f17474e34a7fc43ed030f7c1563f1babddf6340c82e0e54a8c5"

enum {
    TD_QE_PRODUCT = 2,
    ENCLAVE_DEBUG = 1 << 1,
    TD_UNDER_DEBUG = 0xff, /* bit 0 is debug; the rest of the byte lets the host profile it */
    TD_MIGRATABLE = 1 << 29,
    CHAIN_LENGTH = 3,
};

static jb_status check_attestation_key(const jb_tdx_quote *quote, jb_error *err)
{
    uint8_t binding[64] = { 0 };
    crypto_hash_sha256_state hash;
    crypto_hash_sha256_init(&hash);
    crypto_hash_sha256_update(&hash, quote->attestation_key.data, quote->attestation_key.len);
    crypto_hash_sha256_update(&hash, quote->qe_authentication.data, quote->qe_authentication.len);
    crypto_hash_sha256_final(&hash, binding);
    if (!jb_bytes_equal(jb_field_bytes(quote->qe_report, JB_QE_REPORT_DATA),
                        jb_bytes_of(binding, sizeof binding)))
        return jb_fail(err, JB_E_DENIED,
                       "the quote's signature is by a key that the quoting enclave does not name");
    JB_AUTO(jb_ecdsa_key_drop)
    EVP_PKEY *key = jb_ecdsa_key_from_point(JB_P256, quote->attestation_key);
    if (!jb_ecdsa_verify(key, JB_P256, quote->signed_part, quote->signature))
        return jb_fail(err, JB_E_DENIED, "the quote's signature does not verify");
    return JB_OK;
}

static jb_status check_pck(jb_arena *arena, const jb_tdx_quote *quote, int64_t at_s,
                           jb_cert_pool *pool, jb_chain *out, jb_error *err)
{
    JB_TRY_IN(jb_cert_pool_add(arena, pool, quote->pck_chain, err), err, "the quote's PCK chain");
    if (!jb_ecdsa_verify(X509_get0_pubkey(pool->items[0].x509), JB_P256, quote->qe_report,
                         quote->qe_signature))
        return jb_fail(err, JB_E_DENIED, "the quoting enclave's signature does not verify");
    JB_TRY(jb_chain_verify(arena, pool, &pool->items[0], CHAIN_LENGTH, at_s, out, err));
    if (out->root != JB_ROOT_INTEL)
        return jb_fail(err, JB_E_DENIED, "the chain ends at AMD's root, not at Intel's");
    return JB_OK;
}

/* A platform's owner can have the PCK sign the report of any enclave. So Intel's is pinned here
 * like the root, or a quote that is checked without collateral would prove nothing. */
static jb_status check_makers(jb_arena *arena, const jb_tdx_quote *quote, jb_error *err)
{
    jb_bytes report = quote->qe_report;
    if (strcmp(jb_hex(arena, jb_field_bytes(report, JB_QE_MRSIGNER)), INTEL_QE_MRSIGNER) != 0 ||
        jb_field_uint(report, JB_QE_PRODUCT) != TD_QE_PRODUCT)
        return jb_fail(err, JB_E_DENIED, "the quoting enclave is not Intel's for TDX");
    if (jb_field_bytes(report, JB_QE_ATTRIBUTES).data[0] & ENCLAVE_DEBUG)
        return jb_fail(err, JB_E_DENIED, "the quoting enclave allows debugging");
    if (!jb_all_zero(jb_field_bytes(quote->body, JB_TDX_MRSIGNERSEAM)) ||
        !jb_all_zero(jb_field_bytes(quote->body, JB_TDX_SEAM_ATTRIBUTES)))
        return jb_fail(err, JB_E_DENIED, "the TDX module is not Intel's production module");
    return JB_OK;
}

static jb_status check_guest(const jb_tdx_quote *quote, jb_error *err)
{
    uint64_t attributes = jb_field_uint(quote->body, JB_TDX_ATTRIBUTES);
    if (attributes & TD_UNDER_DEBUG)
        return jb_fail(err, JB_E_DENIED,
                       "the guest's attributes allow debugging, so its host can look into it");
    if (attributes & TD_MIGRATABLE)
        return jb_fail(err, JB_E_DENIED,
                       "the guest's attributes allow migration, which could export it");
    return JB_OK;
}

static jb_json *describe(jb_arena *arena, const jb_tdx_quote *quote,
                         const jb_tdx_platform *platform)
{
    jb_json *details = jb_json_object(arena);
    jb_json_put(details, "version", jb_json_uint(arena, quote->version));
    jb_put_hex(arena, details, "fmspc_hex", platform->fmspc);
    jb_put_hex(arena, details, "attributes_hex", jb_field_bytes(quote->body, JB_TDX_ATTRIBUTES));
    jb_put_hex(arena, details, "xfam_hex", jb_field_bytes(quote->body, JB_TDX_XFAM));
    jb_put_hex(arena, details, "mrseam_hex", jb_field_bytes(quote->body, JB_TDX_MRSEAM));
    jb_put_hex(arena, details, "mrconfigid_hex", jb_field_bytes(quote->body, JB_TDX_MRCONFIGID));
    return details;
}

jb_status jb_tdx_authenticate(jb_arena *arena, const jb_tee_evidence *evidence,
                              const jb_tee_policy *policy, jb_tee_facts *out, jb_error *err)
{
    jb_tdx_quote quote;
    JB_AUTO(jb_cert_pool_drop) jb_cert_pool pool = { 0 };
    jb_chain pck;
    jb_tdx_platform platform;
    JB_TRY(jb_tdx_quote_read(evidence->report, &quote, err));
    JB_TRY(check_attestation_key(&quote, err));
    JB_TRY(check_pck(arena, &quote, policy->at_s, &pool, &pck, err));
    JB_TRY(jb_tdx_platform_read(jb_cert_extension(&pck.items[0], JB_TDX_PLATFORM_OID), &platform,
                                err));
    JB_TRY(check_makers(arena, &quote, err));
    JB_TRY(check_guest(&quote, err));
    jb_json *details = describe(arena, &quote, &platform);
    if (policy->has_collateral) {
        jb_tdx_collateral collateral;
        jb_tdx_levels levels;
        JB_TRY(jb_tdx_collateral_verify(arena, policy, &pck, &collateral, err));
        JB_TRY(jb_tdx_levels_find(arena, collateral.tcb_info, collateral.qe_identity, &quote,
                                  &platform, &levels, err));
        JB_TRY(jb_tdx_levels_accept(arena, &levels, &out->status, err));
        jb_json_put(details, "advisories", jb_json_texts(arena, &levels.advisories));
    }
    out->measurement = jb_field_bytes(quote.body, JB_TDX_MRTD);
    out->registers = jb_field_bytes(quote.body, JB_TDX_RTMRS);
    out->tcb = jb_field_bytes(quote.body, JB_TDX_TEE_TCB_SVN);
    out->report_data = jb_field_bytes(quote.body, JB_TDX_REPORT_DATA);
    out->report_len = quote.len;
    out->details = details;
    return JB_OK;
}
