#include "jail/layout.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "jail/browser.h"
#include "jail/decoys.h"
#include "jail/devices.h"
#include "jail/layout_rules.h"
#include "jail/scratch.h"

enum { UNIT_ID = 1000 };

/* Every grant of a path that the kernel mounts costs start-up time; it allows 100,000 mounts. */
enum { MAX_PLACES = 20000 };

static int by_path(const void *left, const void *right)
{
    const jb_place *a = left;
    const jb_place *b = right;
    int order = jb_path_compare(a->path, b->path);
    if (order)
        return order;
    if (a->kind == b->kind && a->stamped != b->stamped)
        return b->stamped - a->stamped;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : (int)a->type - (int)b->type;
}

/* Zero when there is nothing, or nothing that the unit could reach either. When the host
 * cannot say, `doubt` gets its error: a mask that was dropped for that would show what it hides. */
static mode_t host_type(const char *path, int *doubt)
{
    struct stat info;
    if (lstat(path, &info) < 0) {
        *doubt = jb_errno_is_absence(errno) ? *doubt : errno;
        return 0;
    }
    return S_ISDIR(info.st_mode) || S_ISLNK(info.st_mode) ? info.st_mode & S_IFMT : S_IFREG;
}

/* Looks at what the host has for a grant, whose `type` so far says whether it names a folder. */
static jb_status settle_grant(const jb_storage *storage, const jb_place *outer, jb_place *place,
                              bool *keep, int *doubt, jb_error *err)
{
    bool shown = outer && jb_place_is_granted(outer);
    bool tree = place->type == S_IFDIR;
    unsigned around = shown ? outer->modes | outer->sifted : 0;
    unsigned here = jb_storage_modes(storage, place->path);
    unsigned sifted = tree ? jb_storage_modes_sifted(storage, place->path) : 0;
    *keep = (here | sifted) & ~around;
    if (!*keep)
        return JB_OK;
    mode_t type = host_type(place->path, doubt);
    place->type = type ? type : S_IFREG;
    place->modes = here;
    if (type == S_IFDIR) {
        place->modes = jb_storage_modes_throughout(storage, place->path);
        place->sifted = tree ? sifted : jb_storage_modes_sifted(storage, place->path);
        if (here & ~(place->modes | place->sifted))
            return jb_fail(err, JB_E_UNSUPPORTED,
                           "%.300s is a folder, and cannot be granted apart from what is in it: "
                           "write %.300s/**",
                           place->path, place->path);
    }
    place->kind = type ? JB_PLACE_HOST : JB_PLACE_SERVED;
    /* Admission has dealt with where a link leads. */
    *keep = type ? type != S_IFLNK && ((place->modes | place->sifted) & ~around)
                 : !tree && (here & JB_WRITE);
    return JB_OK;
}

/* A rename onto a link replaces it, and needs only write there. */
static unsigned modes_to_displace(const jb_place *place)
{
    return JB_DELETE | (place->type == S_IFLNK ? JB_WRITE : 0);
}

/* Whether a place is needed inside `outer`, which is NULL for the root. */
static jb_status settle(const jb_storage *storage, const jb_place *outer, jb_place *place,
                        bool *keep, int *doubt, jb_error *err)
{
    *keep = true;
    switch (place->kind) {
    case JB_PLACE_HOST:
    case JB_PLACE_SERVED:
        return settle_grant(storage, outer, place, keep, doubt, err);
    case JB_PLACE_ALIAS:
        *keep = outer && jb_place_is_ours(outer);
        break;
    case JB_PLACE_DENIED:
        *keep = outer && jb_place_is_granted(outer) && host_type(place->path, doubt) == S_IFDIR;
        break;
    case JB_PLACE_MASK:
        *keep = outer && (place->type ? outer->kind == JB_PLACE_PROC : jb_place_is_granted(outer));
        *keep = *keep && (place->type || (place->type = host_type(place->path, doubt)));
        break;
    case JB_PLACE_PIN:
        *keep = outer && jb_place_is_granted(outer) &&
                ((outer->modes | outer->sifted) & modes_to_displace(place)) &&
                host_type(place->path, doubt) == place->type;
        place->modes = *keep ? outer->modes : 0;
        place->sifted = *keep ? outer->sifted : 0;
        break;
    case JB_PLACE_COVER:
        if (!outer || jb_place_is_ours(outer)) {
            place->kind = JB_PLACE_TEXT;
        } else {
            mode_t type = host_type(place->path, doubt);
            *keep = type && type != S_IFDIR;
        }
        place->modes = JB_READ;
        break;
    case JB_PLACE_SCAFFOLD:
    case JB_PLACE_TEXT:
    case JB_PLACE_LINK:
        *keep = !outer || jb_place_is_ours(outer) || strcmp(place->path, "/dev") == 0 ||
                (place->stamped && !place->probe && host_type(place->path, doubt) == S_IFDIR);
        place->modes = JB_READ;
        break;
    case JB_PLACE_TWIN: /* its source must be made before it */
        *keep = outer &&
                (outer->kind == JB_PLACE_IMAGE ? place->over_image : jb_place_is_granted(outer)) &&
                (outer->modes | outer->sifted) == JB_READ &&
                jb_path_compare(place->text, place->path) < 0;
        place->modes = JB_READ;
        break;
    case JB_PLACE_TOOL:
        place->type = host_type(place->text, doubt) == S_IFDIR ? S_IFDIR : S_IFREG;
        place->modes = JB_READ;
        break;
    case JB_PLACE_IMAGE:
    case JB_PLACE_PROC:
        place->modes = JB_READ;
        break;
    case JB_PLACE_TERMINALS:
    case JB_PLACE_DEVICE:
        place->modes = JB_READ | JB_WRITE;
        break;
    case JB_PLACE_SCRATCH:
        place->modes = JB_ALL_MODES;
        break;
    }
    return JB_OK;
}

static void append(jb_places *kept, size_t outer, jb_place place)
{
    const jb_place *around = kept->count ? &kept->items[outer] : NULL;
    bool in_scaffold = around && around->kind == JB_PLACE_SCAFFOLD;
    place.outer = outer;
    /* Where "/" is the host's, our own folders still need names in our file system. */
    place.made = place.kind != JB_PLACE_SERVED && around &&
                 (jb_place_is_ours(around) || jb_place_is_ours(&place));
    place.mounted = place.kind != JB_PLACE_SERVED && place.kind != JB_PLACE_TEXT &&
                    place.kind != JB_PLACE_LINK &&
                    !(place.kind == JB_PLACE_SCAFFOLD && in_scaffold && !place.stamped);
    jb_places_add(kept, place);
}

/* Adds the folders between one of ours and `path`, and returns the innermost. In scratch the first
 * is a read-only mount, so that a write there fails instead of vanishing. */
static size_t add_scaffolding(jb_places *kept, size_t outer, const char *path)
{
    const char *rest = jb_path_below(path, kept->items[outer].path);
    for (const char *slash = NULL; (slash = strchr(rest, '/')) && !kept->arena->failed;) {
        const char *folder = jb_arena_text(kept->arena, jb_bytes_of(path, (size_t)(slash - path)));
        append(kept, outer,
               (jb_place){
                   .path = folder, .kind = JB_PLACE_SCAFFOLD, .type = S_IFDIR, .modes = JB_READ });
        outer = kept->count - 1;
        rest = slash + 1;
    }
    return outer;
}

static jb_status choose(const jb_storage *storage, jb_places *wanted, jb_places *kept,
                        jb_error *err)
{
    qsort(wanted->items, wanted->count, sizeof *wanted->items, by_path);
    for (size_t i = 0; i < wanted->count; i++) {
        jb_place place = wanted->items[i];
        size_t outer = kept->count ? kept->count - 1 : 0;
        while (outer && !jb_path_within(place.path, kept->items[outer].path))
            outer = kept->items[outer].outer;
        const jb_place *around = kept->count ? &kept->items[outer] : NULL;
        if (around && (around->type != S_IFDIR || strcmp(around->path, place.path) == 0))
            continue;
        bool keep = false;
        int doubt = 0;
        JB_TRY(settle(storage, around, &place, &keep, &doubt, err));
        if ((errno = doubt))
            return jb_fail_errno(err, "cannot look at %.300s", place.path);
        if (!keep)
            continue;
        if (around && jb_place_is_ours(around))
            outer = add_scaffolding(kept, outer, place.path);
        JB_TRY(jb_arena_check(kept->arena, err));
        append(kept, outer, place);
        JB_TRY(jb_arena_check(kept->arena, err));
        if (kept->count > MAX_PLACES)
            return jb_fail(err, JB_E_UNSUPPORTED,
                           "the grants name more than %d separate paths: grant their folders",
                           MAX_PLACES);
    }
    return JB_OK;
}

/* An alias has the modes of the place that it shows. */
static jb_status settle_aliases(jb_layout *layout, const jb_unit_mounts *aliases, jb_error *err)
{
    for (size_t i = 0; i < aliases->count; i++) {
        jb_unit_mount wanted = aliases->items[i];
        jb_place *alias = &layout->places[jb_layout_find(layout, wanted.at) - layout->places];
        const jb_place *source = jb_layout_find(layout, wanted.folder);
        if (alias->kind != JB_PLACE_ALIAS)
            return jb_fail(err, JB_E_DENIED,
                           "nothing can be mounted at %.300s, since the unit has %.300s already: "
                           "choose a path outside that, such as /workspace",
                           wanted.at, alias->path);
        if (!jb_place_is_granted(source) || source->type != S_IFDIR)
            return jb_fail(err, JB_E_DENIED,
                           "%.300s cannot be mounted, since it is not granted: add --read or --rw "
                           "for it, and no --deny",
                           wanted.folder);
        alias->modes = source->modes;
        alias->sifted = source->sifted;
    }
    return JB_OK;
}

jb_status jb_layout_plan(jb_arena *arena, const jb_layout_request *request, jb_layout *out,
                         jb_error *err)
{
    /* With the host's list of users in sight, the unit keeps its number, and so has a name. */
    bool named = jb_storage_modes(request->storage, "/etc/passwd") != 0;
    jb_layout layout = {
        .storage = request->storage,
        .image = request->image,
        .cwd = request->cwd,
        .uid = named ? geteuid() : UNIT_ID,
        .gid = named ? getegid() : UNIT_ID,
        .booted_s = request->disguise->booted_s,
        .thread_names = request->devices && request->devices->thread_names,
    };
    jb_places wanted = { .arena = arena };
    jb_places kept = { .arena = arena };
    jb_places_add_requested(&wanted, request);
    jb_places_add_own(&wanted, request->home, layout.uid, layout.gid);
    jb_places_add_decoys(&wanted, request);
    jb_places_add_resolver(&wanted, request->egress);
    if (request->browser)
        jb_places_add_browser(&wanted, request->blanks);
    JB_TRY(jb_places_add_aliases(&wanted, request->aliases, err));
    JB_TRY(jb_places_add_guards(&wanted, request, err));
    jb_places_add_devices(&wanted, request->devices);
    JB_TRY(jb_places_add_image(&wanted, request, err));
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(choose(request->storage, &wanted, &kept, err));
    layout.places = kept.items;
    layout.count = kept.count;
    JB_TRY(settle_aliases(&layout, request->aliases, err));
    jb_layout_assign_rules(&layout);
    layout.serves_opens |= layout.thread_names;
    JB_TRY(jb_devices_check(&layout, err));
    *out = layout;
    return JB_OK;
}
