/* Reading, hashing and writing whole files. */
#pragma once

#include <sys/types.h>

#include "core/id.h"

/* Reads to the end, and refuses more than `max_bytes`. A terminator follows the bytes. Errors do
 * not name the file, which the caller knows better; a missing file is JB_E_NOT_FOUND. */
JB_MUST_USE jb_status jb_fd_read(jb_arena *arena, int fd, size_t max_bytes, jb_bytes *out,
                                 jb_error *err);
JB_MUST_USE jb_status jb_file_read(jb_arena *arena, int dir_fd, const char *path, size_t max_bytes,
                                   jb_bytes *out, jb_error *err);

/* The id of all that is left to read. */
JB_MUST_USE jb_status jb_fd_id(int fd, jb_id *out, jb_error *err);

/* The rest of this file allocates nothing, and reports failure in errno. */

/* Both wait, also on a descriptor that does not block. */
ssize_t jb_fd_read_some(int fd, void *out, size_t size);
JB_MUST_USE bool jb_fd_write(int fd, jb_bytes bytes);

/* The start of a kernel file, as a C string of less than `size` bytes. "" on failure. */
bool jb_fd_peek(int fd, char *out, size_t size);
bool jb_file_peek(int dir_fd, const char *path, char *out, size_t size);

/* Writes a value to a kernel file. */
JB_MUST_USE bool jb_file_poke(int dir_fd, const char *path, const char *text);

/* The number after `name` and any blanks, on the line of `text` that starts with `name`. */
JB_MUST_USE bool jb_field_number(const char *text, const char *name, uint64_t *out);

/* openat2, with O_CLOEXEC and the RESOLVE_ flags in `resolve`. */
int jb_open_how(int dir_fd, const char *path, int flags, mode_t mode, uint64_t resolve);

/* Opens a path that has no symbolic link in any part. */
int jb_open_exact(int dir_fd, const char *path, int flags);

/* The link in /proc that stands for one of our descriptors, and the path that it holds. */
typedef struct {
    char text[32];
} jb_link_text;
jb_link_text jb_fd_link(int fd);
JB_MUST_USE bool jb_fd_path(int fd, char *out, size_t size);
