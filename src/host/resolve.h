/* Resolves a path on the host, and remembers the symbolic links on the way. */
#pragma once

#include <errno.h>
#include <sys/types.h>

#include "base/arena.h"

typedef struct {
    const char *path; /* where the link stands; no part before its name is a link */
    const char *target;
} jb_link;

typedef struct {
    jb_link *items;
    size_t count;
} jb_links;

/* Does nothing when the list has a link at that path. */
void jb_links_add(jb_arena *arena, jb_links *links, jb_link link);

/* Whether a look at a path failed because nothing is there that this user could reach. After any
 * other error something may be there, and may need hiding. */
static inline bool jb_errno_is_absence(int os_errno)
{
    return os_errno == ENOENT || os_errno == ENOTDIR || os_errno == EACCES || os_errno == EPERM ||
           os_errno == ELOOP || os_errno == ENAMETOOLONG;
}

typedef struct {
    const char *path; /* absolute, with no link, "." or ".." */
    mode_t type;      /* its S_IFMT bits, or zero when it does not exist or cannot be reached */
} jb_resolved;

/* `base` is a resolved folder, for a relative `path`. Parts that do not exist are kept as they are
 * written. Each link that is followed joins `links`, unless that is NULL. Fails on a loop of links,
 * on a path that is too long, and with JB_E_SYSTEM when the host cannot say what is there. */
JB_MUST_USE jb_status jb_resolve(jb_arena *arena, const char *base, const char *path,
                                 jb_links *links, jb_resolved *out, jb_error *err);

/* Another file tree than the host's. `look` gives the host's name for what it has at a resolved
 * path, or NULL when that is nothing. */
typedef struct {
    const char *(*look)(jb_arena *arena, const void *context, const char *path);
    const void *context;
} jb_lookout;

JB_MUST_USE jb_status jb_resolve_in(jb_arena *arena, jb_lookout view, const char *base,
                                    const char *path, jb_links *links, jb_resolved *out,
                                    jb_error *err);
