/* Descriptors that scope releases. */
#pragma once

#include <errno.h>
#include <unistd.h>

static inline void jb_fd_drop(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline int jb_fd_take(int *fd)
{
    int held = *fd;
    *fd = -1;
    return held;
}

static inline void jb_fds_drop(int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        jb_fd_drop(&fds[i]);
}
