#include "store/images.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/append.h"
#include "base/path.h"
#include "core/manifest.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"
#include "host/remove.h"
#include "host/replace.h"
#include "store/cache.h"

#define DRAFT "draft"

static int enter(int dir_fd, const char *name)
{
    return openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

jb_status jb_images_open(jb_arena *arena, uint64_t bound_bytes, jb_images *out, jb_error *err)
{
    const char *path = NULL;
    JB_TRY(jb_cache_folder(arena, NULL, "images-1", &path, err));
    int fd = enter(AT_FDCWD, path);
    if (fd < 0)
        return jb_fail_errno(err, "cannot open %.300s", path);
    *out = (jb_images){ path, fd, bound_bytes };
    return JB_OK;
}

void jb_images_drop(jb_images *images)
{
    jb_fd_drop(&images->fd);
}

const char *jb_images_hold(jb_arena *arena, const jb_images *images, const char *name)
{
    struct stat held;
    struct stat named;
    JB_AUTO(jb_fd_drop) int fd = enter(images->fd, name);
    /* It may have been evicted while we waited. */
    if (fd < 0 || flock(fd, LOCK_SH) < 0 || fstat(fd, &held) < 0 ||
        fstatat(images->fd, name, &named, 0) < 0 || held.st_ino != named.st_ino)
        return NULL;
    futimens(jb_fd_take(&fd), NULL);
    return jb_path_join(arena, images->path, name);
}

static const char *tag_file(jb_arena *arena, const char *reference)
{
    return jb_cache_entry(arena, "tags", jb_id_of(jb_str(reference)));
}

const char *jb_images_recall(jb_arena *arena, const jb_images *images, const char *reference)
{
    char digest[80];
    jb_file_peek(images->fd, tag_file(arena, reference), digest, sizeof digest);
    return jb_digest_is_valid(digest) ? jb_arena_text(arena, jb_str(digest)) : NULL;
}

void jb_images_remember(jb_arena *arena, const jb_images *images, const char *reference,
                        const char *digest)
{
    const char *known = jb_images_recall(arena, images, reference);
    if (known && strcmp(known, digest) == 0)
        return;
    mkdirat(images->fd, "tags", 0700);
    (void)!jb_file_replace(images->fd, tag_file(arena, reference), jb_str(digest), 0600);
}

jb_status jb_images_lock(const jb_images *images, jb_error *err)
{
    return flock(images->fd, LOCK_EX) == 0 ? JB_OK
                                           : jb_fail_errno(err, "cannot lock %.300s", images->path);
}

jb_status jb_images_begin(jb_arena *arena, const jb_images *images, const char **draft,
                          jb_error *err)
{
    JB_TRY_IN(jb_remove_folder(images->fd, DRAFT, err), err, "%.300s", images->path);
    if (mkdirat(images->fd, DRAFT, 0700) < 0)
        return jb_fail_errno(err, "cannot write in %.300s", images->path);
    *draft = jb_path_join(arena, images->path, DRAFT);
    return jb_arena_check(arena, err);
}

void jb_images_abandon(const jb_images *images)
{
    jb_error ignored; /* the next jb_images_begin meets it again */
    (void)!jb_remove_folder(images->fd, DRAFT, &ignored);
}

typedef struct {
    const char *name;
    uint64_t size_bytes, used_ns;
    int lock_fd; /* -1 unless it is to go */
} stored;

static int by_use(const void *left, const void *right)
{
    const stored *a = left;
    const stored *b = right;
    return (a->used_ns > b->used_ns) - (a->used_ns < b->used_ns);
}

static jb_status list_entries(jb_arena *arena, const jb_images *images, stored **items,
                              size_t *count, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = enter(images->fd, ".");
    jb_listing listing = { .fd = fd };
    for (const struct dirent64 *entry; fd >= 0 && (entry = jb_listing_next(&listing));) {
        char text[32];
        struct stat info;
        stored found = { .name = jb_arena_text(arena, jb_str(entry->d_name)), .lock_fd = -1 };
        jb_file_peek(fd, jb_path_join(arena, found.name, "size"), text, sizeof text);
        if (!jb_decimal(jb_str(text), &found.size_bytes) || fstatat(fd, found.name, &info, 0) < 0)
            continue;
        found.used_ns = (uint64_t)info.st_mtime * 1000000000 + (uint64_t)info.st_mtim.tv_nsec;
        JB_APPEND(arena, *items, *count, found);
        JB_TRY(jb_arena_check(arena, err));
    }
    return errno ? jb_fail_errno(err, "cannot list %.300s", images->path) : JB_OK;
}

/* Nothing goes unless that makes enough room. An entry moves into the draft first, so that no kill
 * leaves half of it under its name. */
static jb_status make_room(jb_arena *arena, const jb_images *images, uint64_t sum_bytes,
                           jb_error *err)
{
    stored *items = NULL;
    size_t count = 0;
    JB_TRY(list_entries(arena, images, &items, &count, err));
    for (size_t i = 0; i < count; i++)
        sum_bytes += items[i].size_bytes;
    if (count)
        qsort(items, count, sizeof *items, by_use);
    for (size_t i = 0; i < count && sum_bytes > images->bound_bytes; i++) {
        JB_AUTO(jb_fd_drop) int fd = enter(images->fd, items[i].name);
        if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) {
            items[i].lock_fd = jb_fd_take(&fd);
            sum_bytes -= items[i].size_bytes;
        }
    }
    for (size_t i = 0; i < count; i++) {
        const char *name = items[i].name;
        if (items[i].lock_fd >= 0 && sum_bytes <= images->bound_bytes &&
            renameat(images->fd, name, images->fd, jb_path_join(arena, DRAFT, name)) < 0)
            sum_bytes += items[i].size_bytes;
        jb_fd_drop(&items[i].lock_fd);
    }
    if (sum_bytes > images->bound_bytes)
        return jb_fail(err, JB_E_DENIED,
                       "it does not fit in the cache beside the images in use: wait for their "
                       "runs, or raise JOULEBOX_IMAGE_CACHE");
    return JB_OK;
}

jb_status jb_images_commit(jb_arena *arena, const jb_images *images, const char *name,
                           uint64_t size_bytes, jb_error *err)
{
    JB_TRY(make_room(arena, images, size_bytes, err));
    const char *size = jb_arena_format(arena, "%" PRIu64, size_bytes);
    JB_TRY(jb_arena_check(arena, err));
    if (!jb_file_replace(images->fd, DRAFT "/entry/size", jb_str(size), 0600) ||
        syncfs(images->fd) < 0 || renameat(images->fd, DRAFT "/entry", images->fd, name) < 0)
        return jb_fail_errno(err, "cannot store it in %.300s", images->path);
    return JB_OK;
}
