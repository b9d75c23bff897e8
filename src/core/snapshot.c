#include "core/snapshot.h"

#include "base/endian.h"
#include "codec/json_shape.h"

#define FOLDER_TAG "joulebox.folder/1"

enum { NAME_MAX_BYTES = 255, STORAGE_MW_PER_TB = 1200 };

enum { FILES, ENTRIES, BYTES, MEMORY, MANIFEST, MEMBERS };
static const char *const names[MEMBERS] = { "files", "entries", "bytes", "memory", "manifest" };

jb_json *jb_snapshot_json(jb_arena *arena, const jb_snapshot *snapshot)
{
    jb_json *object = jb_json_object(arena);
    jb_json_put(object, names[FILES], jb_id_json(arena, snapshot->files));
    jb_json_put(object, names[ENTRIES], jb_json_uint(arena, snapshot->entries));
    jb_json_put(object, names[BYTES], jb_json_uint(arena, snapshot->bytes));
    if (snapshot->has_memory)
        jb_json_put(object, names[MEMORY], jb_id_json(arena, snapshot->memory));
    if (snapshot->has_manifest)
        jb_json_put(object, names[MANIFEST], jb_id_json(arena, snapshot->manifest));
    return object;
}

jb_status jb_snapshot_read(const jb_json *value, jb_snapshot *out, jb_error *err)
{
    const jb_json *found[MEMBERS];
    JB_TRY(jb_json_members(value, names, MEMBERS, MEMORY, found, err));
    jb_snapshot it = { .has_memory = found[MEMORY], .has_manifest = found[MANIFEST] };
    JB_TRY(jb_id_read(found[FILES], &it.files, err));
    JB_TRY(jb_json_read_uint(found[ENTRIES], JB_SNAPSHOT_MAX_ENTRIES, &it.entries, err));
    JB_TRY(jb_json_read_uint(found[BYTES], JB_SNAPSHOT_MAX_GIB * JB_GIB, &it.bytes, err));
    if (it.has_memory)
        JB_TRY(jb_id_read(found[MEMORY], &it.memory, err));
    if (it.has_manifest)
        JB_TRY(jb_id_read(found[MANIFEST], &it.manifest, err));
    *out = it;
    return JB_OK;
}

bool jb_snapshot_equal(const jb_snapshot *a, const jb_snapshot *b)
{
    return jb_id_equal(a->files, b->files) && a->entries == b->entries && a->bytes == b->bytes &&
           a->has_memory == b->has_memory && a->has_manifest == b->has_manifest &&
           (!a->has_memory || jb_id_equal(a->memory, b->memory)) &&
           (!a->has_manifest || jb_id_equal(a->manifest, b->manifest));
}

uint64_t jb_snapshot_idle_uj(const jb_snapshot *snapshot, uint64_t parked_us)
{
    const uint64_t parts_per_uj = UINT64_C(1000000000000000); /* bytes in a TB, times mW in a W */
    jb_u128 parts = (jb_u128)snapshot->bytes * parked_us * STORAGE_MW_PER_TB;
    return jb_max(1, (uint64_t)((parts + parts_per_uj - 1) / parts_per_uj));
}

static void add_prefixed(jb_buffer *out, const char *text)
{
    jb_little_endian_add(out, strlen(text), 8);
    jb_buffer_add_text(out, text);
}

jb_status jb_entries_encode(jb_arena *arena, const jb_entries *entries, jb_bytes *out,
                            jb_error *err)
{
    jb_buffer bytes = jb_buffer_in(arena);
    add_prefixed(&bytes, FOLDER_TAG);
    for (size_t i = 0; i < entries->count; i++) {
        const jb_entry *entry = &entries->items[i];
        add_prefixed(&bytes, entry->name);
        jb_little_endian_add(&bytes, entry->kind, 8);
        jb_little_endian_add(&bytes, entry->mode, 8);
        jb_little_endian_add(&bytes, (uint64_t)entry->modified_s, 8);
        jb_little_endian_add(&bytes, entry->modified_ns, 8);
        jb_buffer_add(&bytes, jb_bytes_of(entry->id.bytes, sizeof entry->id.bytes));
    }
    if (bytes.len > JB_SNAPSHOT_MAX_FOLDER_BYTES)
        return jb_fail(err, JB_E_DENIED, "its %zu entries are too many for one folder",
                       entries->count);
    return jb_buffer_finish(&bytes, out, err);
}

static jb_status read_number(jb_reader *reader, uint64_t max, const char *what, uint64_t *out,
                             jb_error *err)
{
    jb_bytes bytes = { 0 };
    JB_TRY(jb_read(reader, sizeof *out, &bytes, err));
    *out = jb_little_endian(bytes);
    return *out <= max ? JB_OK : jb_fail(err, JB_E_MALFORMED, "its %s is out of range", what);
}

static jb_status read_name(jb_reader *reader, jb_bytes *out, jb_error *err)
{
    uint64_t len = 0;
    JB_TRY(read_number(reader, NAME_MAX_BYTES, "name's length", &len, err));
    return jb_read(reader, len, out, err);
}

static jb_status read_entry(jb_arena *arena, jb_reader *reader, jb_entry *out, jb_error *err)
{
    jb_bytes name = { 0 };
    jb_bytes id = { 0 };
    uint64_t kind = 0;
    uint64_t mode = 0;
    uint64_t seconds = 0;
    uint64_t nanoseconds = 0;
    JB_TRY(read_name(reader, &name, err));
    if (!name.len || jb_bytes_are(name, ".") || jb_bytes_are(name, "..") ||
        memchr(name.data, '/', name.len) || memchr(name.data, 0, name.len))
        return jb_fail(err, JB_E_MALFORMED, "its name is not that of one file");
    JB_TRY(read_number(reader, JB_ENTRY_PIPE, "kind", &kind, err));
    JB_TRY(read_number(reader, 0777, "mode", &mode, err));
    JB_TRY(read_number(reader, UINT64_MAX, "time", &seconds, err));
    JB_TRY(read_number(reader, 999999999, "time", &nanoseconds, err));
    JB_TRY(jb_read(reader, sizeof out->id.bytes, &id, err));
    if (kind == 0)
        return jb_fail(err, JB_E_MALFORMED, "its kind is out of range");
    *out = (jb_entry){ .name = jb_arena_text(arena, name),
                       .kind = (jb_entry_kind)kind,
                       .mode = (uint32_t)mode,
                       .modified_s = (int64_t)seconds,
                       .modified_ns = (uint32_t)nanoseconds };
    memcpy(out->id.bytes, id.data, id.len);
    return jb_arena_check(arena, err);
}

jb_status jb_entries_decode(jb_arena *arena, jb_bytes bytes, jb_entries *out, jb_error *err)
{
    jb_reader reader = { bytes };
    jb_bytes tag = { 0 };
    if (read_name(&reader, &tag, err) != JB_OK || !jb_bytes_are(tag, FOLDER_TAG))
        return jb_fail(err, JB_E_MALFORMED, "it is no " FOLDER_TAG);
    jb_entries all = { 0 };
    for (; reader.rest.len; all.count++) {
        all.items = jb_arena_grow(arena, all.items, all.count, sizeof *all.items);
        JB_TRY(jb_arena_check(arena, err));
        jb_entry *entry = &all.items[all.count];
        JB_TRY_IN(read_entry(arena, &reader, entry, err), err, "entry %zu", all.count + 1);
        if (all.count && strcmp(entry[-1].name, entry->name) >= 0)
            return jb_fail(err, JB_E_MALFORMED, "entry %zu is out of order, or repeats a name",
                           all.count + 1);
    }
    *out = all;
    return JB_OK;
}
