#include "codec/cbor.h"

#include "base/endian.h"
#include "base/list.h"
#include "base/number.h"
#include "base/text.h"

enum { ONE_BYTE_FOLLOWS = 24, EIGHT_BYTES_FOLLOW = 27 };

static size_t argument_bytes(uint64_t value)
{
    if (value < ONE_BYTE_FOLLOWS)
        return 0;
    return value <= UINT8_MAX ? 1 : value <= UINT16_MAX ? 2 : value <= UINT32_MAX ? 4 : 8;
}

uint8_t *jb_cbor_put_head(uint8_t *out, jb_cbor_type type, uint64_t value)
{
    size_t len = argument_bytes(value);
    uint64_t low = len ? ONE_BYTE_FOLLOWS + (unsigned)__builtin_ctzl(len) : value;
    *out++ = (uint8_t)((unsigned)type << 5 | low);
    while (len--)
        *out++ = (uint8_t)(value >> (8 * len));
    return out;
}

void jb_cbor_head(jb_buffer *out, jb_cbor_type type, uint64_t value)
{
    uint8_t head[JB_CBOR_MAX_HEAD_BYTES];
    jb_buffer_add(out, jb_bytes_of(head, (size_t)(jb_cbor_put_head(head, type, value) - head)));
}

void jb_cbor_int(jb_buffer *out, int64_t value)
{
    if (value < 0)
        jb_cbor_head(out, JB_CBOR_NEGATIVE, ~(uint64_t)value);
    else
        jb_cbor_head(out, JB_CBOR_UINT, (uint64_t)value);
}

void jb_cbor_bytes(jb_buffer *out, jb_bytes bytes)
{
    jb_cbor_head(out, JB_CBOR_BYTES, bytes.len);
    jb_buffer_add(out, bytes);
}

void jb_cbor_text(jb_buffer *out, const char *text)
{
    jb_cbor_head(out, JB_CBOR_TEXT, strlen(text));
    jb_buffer_add_text(out, text);
}

jb_status jb_cbor_read_head(jb_reader *r, jb_cbor *out, jb_error *err)
{
    jb_bytes bytes = { 0 };
    JB_TRY(jb_read(r, 1, &bytes, err));
    unsigned major = bytes.data[0] >> 5;
    uint64_t value = bytes.data[0] & 31U;
    if (major > JB_CBOR_TAG)
        return jb_fail(err, JB_E_MALFORMED, "floats, booleans and null are not allowed (§6.4)");
    if (value > EIGHT_BYTES_FOLLOW)
        return jb_fail(err, JB_E_MALFORMED, "lengths must be definite (§4)");
    if (value >= ONE_BYTE_FOLLOWS) {
        JB_TRY(jb_read(r, 1U << (value - ONE_BYTE_FOLLOWS), &bytes, err));
        value = jb_big_endian(bytes);
        if (argument_bytes(value) != bytes.len)
            return jb_fail(err, JB_E_MALFORMED, "an integer is not in its shortest form (§4)");
    }
    *out = (jb_cbor){ .type = (jb_cbor_type)major, .value = value };
    return JB_OK;
}

static jb_status decode_item(jb_arena *arena, jb_reader *r, bool sorted, unsigned depth,
                             jb_cbor *out, jb_error *err);

static jb_status check_new_key(const jb_cbor *items, size_t place, jb_error *err)
{
    const jb_cbor *key = &items[place];
    if (place / 2 >= JB_CBOR_MAX_UNSORTED_KEYS || key->type > JB_CBOR_TEXT)
        return jb_fail(err, JB_E_MALFORMED, "a map may have %d keys, each an integer or a string",
                       JB_CBOR_MAX_UNSORTED_KEYS);
    for (const jb_cbor *other = items; other < key; other += 2)
        if (other->type == key->type && other->value == key->value &&
            jb_bytes_equal(other->content, key->content))
            return jb_fail(err, JB_E_MALFORMED, "a map key is repeated");
    return JB_OK;
}

static jb_status decode_children(jb_arena *arena, jb_reader *r, bool sorted, unsigned depth,
                                 jb_cbor *parent, jb_error *err)
{
    if (depth >= JB_CBOR_MAX_DEPTH)
        return jb_fail(err, JB_E_MALFORMED, "nested deeper than %d levels", JB_CBOR_MAX_DEPTH);
    if (parent->value > r->rest.len)
        return jb_fail(err, JB_E_MALFORMED, "truncated: more items than bytes");
    bool keyed = parent->type == JB_CBOR_MAP;
    size_t count = parent->value * (keyed ? 2 : 1);
    jb_cbor *items = jb_arena_array(arena, count, sizeof *items);
    JB_TRY(jb_arena_check(arena, err));
    jb_bytes previous = { 0 };
    for (size_t i = 0; i < count; i++) {
        jb_bytes key = r->rest;
        JB_TRY(decode_item(arena, r, sorted, depth + 1, &items[i], err));
        if (!keyed || i % 2)
            continue;
        /* No item's encoding starts with another's, so the shared length decides. */
        key.len -= r->rest.len;
        if (!sorted)
            JB_TRY(check_new_key(items, i, err));
        else if (i && memcmp(previous.data, key.data, jb_min(previous.len, key.len)) >= 0)
            return jb_fail(err, JB_E_MALFORMED, "map keys are out of order or repeated (§4)");
        previous = key;
    }
    parent->items = items;
    return JB_OK;
}

static jb_status decode_item(jb_arena *arena, jb_reader *r, bool sorted, unsigned depth,
                             jb_cbor *out, jb_error *err)
{
    JB_TRY(jb_cbor_read_head(r, out, err));
    if (out->type == JB_CBOR_TAG)
        return jb_fail(err, JB_E_MALFORMED, "tags are not allowed here");
    if (out->type == JB_CBOR_ARRAY || out->type == JB_CBOR_MAP)
        return decode_children(arena, r, sorted, depth, out, err);
    if (out->type == JB_CBOR_BYTES || out->type == JB_CBOR_TEXT)
        JB_TRY(jb_read(r, out->value, &out->content, err));
    if (out->type == JB_CBOR_TEXT && !jb_utf8_valid(out->content))
        return jb_fail(err, JB_E_MALFORMED, "text is not UTF-8");
    return JB_OK;
}

static jb_status decode(jb_arena *arena, jb_bytes input, bool sorted, jb_cbor *out, jb_error *err)
{
    jb_reader r = { input };
    jb_cbor item = { 0 };
    JB_TRY(decode_item(arena, &r, sorted, 0, &item, err));
    if (r.rest.len)
        return jb_fail(err, JB_E_MALFORMED, "%zu trailing bytes", r.rest.len);
    *out = item;
    return JB_OK;
}

jb_status jb_cbor_decode(jb_arena *arena, jb_bytes input, jb_cbor *out, jb_error *err)
{
    return decode(arena, input, true, out, err);
}

jb_status jb_cbor_decode_unsorted(jb_arena *arena, jb_bytes input, jb_cbor *out, jb_error *err)
{
    return decode(arena, input, false, out, err);
}

jb_status jb_cbor_members(const jb_cbor *map, const char *const *names, size_t count,
                          size_t required, const jb_cbor **found, jb_error *err)
{
    if (!map || map->type != JB_CBOR_MAP)
        return jb_fail(err, JB_E_MALFORMED, "must be a map");
    for (size_t i = 0; i < count; i++)
        found[i] = NULL;
    for (size_t i = 0; i < map->value; i++) {
        const jb_cbor *key = &map->items[2 * i];
        if (key->type != JB_CBOR_TEXT)
            return jb_fail(err, JB_E_MALFORMED, "keys must be text");
        int index = jb_name_index(names, count, key->content);
        if (index < 0)
            return jb_fail(err, JB_E_MALFORMED, "unknown key \"%.*s\"",
                           (int)jb_min(key->content.len, 64), key->content.data);
        found[index] = key + 1;
    }
    for (size_t i = 0; i < required; i++)
        if (!found[i])
            return jb_fail(err, JB_E_MALFORMED, "\"%s\" is missing", names[i]);
    return JB_OK;
}

const jb_cbor *jb_cbor_get(const jb_cbor *map, int64_t key)
{
    for (size_t i = 0; map->type == JB_CBOR_MAP && i < map->value; i++)
        if (jb_cbor_is_int(&map->items[2 * i], key))
            return &map->items[2 * i + 1];
    return NULL;
}

bool jb_cbor_is_int(const jb_cbor *item, int64_t value)
{
    if (value < 0)
        return item && item->type == JB_CBOR_NEGATIVE && item->value == ~(uint64_t)value;
    return item && item->type == JB_CBOR_UINT && item->value == (uint64_t)value;
}

bool jb_cbor_is_text(const jb_cbor *item, const char *text)
{
    return item && item->type == JB_CBOR_TEXT && jb_bytes_are(item->content, text);
}

bool jb_cbor_is_bytes(const jb_cbor *item, jb_bytes bytes)
{
    return item && item->type == JB_CBOR_BYTES && jb_bytes_equal(item->content, bytes);
}

bool jb_cbor_is_array(const jb_cbor *item, uint64_t count)
{
    return item && item->type == JB_CBOR_ARRAY && item->value == count;
}
