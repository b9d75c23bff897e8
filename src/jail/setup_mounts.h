/* The mounts that set-up attaches, under the rules of setup.h. Each function returns a descriptor
 * or -errno. No path on the host is followed through a link, because an earlier unit may have
 * written one there. */
#pragma once

#include <linux/mount.h>

#include "jail/setup.h"

enum { JB_MOUNT_INERT = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV };

#define JB_STAGE_EMPTY_FOLDER "empty"
#define JB_STAGE_EMPTY_FILE "blank"

static inline const char *jb_setup_relative(const jb_place *place)
{
    return place->path[1] ? place->path + 1 : ".";
}

int jb_setup_open_exact(int dir_fd, const char *path);

/* A detached mount. `options` is pairs of key and value, then NULL. */
int jb_setup_file_system(const char *type, const char *const *options, unsigned attributes);

/* The detached mount for a place. `ours` is the stage's copy of the tree. */
int jb_setup_mount_for(jb_setup *setup, int ours, const jb_place *place);
