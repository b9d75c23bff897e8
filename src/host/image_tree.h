/* The unpacked image of an environment (§14), as admission and the jail see it.
 *
 * The tree is in the state folder, where nothing changes it. Its links are a stranger's and mean
 * paths inside the jail, so nothing here follows one. */
#pragma once

#include <sys/types.h>

#include "core/id.h"

typedef struct {
    jb_id manifest_id;
    const char *file;     /* the devcontainer.json, in its resolved folder */
    const char *tree;     /* resolved */
    const char *digest;   /* of the image, or of the index that lists it */
    const char *platform; /* "linux/amd64" */
    jb_strings set;       /* NAME=VALUE for each variable of the image and the manifest */
    jb_strings passed;    /* and for each that has a value of the host's in it */
    jb_strings notes;
} jb_image_tree;

/* The S_IFMT bits of what the image has at a normalised path. Zero when there is nothing, when a
 * link is on the way, and where the jail never shows the image. `image` may be NULL. */
mode_t jb_image_tree_type(const jb_image_tree *image, const char *path);

/* Whether it has anything there but an empty folder. */
bool jb_image_tree_fills(const jb_image_tree *image, const char *path);
