/* Unsigned integers of up to eight bytes, in either byte order. */
#pragma once

#include "base/buffer.h"

static inline uint64_t jb_big_endian(jb_bytes bytes)
{
    uint64_t value = 0;
    for (size_t i = 0; i < bytes.len; i++)
        value = value << 8 | bytes.data[i];
    return value;
}

static inline uint64_t jb_little_endian(jb_bytes bytes)
{
    uint64_t value = 0;
    for (size_t i = bytes.len; i-- > 0;)
        value = value << 8 | bytes.data[i];
    return value;
}

/* Each adds the lowest `width` bytes of `value`. */

static inline void jb_big_endian_add(jb_buffer *out, uint64_t value, unsigned width)
{
    while (width-- > 0)
        jb_buffer_add_byte(out, (uint8_t)(value >> 8 * width));
}

static inline void jb_little_endian_add(jb_buffer *out, uint64_t value, unsigned width)
{
    for (unsigned i = 0; i < width; i++)
        jb_buffer_add_byte(out, (uint8_t)(value >> 8 * i));
}
