#include "visit/transcript.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/append.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"
#include "store/store.h"

#define FOLDER "visits-1"

enum { TRANSCRIPT_MAX_MIB = 256, KEPT_MAX_GIB = 2, KEPT_DAYS = 30, DAY_S = 24 * 60 * 60 };

const char *const jb_side_names[JB_SIDES] = { "commands", "replies" };

static const char *path_for(jb_arena *arena, const char *folder, const char *name, jb_side side)
{
    return jb_arena_format(arena, "%s/%s.%s", folder, name, jb_side_names[side]);
}

typedef struct {
    const char *name;
    time_t written_s;
    uint64_t bytes;
} kept_visit;

static int latest_first(const void *left, const void *right)
{
    time_t a = ((const kept_visit *)left)->written_s;
    time_t b = ((const kept_visit *)right)->written_s;
    return (a < b) - (a > b);
}

static kept_visit measure(jb_arena *arena, const char *folder, const char *name)
{
    kept_visit visit = { .name = name };
    struct stat info;
    for (jb_side side = 0; side < JB_SIDES; side++)
        if (lstat(path_for(arena, folder, name, side), &info) == 0) {
            visit.written_s = info.st_mtime > visit.written_s ? info.st_mtime : visit.written_s;
            visit.bytes += (uint64_t)info.st_size;
        }
    return visit;
}

/* A visit that may still be open has no id for a name, and is spared until it is old. */
static void prune(const char *folder)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(256 * JB_MIB);
    JB_AUTO(jb_fd_drop) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    jb_listing listing = { .fd = fd };
    kept_visit *visits = NULL;
    size_t count = 0;
    for (const struct dirent64 *found; (found = jb_listing_next(&listing));) {
        const char *dot = strrchr(found->d_name, '.');
        if (!dot || strcmp(dot + 1, jb_side_names[JB_REPLIES]) != 0)
            continue;
        jb_bytes name = jb_bytes_of(found->d_name, (size_t)(dot - found->d_name));
        JB_APPEND(&arena, visits, count, measure(&arena, folder, jb_arena_text(&arena, name)));
    }
    if (!count || arena.failed)
        return;
    qsort(visits, count, sizeof *visits, latest_first);
    time_t oldest_s = (time_t)(jb_now_us() / 1000000) - (time_t)KEPT_DAYS * DAY_S;
    uint64_t bytes = 0;
    for (const kept_visit *visit = visits; visit < visits + count; visit++) {
        bytes += visit->bytes;
        bool surplus = bytes > KEPT_MAX_GIB * JB_GIB && jb_starts_with(visit->name, "b3:");
        if (surplus || visit->written_s < oldest_s)
            for (jb_side side = 0; side < JB_SIDES; side++)
                unlink(path_for(&arena, folder, visit->name, side));
    }
}

jb_status jb_transcript_open(jb_arena *arena, const char *name, jb_transcript *out, jb_error *err)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_TRY(jb_store_open(arena, &store, err));
    jb_transcript made = {
        .folder = jb_path_join(arena, jb_store_folder(store)->path, FOLDER),
        .sides = { { .fd = -1 }, { .fd = -1 } },
    };
    struct stat info;
    if ((mkdir(made.folder, 0700) < 0 && errno != EEXIST) || lstat(made.folder, &info) < 0)
        return jb_fail_errno(err, "cannot make %.300s", made.folder);
    /* Behind a link, they could lie in a folder that some unit is granted. */
    if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() || info.st_mode & 077)
        return jb_fail(err, JB_E_DENIED,
                       "%.300s is not a folder that only you can open: move it away", made.folder);
    prune(made.folder);
    for (jb_side side = 0; side < JB_SIDES; side++) {
        const char *path = made.sides[side].path = path_for(arena, made.folder, name, side);
        blake3_hasher_init(&made.sides[side].hasher);
        made.sides[side].fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (made.sides[side].fd < 0) {
            jb_error_set_errno(err, "cannot make %.300s", path);
            jb_transcript_close(arena, &made, NULL);
            return JB_E_SYSTEM;
        }
    }
    *out = made;
    return JB_OK;
}

jb_status jb_transcript_add(jb_transcript *transcript, jb_side side, jb_bytes bytes, jb_error *err)
{
    if (transcript->bytes > TRANSCRIPT_MAX_MIB * JB_MIB)
        return jb_fail(err, JB_E_DENIED, "its transcript passed %d MiB", TRANSCRIPT_MAX_MIB);
    if (!jb_fd_write(transcript->sides[side].fd, bytes))
        return jb_fail_errno(err, "cannot write %.300s", transcript->sides[side].path);
    transcript->bytes += bytes.len;
    jb_hash(&transcript->sides[side].hasher, bytes);
    return JB_OK;
}

void jb_transcript_close(jb_arena *arena, jb_transcript *transcript, const jb_id *attestation)
{
    for (jb_side side = 0; side < JB_SIDES; side++) {
        const char **path = &transcript->sides[side].path;
        if (transcript->sides[side].fd < 0)
            continue;
        jb_fd_drop(&transcript->sides[side].fd);
        if (!attestation) {
            unlink(*path);
            continue;
        }
        const char *lasting =
            path_for(arena, transcript->folder, jb_id_format(*attestation).text, side);
        if (rename(*path, lasting) == 0)
            *path = lasting;
    }
}
