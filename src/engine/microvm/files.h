/* Serves the jail's file tree to a guest, as FUSE. It decides nothing: it makes the calls that the
 * unit would have made, and the jail allows or denies them. */
#pragma once

#include <sys/types.h>

#include "base/list.h"

typedef struct jb_files jb_files;

/* The `hidden` paths, which are borrowed, and all beneath them do not exist for the guest. It
 * raises the limit on descriptors. Drop `*out` even after a failure. */
JB_MUST_USE jb_status jb_files_new(const jb_strings *hidden, jb_files **out, jb_error *err);
void jb_files_drop(jb_files **files);

/* While it does not, the guest must ask again for each name and status. New files let it. */
void jb_files_let_cache(jb_files *files, bool lets);

/* Answers requests on JB_LANE_FILES until the lane ends, which is JB_OK, or the guest breaks the
 * protocol. It blocks, and it changes its thread's signal mask and umask, so give it a thread. */
JB_MUST_USE jb_status jb_files_serve(jb_files *files, int lane, jb_error *err);

/* From another thread: writes which file each of the guest's numbers stands for, and up to
 * `copy_bytes` of those that are open and have no name, or lose it with the device `scratch`. */
JB_MUST_USE jb_status jb_files_save(jb_files *files, int to, dev_t scratch, uint64_t copy_bytes,
                                    jb_error *err);

/* Reads that back into new `files`, before the process has opened anything else. The nameless files
 * are made again in `folder`, the workspace's absolute path, and so are its sockets. */
JB_MUST_USE jb_status jb_files_restore(jb_files *files, jb_reader *table, const char *folder,
                                       jb_error *err);
