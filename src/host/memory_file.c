#include "host/memory_file.h"

#include <sys/mman.h>

#include "host/fd.h"
#include "host/file.h"

int jb_memory_file(const char *name, jb_bytes content)
{
    JB_AUTO(jb_fd_drop) int fd = memfd_create(name, MFD_CLOEXEC);
    bool filled = fd >= 0 && jb_fd_write(fd, content) && lseek(fd, 0, SEEK_SET) == 0;
    return filled ? jb_fd_take(&fd) : -1;
}
