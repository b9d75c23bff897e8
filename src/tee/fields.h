/* Fields at fixed places in a vendor's structure, whose length the caller has checked. */
#pragma once

#include "base/endian.h"
#include "codec/encoding.h"
#include "codec/json.h"

typedef struct {
    size_t offset, size;
} jb_field;

static inline jb_bytes jb_field_bytes(jb_bytes whole, jb_field field)
{
    return jb_bytes_of(whole.data + field.offset, field.size);
}

static inline uint64_t jb_field_uint(jb_bytes whole, jb_field field)
{
    return jb_little_endian(jb_field_bytes(whole, field));
}

static inline bool jb_all_zero(jb_bytes bytes)
{
    for (size_t i = 0; i < bytes.len; i++)
        if (bytes.data[i])
            return false;
    return true;
}

static inline void jb_put_hex(jb_arena *arena, jb_json *object, const char *key, jb_bytes bytes)
{
    jb_json_put(object, key, jb_json_hex(arena, bytes));
}
