#include "flow/durable/memory.h"
#include "base/append.h"

#include <unistd.h>

/* Pages move in the image when one before them stops being zeros. So a piece ends where its last 64
 * bytes say so, and what did not change is cut as it was before. */
enum { PIECE_MIN_BYTES = 64 << 10, PIECE_MAX_BYTES = 512 << 10, CUT_BITS = 16 };

static size_t piece_len(const uint64_t gear[256], const uint8_t *data, size_t len)
{
    uint64_t hash = 0;
    for (size_t at = PIECE_MIN_BYTES; at < len; at++) {
        hash = (hash << 1) + gear[data[at]];
        if (hash >> (64 - CUT_BITS) == 0)
            return at + 1;
    }
    return len;
}

static jb_status store(const jb_folder *objects, jb_bytes bytes, jb_snapshot *snapshot, jb_id *out,
                       jb_error *err)
{
    if (bytes.len > JB_SNAPSHOT_MAX_GIB * JB_GIB - snapshot->bytes ||
        snapshot->entries >= JB_SNAPSHOT_MAX_ENTRIES)
        return jb_fail(err, JB_E_DENIED, "with it the snapshot passes %d GiB or %d entries",
                       JB_SNAPSHOT_MAX_GIB, JB_SNAPSHOT_MAX_ENTRIES);
    snapshot->bytes += bytes.len;
    return jb_object_put(objects, bytes, out, err);
}

jb_status jb_memory_take(jb_arena *arena, int fd, const jb_folder *objects, jb_snapshot *snapshot,
                         jb_id_set *used, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena own = jb_arena_capped(8 * JB_SNAPSHOT_MAX_FOLDER_BYTES);
    uint8_t *block = jb_arena_raw(&own, PIECE_MAX_BYTES);
    jb_entries pieces = { 0 };
    uint64_t gear[256];
    for (size_t i = 0; i < JB_COUNT(gear); i++)
        memcpy(&gear[i], jb_id_of(jb_bytes_of(&(uint8_t){ (uint8_t)i }, 1)).bytes, sizeof *gear);
    for (off_t at = 0;; snapshot->entries++) {
        JB_TRY(jb_arena_check(&own, err));
        ssize_t got = pread(fd, block, PIECE_MAX_BYTES, at);
        if (got < 0)
            return jb_fail_errno(err, "cannot be read");
        if (got == 0)
            break;
        jb_entry piece = { .name = jb_arena_format(&own, "%08zu", pieces.count),
                           .kind = JB_ENTRY_FILE };
        jb_bytes bytes = jb_bytes_of(block, piece_len(gear, block, (size_t)got));
        JB_TRY(store(objects, bytes, snapshot, &piece.id, err));
        jb_id_set_add(arena, used, piece.id);
        JB_APPEND(&own, pieces.items, pieces.count, piece);
        at += (off_t)bytes.len;
    }
    jb_bytes list = { 0 };
    JB_TRY(jb_entries_encode(&own, &pieces, &list, err));
    JB_TRY(store(objects, list, snapshot, &snapshot->memory, err));
    snapshot->has_memory = true;
    jb_id_set_add(arena, used, snapshot->memory);
    return jb_arena_check(arena, err);
}

jb_status jb_memory_restore(const jb_folder *objects, jb_id memory, int fd, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(12 * JB_SNAPSHOT_MAX_FOLDER_BYTES);
    JB_AUTO(jb_object_drop) jb_object list = { .fd = -1 };
    jb_bytes bytes = { 0 };
    jb_entries pieces = { 0 };
    JB_TRY(jb_object_open(objects, memory, &list, err));
    JB_TRY(jb_object_read(&arena, &list, JB_SNAPSHOT_MAX_FOLDER_BYTES, &bytes, err));
    JB_TRY(jb_entries_decode(&arena, bytes, &pieces, err));
    for (size_t i = 0; i < pieces.count; i++) {
        JB_AUTO(jb_object_drop) jb_object piece = { .fd = -1 };
        JB_TRY(jb_object_open(objects, pieces.items[i].id, &piece, err));
        JB_TRY(jb_object_copy(&piece, fd, false, err));
    }
    return JB_OK;
}
