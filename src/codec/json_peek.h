/* Members of JSON that is read without a check of its shape. One that is missing or of another kind
 * is empty. `object` may be NULL. */
#pragma once

#include "codec/json.h"

static inline const char *jb_json_peek_text(const jb_json *object, const char *key)
{
    const jb_json *value = jb_json_get(object, key);
    return value && value->kind == JB_JSON_TEXT ? (const char *)value->text.data : "";
}

/* Zero for a negative one too. */
static inline uint64_t jb_json_peek_uint(const jb_json *object, const char *key)
{
    const jb_json *value = jb_json_get(object, key);
    return value && value->kind == JB_JSON_INTEGER && value->integer > 0 ? (uint64_t)value->integer
                                                                         : 0;
}

static inline bool jb_json_peek_flag(const jb_json *object, const char *key)
{
    const jb_json *value = jb_json_get(object, key);
    return value && value->kind == JB_JSON_BOOL && value->boolean;
}
