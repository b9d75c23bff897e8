#include "host/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "base/path.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

#define MAX_LISTING_BYTES (256 * JB_MIB)

/* Zeroed, it hashes everything. */
typedef struct {
    const char *root;
    const jb_storage *storage;
    uint64_t *room_bytes; /* if set, files are only charged to it, and the id means nothing */
} walk;

typedef struct {
    const char *path; /* from "." */
    int depth;
    const walk *walk;
} place;

static jb_status folder_id(int fd, place at, jb_id *out, jb_error *err);

static jb_status link_id(int dir_fd, const char *name, place at, jb_id *out, jb_error *err)
{
    char target[PATH_MAX];
    ssize_t len = readlinkat(dir_fd, name, target, sizeof target);
    if (len < 0)
        return jb_fail_errno(err, "%.300s cannot be read", at.path);
    *out = jb_id_of(jb_bytes_of(target, (size_t)len));
    return JB_OK;
}

static jb_status charge(place at, uint64_t size_bytes, jb_error *err)
{
    if (size_bytes > *at.walk->room_bytes)
        return jb_fail(err, JB_E_DENIED,
                       "its files pass %d GiB, holes included, at %.300s: remove large ones, or "
                       "--deny them",
                       JB_WORKSPACE_MAX_GIB, at.path);
    *at.walk->room_bytes -= size_bytes;
    return JB_OK;
}

static bool is_denied(jb_arena *arena, place at)
{
    if (!at.walk->storage || !at.walk->storage->carve_count || arena->failed)
        return false;
    const char *path = jb_path_join(arena, at.walk->root, at.path + strlen("./"));
    return !arena->failed && jb_storage_carve_at(at.walk->storage, path, JB_READ);
}

// NOLINTNEXTLINE(misc-no-recursion): JB_TREE_MAX_DEPTH bounds it
static jb_status entry_id(int dir_fd, const char *name, place at, const char **kind, jb_id *out,
                          jb_error *err)
{
    struct stat seen;
    if (fstatat(dir_fd, name, &seen, AT_SYMLINK_NOFOLLOW) < 0)
        return jb_fail_errno(err, "%.300s cannot be read", at.path);
    if (at.walk->room_bytes && !S_ISDIR(seen.st_mode))
        return charge(at, (uint64_t)seen.st_size, err);
    if (S_ISLNK(seen.st_mode)) {
        *kind = "link";
        return link_id(dir_fd, name, at, out, err);
    }
    if (!S_ISREG(seen.st_mode) && !S_ISDIR(seen.st_mode)) {
        *kind = "special";
        *out = jb_id_of(jb_str(""));
        return JB_OK;
    }
    struct stat opened;
    JB_AUTO(jb_fd_drop)
    int fd = openat(dir_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &opened) < 0)
        return jb_fail_errno(err, "%.300s cannot be opened", at.path);
    if (opened.st_mode != seen.st_mode)
        return jb_fail(err, JB_E_SYSTEM, "%.300s was replaced while it was read", at.path);
    if (S_ISDIR(opened.st_mode)) {
        *kind = "folder";
        return folder_id(fd, at, out, err);
    }
    *kind = opened.st_mode & S_IXUSR ? "executable" : "file";
    JB_TRY_IN(jb_fd_id(fd, out, err), err, "%.300s", at.path);
    return JB_OK;
}

// NOLINTNEXTLINE(misc-no-recursion): JB_TREE_MAX_DEPTH bounds it
static jb_status folder_id(int fd, place at, jb_id *out, jb_error *err)
{
    if (at.depth > JB_TREE_MAX_DEPTH)
        return jb_fail(err, JB_E_MALFORMED, "folders are nested more than %d deep, in %.100s",
                       JB_TREE_MAX_DEPTH, at.path);
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(MAX_LISTING_BYTES);
    jb_strings names = { 0 };
    if (!jb_listing_names(&arena, fd, "", &names))
        return jb_fail_errno(err, "%.300s cannot be listed", at.path);
    JB_TRY(jb_arena_check(&arena, err));

    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    jb_hash_prefixed(&hasher, jb_str("joulebox.tree/1"));
    for (size_t i = 0; i < names.count; i++) {
        JB_AUTO(jb_arena_drop) jb_arena entry_arena = jb_arena_capped(JB_MIB);
        place below = { jb_path_join(&entry_arena, at.path, names.items[i]), at.depth + 1,
                        at.walk };
        if (is_denied(&entry_arena, below))
            continue;
        JB_TRY(jb_arena_check(&entry_arena, err));
        const char *kind = "";
        jb_id id = { 0 };
        JB_TRY(entry_id(fd, names.items[i], below, &kind, &id, err));
        jb_id_text text = jb_id_format(id);
        jb_hash_prefixed(&hasher, jb_str(names.items[i]));
        jb_hash_prefixed(&hasher, jb_str(kind));
        jb_hash_prefixed(&hasher, jb_str(text.text));
    }
    *out = jb_id_finish(&hasher);
    return JB_OK;
}

jb_status jb_tree_id(int fd, jb_id *out, jb_error *err)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return jb_fail_errno(err, "cannot be read");
    if (S_ISDIR(info.st_mode))
        return folder_id(fd, (place){ ".", 0, &(walk){ 0 } }, out, err);
    if (!S_ISREG(info.st_mode))
        return jb_fail(err, JB_E_MALFORMED, "is neither a file nor a folder");
    return jb_fd_id(fd, out, err);
}

jb_status jb_tree_workspace_id(int fd, const char *path, const jb_storage *storage, jb_id *out,
                               jb_error *err)
{
    uint64_t room_bytes = (uint64_t)JB_WORKSPACE_MAX_GIB * JB_GIB;
    jb_id unused;
    JB_TRY(folder_id(fd, (place){ ".", 0, &(walk){ path, storage, &room_bytes } }, &unused, err));
    if (lseek(fd, 0, SEEK_SET) < 0)
        return jb_fail_errno(err, "cannot be listed");
    return folder_id(fd, (place){ ".", 0, &(walk){ path, storage, NULL } }, out, err);
}
