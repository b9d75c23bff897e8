/* A folder whose files only this user may have written. Errors name the file in full. */
#pragma once

#include <sys/stat.h>

#include "base/arena.h"
#include "host/fd.h"

typedef struct {
    int fd;
    const char *path;
} jb_folder;

static inline void jb_folder_drop(jb_folder *folder)
{
    jb_fd_drop(&folder->fd);
}

/* Opens a regular file of this user's, never through a link; O_CREAT makes it with mode 0600.
 * A missing file is JB_E_NOT_FOUND. */
JB_MUST_USE jb_status jb_folder_open(const jb_folder *folder, const char *name, int flags, int *fd,
                                     struct stat *info, jb_error *err);

/* After a crash the file is whole, old or new. The caller keeps other writers away. */
JB_MUST_USE jb_status jb_folder_replace(const jb_folder *folder, const char *name, jb_bytes content,
                                        jb_error *err);

/* Makes a file's content, and every name in the folder, last through a power failure. */
JB_MUST_USE jb_status jb_folder_sync(const jb_folder *folder, const char *name, int fd,
                                     jb_error *err);

/* Fails with errno: "cannot ACTION FOLDER/NAME: reason", and the remedy where there is one. */
void jb_folder_blame(const jb_folder *folder, const char *action, const char *name, jb_error *err);
#define jb_folder_fail(folder, action, name, err) \
    (jb_folder_blame((folder), (action), (name), (err)), JB_E_SYSTEM)
