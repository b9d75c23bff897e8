#include "base/arena.h"

#include <sanitizer/asan_interface.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/number.h"

enum { BLOCK_BYTES = 48 * 1024, ALIGNMENT = 16, FIRST_CAPACITY = 8 };

struct jb_arena_block {
    struct jb_arena_block *older;
    _Alignas(ALIGNMENT) uint8_t bytes[];
};

void jb_arena_drop(jb_arena *arena)
{
    while (arena->blocks) {
        struct jb_arena_block *block = arena->blocks;
        arena->blocks = block->older;
        free(block);
    }
    *arena = jb_arena_capped(arena->cap_bytes);
}

jb_status jb_arena_check(const jb_arena *arena, jb_error *err)
{
    if (arena->failed)
        return jb_fail(err, JB_E_SYSTEM, "out of memory, or past the limit of %zu MiB",
                       arena->cap_bytes >> 20);
    return JB_OK;
}

static bool add_block(jb_arena *arena, size_t size)
{
    size_t left = arena->cap_bytes - arena->held_bytes;
    if (size > left)
        return false;
    size_t bytes = jb_max(size, jb_min(left, BLOCK_BYTES));
    struct jb_arena_block *block = malloc(sizeof *block + bytes);
    if (!block)
        return false;
    ASAN_POISON_MEMORY_REGION(block->bytes, bytes);
    block->older = arena->blocks;
    arena->blocks = block;
    arena->held_bytes += bytes;
    arena->next = block->bytes;
    arena->room = bytes;
    return true;
}

void *jb_arena_raw(jb_arena *arena, size_t size)
{
    /* Under PTRDIFF_MAX, neither the padding nor a block's header can wrap the size. */
    size_t padded = (size | (ALIGNMENT - 1)) + 1;
    if (arena->failed || size > PTRDIFF_MAX ||
        (padded > arena->room && !add_block(arena, padded))) {
        arena->failed = true;
        return NULL;
    }
    void *bytes = arena->next;
    arena->next += padded;
    arena->room -= padded;
    ASAN_UNPOISON_MEMORY_REGION(bytes, size);
    return bytes;
}

void *jb_arena_array(jb_arena *arena, size_t count, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total))
        total = SIZE_MAX;
    void *items = jb_arena_raw(arena, total);
    return items ? memset(items, 0, total) : NULL;
}

void *jb_arena_grow(jb_arena *arena, void *items, size_t count, size_t size)
{
    bool full = count == 0 || (count >= FIRST_CAPACITY && (count & (count - 1)) == 0);
    if (!full)
        return items;
    void *larger = jb_arena_array(arena, count ? count * 2 : FIRST_CAPACITY, size);
    if (larger && count)
        memcpy(larger, items, count * size);
    return larger;
}

const char *jb_arena_text(jb_arena *arena, jb_bytes bytes)
{
    char *text = jb_arena_raw(arena, bytes.len + 1);
    if (!text)
        return "";
    if (bytes.len)
        memcpy(text, bytes.data, bytes.len);
    text[bytes.len] = '\0';
    return text;
}

const char *jb_arena_format(jb_arena *arena, const char *format, ...)
{
    char brief[256];
    va_list args;
    va_start(args, format);
    int len = vsnprintf(brief, sizeof brief, format, args);
    va_end(args);
    char *text = jb_arena_raw(arena, len < 0 ? SIZE_MAX : (size_t)len + 1);
    if (!text)
        return "";
    if ((size_t)len < sizeof brief)
        return memcpy(text, brief, (size_t)len + 1);
    va_start(args, format);
    vsnprintf(text, (size_t)len + 1, format, args);
    va_end(args);
    return text;
}
