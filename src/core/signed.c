#include "core/signed.h"

#include <sodium.h>

#include "base/number.h"
#include "codec/cose.h"
#include "codec/json_shape.h"

/* An envelope is decoded before its signature is checked, into forty times its size at worst. */
enum { ENVELOPE_MAX_KIB = 64 };

enum { HEADER_ALG = 1, HEADER_KID = 4, ALG_EDDSA = -8 };

enum { CONTENT_SHA256, CORE, PUBLIC_KEY, SIGNATURE, MEMBERS };
static const char *const names[] = { "content_sha256_hex", "core", "public_key_hex",
                                     "signature_hex" };

jb_status jb_signed_seal(jb_arena *arena, const jb_json *core, const jb_signer *signer,
                         jb_json **out, jb_id *id, jb_error *err)
{
    jb_bytes canonical = { 0 };
    uint8_t digest[crypto_hash_sha256_BYTES];
    uint8_t signature[JB_SIGNATURE_BYTES];
    JB_TRY(jb_jcs(arena, core, &canonical, err));
    JB_TRY(signer->sign(signer, canonical, signature, err));
    crypto_hash_sha256(digest, canonical.data, canonical.len);
    jb_json *object = jb_json_object(arena);
    jb_json_put(object, names[CONTENT_SHA256],
                jb_json_hex(arena, jb_bytes_of(digest, sizeof digest)));
    jb_json_put(object, names[CORE], jb_json_raw(arena, canonical));
    jb_json_put(object, names[PUBLIC_KEY],
                jb_json_hex(arena, jb_bytes_of(signer->key.bytes, JB_PUBLIC_KEY_BYTES)));
    jb_json_put(object, names[SIGNATURE],
                jb_json_hex(arena, jb_bytes_of(signature, sizeof signature)));
    JB_TRY(jb_arena_check(arena, err));
    *out = object;
    *id = jb_id_of(canonical);
    return JB_OK;
}

static jb_status pick_key(const jb_json *named, const jb_public_key *trusted, size_t count,
                          const jb_public_key **out, jb_error *err)
{
    jb_public_key claimed;
    JB_TRY(jb_json_read_hex(named, claimed.bytes, sizeof claimed.bytes, err));
    for (size_t i = 0; i < count; i++) {
        if (memcmp(&trusted[i], &claimed, sizeof claimed) == 0) {
            *out = &trusted[i];
            return JB_OK;
        }
    }
    jb_host_id id = jb_host_id_of(&claimed);
    return jb_fail(err, JB_E_NOT_FOUND, "the key that it names, %s, is not trusted (§7.3)",
                   id.text);
}

jb_status jb_signed_open(jb_arena *arena, const jb_json *object, const jb_public_key *trusted,
                         size_t trusted_count, jb_signed *out, jb_error *err)
{
    const jb_json *found[MEMBERS];
    const jb_public_key *key = NULL;
    jb_bytes canonical = { 0 };
    uint8_t signature[JB_SIGNATURE_BYTES];
    uint8_t stated[crypto_hash_sha256_BYTES];
    uint8_t digest[crypto_hash_sha256_BYTES];
    JB_TRY(jb_json_members(object, names, MEMBERS, MEMBERS, found, err));
    JB_TRY(pick_key(found[PUBLIC_KEY], trusted, trusted_count, &key, err));
    JB_TRY(jb_json_read_hex(found[SIGNATURE], signature, sizeof signature, err));
    JB_TRY(jb_json_read_hex(found[CONTENT_SHA256], stated, sizeof stated, err));
    JB_TRY(jb_jcs(arena, found[CORE], &canonical, err));
    if (!jb_signature_holds(key, canonical, jb_bytes_of(signature, sizeof signature)))
        return jb_fail(err, JB_E_DENIED, "the signature does not match the content (§7.3)");
    crypto_hash_sha256(digest, canonical.data, canonical.len);
    if (memcmp(digest, stated, sizeof digest) != 0)
        return jb_fail(err, JB_E_DENIED, "content_sha256_hex is not the content's digest (§7.3)");
    *out = (jb_signed){ found[CORE], jb_id_of(canonical), key };
    return JB_OK;
}

static jb_bytes protected_header(jb_arena *arena, const jb_public_key *key)
{
    jb_host_id id = jb_host_id_of(key);
    jb_buffer header = jb_buffer_in(arena);
    jb_cbor_head(&header, JB_CBOR_MAP, 2);
    jb_cbor_int(&header, HEADER_ALG);
    jb_cbor_int(&header, ALG_EDDSA);
    jb_cbor_int(&header, HEADER_KID);
    jb_cbor_bytes(&header, jb_str(id.text));
    return jb_buffer_bytes(&header);
}

jb_status jb_envelope_seal(jb_arena *arena, jb_bytes payload, const jb_signer *signer,
                           jb_bytes *out, jb_error *err)
{
    uint8_t signature[JB_SIGNATURE_BYTES];
    jb_cose message = { .protected_header = protected_header(arena, &signer->key),
                        .payload = payload,
                        .signature = { signature, sizeof signature } };
    jb_bytes to_be_signed = { 0 };
    JB_TRY(jb_cose_to_be_signed(arena, &message, &to_be_signed, err));
    JB_TRY(signer->sign(signer, to_be_signed, signature, err));
    return jb_cose_encode(arena, &message, out, err);
}

static jb_status check_headers(jb_arena *arena, const jb_cose *message, const jb_public_key *key,
                               jb_error *err)
{
    jb_cbor header = { 0 };
    jb_host_id id = jb_host_id_of(key);
    JB_TRY_IN(jb_cbor_decode(arena, message->protected_header, &header, err), err, "header");
    if (!jb_cbor_is_int(jb_cbor_get(&header, HEADER_ALG), ALG_EDDSA))
        return jb_fail(err, JB_E_DENIED, "the protected alg must be EdDSA, -8 (§6.4)");
    if (!jb_cbor_is_bytes(jb_cbor_get(&header, HEADER_KID), jb_str(id.text)))
        return jb_fail(err, JB_E_DENIED, "the kid does not name the attestation's key (§6.4)");
    if (header.value != 2 || message->unprotected.value != 0)
        return jb_fail(err, JB_E_MALFORMED, "the headers hold more than alg and kid (§6.4)");
    return JB_OK;
}

jb_status jb_envelope_open(jb_arena *arena, jb_bytes envelope, const jb_public_key *key,
                           jb_bytes *payload, jb_error *err)
{
    jb_cose message = { 0 };
    jb_bytes to_be_signed = { 0 };
    if (envelope.len > ENVELOPE_MAX_KIB * JB_KIB)
        return jb_fail(err, JB_E_MALFORMED, "larger than the %d KiB that an envelope may be",
                       ENVELOPE_MAX_KIB);
    JB_TRY(jb_cose_decode(arena, envelope, &message, err));
    JB_TRY(check_headers(arena, &message, key, err));
    JB_TRY(jb_cose_to_be_signed(arena, &message, &to_be_signed, err));
    if (!jb_signature_holds(key, to_be_signed, message.signature))
        return jb_fail(err, JB_E_DENIED, "the signature does not match the content (§6.4)");
    *payload = message.payload;
    return JB_OK;
}
