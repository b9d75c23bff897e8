#include "tee/jwk.h"

#include "codec/encoding.h"
#include "tee/claims.h"
#include "tee/x509.h"

jb_status jb_jwks_read(jb_arena *arena, jb_bytes text, const jb_json **first, jb_error *err)
{
    jb_json *document = NULL;
    JB_TRY_IN(jb_json_parse_written(arena, text, &document, err), err, "the key set");
    const jb_json *list = jb_json_get(document, "keys");
    if (!list && document->kind == JB_JSON_OBJECT) {
        *first = document;
        return JB_OK;
    }
    list = list ? list : document;
    if (list->kind != JB_JSON_ARRAY || !list->first)
        return jb_fail(err, JB_E_MALFORMED, "the key set has no list of keys");
    size_t count = 0;
    JB_JSON_EACH(key, list) {
        if (++count > JB_JWKS_MAX_KEYS)
            return jb_fail(err, JB_E_MALFORMED, "the key set has more than %d keys",
                           JB_JWKS_MAX_KEYS);
    }
    *first = list->first;
    return JB_OK;
}

static jb_bytes coordinate(jb_arena *arena, const jb_json *jwk, const char *key)
{
    const jb_json *text = NULL;
    jb_bytes bytes;
    jb_error ignored;
    if (jb_claim(jwk, key, JB_JSON_TEXT, &text, &ignored) != JB_OK ||
        jb_base64url_decode(arena, text->text, &bytes, &ignored) != JB_OK)
        return (jb_bytes){ 0 };
    return bytes;
}

static EVP_PKEY *certified_key_new(jb_arena *arena, const jb_json *jwk)
{
    JB_AUTO(jb_cert_pool_drop) jb_cert_pool pool = { 0 };
    const jb_json *chain = NULL;
    jb_bytes der;
    jb_error ignored;
    if (jb_claim(jwk, "x5c", JB_JSON_ARRAY, &chain, &ignored) != JB_OK || !chain->first ||
        chain->first->kind != JB_JSON_TEXT || !jb_base64_read(arena, chain->first->text, &der) ||
        jb_cert_pool_add(arena, &pool, der, &ignored) != JB_OK)
        return NULL;
    return X509_get_pubkey(pool.items[0].x509);
}

EVP_PKEY *jb_jwk_key_new(jb_arena *arena, const jb_json *jwk)
{
    const jb_json *use = jb_json_get(jwk, "use");
    if (use && !jb_claim_is_text(use, "sig"))
        return NULL;
    if (!jb_json_get(jwk, "x"))
        return certified_key_new(arena, jwk);
    for (jb_curve curve = 0; curve < JB_CURVES; curve++)
        if (jb_claim_is_text(jb_json_get(jwk, "kty"), "EC") &&
            jb_claim_is_text(jb_json_get(jwk, "crv"), jb_curve_names[curve]))
            return jb_ecdsa_key_new(curve, coordinate(arena, jwk, "x"),
                                    coordinate(arena, jwk, "y"));
    return NULL;
}
