#include "codec/encoding.h"

#include <sodium.h>

static const char base64url_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
static const char base58_digits[] = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";

/* Each digit's value plus one; zero for any other byte. */
static const uint8_t base64url_values[256] = {
    ['A'] = 1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11,         12,         13,
    14,         15, 16, 17, 18, 19, 20, 21, 22, 23, 24,         25,         26,
    ['a'] = 27, 28, 29, 30, 31, 32, 33, 34, 35, 36, 37,         38,         39,
    40,         41, 42, 43, 44, 45, 46, 47, 48, 49, 50,         51,         52,
    ['0'] = 53, 54, 55, 56, 57, 58, 59, 60, 61, 62, ['-'] = 63, ['_'] = 64,
};

const char *jb_hex(jb_arena *arena, jb_bytes bytes)
{
    char *text = jb_arena_raw(arena, bytes.len * 2 + 1);
    return text ? sodium_bin2hex(text, bytes.len * 2 + 1, bytes.data, bytes.len) : "";
}

int jb_hex_digit(uint8_t c)
{
    if (c >= '0' && c <= '9')
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

bool jb_hex_decode(jb_bytes text, uint8_t *out, size_t len)
{
    /* Constant time, since a key's seed passes through here. Digits and lower case share a bit. */
    unsigned lower = 0x20;
    for (size_t i = 0; i < text.len; i++)
        lower &= text.data[i];
    return text.len == len * 2 && lower &&
           sodium_hex2bin(out, len, (const char *)text.data, text.len, NULL, NULL, NULL) == 0;
}

/* An empty value, as from an unset variable, must not turn a check off. */
jb_status jb_hex_parse(jb_arena *arena, jb_bytes text, jb_bytes *out, jb_error *err)
{
    size_t len = text.len / 2;
    uint8_t *bytes = jb_arena_raw(arena, len + 1);
    JB_TRY(jb_arena_check(arena, err));
    if (!len ||
        sodium_hex2bin(bytes, len, (const char *)text.data, text.len, NULL, NULL, NULL) != 0)
        return jb_fail(err, JB_E_MALFORMED, "must be pairs of hex digits");
    *out = jb_bytes_of(bytes, len);
    return JB_OK;
}

const char *jb_base64(jb_arena *arena, jb_bytes bytes)
{
    size_t size = sodium_base64_ENCODED_LEN(bytes.len, sodium_base64_VARIANT_ORIGINAL);
    char *text = jb_arena_raw(arena, size);
    return text && bytes.len ? sodium_bin2base64(text, size, bytes.data, bytes.len,
                                                 sodium_base64_VARIANT_ORIGINAL)
                             : "";
}

bool jb_base64_read(jb_arena *arena, jb_bytes text, jb_bytes *out)
{
    uint8_t *bytes = jb_arena_raw(arena, text.len + 1);
    size_t len = 0;
    if (!bytes || sodium_base642bin(bytes, text.len, (const char *)text.data, text.len, " \t\r\n",
                                    &len, NULL, sodium_base64_VARIANT_ORIGINAL) != 0)
        return false;
    *out = jb_bytes_of(bytes, len);
    return true;
}

void jb_base64url_write(char *out, jb_bytes bytes)
{
    uint32_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < bytes.len; i++) {
        bits = bits << 8 | bytes.data[i];
        for (held += 8; held >= 6; held -= 6)
            *out++ = base64url_digits[bits >> (held - 6) & 63];
    }
    if (held)
        *out++ = base64url_digits[bits << (6 - held) & 63];
    *out = '\0';
}

const char *jb_base64url(jb_arena *arena, jb_bytes bytes)
{
    char *text = jb_arena_raw(arena, JB_BASE64URL_LEN(bytes.len) + 1);
    if (!text)
        return "";
    jb_base64url_write(text, bytes);
    return text;
}

bool jb_base64url_read(jb_bytes text, uint8_t *out)
{
    uint32_t bits = 0;
    unsigned held = 0;
    for (size_t i = 0; i < text.len; i++) {
        uint8_t value = base64url_values[text.data[i]];
        if (value == 0)
            return false;
        bits = bits << 6 | (value - 1U);
        held += 6;
        if (held >= 8) {
            held -= 8;
            *out++ = (uint8_t)(bits >> held);
        }
    }
    /* Spare bits that are not zero would give the same bytes a second spelling. */
    return held < 6 && (bits & ((1U << held) - 1)) == 0;
}

jb_status jb_base64url_decode(jb_arena *arena, jb_bytes text, jb_bytes *out, jb_error *err)
{
    size_t len = text.len * 3 / 4;
    uint8_t *bytes = jb_arena_raw(arena, len);
    JB_TRY(jb_arena_check(arena, err));
    if (!jb_base64url_read(text, bytes))
        return jb_fail(err, JB_E_MALFORMED, "not unpadded base64url");
    *out = jb_bytes_of(bytes, len);
    return JB_OK;
}

void jb_base58_write(char out[JB_BASE58_TEXT_SIZE], jb_bytes bytes)
{
    /* Five digits to a limb, least significant first. */
    enum { LIMB = 58 * 58 * 58 * 58 * 58, LIMBS = (JB_BASE58_TEXT_SIZE - 1) / 5 };
    uint32_t limbs[LIMBS] = { 0 };
    for (size_t i = 0; i < bytes.len; i++) {
        uint64_t carry = bytes.data[i];
        for (size_t j = 0; j < LIMBS; j++) {
            carry += (uint64_t)limbs[j] << 8;
            limbs[j] = (uint32_t)(carry % LIMB);
            carry /= LIMB;
        }
    }
    char digits[JB_BASE58_TEXT_SIZE] = { 0 };
    for (size_t i = 0; i < JB_BASE58_TEXT_SIZE - 1; i++) {
        digits[JB_BASE58_TEXT_SIZE - 2 - i] = base58_digits[limbs[i / 5] % 58];
        limbs[i / 5] /= 58;
    }
    size_t zeros = strspn(digits, "1");
    memcpy(out, digits + zeros, JB_BASE58_TEXT_SIZE - zeros);
}

bool jb_base58_read(jb_bytes text, uint8_t *out, size_t len)
{
    memset(out, 0, len);
    for (size_t i = 0; i < text.len; i++) {
        const char *digit = text.data[i] ? strchr(base58_digits, text.data[i]) : NULL;
        if (!digit || (i == 0 && digit == base58_digits))
            return false;
        unsigned carry = (unsigned)(digit - base58_digits);
        for (size_t j = len; j-- > 0; carry >>= 8) {
            carry += out[j] * 58U;
            out[j] = (uint8_t)carry;
        }
        if (carry)
            return false;
    }
    return out[0] != 0;
}

void jb_percent_decode(jb_buffer *out, jb_bytes text)
{
    for (size_t i = 0; i < text.len; i++) {
        int high = text.data[i] == '%' && text.len - i > 2 ? jb_hex_digit(text.data[i + 1]) : -1;
        int low = high < 0 ? -1 : jb_hex_digit(text.data[i + 2]);
        jb_buffer_add_byte(out, low < 0 ? text.data[i] : (uint8_t)(high << 4 | low));
        i += low < 0 ? 0 : 2;
    }
}
