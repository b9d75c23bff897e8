/* Gives a file new contents, so that a reader finds either the old or all of the new. */
#pragma once

#include <sys/types.h>

#include "base/bytes.h"

/* Writes a draft beside `path` and renames it. A failure leaves no draft, and sets errno. */
JB_MUST_USE bool jb_file_replace(int dir_fd, const char *path, jb_bytes content, mode_t mode);
