/* The guest's side of the jail's file tree. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Makes `folder` and mounts it there, for every user. Nothing is said to the host yet, so the guest
 * can still be saved. */
JB_MUST_USE jb_status jb_agent_files_mount(const char *folder, int *device, jb_error *err);

typedef struct jb_agent_files jb_agent_files;

/* Relays JB_LANE_FILES, in threads that last as long as the agent. */
JB_MUST_USE jb_status jb_agent_files_connect(int device, int lane, const char *folder,
                                             jb_agent_files **out, jb_error *err);

/* Returns once the lane is empty both ways. New requests wait in the kernel until the release. */
JB_MUST_USE bool jb_agent_files_hold(jb_agent_files *files);
void jb_agent_files_release(jb_agent_files *files);

/* Returns once all that was written beneath `folder` has reached the host. Only writes through a
 * shared mapping can be on their way after the process that made them has ended. */
void jb_agent_files_settle(const char *folder);
