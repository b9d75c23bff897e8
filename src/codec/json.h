/* JSON without floats: values, a strict parser and the JCS writer (RFC 8785, §4).
 *
 * Values live in an arena and borrow their text. An object's members are always in JCS order. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

enum { JB_JSON_MAX_DEPTH = 32 };

typedef enum {
    JB_JSON_NULL,
    JB_JSON_BOOL,
    JB_JSON_INTEGER,
    JB_JSON_TEXT,
    JB_JSON_ARRAY,
    JB_JSON_OBJECT,
    JB_JSON_RAW, /* JSON that is already written: from the builder, or foreign */
} jb_json_kind;

typedef struct jb_json jb_json;
struct jb_json {
    jb_json_kind kind;
    uint32_t line; /* where the value, or its key, stands in a file that people write; else 0 */
    jb_bytes key;  /* its name in the enclosing object; a terminator follows it */
    jb_json *next; /* its next sibling */
    union {
        bool boolean;
        int64_t integer;
        jb_bytes text; /* a terminator follows it */
        struct {
            jb_json *first;
            jb_json *last;
        };
    };
};

#define JB_JSON_EACH(child, parent) \
    for (const jb_json *child = (parent)->first; child; child = child->next)

/* Both parsers refuse floats, repeated keys, integers beyond ±(2^53 − 1), text that is not Unicode,
 * deep nesting and trailing bytes, and skip a byte order mark. An error names its line. The second
 * is for files that people write: it also takes comments, trailing commas and UTF-16. */
JB_MUST_USE jb_status jb_json_parse(jb_arena *arena, jb_bytes input, jb_json **out, jb_error *err);
JB_MUST_USE jb_status jb_json_parse_written(jb_arena *arena, jb_bytes input, jb_json **out,
                                            jb_error *err);

/* For messages of other people's protocols, in which any JSON may stand beside what we read. 3.0
 * and 1e3 are integers. Any other number that the strict parser refuses is JB_JSON_RAW, and so is a
 * null that stands for what is nested too deep. Half a surrogate pair is U+FFFD. */
JB_MUST_USE jb_status jb_json_parse_foreign(jb_arena *arena, jb_bytes input, jb_json **out,
                                            jb_error *err);

/* Both at once: for a file that people write, and that holds other programs' settings too. */
JB_MUST_USE jb_status jb_json_parse_settings(jb_arena *arena, jb_bytes input, jb_json **out,
                                             jb_error *err);

/* Builders return NULL when the arena fails, and accept NULL. A value has one parent. */
jb_json *jb_json_object(jb_arena *arena);
jb_json *jb_json_array(jb_arena *arena);
jb_json *jb_json_bool(jb_arena *arena, bool value);
jb_json *jb_json_uint(jb_arena *arena, uint64_t value);
jb_json *jb_json_text(jb_arena *arena, const char *text);
jb_json *jb_json_texts(jb_arena *arena, const jb_strings *list);
jb_json *jb_json_printable(jb_arena *arena, const char *text); /* as jb_text_printable */
jb_json *jb_json_hex(jb_arena *arena, jb_bytes bytes);
jb_json *jb_json_raw(jb_arena *arena, jb_bytes written);
jb_json *jb_json_alias(jb_arena *arena, const jb_json *value); /* shares its children */

/* An array of each names[i] for which `chosen` has bit i. */
jb_json *jb_json_chosen(jb_arena *arena, const char *const *names, size_t count, unsigned chosen);

/* Each returns `value`. A member of the same name is replaced. */
jb_json *jb_json_put(jb_json *object, const char *key, jb_json *value);
jb_json *jb_json_append(jb_json *array, jb_json *value);

/* NULL unless `object` is an object that has the member. */
const jb_json *jb_json_get(const jb_json *object, const char *key);

bool jb_json_equal(const jb_json *a, const jb_json *b);

/* Orders keys by their UTF-16 code units. */
int jb_json_compare_keys(jb_bytes a, jb_bytes b);

/* Fails on text that is not UTF-8, on an integer out of range, and when the arena has failed. */
JB_MUST_USE jb_status jb_jcs(jb_arena *arena, const jb_json *value, jb_bytes *out, jb_error *err);
JB_MUST_USE jb_status jb_jcs_append(jb_buffer *out, const jb_json *value, jb_error *err);

/* The same value for a terminal: indented, and with nothing in it that could steer one. */
JB_MUST_USE jb_status jb_json_pretty(jb_buffer *out, const jb_json *value, jb_error *err);
