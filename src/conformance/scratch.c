#include "conformance/scratch.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/print.h"
#include "host/fd.h"
#include "host/remove.h"

jb_status jb_scratch_make(jb_arena *arena, const char **out, jb_error *err)
{
    const char *named = getenv("TMPDIR");
    const char *parent = named && named[0] ? named : "/tmp";
    char resolved[PATH_MAX];
    if (!realpath(parent, resolved))
        return jb_fail_errno(err, "cannot use %.300s (set TMPDIR to another folder)", parent);
    char *path = (char *)jb_arena_format(arena, "%s/joulebox-conformance-XXXXXX", resolved);
    JB_TRY(jb_arena_check(arena, err));
    if (!mkdtemp(path))
        return jb_fail_errno(err, "cannot write in %.300s (set TMPDIR to another folder)", parent);
    *out = path;
    return JB_OK;
}

void jb_scratch_drop(const char **path)
{
    jb_error err;
    if (!*path)
        return;
    /* The removal crosses no mount, and $TMPDIR may be one. */
    char parent[PATH_MAX];
    const char *name = strrchr(*path, '/') + 1;
    snprintf(parent, sizeof parent, "%.*s", (int)(name - *path), *path);
    JB_AUTO(jb_fd_drop) int fd = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (jb_remove_folder(fd, name, &err) != JB_OK)
        jb_say("%s is left behind: %s", *path, err.text);
    *path = NULL;
}
