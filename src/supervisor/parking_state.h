/* What parking.c and parking_plan.c share. */
#pragma once

#include "keys/folder.h"
#include "supervisor/parked.h"
#include "supervisor/parking.h"

struct jb_parking {
    jb_arena *arena;
    const jb_grants *grants;
    jb_folder folder;
    const char *refusal; /* why this guest can never be parked, or NULL */
    jb_parked facts;
    bool waking; /* its unit has yet to go on */
    uint64_t image_max_bytes;

    int listener, asker;
    int asks, news, image;
    int draft;
    uint64_t draft_bytes;
    int draft_errno;
    bool parked; /* the draft is whole, and the monitor has been told to end */
};
