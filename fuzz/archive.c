/* A durable run's archive, through a real import into a scratch state folder. Nothing is restored.
 *
 * The input is five bytes that steer, then objects behind a byte of length each, the top folder
 * last. In a folder, an id's first byte picks an earlier object. The record is signed here. */
#include <endian.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "flow/durable/durable.h"
#include "fuzz.h"
#include "host/fd.h"
#include "host/file.h"
#include "state_folder.h"

enum { MORE_ENTRIES, MORE_BYTES, FLIP_AT, FLIP = FLIP_AT + 2, STEERING, OBJECTS_MAX = 12 };
enum { USES_MAX = 1000 };

typedef struct {
    jb_bytes bytes;
    jb_entries entries;
    jb_snapshot whole; /* if it is used as a folder */
    bool sent;
} object;

static void link_object(jb_arena *arena, object *all, size_t at)
{
    object *it = &all[at];
    jb_bytes again = { 0 };
    jb_error err;
    if (at && jb_entries_decode(arena, it->bytes, &it->entries, &err) == JB_OK) {
        REQUIRE(jb_entries_encode(arena, &it->entries, &again, &err) == JB_OK);
        REQUIRE(jb_bytes_equal(again, it->bytes));
        for (jb_entry *e = it->entries.items; e && e < it->entries.items + it->entries.count; e++) {
            REQUIRE(*e->name && !strchr(e->name, '/') && strcmp(e->name, "..") != 0);
            const object *named = &all[e->id.bytes[0] % at];
            bool folder = e->kind == JB_ENTRY_FOLDER;
            e->id = named->whole.files;
            it->whole.entries += 1 + (folder ? named->whole.entries : 0);
            it->whole.bytes += folder ? named->whole.bytes : named->bytes.len;
        }
        REQUIRE(jb_entries_encode(arena, &it->entries, &it->bytes, &err) == JB_OK);
    }
    it->whole.files = jb_id_of(it->bytes);
    it->whole.bytes += it->bytes.len;
}

static void add_part(jb_buffer *out, jb_bytes bytes)
{
    uint64_t len = htole64(bytes.len);
    jb_buffer_add(out, jb_bytes_of(&len, sizeof len));
    jb_buffer_add(out, bytes);
}

// NOLINTNEXTLINE(misc-no-recursion): a folder names only earlier objects
static void add_objects(jb_buffer *out, object *all, jb_id id, bool folder)
{
    object *it = all;
    while (!jb_id_equal(it->whole.files, id))
        it++;
    if (!it->sent)
        add_part(out, it->bytes);
    it->sent = true;
    for (size_t i = 0; folder && i < it->entries.count; i++)
        add_objects(out, all, it->entries.items[i].id,
                    it->entries.items[i].kind == JB_ENTRY_FOLDER);
}

static jb_bytes record_of(jb_arena *arena, const jb_grants *grants, jb_snapshot snapshot)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    const jb_signer *signer = NULL;
    jb_run_record record = { 0 };
    jb_buffer lines = jb_buffer_in(arena);
    jb_error err;
    REQUIRE(jb_store_open(arena, &store, &err) == JB_OK &&
            jb_store_key(store, true, &(jb_public_key){ 0 }, &err) == JB_OK &&
            jb_store_signer(store, &signer, &err) == JB_OK);
    const jb_run_expect expect = { .keys = &signer->key, .key_count = 1 };
    const jb_segment segments[] = { { JB_STARTED, .unit = &(jb_run_unit){ .grants = *grants } },
                                    { JB_SUSPENDED, .snapshot = snapshot } };
    for (size_t i = 0; i < JB_COUNT(segments); i++) {
        jb_bytes line = { 0 };
        REQUIRE(jb_run_record_extend(arena, &record, &segments[i], signer, &expect, &line, &err) ==
                JB_OK);
        jb_buffer_add(&lines, line);
    }
    return jb_buffer_bytes(&lines);
}

/* What is taken in verifies, and is exported as the same bytes. */
static void import(jb_arena *arena, const jb_request *options, jb_bytes archive)
{
    JB_AUTO(jb_durable_drop) jb_durable run = jb_durable_named(arena, "run", -1, NULL);
    JB_AUTO(jb_fd_drop) int in = memfd_create("in", MFD_CLOEXEC);
    JB_AUTO(jb_fd_drop) int out = memfd_create("out", MFD_CLOEXEC);
    jb_bytes again = { 0 };
    jb_error err;
    REQUIRE(jb_fd_write(in, archive) && lseek(in, 0, SEEK_SET) == 0);
    if (jb_durable_import(&run, in, options, &err) != JB_OK)
        return;
    REQUIRE(jb_durable_verify(&run, (jb_run_expect){ 0 }, &err) == JB_OK);
    REQUIRE(jb_durable_export(&run, out, &err) == JB_OK && lseek(out, 0, SEEK_SET) == 0);
    REQUIRE(jb_fd_read(arena, out, JB_MIB, &again, &err) == JB_OK);
    REQUIRE(jb_bytes_equal(again, archive));
    jb_durable_drop(&run);
    REQUIRE(jb_durable_remove(&run, &err) == JB_OK);
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    object all[OBJECTS_MAX] = { 0 };
    jb_reader reader = { input };
    jb_bytes steer = { 0 };
    jb_error err;
    size_t count = 0;
    if (jb_read(&reader, STEERING, &steer, &err) != JB_OK)
        return;
    for (jb_bytes len; count < OBJECTS_MAX && jb_read(&reader, 1, &len, &err) == JB_OK &&
                       jb_read(&reader, len.data[0], &all[count].bytes, &err) == JB_OK;)
        link_object(arena, all, count++);
    if (!count || all[count - 1].whole.entries > USES_MAX)
        return;
    jb_snapshot snapshot = all[count - 1].whole;
    snapshot.entries ^= steer.data[MORE_ENTRIES];
    snapshot.bytes ^= steer.data[MORE_BYTES];
    jb_request options = { .grants.isolation = jb_isolation_names[JB_S2] };
    options.grants.compute.devices = 1U << JB_CPU;
    options.grants.compute.energy_budget_uj = options.grants.compute.cpu_time_ms = 1;
    options.grants.compute.memory_bytes = 1;

    jb_buffer archive = jb_buffer_in(arena);
    add_part(&archive, jb_str("joulebox.durable-archive/1"));
    add_part(&archive, record_of(arena, &options.grants, snapshot));
    add_objects(&archive, all, snapshot.files, true);
    size_t at = (size_t)steer.data[FLIP_AT] << 8 | steer.data[FLIP_AT + 1];
    archive.data[at % archive.len] ^= steer.data[FLIP];
    import(arena, &options, jb_buffer_bytes(&archive));
}
