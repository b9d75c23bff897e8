/* Hex, base64, base58btc and percent escapes. A decoder accepts only what its encoder writes,
 * unless it says otherwise.
 *
 * Base64url and base58 carry only public bytes here, so they use tables: libsodium's constant-time
 * decoder would take an eighth of what a verifier may spend beside its signature checks. */
#pragma once

#include "base/buffer.h"

/* Lower case. The decoder wants exactly `len` bytes. */
const char *jb_hex(jb_arena *arena, jb_bytes bytes);
JB_MUST_USE bool jb_hex_decode(jb_bytes text, uint8_t *out, size_t len);
int jb_hex_digit(uint8_t c); /* of either case, or -1 */

/* As others write it: in either case, and of any length but zero. */
JB_MUST_USE jb_status jb_hex_parse(jb_arena *arena, jb_bytes text, jb_bytes *out, jb_error *err);

/* Padded. The decoder passes over white space, as PEM has it. It is false too when the arena fails.
 */
const char *jb_base64(jb_arena *arena, jb_bytes bytes);
JB_MUST_USE bool jb_base64_read(jb_arena *arena, jb_bytes text, jb_bytes *out);

/* Unpadded. `out` holds JB_BASE64URL_LEN(bytes.len) characters and a terminator. */
#define JB_BASE64URL_LEN(n) (((n)*4 + 2) / 3)
void jb_base64url_write(char *out, jb_bytes bytes);
const char *jb_base64url(jb_arena *arena, jb_bytes bytes);

/* `out` holds text.len * 3 / 4 bytes. */
JB_MUST_USE bool jb_base64url_read(jb_bytes text, uint8_t *out);
JB_MUST_USE jb_status jb_base64url_decode(jb_arena *arena, jb_bytes text, jb_bytes *out,
                                          jb_error *err);

/* For up to JB_BASE58_MAX_BYTES bytes, the first of which is not zero. */
enum { JB_BASE58_MAX_BYTES = 36, JB_BASE58_TEXT_SIZE = 51 };
void jb_base58_write(char out[JB_BASE58_TEXT_SIZE], jb_bytes bytes);
JB_MUST_USE bool jb_base58_read(jb_bytes text, uint8_t *out, size_t len);

/* A '%' without two hex digits after it stands for itself. */
void jb_percent_decode(jb_buffer *out, jb_bytes text);
