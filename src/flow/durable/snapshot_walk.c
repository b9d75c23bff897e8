#include <fcntl.h>
#include <limits.h>

#include "flow/durable/snapshot.h"
#include "host/fd.h"
#include "host/file.h"

typedef struct {
    jb_arena *arena;
    const jb_folder *objects;
    jb_object_hook *hook;
    void *context;
    jb_id_set seen;
    /* What the snapshot says that it has. A few objects that name each other can stand for more
     * files than any disk holds. */
    uint64_t entries_left, bytes_left;
} walk;

static jb_status walk_folder(walk *w, jb_id id, int into, const char *path, int depth,
                             jb_error *err);

static jb_status open_object(walk *w, jb_id id, jb_object *out, bool *fresh, jb_error *err)
{
    *fresh = jb_id_set_add(w->arena, &w->seen, id);
    JB_TRY(jb_arena_check(w->arena, err));
    if (*fresh && w->hook)
        JB_TRY(w->hook(w->context, id, w->bytes_left, err));
    JB_TRY(jb_object_open(w->objects, id, out, err));
    if (out->size > w->bytes_left)
        return jb_fail(err, JB_E_DENIED, "it has changed, or has more bytes than are recorded");
    w->bytes_left -= out->size;
    return JB_OK;
}

static jb_status make_file(const jb_object *object, int into, const char *name, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = openat(into, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return jb_fail_errno(err, "cannot be made");
    JB_TRY(jb_object_copy(object, fd, true, err));
    return close(jb_fd_take(&fd)) < 0 ? jb_fail_errno(err, "cannot be written") : JB_OK;
}

static jb_status walk_leaf(walk *w, const jb_entry *entry, int into, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    JB_AUTO(jb_object_drop) jb_object object = { .fd = -1 };
    jb_bytes target = { 0 };
    bool fresh = false;
    JB_TRY(open_object(w, entry->id, &object, &fresh, err));
    if (entry->kind == JB_ENTRY_FILE && into >= 0)
        return make_file(&object, into, entry->name, err);
    if (entry->kind == JB_ENTRY_FILE)
        return fresh && !w->hook ? jb_object_copy(&object, -1, false, err) : JB_OK;
    bool link = entry->kind == JB_ENTRY_LINK;
    JB_TRY(jb_object_read(&arena, &object, PATH_MAX - 1, &target, err));
    if (link != (target.len > 0) || (link && memchr(target.data, 0, target.len)))
        return jb_fail(err, JB_E_MALFORMED, "no %s has such bytes", link ? "link" : "pipe");
    if (into >= 0 && (link ? symlinkat((const char *)target.data, into, entry->name)
                           : mkfifoat(into, entry->name, 0600)) < 0)
        return jb_fail_errno(err, "cannot be made");
    return JB_OK;
}

static bool set_status(int into, const jb_entry *entry)
{
    const struct timespec times[] = { { .tv_nsec = UTIME_OMIT },
                                      { entry->modified_s, entry->modified_ns } };
    if (utimensat(into, entry->name, times, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    if (entry->kind == JB_ENTRY_LINK)
        return true;
    JB_AUTO(jb_fd_drop) int held = jb_open_exact(into, entry->name, O_PATH);
    return held >= 0 && chmod(jb_fd_link(held).text, entry->mode) == 0;
}

// NOLINTNEXTLINE(misc-no-recursion): JB_SNAPSHOT_MAX_DEPTH bounds it
static jb_status walk_entry(walk *w, const jb_entry *entry, int into, const char *path, int depth,
                            jb_error *err)
{
    if (entry->kind == JB_ENTRY_FOLDER) {
        JB_AUTO(jb_fd_drop) int below = -1;
        if (into >= 0 && (mkdirat(into, entry->name, 0700) < 0 ||
                          (below = jb_open_exact(into, entry->name, O_PATH | O_DIRECTORY)) < 0))
            return jb_fail_errno(err, "%.300s cannot be made", path);
        JB_TRY(walk_folder(w, entry->id, below, path, depth + 1, err));
    } else {
        JB_TRY_IN(walk_leaf(w, entry, into, err), err, "%.300s", path);
    }
    if (into >= 0 && !set_status(into, entry))
        return jb_fail_errno(err, "%.300s cannot be given its mode and time", path);
    return JB_OK;
}

static jb_status read_folder(walk *w, jb_arena *arena, jb_id id, jb_entries *out, jb_error *err)
{
    JB_AUTO(jb_object_drop) jb_object object = { .fd = -1 };
    jb_bytes bytes = { 0 };
    bool fresh = false;
    JB_TRY(open_object(w, id, &object, &fresh, err));
    JB_TRY(jb_object_read(arena, &object, JB_SNAPSHOT_MAX_FOLDER_BYTES, &bytes, err));
    JB_TRY(jb_entries_decode(arena, bytes, out, err));
    if (out->count > w->entries_left)
        return jb_fail(err, JB_E_DENIED, "it has more entries than are recorded");
    w->entries_left -= out->count;
    return JB_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): JB_SNAPSHOT_MAX_DEPTH bounds it
static jb_status walk_folder(walk *w, jb_id id, int into, const char *path, int depth,
                             jb_error *err)
{
    if (depth > JB_SNAPSHOT_MAX_DEPTH)
        return jb_fail(err, JB_E_DENIED, "folders are nested more than %d deep, in %.100s",
                       JB_SNAPSHOT_MAX_DEPTH, path);
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(12 * JB_SNAPSHOT_MAX_FOLDER_BYTES);
    jb_entries entries = { 0 };
    JB_TRY_IN(read_folder(w, &arena, id, &entries, err), err, "%.300s", path);
    for (size_t i = 0; i < entries.count; i++) {
        const char *below = jb_arena_format(&arena, "%.300s/%s", path, entries.items[i].name);
        JB_TRY(walk_entry(w, &entries.items[i], into, below, depth, err));
    }
    return JB_OK;
}

jb_status jb_snapshot_walk(const jb_folder *objects, const jb_snapshot *snapshot, int into,
                           jb_object_hook *hook, void *context, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_GIB);
    walk w = { &arena, objects, hook, context, { 0 }, snapshot->entries, snapshot->bytes };
    JB_TRY(walk_folder(&w, snapshot->files, into, ".", 0, err));
    if (snapshot->has_memory)
        JB_TRY(walk_folder(&w, snapshot->memory, -1, "its memory", 0, err));
    if (w.entries_left || w.bytes_left)
        return jb_fail(err, JB_E_DENIED, "it has fewer entries or bytes than are recorded");
    return JB_OK;
}
