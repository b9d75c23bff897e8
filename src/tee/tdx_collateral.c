#include "tee/tdx_collateral.h"

#include "codec/rfc3339.h"
#include "tee/check.h"
#include "tee/claims.h"
#include "tee/ecdsa.h"

typedef struct {
    jb_tee_collateral_file file;
    const char *key, *id;
    uint64_t version;
} document_kind;

static const document_kind TCB_INFO = { JB_TEE_TCB_INFO, "tcbInfo", "TDX", 3 };
static const document_kind QE_IDENTITY = { JB_TEE_QE_IDENTITY, "enclaveIdentity", "TD_QE", 2 };

/* A wrong guess here can only fail the signature, since nothing but the span is believed. */
jb_bytes jb_tdx_signed_span(jb_arena *arena, jb_bytes document, const char *key)
{
    jb_bytes quoted = jb_str(jb_arena_format(arena, "\"%s\"", key));
    const uint8_t *name =
        document.len ? memmem(document.data, document.len, quoted.data, quoted.len) : NULL;
    size_t rest = name ? document.len - (size_t)(name - document.data) : 0;
    const uint8_t *start = name ? memchr(name, '{', rest) : NULL;
    size_t len = start ? rest - (size_t)(start - name) : 0;
    size_t depth = 0;
    bool in_text = false;
    for (size_t i = 0; i < len; i++) {
        if (start[i] == '"')
            in_text = !in_text;
        else if (in_text)
            i += start[i] == '\\';
        else if (start[i] == '{')
            depth++;
        else if (start[i] == '}' && --depth == 0)
            return jb_bytes_of(start, i + 1);
    }
    return (jb_bytes){ 0 };
}

static jb_status read_time(const jb_json *object, const char *key, int64_t *out_s, jb_error *err)
{
    const char *text = NULL;
    JB_TRY(jb_claim_text(object, key, &text, err));
    if (!jb_rfc3339_read(jb_str(text), out_s))
        return jb_fail(err, JB_E_MALFORMED, "%s is not a time", key);
    return JB_OK;
}

static jb_status open_document(jb_arena *arena, const document_kind *kind, jb_bytes text,
                               const jb_cert *signer, int64_t at_s, const jb_json **out,
                               jb_error *err)
{
    jb_json *envelope = NULL;
    jb_bytes signature;
    JB_TRY(jb_json_parse_foreign(arena, text, &envelope, err));
    JB_TRY(jb_claim_hex(arena, envelope, "signature", &signature, err));
    jb_bytes span = jb_tdx_signed_span(arena, text, kind->key);
    if (span.len == 0)
        return jb_fail(err, JB_E_MALFORMED, "\"%s\" is missing", kind->key);
    if (!jb_ecdsa_verify(X509_get0_pubkey(signer->x509), JB_P256, span, signature))
        return jb_fail(err, JB_E_DENIED,
                       "its signature does not verify: the file must be byte for byte as Intel "
                       "serves it");
    jb_json *value = NULL;
    uint64_t version = 0;
    int64_t from_s = 0;
    int64_t until_s = 0;
    JB_TRY(jb_json_parse_foreign(arena, span, &value, err));
    JB_TRY(jb_claim_expect(value, "id", kind->id, err));
    JB_TRY(jb_claim_uint(value, "version", &version, err));
    if (version != kind->version)
        return jb_fail(err, JB_E_MALFORMED, "its version is not %u", (unsigned)kind->version);
    JB_TRY(read_time(value, "issueDate", &from_s, err));
    JB_TRY(read_time(value, "nextUpdate", &until_s, err));
    JB_TRY(jb_period_check(arena, from_s, until_s, at_s, err));
    *out = value;
    return JB_OK;
}

static jb_status read_document(jb_arena *arena, const jb_tee_policy *policy,
                               const document_kind *kind, const jb_cert *signer,
                               const jb_json **out, jb_error *err)
{
    jb_bytes text;
    JB_TRY(jb_tee_collateral(policy, kind->file, &text, err));
    JB_TRY_IN(open_document(arena, kind, text, signer, policy->at_s, out, err), err, "%s",
              jb_tee_collateral_names[kind->file]);
    return JB_OK;
}

/* Every platform holds a key that chains to this root, so the root alone does not do. */
static jb_status check_signer(jb_arena *arena, jb_bytes text, const jb_chain *pck, int64_t at_s,
                              jb_cert_pool *pool, jb_error *err)
{
    jb_chain chain;
    JB_TRY(jb_cert_pool_add(arena, pool, text, err));
    JB_TRY(jb_chain_verify(arena, pool, &pool->items[0], 2, at_s, &chain, err));
    if (!jb_bytes_equal(chain.items[1].der, pck->items[2].der) ||
        strcmp(jb_cert_name(arena, &chain.items[0]), "Intel SGX TCB Signing") != 0)
        return jb_fail(err, JB_E_DENIED, "it is not the chain of Intel's TCB signing key");
    return JB_OK;
}

jb_status jb_tdx_collateral_verify(jb_arena *arena, const jb_tee_policy *policy,
                                   const jb_chain *pck, jb_tdx_collateral *out, jb_error *err)
{
    JB_AUTO(jb_cert_pool_drop) jb_cert_pool pool = { 0 };
    jb_bytes file;
    JB_TRY(jb_tee_collateral(policy, JB_TEE_TCB_SIGNING_CHAIN, &file, err));
    JB_TRY_IN(check_signer(arena, file, pck, policy->at_s, &pool, err), err, "%s",
              jb_tee_collateral_names[JB_TEE_TCB_SIGNING_CHAIN]);
    const jb_cert *signer = &pool.items[0];
    jb_tdx_collateral collateral = { 0 };
    JB_TRY(read_document(arena, policy, &TCB_INFO, signer, &collateral.tcb_info, err));
    JB_TRY(read_document(arena, policy, &QE_IDENTITY, signer, &collateral.qe_identity, err));

    const struct {
        jb_tee_collateral_file list;
        const jb_cert *issuer, *subject;
    } lookups[] = {
        { JB_TEE_ROOT_CRL, &pck->items[2], signer },
        { JB_TEE_ROOT_CRL, &pck->items[2], &pck->items[1] },
        { JB_TEE_PCK_CRL, &pck->items[1], &pck->items[0] },
    };
    for (size_t i = 0; i < JB_COUNT(lookups); i++) {
        JB_TRY(jb_tee_collateral(policy, lookups[i].list, &file, err));
        JB_TRY_IN(
            jb_crl_check(arena, file, lookups[i].issuer, lookups[i].subject, policy->at_s, err),
            err, "%s", jb_tee_collateral_names[lookups[i].list]);
    }
    *out = collateral;
    return JB_OK;
}
