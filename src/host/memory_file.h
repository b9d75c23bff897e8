/* Bytes as a file, for another process to read. */
#pragma once

#include "base/bytes.h"

/* A memfd that holds `content` and is at its start, or -1 with errno set. */
int jb_memory_file(const char *name, jb_bytes content);
