/* An answer of NVIDIA's attestation service: [["JWT", overall token], {device: its token, …}]. */
#include <sodium.h>

#include "codec/json_peek.h"
#include "tee/check.h"
#include "tee/claims.h"
#include "tee/fields.h"
#include "tee/jwk.h"
#include "tee/x509.h"

#define ISSUER "https://nras.attestation.nvidia.com"

enum { MAX_DEVICES = 256 };

typedef struct {
    jb_arena *arena;
    const jb_json *keys; /* the first of them */
    int64_t at_s;
} verifier;

static jb_status decode_part(jb_arena *arena, jb_bytes part, jb_json **out, jb_error *err)
{
    jb_bytes text;
    JB_TRY(jb_base64url_decode(arena, part, &text, err));
    return jb_json_parse_foreign(arena, text, out, err);
}

/* The header chooses only among the trusted keys. Its own keys and URLs are never looked at. */
static jb_status check_signature(const verifier *v, const jb_json *header, jb_bytes message,
                                 jb_bytes signature, jb_error *err)
{
    const char *kid = NULL;
    JB_TRY(jb_claim_expect(header, "alg", "ES384", err));
    JB_TRY(jb_claim_text(header, "kid", &kid, err));
    if (jb_json_get(header, "crit"))
        return jb_fail(err, JB_E_DENIED, "its header has critical extensions");
    const jb_json *jwk = v->keys;
    while (jwk && !jb_claim_is_text(jb_json_get(jwk, "kid"), kid))
        jwk = jwk->next;
    if (!jwk)
        return jb_fail(err, JB_E_DENIED,
                       "unknown kid \"%.200s\": NVIDIA changes keys every few days, so keep the "
                       "key set of the token's day",
                       kid);
    JB_AUTO(jb_ecdsa_key_drop) EVP_PKEY *key = jb_jwk_key_new(v->arena, jwk);
    if (!key)
        return jb_fail(err, JB_E_MALFORMED, "the key \"%.200s\" is not an EC key for signatures",
                       kid);
    if (!jb_ecdsa_verify(key, JB_P384, message, signature))
        return jb_fail(err, JB_E_DENIED, "its signature does not verify");
    return JB_OK;
}

static jb_status open_token(const verifier *v, const jb_json *token, const jb_json **out,
                            jb_error *err)
{
    jb_bytes text = token->kind == JB_JSON_TEXT ? token->text : jb_str("");
    const uint8_t *first = memchr(text.data, '.', text.len);
    const uint8_t *last = memrchr(text.data, '.', text.len);
    if (!first || !last || first == last)
        return jb_fail(err, JB_E_MALFORMED, "not a JWT, which is text in three parts");
    jb_bytes message = jb_bytes_of(text.data, (size_t)(last - text.data));
    jb_json *header = NULL;
    jb_json *claims = NULL;
    jb_bytes signature;
    JB_TRY_IN(
        decode_part(v->arena, jb_bytes_of(text.data, (size_t)(first - text.data)), &header, err),
        err, "its header");
    JB_TRY_IN(jb_base64url_decode(v->arena, jb_bytes_of(last + 1, text.len - message.len - 1),
                                  &signature, err),
              err, "its signature");
    JB_TRY(check_signature(v, header, message, signature, err));
    JB_TRY_IN(
        decode_part(v->arena, jb_bytes_of(first + 1, (size_t)(last - first - 1)), &claims, err),
        err, "its claims");
    uint64_t from_s = 0;
    uint64_t until_s = 0;
    JB_TRY(jb_claim_expect(claims, "iss", ISSUER, err));
    JB_TRY(jb_claim_uint(claims, "nbf", &from_s, err));
    JB_TRY(jb_claim_uint(claims, "exp", &until_s, err));
    JB_TRY(jb_period_check(v->arena, (int64_t)from_s, (int64_t)until_s, v->at_s, err));
    *out = claims;
    return JB_OK;
}

/* The second of a list of two whose first is `label`, or NULL. */
static const jb_json *labelled(const jb_json *pair, const char *label)
{
    if (!pair || pair->kind != JB_JSON_ARRAY || !jb_claim_is_text(pair->first, label) ||
        pair->first->next != pair->last)
        return NULL;
    return pair->last;
}

/* `listed` is ["DIGEST", ["SHA-256", hex]]. */
static jb_status check_digest(jb_arena *arena, const jb_json *listed, const jb_json *token,
                              jb_error *err)
{
    if (!token || token->kind != JB_JSON_TEXT)
        return jb_fail(err, JB_E_DENIED, "the overall token lists it, but its token is missing");
    uint8_t digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(digest, token->text.data, token->text.len);
    if (!jb_claim_is_text(labelled(labelled(listed, "DIGEST"), "SHA-256"),
                          jb_hex(arena, jb_bytes_of(digest, sizeof digest))))
        return jb_fail(err, JB_E_DENIED, "its token's digest is not the one in the overall token");
    return JB_OK;
}

static jb_status check_device(jb_arena *arena, const jb_json *claims, jb_bytes nonce, jb_error *err)
{
    const jb_json *failure = jb_json_get(claims, "x-nvidia-error-details");
    if (failure && failure->kind != JB_JSON_NULL) {
        const jb_json *message = jb_json_get(failure, "message");
        return jb_fail(err, JB_E_DENIED, "NVIDIA refused it: %.200s",
                       message && message->kind == JB_JSON_TEXT ? (const char *)message->text.data
                                                                : "no reason is given");
    }
    jb_bytes own_nonce;
    JB_TRY(jb_claim_hex(arena, claims, "eat_nonce", &own_nonce, err));
    if (!jb_bytes_equal(own_nonce, nonce))
        return jb_fail(err, JB_E_DENIED, "its nonce is not the overall token's");
    JB_TRY_IN(jb_claim_expect(claims, "dbgstat", "disabled", err), err, "it may allow debugging");
    if (!jb_json_peek_flag(claims, "secboot"))
        return jb_fail(err, JB_E_DENIED, "secboot is not true");
    return jb_claim_expect(claims, "measres", "success", err);
}

static void copy_text(jb_arena *arena, jb_json *to, const char *key, const jb_json *value)
{
    if (value && value->kind == JB_JSON_TEXT)
        jb_json_put(to, key, jb_json_alias(arena, value));
}

static jb_status open_device(const verifier *v, const jb_json *listed, const jb_json *token,
                             jb_bytes nonce, jb_json *described, jb_error *err)
{
    const jb_json *claims = NULL;
    JB_TRY(check_digest(v->arena, listed, token, err));
    JB_TRY(open_token(v, token, &claims, err));
    JB_TRY(check_device(v->arena, claims, nonce, err));
    copy_text(v->arena, described, "model", jb_json_get(claims, "hwmodel"));
    copy_text(v->arena, described, "ueid", jb_json_get(claims, "ueid"));
    copy_text(v->arena, described, "driver", jb_json_get(claims, "x-nvidia-gpu-driver-version"));
    copy_text(v->arena, described, "vbios", jb_json_get(claims, "x-nvidia-gpu-vbios-version"));
    return JB_OK;
}

static size_t count_members(const jb_json *object)
{
    size_t count = 0;
    JB_JSON_EACH(member, object)
        count++;
    return count;
}

static jb_status open_devices(const verifier *v, const jb_json *overall, const jb_json *tokens,
                              jb_bytes nonce, jb_json *described, jb_error *err)
{
    const jb_json *submods = NULL;
    JB_TRY_IN(jb_claim(overall, "submods", JB_JSON_OBJECT, &submods, err), err,
              "the overall token");
    size_t count = count_members(submods);
    if (count == 0 || count > MAX_DEVICES)
        return jb_fail(err, JB_E_DENIED, "the overall token must list from 1 to %d devices",
                       MAX_DEVICES);
    if (count_members(tokens) > count)
        return jb_fail(err, JB_E_DENIED, "there is a device that the overall token does not list");
    JB_JSON_EACH(listed, submods) {
        const char *name = (const char *)listed->key.data;
        jb_json *device = jb_json_put(described, name, jb_json_object(v->arena));
        JB_TRY_IN(open_device(v, listed, jb_json_get(tokens, name), nonce, device, err), err,
                  "%.60s", name);
    }
    return JB_OK;
}

jb_status jb_nvidia_authenticate(jb_arena *arena, const jb_tee_evidence *evidence,
                                 const jb_tee_policy *policy, jb_tee_facts *out, jb_error *err)
{
    jb_json *answer = NULL;
    JB_TRY_IN(jb_json_parse_foreign(arena, evidence->report, &answer, err), err, "NVIDIA's answer");
    const jb_json *token = answer->kind == JB_JSON_ARRAY ? labelled(answer->first, "JWT") : NULL;
    if (!token || answer->first->next != answer->last || answer->last->kind != JB_JSON_OBJECT)
        return jb_fail(err, JB_E_MALFORMED,
                       "NVIDIA's answer must be whole: [[\"JWT\", TOKEN], {\"GPU-0\": TOKEN, …}]");
    if (policy->jwks.len == 0)
        return jb_fail(err, JB_E_DENIED,
                       "the signature needs NVIDIA's key set: get it with `joulebox tee fetch`, "
                       "and give it with --jwks");
    verifier v = { .arena = arena, .at_s = policy->at_s };
    const jb_json *overall = NULL;
    jb_json *details = jb_json_object(arena);
    jb_json *devices = jb_json_put(details, "devices", jb_json_object(arena));
    JB_TRY(jb_jwks_read(arena, policy->jwks, &v.keys, err));
    JB_TRY_IN(open_token(&v, token, &overall, err), err, "the overall token");
    JB_TRY_IN(jb_claim_hex(arena, overall, "eat_nonce", &out->nonce, err), err,
              "the overall token");
    /* A device's token says why the overall result is false, so it is read first. */
    jb_status status = open_devices(&v, overall, answer->last, out->nonce, devices, err);
    if (!jb_json_peek_flag(overall, "x-nvidia-overall-att-result")) {
        if (status != JB_OK)
            return jb_error_prefix(err, "the overall result is not true");
        return jb_fail(err, JB_E_DENIED, "the overall result is not true");
    }
    copy_text(arena, details, "claims_version", jb_json_get(overall, "x-nvidia-ver"));
    out->details = details;
    return status;
}
