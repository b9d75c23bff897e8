#include "host/remove.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>

#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

/* What lies deeper is moved up to the top, so that neither stack nor descriptors run out. */
enum { MAX_DEPTH = 32 };

typedef struct {
    int top;
    unsigned long moves;
} removal;

static int open_up(int parent, const char *name)
{
    JB_AUTO(jb_fd_drop)
    int held =
        jb_open_how(parent, name, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
    if (held < 0)
        return -1;
    chmod(jb_fd_link(held).text, 0700);
    return openat(held, ".", O_RDONLY | O_CLOEXEC);
}

static bool move_up(removal *r, int parent, const char *name)
{
    for (;;) {
        char fresh[32];
        snprintf(fresh, sizeof fresh, "deep-%lu", r->moves++);
        if (renameat(parent, name, r->top, fresh) == 0)
            return true;
        if (errno != EEXIST && errno != ENOTEMPTY && errno != ENOTDIR)
            return false;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static bool empty(removal *r, int fd, int depth)
{
    jb_listing listing = { .fd = fd };
    for (const struct dirent64 *entry; (entry = jb_listing_next(&listing));) {
        if (unlinkat(fd, entry->d_name, 0) == 0 || errno == ENOENT)
            continue;
        JB_AUTO(jb_fd_drop) int below = errno == EISDIR ? open_up(fd, entry->d_name) : -1;
        if (below < 0)
            return false;
        if (depth == MAX_DEPTH
                ? !move_up(r, fd, entry->d_name)
                : !empty(r, below, depth + 1) || unlinkat(fd, entry->d_name, AT_REMOVEDIR) < 0)
            return false;
    }
    return errno == 0;
}

jb_status jb_remove_folder(int parent_fd, const char *name, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int top = open_up(parent_fd, name);
    if (top < 0 && errno == ENOENT)
        return JB_OK;
    removal r = { top, 0 };
    for (unsigned long moves = 0; top >= 0 && lseek(top, 0, SEEK_SET) == 0 && empty(&r, top, 0);
         moves = r.moves) {
        if (unlinkat(parent_fd, name, AT_REMOVEDIR) == 0)
            return JB_OK;
        if (r.moves == moves)
            break;
    }
    return jb_fail_errno(err, "cannot remove %.300s", name);
}
