/* Hex, base64 and base58: all bytes read back, and a strict decoder takes only one spelling. */
#include "codec/encoding.h"

#include "fuzz.h"
#include "mcp/tool.h"

static void encode(jb_arena *arena, jb_bytes input)
{
    jb_bytes again = { 0 };
    jb_error err;
    REQUIRE(jb_hex_parse(arena, jb_str(jb_hex(arena, input)), &again, &err) == JB_OK);
    REQUIRE(jb_bytes_equal(again, input));
    REQUIRE(jb_base64url_decode(arena, jb_str(jb_base64url(arena, input)), &again, &err) == JB_OK);
    REQUIRE(jb_bytes_equal(again, input));
    const jb_json *padded = jb_json_text(arena, jb_base64(arena, input));
    REQUIRE(jb_mcp_read_base64(arena, padded, &again, &err) == JB_OK);
    REQUIRE(jb_bytes_equal(again, input));
}

static void decode(jb_arena *arena, jb_bytes text)
{
    jb_bytes bytes = { 0 };
    jb_error err;
    uint8_t *out = jb_arena_raw(arena, text.len / 2);
    if (jb_hex_decode(text, out, text.len / 2))
        REQUIRE(jb_bytes_are(text, jb_hex(arena, jb_bytes_of(out, text.len / 2))));
    if (jb_base64url_decode(arena, text, &bytes, &err) == JB_OK)
        REQUIRE(jb_bytes_are(text, jb_base64url(arena, bytes)));
    const jb_json lenient = { .kind = JB_JSON_TEXT, .text = jb_str(jb_arena_text(arena, text)) };
    if (jb_mcp_read_base64(arena, &lenient, &bytes, &err) == JB_OK)
        REQUIRE(bytes.len <= text.len * 3 / 4);
    for (size_t len = 1; len <= JB_BASE58_MAX_BYTES; len++) {
        char spelt[JB_BASE58_TEXT_SIZE];
        out = jb_arena_raw(arena, len);
        if (!jb_base58_read(text, out, len))
            continue;
        jb_base58_write(spelt, jb_bytes_of(out, len));
        REQUIRE(jb_bytes_are(text, spelt));
    }
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    if (!input.len)
        return;
    encode(arena, input);
    decode(arena, input);
}
