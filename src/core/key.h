/* The Supervisor's public key, its name, and the way to ask it for a signature. */
#pragma once

#include "codec/json.h"

enum { JB_PUBLIC_KEY_BYTES = 32, JB_SIGNATURE_BYTES = 64 };

typedef struct {
    uint8_t bytes[JB_PUBLIC_KEY_BYTES];
} jb_public_key;

/* The key as a did:key. */
typedef struct {
    char text[64];
} jb_host_id;

/* Whatever holds the private half. Only the sealing functions call `sign`. */
typedef struct jb_signer jb_signer;
struct jb_signer {
    jb_public_key key;
    jb_status (*sign)(const jb_signer *signer, jb_bytes message,
                      uint8_t signature[JB_SIGNATURE_BYTES], jb_error *err);
};

static inline bool jb_public_key_equal(const jb_public_key *a, const jb_public_key *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

jb_host_id jb_host_id_of(const jb_public_key *key);
jb_json *jb_host_id_json(jb_arena *arena, const jb_public_key *key);

/* Takes a did:key or 64 hex digits, and refuses what is not a sound Ed25519 key. */
JB_MUST_USE jb_status jb_public_key_parse(jb_bytes text, jb_public_key *out, jb_error *err);

JB_MUST_USE bool jb_signature_holds(const jb_public_key *key, jb_bytes message, jb_bytes signature);
