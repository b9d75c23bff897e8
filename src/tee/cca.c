/* An Arm CCA token: the platform signs the hash of a key, and that key signs the realm's claims.
 * Arm has no root. The platform's key is one that the relying party trusts. */
#include <openssl/ec.h>
#include <openssl/pem.h>

#include "codec/cose.h"
#include "tee/check.h"
#include "tee/claims.h"
#include "tee/fields.h"
#include "tee/jwk.h"
#include "tee/x509.h"

enum { TAG_COLLECTION = 399, PLATFORM_TOKEN = 44234, REALM_TOKEN = 44241 };
enum { HEADER_ALGORITHM = 1, HEADER_CRITICAL = 2 };
enum { KEY_TYPE = 1, KEY_CURVE = -1, KEY_X = -2, KEY_Y = -3, KEY_TYPE_EC2 = 2 };
enum {
    CHALLENGE = 10,
    INSTANCE_ID = 256,
    PROFILE = 265,
    LIFECYCLE = 2395,
    IMPLEMENTATION_ID = 2396,
    PERSONALIZATION = 44235,
    REALM_KEY = 44237,
    INITIAL_MEASUREMENT = 44238,
    EXTENSIBLE_MEASUREMENTS = 44239,
    REALM_KEY_HASH = 44240,
};
enum { LIFECYCLE_SECURED = 0x30, REGISTERS = 4 };

/* COSE's numbers for ES256, ES384 and ES512, and for their curves. */
static const struct {
    int algorithm, curve;
} cose_numbers[JB_CURVES] = { { -7, 1 }, { -35, 2 }, { -36, 3 } };

typedef struct {
    jb_curve curve;
    jb_bytes to_be_signed, signature;
    jb_cbor claims;
} token;

static jb_status read_token(jb_arena *arena, const jb_cbor *wrapped, token *out, jb_error *err)
{
    jb_cose message;
    jb_cbor header;
    if (!wrapped || wrapped->type != JB_CBOR_BYTES)
        return jb_fail(err, JB_E_MALFORMED, "it is missing");
    JB_TRY(jb_cose_decode(arena, wrapped->content, &message, err));
    JB_TRY(jb_cbor_decode_unsorted(arena, message.protected_header, &header, err));
    out->curve = 0;
    while (out->curve < JB_CURVES && !jb_cbor_is_int(jb_cbor_get(&header, HEADER_ALGORITHM),
                                                     cose_numbers[out->curve].algorithm))
        out->curve++;
    if (out->curve == JB_CURVES)
        return jb_fail(err, JB_E_MALFORMED, "its signature is not ES256, ES384 or ES512");
    if (jb_cbor_get(&header, HEADER_CRITICAL))
        return jb_fail(err, JB_E_MALFORMED, "its header has critical extensions");
    out->signature = message.signature;
    JB_TRY(jb_cose_to_be_signed(arena, &message, &out->to_be_signed, err));
    return jb_cbor_decode_unsorted(arena, message.payload, &out->claims, err);
}

static jb_status read_collection(jb_arena *arena, jb_bytes bytes, token *platform, token *realm,
                                 jb_error *err)
{
    jb_reader r = { bytes };
    jb_cbor item;
    if (jb_cbor_read_head(&r, &item, err) != JB_OK || item.type != JB_CBOR_TAG ||
        item.value != TAG_COLLECTION)
        return jb_fail(err, JB_E_MALFORMED, "not a CCA token, which starts with CBOR tag 399");
    JB_TRY_IN(jb_cbor_decode_unsorted(arena, r.rest, &item, err), err, "the CCA token");
    JB_TRY_IN(read_token(arena, jb_cbor_get(&item, PLATFORM_TOKEN), platform, err), err,
              "the platform token");
    JB_TRY_IN(read_token(arena, jb_cbor_get(&item, REALM_TOKEN), realm, err), err,
              "the realm token");
    return JB_OK;
}

/* Empty unless it is there, and of that type. */
static jb_bytes string(const jb_cbor *map, int64_t key, jb_cbor_type type)
{
    const jb_cbor *item = jb_cbor_get(map, key);
    return item && item->type == type ? item->content : (jb_bytes){ 0 };
}

static bool signed_by_take(const token *t, EVP_PKEY *key)
{
    bool valid = jb_ecdsa_verify(key, t->curve, t->to_be_signed, t->signature);
    EVP_PKEY_free(key);
    return valid;
}

/* An entry may also be a trust anchor as Veraison stores it: {"instance-id", "pkey": key}. */
static jb_status try_key_set(jb_arena *arena, const token *platform, jb_bytes text, bool *valid,
                             jb_error *err)
{
    const char *instance = jb_hex(arena, string(&platform->claims, INSTANCE_ID, JB_CBOR_BYTES));
    const jb_json *entry = NULL;
    JB_TRY(jb_jwks_read(arena, text, &entry, err));
    for (; entry && !*valid; entry = entry->next) {
        const jb_json *only_for = jb_json_get(entry, "instance-id");
        const jb_json *inner = jb_json_get(entry, "pkey");
        if (!only_for || jb_claim_is_text(only_for, instance))
            *valid = signed_by_take(platform, jb_jwk_key_new(arena, inner ? inner : entry));
    }
    return JB_OK;
}

static EVP_PKEY *bare_key_new(jb_bytes file)
{
    BIO *text = BIO_new_mem_buf(file.data, (int)file.len);
    uint8_t *der = NULL;
    long len = 0;
    if (text && PEM_bytes_read_bio(&der, &len, NULL, PEM_STRING_PUBLIC, text, NULL, "") == 1)
        file = jb_bytes_of(der, (size_t)len);
    EVP_PKEY *key = d2i_PUBKEY(NULL, &file.data, (long)file.len);
    OPENSSL_free(der);
    BIO_free(text);
    return key;
}

static jb_status try_file(jb_arena *arena, const token *platform, jb_bytes file, bool *valid,
                          jb_error *err)
{
    if (file.len && (file.data[0] == '{' || file.data[0] == '['))
        return try_key_set(arena, platform, file, valid, err);
    EVP_PKEY *key = file.len ? bare_key_new(file) : NULL;
    if (!key) {
        JB_AUTO(jb_cert_pool_drop) jb_cert_pool pool = { 0 };
        if (jb_cert_pool_add(arena, &pool, file, err) != JB_OK)
            return jb_fail(err, JB_E_MALFORMED, "neither a public key nor a certificate");
        key = X509_get_pubkey(pool.items[0].x509);
    }
    *valid = signed_by_take(platform, key);
    return JB_OK;
}

/* The certificates that come with the evidence are the host's, and count for nothing here. */
static jb_status check_platform_signature(jb_arena *arena, const token *platform,
                                          const jb_tee_policy *policy, jb_error *err)
{
    bool valid = false;
    if (policy->jwks.len == 0 && policy->certs.count == 0)
        return jb_fail(err, JB_E_DENIED,
                       "the platform token's signature needs the platform's key: give one that "
                       "you trust with --cert or --jwks");
    if (policy->jwks.len)
        JB_TRY(try_key_set(arena, platform, policy->jwks, &valid, err));
    for (size_t i = 0; !valid && i < policy->certs.count; i++)
        JB_TRY_IN(try_file(arena, platform, policy->certs.items[i], &valid, err), err,
                  "--cert number %zu", i + 1);
    if (!valid)
        return jb_fail(err, JB_E_DENIED, "the platform token's signature is by no key given");
    return JB_OK;
}

static jb_status check_platform_state(const jb_cbor *claims, jb_error *err)
{
    jb_bytes profile = string(claims, PROFILE, JB_CBOR_TEXT);
    if (!jb_bytes_are(profile, "tag:arm.com,2023:cca_platform#1.0.0") &&
        !jb_bytes_are(profile, "http://arm.com/CCA-SSD/1.0.0"))
        return jb_fail(err, JB_E_MALFORMED, "the platform token's profile is not CCA 1.0.0");
    const jb_cbor *lifecycle = jb_cbor_get(claims, LIFECYCLE);
    if (!lifecycle || lifecycle->type != JB_CBOR_UINT)
        return jb_fail(err, JB_E_MALFORMED, "the platform token has no lifecycle state");
    if (lifecycle->value >> 8 != LIFECYCLE_SECURED)
        return jb_fail(err, JB_E_DENIED,
                       "the platform's lifecycle state is %#llx, not secured: it may allow "
                       "debugging",
                       (unsigned long long)lifecycle->value);
    return JB_OK;
}

static jb_status check_binding(const token *platform, const token *realm, jb_error *err)
{
    jb_bytes name = string(&realm->claims, REALM_KEY_HASH, JB_CBOR_TEXT);
    jb_bytes key = string(&realm->claims, REALM_KEY, JB_CBOR_BYTES);
    const char *hash = jb_bytes_are(name, "sha-256")   ? "SHA256"
                       : jb_bytes_are(name, "sha-384") ? "SHA384"
                       : jb_bytes_are(name, "sha-512") ? "SHA512"
                                                       : NULL;
    uint8_t digest[EVP_MAX_MD_SIZE];
    size_t len = 0;
    if (!hash || !EVP_Q_digest(NULL, hash, NULL, key.data, key.len, digest, &len))
        return jb_fail(err, JB_E_MALFORMED, "the realm token names no SHA-2 hash for its key");
    if (!jb_cbor_is_bytes(jb_cbor_get(&platform->claims, CHALLENGE), jb_bytes_of(digest, len)))
        return jb_fail(err, JB_E_DENIED, "the platform token vouches for another realm key");
    return JB_OK;
}

/* It is an uncompressed point, or an encoded COSE_Key. */
static EVP_PKEY *realm_key_new(jb_arena *arena, const token *realm)
{
    jb_bytes bytes = string(&realm->claims, REALM_KEY, JB_CBOR_BYTES);
    if (bytes.len && bytes.data[0] == POINT_CONVERSION_UNCOMPRESSED)
        return jb_ecdsa_key_from_point(realm->curve, jb_bytes_of(bytes.data + 1, bytes.len - 1));
    jb_cbor key;
    jb_error ignored;
    if (jb_cbor_decode_unsorted(arena, bytes, &key, &ignored) != JB_OK ||
        !jb_cbor_is_int(jb_cbor_get(&key, KEY_TYPE), KEY_TYPE_EC2) ||
        !jb_cbor_is_int(jb_cbor_get(&key, KEY_CURVE), cose_numbers[realm->curve].curve))
        return NULL;
    return jb_ecdsa_key_new(realm->curve, string(&key, KEY_X, JB_CBOR_BYTES),
                            string(&key, KEY_Y, JB_CBOR_BYTES));
}

static jb_status read_realm(jb_arena *arena, const jb_cbor *claims, jb_tee_facts *out,
                            jb_error *err)
{
    out->report_data = string(claims, CHALLENGE, JB_CBOR_BYTES);
    out->measurement = string(claims, INITIAL_MEASUREMENT, JB_CBOR_BYTES);
    size_t size = out->measurement.len;
    const jb_cbor *list = jb_cbor_get(claims, EXTENSIBLE_MEASUREMENTS);
    bool whole = out->report_data.len == JB_TEE_REPORT_DATA_BYTES &&
                 (size == 32 || size == 48 || size == 64) && jb_cbor_is_array(list, REGISTERS);
    jb_buffer registers = jb_buffer_in(arena);
    for (size_t i = 0; whole && i < REGISTERS; i++) {
        whole = list->items[i].type == JB_CBOR_BYTES && list->items[i].content.len == size;
        jb_buffer_add(&registers, list->items[i].content);
    }
    if (!whole)
        return jb_fail(err, JB_E_MALFORMED, "the realm token lacks its challenge or a measurement");
    return jb_buffer_finish(&registers, &out->registers, err);
}

jb_status jb_cca_authenticate(jb_arena *arena, const jb_tee_evidence *evidence,
                              const jb_tee_policy *policy, jb_tee_facts *out, jb_error *err)
{
    token platform = { 0 };
    token realm = { 0 };
    JB_TRY(read_collection(arena, evidence->report, &platform, &realm, err));
    JB_TRY(check_platform_signature(arena, &platform, policy, err));
    JB_TRY(check_binding(&platform, &realm, err));
    if (!signed_by_take(&realm, realm_key_new(arena, &realm)))
        return jb_fail(err, JB_E_DENIED, "the realm token's signature does not verify");
    JB_TRY(check_platform_state(&platform.claims, err));
    JB_TRY(read_realm(arena, &realm.claims, out, err));
    out->tcb = string(&platform.claims, IMPLEMENTATION_ID, JB_CBOR_BYTES);

    jb_json *details = jb_json_object(arena);
    const char *profile = jb_arena_text(arena, string(&platform.claims, PROFILE, JB_CBOR_TEXT));
    jb_json_put(details, "profile", jb_json_text(arena, profile));
    jb_put_hex(arena, details, "instance_id_hex",
               string(&platform.claims, INSTANCE_ID, JB_CBOR_BYTES));
    jb_put_hex(arena, details, "personalization_hex",
               string(&realm.claims, PERSONALIZATION, JB_CBOR_BYTES));
    out->details = details;
    return JB_OK;
}
