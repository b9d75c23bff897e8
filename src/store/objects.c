#include "store/objects.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/random.h>

#include "base/number.h"
#include "codec/encoding.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

#define DRAFT "draft"

typedef struct {
    char text[2 * sizeof(jb_id) + 1];
} object_name;

static object_name name_of(jb_id id)
{
    object_name name;
    sodium_bin2hex(name.text, sizeof name.text, id.bytes, sizeof id.bytes);
    return name;
}

static bool is_free(const jb_id *slot)
{
    return jb_id_equal(*slot, (jb_id){ 0 });
}

static jb_id *slot_of(const jb_id_set *set, jb_id id)
{
    uint64_t at = 0;
    crypto_shorthash((uint8_t *)&at, id.bytes, sizeof id.bytes, set->key);
    while (!is_free(&set->slots[at %= set->capacity]) && !jb_id_equal(set->slots[at], id))
        at++;
    return &set->slots[at];
}

bool jb_id_set_add(jb_arena *arena, jb_id_set *set, jb_id id)
{
    if (set->count >= set->capacity / 2) {
        jb_id_set larger = { .count = set->count, .capacity = jb_max(64, 2 * set->capacity) };
        larger.slots = jb_arena_array(arena, larger.capacity, sizeof id);
        arena->failed |= getrandom(larger.key, sizeof larger.key, 0) != sizeof larger.key;
        if (arena->failed)
            return true;
        for (size_t i = 0; i < set->capacity; i++)
            if (!is_free(&set->slots[i]))
                *slot_of(&larger, set->slots[i]) = set->slots[i];
        *set = larger;
    }
    jb_id *slot = slot_of(set, id);
    bool fresh = is_free(slot);
    *slot = id;
    set->count += fresh;
    return fresh;
}

/* Copies exactly `size` bytes, as jb_object_copy does, and gives their id. */
static jb_status copy_hashed(int from, uint64_t size, int to, bool holes, jb_id *out, jb_error *err)
{
    uint8_t block[65536];
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    for (uint64_t left = size; left;) {
        ssize_t got = jb_fd_read_some(from, block, jb_min(left, sizeof block));
        if (got < 0)
            return jb_fail_errno(err, "cannot be read");
        if (got == 0)
            return jb_fail(err, JB_E_MALFORMED, "it is cut short");
        jb_bytes part = jb_bytes_of(block, (size_t)got);
        jb_hash(&hasher, part);
        left -= part.len;
        bool hole = holes && left && !block[0] && memcmp(block, block + 1, part.len - 1) == 0;
        if (to >= 0 && (hole ? lseek(to, got, SEEK_CUR) < 0 : !jb_fd_write(to, part)))
            return jb_fail_errno(err, "cannot be written");
    }
    *out = jb_id_finish(&hasher);
    return JB_OK;
}

static jb_status check_id(jb_id found, jb_id wanted, jb_error *err)
{
    if (jb_id_equal(found, wanted))
        return JB_OK;
    return jb_fail(err, JB_E_DENIED, "its bytes have changed, and are not %s",
                   jb_id_format(wanted).text);
}

jb_status jb_object_open(const jb_folder *objects, jb_id id, jb_object *out, jb_error *err)
{
    struct stat info;
    if (jb_folder_open(objects, name_of(id).text, O_RDONLY, &out->fd, &info, err) != JB_OK)
        return err->status = JB_E_DENIED;
    out->id = id;
    out->size = (uint64_t)info.st_size;
    return JB_OK;
}

void jb_object_drop(jb_object *object)
{
    jb_fd_drop(&object->fd);
}

jb_status jb_object_copy(const jb_object *object, int to, bool holes, jb_error *err)
{
    jb_id found;
    JB_TRY(copy_hashed(object->fd, object->size, to, holes, &found, err));
    return check_id(found, object->id, err);
}

jb_status jb_object_read(jb_arena *arena, const jb_object *object, size_t max_bytes, jb_bytes *out,
                         jb_error *err)
{
    JB_TRY(jb_fd_read(arena, object->fd, max_bytes, out, err));
    return check_id(jb_id_of(*out), object->id, err);
}

/* It is read, since the only other copy of its bytes is about to go. */
static bool is_stored(const jb_folder *objects, jb_id id)
{
    jb_error ignored;
    JB_AUTO(jb_object_drop) jb_object object = { .fd = -1 };
    return jb_object_open(objects, id, &object, &ignored) == JB_OK &&
           jb_object_copy(&object, -1, false, &ignored) == JB_OK;
}

static jb_status open_draft(const jb_folder *objects, int *fd, jb_error *err)
{
    struct stat info;
    return jb_folder_open(objects, DRAFT, O_WRONLY | O_CREAT | O_TRUNC, fd, &info, err);
}

static jb_status name_draft(const jb_folder *objects, int *fd, jb_id id, jb_error *err)
{
    if (close(jb_fd_take(fd)) < 0 ||
        renameat(objects->fd, DRAFT, objects->fd, name_of(id).text) < 0)
        return jb_folder_fail(objects, "write", name_of(id).text, err);
    return JB_OK;
}

jb_status jb_object_put(const jb_folder *objects, jb_bytes bytes, jb_id *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int draft = -1;
    *out = jb_id_of(bytes);
    if (is_stored(objects, *out))
        return JB_OK;
    JB_TRY(open_draft(objects, &draft, err));
    if (!jb_fd_write(draft, bytes))
        return jb_folder_fail(objects, "write", DRAFT, err);
    return name_draft(objects, &draft, *out, err);
}

jb_status jb_object_receive(const jb_folder *objects, int fd, uint64_t size, jb_id id,
                            jb_error *err)
{
    jb_id found;
    JB_AUTO(jb_fd_drop) int draft = -1;
    JB_TRY(open_draft(objects, &draft, err));
    if (copy_hashed(fd, size, draft, true, &found, err) != JB_OK ||
        check_id(found, id, err) != JB_OK) {
        unlinkat(objects->fd, DRAFT, 0);
        return err->status;
    }
    return name_draft(objects, &draft, id, err);
}

jb_status jb_object_put_file(const jb_folder *objects, int fd, uint64_t size, jb_id *out,
                             jb_error *err)
{
    JB_TRY(copy_hashed(fd, size, -1, false, out, err));
    if (is_stored(objects, *out))
        return JB_OK;
    if (lseek(fd, 0, SEEK_SET) < 0)
        return jb_fail_errno(err, "cannot be read");
    return jb_object_receive(objects, fd, size, *out, err);
}

void jb_objects_keep(const jb_folder *objects, const jb_id_set *wanted)
{
    jb_listing listing = { .fd = objects->fd };
    jb_id id;
    for (const struct dirent64 *entry; (entry = jb_listing_next(&listing));)
        if (!wanted->count || !jb_hex_decode(jb_str(entry->d_name), id.bytes, sizeof id.bytes) ||
            is_free(slot_of(wanted, id)))
            unlinkat(objects->fd, entry->d_name, 0);
}
