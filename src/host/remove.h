/* Removes a folder that a unit has had its way with. */
#pragma once

#include "base/error.h"

/* Whatever its depth and its modes. No link is followed and no mount is entered. One that is not
 * there is no failure. */
JB_MUST_USE jb_status jb_remove_folder(int parent_fd, const char *name, jb_error *err);
