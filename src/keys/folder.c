#include "keys/folder.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "host/fd.h"
#include "host/file.h"

static const char *remedy(int os_errno)
{
    switch (os_errno) {
    case ENOSPC:
    case EDQUOT:
        return "free some space there, or set JOULEBOX_HOME to a folder on another disk";
    case EFBIG:
        return "raise `ulimit -f`, or move the run log away";
    case EROFS:
    case EACCES:
    case EPERM:
        return "correct its owner and mode, or set JOULEBOX_HOME to a folder that you can write";
    default:
        return NULL;
    }
}

void jb_folder_blame(const jb_folder *folder, const char *action, const char *name, jb_error *err)
{
    jb_error_set_errno(err, "cannot %s %s%s%s", action, folder->path, *name ? "/" : "", name);
    if (remedy(err->os_errno))
        jb_error_append(err, "%s", remedy(err->os_errno));
}

jb_status jb_folder_open(const jb_folder *folder, const char *name, int flags, int *fd,
                         struct stat *info, jb_error *err)
{
    JB_AUTO(jb_fd_drop)
    int opened = openat(folder->fd, name, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
    if (opened < 0 && errno == ENOENT)
        return jb_fail(err, JB_E_NOT_FOUND, "%s/%s does not exist", folder->path, name);
    if (opened < 0 && errno != ELOOP)
        return jb_folder_fail(folder, "open", name, err);
    if (opened >= 0 && fstat(opened, info) < 0)
        return jb_folder_fail(folder, "examine", name, err);
    /* What a link leads to lies outside the folder, where a unit could be granted it. */
    if (opened < 0 || !S_ISREG(info->st_mode))
        return jb_fail(err, JB_E_DENIED,
                       "%s/%s is a link or a special file: put the file itself there", folder->path,
                       name);
    if (info->st_uid != geteuid())
        return jb_fail(err, JB_E_DENIED,
                       "%s/%s belongs to user %u, not to you (%u): change its owner if it is "
                       "yours, or set JOULEBOX_HOME to a folder of your own",
                       folder->path, name, info->st_uid, geteuid());
    *fd = jb_fd_take(&opened);
    return JB_OK;
}

jb_status jb_folder_sync(const jb_folder *folder, const char *name, int fd, jb_error *err)
{
    /* Some network and FUSE file systems have no sync for folders. */
    if (fsync(fd) < 0 || (fsync(folder->fd) < 0 && errno != EINVAL))
        return jb_folder_fail(folder, "sync", name, err);
    return JB_OK;
}

jb_status jb_folder_replace(const jb_folder *folder, const char *name, jb_bytes content,
                            jb_error *err)
{
    char draft[NAME_MAX];
    snprintf(draft, sizeof draft, "%s.new", name);
    unlinkat(folder->fd, draft, 0);
    struct stat info;
    JB_AUTO(jb_fd_drop) int fd = -1;
    jb_status status = jb_folder_open(folder, draft, O_WRONLY | O_CREAT | O_EXCL, &fd, &info, err);
    if (status == JB_OK && (!jb_fd_write(fd, content) || fsync(fd) < 0 ||
                            renameat(folder->fd, draft, folder->fd, name) < 0)) {
        jb_folder_blame(folder, "write", name, err);
        status = JB_E_SYSTEM;
    }
    if (status != JB_OK) {
        unlinkat(folder->fd, draft, 0);
        return status;
    }
    return jb_folder_sync(folder, name, fd, err);
}
