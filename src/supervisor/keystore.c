#include "supervisor/keystore.h"

#include "base/endian.h"
#include "codec/encoding.h"
#include "codec/pem.h"

enum { BLOCK_BYTES = 64, DIGEST_WORDS = 5, DIGEST_BYTES = 4 * DIGEST_WORDS };

static uint32_t get_u32(const uint8_t *at)
{
    return (uint32_t)jb_big_endian(jb_bytes_of(at, 4));
}

static uint32_t rotate(uint32_t word, int by)
{
    return word << by | word >> (32 - by);
}

static void sha1_block(uint32_t state[DIGEST_WORDS], const uint8_t *block)
{
    uint32_t w[80];
    uint32_t v[DIGEST_WORDS];
    memcpy(v, state, sizeof v);
#pragma GCC unroll 80
    for (size_t t = 0; t < JB_COUNT(w); t++) {
        w[t] = t < 16 ? get_u32(block + 4 * t)
                      : rotate(w[t - 3] ^ w[t - 8] ^ w[t - 14] ^ w[t - 16], 1);
        uint32_t mixed = t < 20   ? ((v[1] & v[2]) | (~v[1] & v[3])) + 0x5a827999
                         : t < 40 ? (v[1] ^ v[2] ^ v[3]) + 0x6ed9eba1
                         : t < 60 ? ((v[1] & v[2]) | (v[3] & (v[1] | v[2]))) + 0x8f1bbcdc
                                  : (v[1] ^ v[2] ^ v[3]) + 0xca62c1d6;
        uint32_t first = rotate(v[0], 5) + mixed + v[4] + w[t];
        v[4] = v[3];
        v[3] = v[2];
        v[2] = rotate(v[1], 30);
        v[1] = v[0];
        v[0] = first;
    }
    for (size_t i = 0; i < DIGEST_WORDS; i++)
        state[i] += v[i];
}

/* SHA-1, which libsodium lacks. Under a password that everybody knows it is only a checksum. */
static void add_own_digest(jb_buffer *out)
{
    uint32_t state[DIGEST_WORDS] = { 0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0 };
    size_t len = out->len;
    jb_buffer_add_byte(out, 0x80);
    for (size_t end = len + 1 + 8; end % BLOCK_BYTES; end++)
        jb_buffer_add_byte(out, 0);
    jb_big_endian_add(out, 8 * (uint64_t)len, 8);
    for (size_t at = 0; at + BLOCK_BYTES <= out->len; at += BLOCK_BYTES)
        sha1_block(state, out->data + at);
    out->len = len;
    for (size_t i = 0; i < DIGEST_WORDS; i++)
        jb_big_endian_add(out, state[i], 4);
}

static void add_name(jb_buffer *out, const char *text)
{
    jb_big_endian_add(out, strlen(text), 2);
    jb_buffer_add_text(out, text);
}

static bool add_entry(jb_buffer *out, uint32_t number, jb_bytes base64)
{
    enum { TRUSTED_CERTIFICATE = 2 };
    jb_bytes der = { 0 };
    if (!jb_base64_read(out->arena, base64, &der) || der.len == 0)
        return false;
    jb_big_endian_add(out, TRUSTED_CERTIFICATE, 4);
    add_name(out, jb_arena_format(out->arena, "joulebox-%u", number));
    jb_big_endian_add(out, 0, 8); /* when it was added */
    add_name(out, "X.509");
    jb_big_endian_add(out, der.len, 4);
    jb_buffer_add(out, der);
    return true;
}

jb_bytes jb_keystore_extend(jb_arena *arena, jb_bytes keystore, jb_bytes pem)
{
    static const uint8_t magic_and_version[] = { 0xfe, 0xed, 0xfe, 0xed, 0, 0, 0, 2 };
    /* The digest is of the password in UTF-16, a fixed phrase, and the file. */
    static const char preamble[] = "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite";
    enum { HEAD_BYTES = sizeof magic_and_version + 4, PREAMBLE_BYTES = sizeof preamble - 1 };
    if (keystore.len < HEAD_BYTES + DIGEST_BYTES ||
        memcmp(keystore.data, magic_and_version, sizeof magic_and_version) != 0)
        return keystore;
    uint32_t count = get_u32(keystore.data + sizeof magic_and_version);
    jb_buffer added = jb_buffer_in(arena);
    for (jb_bytes body; jb_pem_next_certificate(&pem, &body);)
        count += add_entry(&added, count, body);
    jb_buffer out = jb_buffer_in(arena);
    jb_buffer_reserve(&out, PREAMBLE_BYTES + keystore.len + added.len + (size_t)2 * BLOCK_BYTES);
    jb_buffer_add(&out, jb_bytes_of(preamble, PREAMBLE_BYTES));
    jb_buffer_add(&out, jb_bytes_of(magic_and_version, sizeof magic_and_version));
    jb_big_endian_add(&out, count, 4);
    jb_buffer_add(
        &out, jb_bytes_of(keystore.data + HEAD_BYTES, keystore.len - HEAD_BYTES - DIGEST_BYTES));
    jb_buffer_add(&out, jb_buffer_bytes(&added));
    add_own_digest(&out);
    return arena->failed ? keystore
                         : jb_bytes_of(out.data + PREAMBLE_BYTES, out.len - PREAMBLE_BYTES);
}
