#include "codec/json.h"

#include "base/number.h"
#include "base/text.h"
#include "codec/encoding.h"

static jb_json *make(jb_arena *arena, jb_json value)
{
    jb_json *made = jb_arena_raw(arena, sizeof *made);
    if (made)
        *made = value;
    return made;
}

jb_json *jb_json_object(jb_arena *arena)
{
    return make(arena, (jb_json){ .kind = JB_JSON_OBJECT, .first = NULL, .last = NULL });
}

jb_json *jb_json_array(jb_arena *arena)
{
    return make(arena, (jb_json){ .kind = JB_JSON_ARRAY, .first = NULL, .last = NULL });
}

jb_json *jb_json_bool(jb_arena *arena, bool value)
{
    return make(arena, (jb_json){ .kind = JB_JSON_BOOL, .boolean = value });
}

jb_json *jb_json_uint(jb_arena *arena, uint64_t value)
{
    /* Whatever is cut here is still out of range, so the writer refuses it. */
    int64_t integer = (int64_t)jb_min(value, INT64_MAX);
    return make(arena, (jb_json){ .kind = JB_JSON_INTEGER, .integer = integer });
}

jb_json *jb_json_text(jb_arena *arena, const char *text)
{
    return make(arena, (jb_json){ .kind = JB_JSON_TEXT, .text = jb_str(text) });
}

jb_json *jb_json_texts(jb_arena *arena, const jb_strings *list)
{
    jb_json *array = jb_json_array(arena);
    for (size_t i = 0; i < list->count; i++)
        jb_json_append(array, jb_json_text(arena, list->items[i]));
    return array;
}

jb_json *jb_json_chosen(jb_arena *arena, const char *const *names, size_t count, unsigned chosen)
{
    jb_json *array = jb_json_array(arena);
    for (size_t i = 0; i < count; i++)
        if (chosen & 1U << i)
            jb_json_append(array, jb_json_text(arena, names[i]));
    return array;
}

jb_json *jb_json_printable(jb_arena *arena, const char *text)
{
    return jb_json_text(arena, jb_text_printable_in(arena, text));
}

jb_json *jb_json_hex(jb_arena *arena, jb_bytes bytes)
{
    return jb_json_text(arena, bytes.len ? jb_hex(arena, bytes) : "");
}

jb_json *jb_json_raw(jb_arena *arena, jb_bytes written)
{
    return make(arena, (jb_json){ .kind = JB_JSON_RAW, .text = written });
}

jb_json *jb_json_alias(jb_arena *arena, const jb_json *value)
{
    jb_json *alias = value ? make(arena, *value) : NULL;
    if (alias)
        alias->next = NULL;
    return alias;
}

jb_json *jb_json_append(jb_json *array, jb_json *value)
{
    if (!array || !value)
        return value;
    *(array->last ? &array->last->next : &array->first) = value;
    array->last = value;
    return value;
}

jb_json *jb_json_put(jb_json *object, const char *key, jb_json *value)
{
    if (!object || !value)
        return value;
    value->key = jb_str(key);
    if (!object->last || jb_json_compare_keys(object->last->key, value->key) < 0)
        return jb_json_append(object, value);
    jb_json **link = &object->first;
    while (jb_json_compare_keys((*link)->key, value->key) < 0)
        link = &(*link)->next;
    value->next = jb_bytes_equal((*link)->key, value->key) ? (*link)->next : *link;
    *link = value;
    if (!value->next)
        object->last = value;
    return value;
}

const jb_json *jb_json_get(const jb_json *object, const char *key)
{
    if (!object || object->kind != JB_JSON_OBJECT)
        return NULL;
    jb_bytes wanted = jb_str(key);
    JB_JSON_EACH(member, object)
        if (jb_bytes_equal(member->key, wanted))
            return member;
    return NULL;
}

bool jb_json_equal(const jb_json *a, const jb_json *b)
{
    if (a->kind != b->kind)
        return false;
    switch (a->kind) {
    case JB_JSON_NULL:
        return true;
    case JB_JSON_BOOL:
        return a->boolean == b->boolean;
    case JB_JSON_INTEGER:
        return a->integer == b->integer;
    case JB_JSON_TEXT:
    case JB_JSON_RAW:
        return jb_bytes_equal(a->text, b->text);
    case JB_JSON_ARRAY:
    case JB_JSON_OBJECT:
        break;
    }
    bool keyed = a->kind == JB_JSON_OBJECT;
    for (a = a->first, b = b->first; a && b; a = a->next, b = b->next)
        if ((keyed && !jb_bytes_equal(a->key, b->key)) || !jb_json_equal(a, b))
            return false;
    return !a && !b;
}

/* UTF-16 order differs from UTF-8 order in one way: U+E000 to U+FFFF, whose lead bytes are EE and
 * EF, come after the surrogate pairs, whose lead bytes are F0 to F4. */
static int utf16_rank(uint8_t byte)
{
    return byte == 0xee || byte == 0xef ? byte + 0x100 : byte;
}

int jb_json_compare_keys(jb_bytes a, jb_bytes b)
{
    size_t shared = jb_min(a.len, b.len);
    for (size_t i = 0; i < shared; i++)
        if (a.data[i] != b.data[i])
            return utf16_rank(a.data[i]) - utf16_rank(b.data[i]);
    return (a.len > b.len) - (a.len < b.len);
}
