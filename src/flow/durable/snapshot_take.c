#include <fcntl.h>
#include <limits.h>

#include "flow/durable/snapshot.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

typedef struct {
    jb_arena *arena;
    const jb_folder *objects;
    jb_snapshot *snapshot;
    jb_id_set *used;
} taking;

static jb_status take_folder(taking *t, int fd, const char *path, int depth, jb_id *out,
                             jb_error *err);

static jb_status charge(taking *t, uint64_t size, jb_error *err)
{
    if (size > JB_SNAPSHOT_MAX_GIB * JB_GIB - t->snapshot->bytes)
        return jb_fail(err, JB_E_DENIED,
                       "with it the workspace passes %d GiB, holes included: remove large files",
                       JB_SNAPSHOT_MAX_GIB);
    t->snapshot->bytes += size;
    return JB_OK;
}

static jb_status take_bytes(taking *t, jb_bytes bytes, jb_id *out, jb_error *err)
{
    JB_TRY(charge(t, bytes.len, err));
    return jb_object_put(t->objects, bytes, out, err);
}

static jb_status take_link(taking *t, int held, jb_id *out, jb_error *err)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(held, "", target, sizeof target);
    if (len < 0)
        return jb_fail_errno(err, "cannot be read");
    return take_bytes(t, jb_bytes_of(target, (size_t)len), out, err);
}

static jb_status take_file(taking *t, int fd, uint64_t size, jb_id *out, jb_error *err)
{
    JB_TRY(charge(t, size, err));
    return jb_object_put_file(t->objects, fd, size, out, err);
}

/* What a unit has closed to its owner is opened only for as long as it must be. */
// NOLINTNEXTLINE(misc-no-recursion): JB_SNAPSHOT_MAX_DEPTH bounds it
static jb_status take_contents(taking *t, int *held, const struct stat *info, const char *path,
                               int depth, jb_id *out, jb_error *err)
{
    mode_t mode = info->st_mode & 07777;
    mode_t needed = S_ISDIR(info->st_mode) ? S_IRUSR | S_IXUSR : S_IRUSR;
    bool lent = (needed & ~mode) &&
                access(jb_fd_link(*held).text, S_ISDIR(info->st_mode) ? R_OK | X_OK : R_OK) < 0 &&
                chmod(jb_fd_link(*held).text, mode | needed) == 0;
    JB_AUTO(jb_fd_drop) int fd = open(jb_fd_link(*held).text, O_RDONLY | O_CLOEXEC);
    jb_status status = fd < 0 ? jb_fail_errno(err, "%.300s cannot be opened", path) : JB_OK;
    if (fd >= 0)
        jb_fd_drop(held); /* one descriptor a level */
    if (fd >= 0 && lent && !S_ISDIR(info->st_mode))
        lent = fchmod(fd, mode) < 0;
    if (fd >= 0 && S_ISDIR(info->st_mode))
        status = take_folder(t, fd, path, depth + 1, out, err);
    else if (fd >= 0 && take_file(t, fd, (uint64_t)info->st_size, out, err) != JB_OK)
        status = jb_error_prefix(err, "%.300s", path);
    if (lent)
        chmod(jb_fd_link(fd >= 0 ? fd : *held).text, mode);
    return status;
}

/* Leaves the kind at zero for a socket, which no process has any more. */
// NOLINTNEXTLINE(misc-no-recursion): JB_SNAPSHOT_MAX_DEPTH bounds it
static jb_status take_entry(taking *t, int folder, const char *path, int depth, jb_entry *entry,
                            jb_error *err)
{
    struct stat info;
    JB_AUTO(jb_fd_drop) int held = openat(folder, entry->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (held < 0 || fstat(held, &info) < 0)
        return jb_fail_errno(err, "%.300s cannot be read", path);
    entry->mode = info.st_mode & 0777;
    entry->modified_s = info.st_mtim.tv_sec;
    entry->modified_ns = (uint32_t)info.st_mtim.tv_nsec;
    if (S_ISREG(info.st_mode) || S_ISDIR(info.st_mode)) {
        entry->kind = S_ISREG(info.st_mode) ? JB_ENTRY_FILE : JB_ENTRY_FOLDER;
        JB_TRY(take_contents(t, &held, &info, path, depth, &entry->id, err));
    } else if (S_ISLNK(info.st_mode)) {
        entry->kind = JB_ENTRY_LINK;
        JB_TRY_IN(take_link(t, held, &entry->id, err), err, "%.300s", path);
    } else if (S_ISFIFO(info.st_mode)) {
        entry->kind = JB_ENTRY_PIPE;
        JB_TRY_IN(take_bytes(t, jb_str(""), &entry->id, err), err, "%.300s", path);
    } else {
        return JB_OK;
    }
    jb_id_set_add(t->arena, t->used, entry->id);
    t->snapshot->entries++;
    return JB_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): JB_SNAPSHOT_MAX_DEPTH bounds it
static jb_status take_folder(taking *t, int fd, const char *path, int depth, jb_id *out,
                             jb_error *err)
{
    if (depth > JB_SNAPSHOT_MAX_DEPTH)
        return jb_fail(err, JB_E_DENIED, "folders are nested more than %d deep, in %.100s",
                       JB_SNAPSHOT_MAX_DEPTH, path);
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(8 * JB_SNAPSHOT_MAX_FOLDER_BYTES);
    jb_strings names = { 0 };
    if (!jb_listing_names(&arena, fd, "", &names))
        return jb_fail_errno(err, "%.300s: cannot be listed", path);
    JB_TRY_IN(jb_arena_check(&arena, err), err, "%.300s", path);
    jb_entries entries = { jb_arena_array(&arena, names.count, sizeof *entries.items), 0 };
    for (size_t i = 0; i < names.count; i++) {
        const char *below = jb_arena_format(&arena, "%.300s/%s", path, names.items[i]);
        JB_TRY(jb_arena_check(&arena, err));
        jb_entry *entry = &entries.items[entries.count];
        entry->name = names.items[i];
        JB_TRY(take_entry(t, fd, below, depth, entry, err));
        entries.count += entry->kind != 0;
        if (t->snapshot->entries > JB_SNAPSHOT_MAX_ENTRIES)
            return jb_fail(err, JB_E_DENIED, "the workspace has more than %d entries: remove some",
                           JB_SNAPSHOT_MAX_ENTRIES);
    }
    jb_bytes bytes = { 0 };
    JB_TRY_IN(jb_entries_encode(&arena, &entries, &bytes, err), err, "%.300s", path);
    return take_bytes(t, bytes, out, err);
}

jb_status jb_snapshot_take(jb_arena *arena, int fd, const jb_folder *objects, jb_snapshot *snapshot,
                           jb_id_set *used, jb_error *err)
{
    snapshot->entries = snapshot->bytes = 0;
    JB_TRY(take_folder(&(taking){ arena, objects, snapshot, used }, fd, ".", 0, &snapshot->files,
                       err));
    jb_id_set_add(arena, used, snapshot->files);
    return jb_arena_check(arena, err);
}
