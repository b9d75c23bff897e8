#include "codec/json_shape.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/text.h"
#include "codec/encoding.h"

void jb_json_blame(const jb_json *value, jb_error *err, const char *format, ...)
{
    char message[sizeof err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    jb_error_set(err, JB_E_MALFORMED, "%s", message);
    if (value->key.len)
        jb_error_prefix(err, "%.64s", (const char *)value->key.data);
    if (value->line)
        jb_error_prefix(err, "line %u", value->line);
}

jb_status jb_json_expect(const jb_json *value, jb_json_kind kind, jb_error *err)
{
    static const char *const kinds[] = {
        [JB_JSON_NULL] = "null",        [JB_JSON_BOOL] = "true or false",
        [JB_JSON_TEXT] = "a string",    [JB_JSON_ARRAY] = "a list",
        [JB_JSON_INTEGER] = "a number", [JB_JSON_RAW] = "a fraction or a vast number",
        [JB_JSON_OBJECT] = "an object",
    };
    if (value->kind != kind)
        return jb_json_refuse(value, err, "must be %s, not %s", kinds[kind], kinds[value->kind]);
    return JB_OK;
}

/* Ends the message with the likeliest of the names, or else with all of them. */
static void suggest(jb_error *err, const char *word, const char *const *names, size_t count)
{
    const char *closest = jb_text_closest(word, names, count);
    if (closest) {
        jb_error_append(err, "did you mean \"%s\"?", closest);
        return;
    }
    char list[sizeof err->text] = "";
    size_t used = 0;
    for (size_t i = 0; i < count && used < sizeof list; i++)
        if (names[i])
            used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", used ? ", " : "",
                                     names[i]);
    jb_error_append(err, "expected one of %s", list);
}

jb_status jb_json_members(const jb_json *object, const char *const *names, size_t count,
                          size_t required, const jb_json **found, jb_error *err)
{
    JB_TRY(jb_json_expect(object, JB_JSON_OBJECT, err));
    for (size_t i = 0; i < count; i++)
        found[i] = NULL;
    JB_JSON_EACH(member, object) {
        int index = jb_name_index(names, count, member->key);
        if (index < 0) {
            const char *key = (const char *)member->key.data;
            jb_json place = { .line = member->line, .key = object->key };
            jb_json_blame(&place, err, "unknown key \"%.64s\"", key);
            suggest(err, key, names, count);
            return JB_E_MALFORMED;
        }
        found[index] = member;
    }
    for (size_t i = 0; i < required; i++)
        if (!found[i])
            return jb_json_refuse(object, err, "\"%s\" is missing", names[i]);
    return JB_OK;
}

jb_status jb_json_expect_substance(const jb_json *value, jb_error *err)
{
    if (!value)
        return JB_OK;
    bool holds = value->kind == JB_JSON_ARRAY || value->kind == JB_JSON_OBJECT;
    if (value->kind == JB_JSON_NULL || (value->kind == JB_JSON_BOOL && !value->boolean) ||
        (value->kind == JB_JSON_TEXT && value->text.len == 0) || (holds && !value->first))
        return jb_json_refuse(value, err, "must be left out when it is empty or false");
    return JB_OK;
}

jb_status jb_json_expect_set(const jb_json *value, jb_error *err)
{
    JB_TRY(jb_json_expect(value, JB_JSON_ARRAY, err));
    const char *previous = NULL;
    JB_JSON_EACH(item, value) {
        const char *text = NULL;
        JB_TRY(jb_json_read_text(item, &text, err));
        if (previous && strcmp(previous, text) >= 0)
            return jb_json_refuse(value, err, "must be sorted, without repeats (§4)");
        previous = text;
    }
    return JB_OK;
}

jb_status jb_json_read_uint(const jb_json *value, uint64_t max, uint64_t *out, jb_error *err)
{
    JB_TRY(jb_json_expect(value, JB_JSON_INTEGER, err));
    if (value->integer < 0 || (uint64_t)value->integer > max)
        return jb_json_refuse(value, err, "%" PRId64 " is not between 0 and %" PRIu64,
                              value->integer, max);
    *out = (uint64_t)value->integer;
    return JB_OK;
}

jb_status jb_json_read_text(const jb_json *value, const char **out, jb_error *err)
{
    JB_TRY(jb_json_expect(value, JB_JSON_TEXT, err));
    if (strlen((const char *)value->text.data) != value->text.len)
        return jb_json_refuse(value, err, "must not hold a zero character");
    *out = (const char *)value->text.data;
    return JB_OK;
}

jb_status jb_json_read_texts(jb_arena *arena, const jb_json *list, jb_strings *out, jb_error *err)
{
    JB_TRY(jb_json_expect(list, JB_JSON_ARRAY, err));
    JB_JSON_EACH(item, list) {
        const char *text = NULL;
        JB_TRY(jb_json_read_text(item, &text, err));
        jb_strings_add(arena, out, text);
    }
    return jb_arena_check(arena, err);
}

jb_status jb_json_read_name(const jb_json *value, const char *const *names, size_t count, int *out,
                            jb_error *err)
{
    const char *text = NULL;
    JB_TRY(jb_json_read_text(value, &text, err));
    int index = jb_name_index(names, count, value->text);
    if (index < 0) {
        jb_json_blame(value, err, "unknown value \"%.64s\"", text);
        suggest(err, text, names, count);
        return JB_E_MALFORMED;
    }
    *out = index;
    return JB_OK;
}

jb_status jb_json_read_hex(const jb_json *value, uint8_t *out, size_t len, jb_error *err)
{
    JB_TRY(jb_json_expect(value, JB_JSON_TEXT, err));
    if (!jb_hex_decode(value->text, out, len))
        return jb_json_refuse(value, err, "must be %zu bytes in lower-case hex", len);
    return JB_OK;
}

jb_status jb_json_expect_format(const jb_json *document, const char *format, jb_error *err)
{
    const jb_json *found = jb_json_get(document, "format");
    if (!found || found->kind != JB_JSON_TEXT)
        return jb_fail(err, JB_E_MALFORMED, "it has no \"format\"; expected \"%s\"", format);
    if (!jb_bytes_are(found->text, format))
        return jb_fail(err, JB_E_UNSUPPORTED, "its format is \"%.64s\"; this build reads \"%s\"",
                       (const char *)found->text.data, format);
    return JB_OK;
}
