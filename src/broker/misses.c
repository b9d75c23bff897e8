#include "broker/misses.h"

#include "base/number.h"
#include "core/id.h"

enum { SLOTS = 1 << 17 };

jb_misses jb_misses_empty(void)
{
    return (jb_misses){ .arena = jb_arena_capped(32 * JB_MIB) };
}

void jb_misses_drop(jb_misses *misses)
{
    jb_arena_drop(&misses->arena);
}

static uint32_t *slot_for(const jb_misses *misses, jb_miss miss)
{
    uint32_t at = 0;
    memcpy(&at, jb_id_of(jb_str(miss.path)).bytes, sizeof at);
    for (;; at++) {
        uint32_t *slot = &misses->slots[at % SLOTS];
        const jb_miss *old = *slot ? &misses->items[*slot - 1] : NULL;
        if (!old || (old->kind == miss.kind && old->modes == miss.modes &&
                     strcmp(old->path, miss.path) == 0))
            return slot;
    }
}

void jb_misses_keep(jb_misses *misses, jb_miss miss)
{
    jb_arena *arena = &misses->arena;
    if (!misses->slots) {
        misses->slots = jb_arena_array(arena, SLOTS, sizeof *misses->slots);
        misses->items = jb_arena_raw(arena, JB_MISSES_MAX * sizeof *misses->items);
    }
    uint32_t *slot = arena->failed ? NULL : slot_for(misses, miss);
    if (slot && *slot)
        return;
    if (misses->count < JB_MISSES_MAX)
        miss.path = jb_arena_text(arena, jb_str(miss.path));
    misses->overflowed |= arena->failed || misses->count == JB_MISSES_MAX;
    if (!slot || misses->overflowed)
        return;
    misses->items[misses->count++] = miss;
    *slot = (uint32_t)misses->count;
}
