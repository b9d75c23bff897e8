/* Adding to the end of an array or a buffer in an arena. After a failure the arena has failed, and
 * nothing is added. */
#pragma once

#include "base/buffer.h"
#include "base/list.h"

/* Adds the last argument to `items`, an array that only jb_arena_grow has sized. `items` and
 * `count` are updated, and are evaluated more than once. */
#define JB_APPEND(arena, items, count, ...)                                              \
    do {                                                                                 \
        typeof(items) grown_ = jb_arena_grow((arena), (items), (count), sizeof *grown_); \
        if (grown_) {                                                                    \
            grown_[count] = (__VA_ARGS__);                                               \
            (items) = grown_;                                                            \
            (count)++;                                                                   \
        }                                                                                \
    } while (0)

/* Each string goes in with its terminating zero, as another program will read it. */
static inline void jb_append_string(jb_buffer *out, const char *string)
{
    jb_buffer_add(out, jb_bytes_of(string, strlen(string) + 1));
}

static inline void jb_append_strings(jb_buffer *out, const jb_strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        jb_append_string(out, strings->items[i]);
}
