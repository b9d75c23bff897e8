/* Files as they are named on a command line. */
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include "base/text.h"
#include "host/file.h"

/* Whether the name stands for a descriptor or a device, as /dev/stdin does. */
static inline bool jb_names_stream(const char *name)
{
    return (jb_starts_with(name, "/dev/") && !jb_starts_with(name, "/dev/shm/")) ||
           jb_starts_with(name, "/proc/");
}

/* Reads all of the file, or for "-" all of stdin. */
JB_MUST_USE static inline jb_status jb_named_file_read(jb_arena *arena, const char *name,
                                                       size_t max_bytes, jb_bytes *out,
                                                       jb_error *err)
{
    return strcmp(name, "-") == 0 ? jb_fd_read(arena, STDIN_FILENO, max_bytes, out, err)
                                  : jb_file_read(arena, AT_FDCWD, name, max_bytes, out, err);
}
