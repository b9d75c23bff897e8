#include "core/key.h"

#include <sodium.h>

#include "codec/encoding.h"

static const char did_prefix[] = "did:key:z";
static const uint8_t ed25519_codec[] = { 0xed, 0x01 };

enum {
    PREFIX_LEN = sizeof did_prefix - 1,
    TAGGED_BYTES = sizeof ed25519_codec + JB_PUBLIC_KEY_BYTES,
};

jb_host_id jb_host_id_of(const jb_public_key *key)
{
    uint8_t tagged[TAGGED_BYTES];
    memcpy(tagged, ed25519_codec, sizeof ed25519_codec);
    memcpy(tagged + sizeof ed25519_codec, key->bytes, sizeof key->bytes);
    jb_host_id id = { 0 };
    memcpy(id.text, did_prefix, PREFIX_LEN);
    jb_base58_write(id.text + PREFIX_LEN, jb_bytes_of(tagged, sizeof tagged));
    return id;
}

static bool parse_did(jb_bytes text, jb_public_key *key)
{
    uint8_t tagged[TAGGED_BYTES];
    if (text.len <= PREFIX_LEN || memcmp(text.data, did_prefix, PREFIX_LEN) != 0 ||
        !jb_base58_read(jb_bytes_of(text.data + PREFIX_LEN, text.len - PREFIX_LEN), tagged,
                        sizeof tagged) ||
        memcmp(tagged, ed25519_codec, sizeof ed25519_codec) != 0)
        return false;
    memcpy(key->bytes, tagged + sizeof ed25519_codec, sizeof key->bytes);
    return true;
}

static bool parse_hex(jb_bytes text, jb_public_key *key)
{
    return text.len == 2 * sizeof key->bytes &&
           sodium_hex2bin(key->bytes, sizeof key->bytes, (const char *)text.data, text.len, NULL,
                          NULL, NULL) == 0;
}

jb_json *jb_host_id_json(jb_arena *arena, const jb_public_key *key)
{
    return jb_json_text(arena, jb_arena_text(arena, jb_str(jb_host_id_of(key).text)));
}

jb_status jb_public_key_parse(jb_bytes text, jb_public_key *out, jb_error *err)
{
    jb_public_key key = { 0 };
    if (!parse_did(text, &key) && !parse_hex(text, &key))
        return jb_fail(err, JB_E_MALFORMED, "not an Ed25519 did:key, nor 64 hex digits");
    if (!crypto_core_ed25519_is_valid_point(key.bytes))
        return jb_fail(err, JB_E_MALFORMED, "not a valid Ed25519 public key");
    *out = key;
    return JB_OK;
}

bool jb_signature_holds(const jb_public_key *key, jb_bytes message, jb_bytes signature)
{
    return signature.len == JB_SIGNATURE_BYTES &&
           crypto_sign_verify_detached(signature.data, message.data, message.len, key->bytes) == 0;
}
