#include "host/replace.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "host/fd.h"
#include "host/file.h"

bool jb_file_replace(int dir_fd, const char *path, jb_bytes content, mode_t mode)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.%d.new", path, getpid()) >= (int)sizeof draft) {
        errno = ENAMETOOLONG;
        return false;
    }
    unlinkat(dir_fd, draft, 0); /* of a killed process that had our number */
    JB_AUTO(jb_fd_drop)
    int fd = openat(dir_fd, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0)
        return false;
    if (jb_fd_write(fd, content) && fsync(fd) == 0 && renameat(dir_fd, draft, dir_fd, path) == 0)
        return true;
    int cause = errno;
    unlinkat(dir_fd, draft, 0);
    errno = cause;
    return false;
}
