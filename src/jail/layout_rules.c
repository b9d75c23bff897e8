#include "jail/layout_rules.h"

#include <sys/stat.h>

static bool may_hold_fifo(const jb_place *place)
{
    struct stat info;
    return place->type == S_IFDIR || lstat(place->path, &info) < 0 || S_ISFIFO(info.st_mode);
}

/* A Landlock rule holds for all beneath it, through mounts. So our own folders give up each mode
 * that a grant beneath them lacks, unless a read-only mount denies it there anyway. Such a mount
 * denies every write but that to a FIFO. */
static void assign_rules(jb_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++) {
        jb_place *place = &layout->places[i];
        bool inherits = place->kind == JB_PLACE_PIN || place->kind == JB_PLACE_SERVED ||
                        place->kind == JB_PLACE_LINK || (place->kind == JB_PLACE_SCAFFOLD && i);
        place->rule = inherits ? 0 : place->modes | (place->sifted & JB_READ);
        if (place->kind != JB_PLACE_HOST && place->kind != JB_PLACE_ALIAS)
            continue;
        bool folder = place->type == S_IFDIR;
        bool writable = (place->modes & JB_WRITE) || place->kind == JB_PLACE_ALIAS;
        unsigned exposed = JB_READ | (folder && writable ? JB_DELETE : 0);
        for (const jb_place *up = place; up != layout->places;) {
            jb_place *outer = &layout->places[up->outer];
            /* The rule of a scaffold is only for listing, so it says nothing of a file. */
            if (outer->kind == JB_PLACE_SCRATCH || (outer->kind == JB_PLACE_SCAFFOLD && folder))
                outer->rule &= ~(exposed & ~place->rule);
            if (outer->kind == JB_PLACE_SCRATCH && !(place->modes & JB_WRITE) &&
                may_hold_fifo(place))
                layout->serves_opens = outer->unopened = true;
            up = outer;
        }
    }
}

static unsigned native_modes(const jb_layout *layout, const jb_place *place)
{
    if (place->kind == JB_PLACE_SERVED)
        return 0;
    /* A mounted file cannot be unlinked from inside, and what replaces it has no mount. */
    if (place->kind == JB_PLACE_HOST && place->type != S_IFDIR)
        return place->modes & JB_DELETE ? 0 : place->modes;
    /* Landlock does not see chmod or utimes, so only a grant to write gets a writable mount. */
    if (jb_place_is_granted(place))
        return place->modes & JB_WRITE ? place->modes : place->modes & JB_READ;
    if (place->kind != JB_PLACE_SCAFFOLD)
        return place->kind == JB_PLACE_SCRATCH ? place->rule : place->modes;
    unsigned modes = place->rule;
    for (; place != layout->places; place = &layout->places[place->outer])
        modes |= layout->places[place->outer].rule;
    return modes & JB_READ;
}

static void find_served(jb_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++) {
        jb_place *place = &layout->places[i];
        place->native = native_modes(layout, place);
        layout->served |= (place->modes & ~place->native) | place->sifted;
        layout->sifted |= place->sifted;
        /* The folders on the way to a pattern's matches can be listed. */
        if (place->sifted && !(place->modes & JB_READ))
            layout->served |= JB_READ;
        if (jb_place_is_granted(place) && place->native == 0 && place->type != S_IFDIR &&
            jb_place_is_ours(&layout->places[place->outer]))
            layout->serves_status = true;
    }
}

void jb_layout_assign_rules(jb_layout *layout)
{
    assign_rules(layout);
    find_served(layout);
}
