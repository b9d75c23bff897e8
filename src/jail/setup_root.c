/* Builds the unit's file tree.
 *
 * One tmpfs, the stage, holds all that is ours under the paths that it has in the jail. The root
 * and each scratch folder are bind mounts of parts of it. */
#include <errno.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/stat.h>

#include "init/sys.h"
#include "jail/setup_mounts.h"

enum { UNMOUNT_LAZILY = 2 };

/* The stage and the new root are attached here until the pivot. No grant reads from it. */
#define WORKBENCH "/proc"

static bool add_rule(jb_setup *setup, int fd, const jb_place *place)
{
    struct landlock_path_beneath_attr rule = { jb_landlock_rights(&setup->plan.landlock, place),
                                               fd };
    return !rule.allowed_access ||
           jb_setup_did(setup,
                        jb_sys(SYS_landlock_add_rule, setup->handles[JB_HANDLE_RULESET],
                               LANDLOCK_RULE_PATH_BENEATH, &rule),
                        "add a Landlock rule for", place->path);
}

/* Landlock keeps the unit from writing among the decoys. Under a grant of "/" their mode does. */
static mode_t folder_mode(const jb_layout *layout, const jb_place *place)
{
    if (place->kind == JB_PLACE_SCRATCH)
        return 01777;
    while (!place->mounted)
        place = &layout->places[place->outer];
    return place->stamped ? 0555 : 0755;
}

static bool make_name(jb_setup *setup, int ours, const jb_place *place)
{
    const char *name = jb_setup_relative(place);
    int result = 0;
    if (place->type == S_IFDIR)
        result = jb_sys(SYS_mkdirat, ours, name, folder_mode(setup->plan.layout, place));
    else if (place->kind == JB_PLACE_LINK)
        result = jb_sys(SYS_symlinkat, place->text, ours, name);
    else if (place->kind == JB_PLACE_TEXT)
        result = jb_setup_write(setup, ours, name, O_CREAT | O_EXCL, place->device ? 0444 : 0644,
                                jb_str(place->text));
    else
        result = jb_sys(SYS_mknodat, ours, name, S_IFREG);
    const struct timespec times[2] = { { setup->plan.layout->booted_s, 0 }, { 0, UTIME_OMIT } };
    if (result == 0 && place->probe)
        result = jb_sys(SYS_utimensat, ours, name, times, AT_SYMLINK_NOFOLLOW);
    return jb_setup_did(setup, result, "make room for", place->path) &&
           (place->kind != JB_PLACE_TEXT ||
            add_rule(setup, setup->handles[JB_HANDLE_SETUP], place));
}

/* A name that we made, with only our own folders above it, needs no guarded walk. */
static bool is_on_our_ground(const jb_layout *layout, const jb_place *place)
{
    for (; place != layout->places; place = &layout->places[place->outer]) {
        jb_place_kind outer = layout->places[place->outer].kind;
        if (!place->made || (outer != JB_PLACE_SCAFFOLD && outer != JB_PLACE_SCRATCH))
            return false;
    }
    return true;
}

static bool attach(jb_setup *setup, int ours, const jb_place *place)
{
    enum { BY_DESCRIPTORS = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH };
    const jb_layout *layout = setup->plan.layout;
    int root = setup->handles[JB_HANDLE_ROOT];
    bool by_name = is_on_our_ground(layout, place);
    int point = by_name ? root : jb_setup_open_exact(root, jb_setup_relative(place));
    if (point == -ENOENT && layout->places[place->outer].kind == JB_PLACE_PROC)
        return true; /* this kernel has no such file to mask */
    int tree =
        point < 0 ? point
                  : jb_setup_hold(setup, JB_HANDLE_SETUP_2, jb_setup_mount_for(setup, ours, place));
    int result = tree < 0 ? tree
                          : jb_sys(SYS_move_mount, tree, "", point,
                                   by_name ? jb_setup_relative(place) : "", BY_DESCRIPTORS);
    if (!by_name)
        (void)jb_sys(SYS_close, point);
    return jb_setup_did(setup, result, "mount", place->path) && add_rule(setup, tree, place);
}

/* None in a hostile layout: a plain bind follows links, which still lead into our own tree. */
static bool is_blank_in_proc(const jb_layout *layout, const jb_place *place)
{
    return !layout->hostile && place->kind == JB_PLACE_MASK && place->type == S_IFREG &&
           !place->text && layout->places[place->outer].kind == JB_PLACE_PROC;
}

/* There are many, so each after the first is one plain bind of that one. Paths here are relative to
 * the new root. */
static bool blank_out_proc(jb_setup *setup)
{
    const jb_layout *layout = setup->plan.layout;
    const char *source = NULL;
    for (size_t i = 1; i < layout->count; i++) {
        const jb_place *place = &layout->places[i];
        if (!is_blank_in_proc(layout, place))
            continue;
        int result = source ? jb_sys(SYS_mount, source, jb_setup_relative(place), 0, MS_BIND)
                            : jb_sys(SYS_faccessat, AT_FDCWD, jb_setup_relative(place), 0);
        if (result == -ENOENT)
            continue;
        if (!jb_setup_did(setup, result, "mount", place->path) ||
            (!source && !attach(setup, -1, place)))
            return false;
        source = source ? source : jb_setup_relative(place);
    }
    return true;
}

static int move_to_workbench(int tree)
{
    return tree < 0
               ? tree
               : jb_sys(SYS_move_mount, tree, "", AT_FDCWD, WORKBENCH, MOVE_MOUNT_F_EMPTY_PATH);
}

static bool make_stage(jb_setup *setup)
{
    const char *const options[] = { "size",      setup->plan.scratch_bytes,
                                    "nr_inodes", setup->plan.scratch_files,
                                    "mode",      "0755",
                                    NULL };
    int stage = jb_setup_hold(setup, JB_HANDLE_STAGE,
                              jb_setup_file_system("tmpfs", options, JB_MOUNT_INERT));
    int result = move_to_workbench(stage);
    static const char *const folders[] = { JB_STAGE_ROOT, JB_STAGE_MEMFD, JB_STAGE_EMPTY_FOLDER };
    for (size_t i = 0; result == 0 && i < JB_COUNT(folders); i++)
        result = jb_sys(SYS_mkdirat, stage, folders[i], 0755);
    if (result == 0)
        result = jb_sys(SYS_mknodat, stage, JB_STAGE_EMPTY_FILE, S_IFREG | 0444);
    if (result == 0)
        result = jb_setup_hold(setup, JB_HANDLE_SETUP, jb_setup_open_exact(stage, JB_STAGE_MEMFD));
    /* Files that stand in for memfds can be opened again through /proc, as real ones can. */
    jb_place memfds = {
        .path = "memfd", .kind = JB_PLACE_SCRATCH, .type = S_IFDIR, .rule = JB_READ | JB_WRITE
    };
    return jb_setup_did(setup, result, "mount the scratch file system", NULL) &&
           add_rule(setup, result, &memfds);
}

static bool waits_for_others(const jb_place *place)
{
    return place->kind == JB_PLACE_ALIAS || place->kind == JB_PLACE_TWIN;
}

/* A branch is a name in "/" and all that is beneath it. Returns the index after it. */
static size_t end_of_branch(const jb_layout *layout, size_t first)
{
    size_t end = first + 1;
    while (end < layout->count && layout->places[end].outer)
        end++;
    return end;
}

static bool make_branch(jb_setup *setup, size_t first)
{
    const jb_layout *layout = setup->plan.layout;
    int ours = setup->handles[JB_HANDLE_OURS];
    bool sound = true;
    for (size_t i = first, end = end_of_branch(layout, first); sound && i < end; i++) {
        const jb_place *place = &layout->places[i];
        sound = (!place->made || make_name(setup, ours, place)) &&
                (!place->mounted || waits_for_others(place) || is_blank_in_proc(layout, place) ||
                 attach(setup, ours, place));
    }
    return sound;
}

static bool is_setups_own(const jb_place *place)
{
    return place->kind == JB_PLACE_PROC || strcmp(place->path, "/dev") == 0;
}

bool jb_setup_branches(jb_setup *setup, atomic_size_t *next)
{
    const jb_layout *layout = setup->plan.layout;
    for (size_t first = *next; first < layout->count;) {
        if (!atomic_compare_exchange_strong(next, &first, end_of_branch(layout, first)))
            continue;
        if (!is_setups_own(&layout->places[first]) && !make_branch(setup, first))
            return false;
        first = *next;
    }
    return true;
}

static bool enter_top(jb_setup *setup)
{
    return jb_setup_did(setup, jb_sys(SYS_fchdir, setup->handles[JB_HANDLE_ROOT]),
                        "change the root", NULL);
}

bool jb_setup_own_branches(jb_setup *setup)
{
    const jb_layout *layout = setup->plan.layout;
    for (size_t i = 1; i < layout->count; i = end_of_branch(layout, i))
        if (is_setups_own(&layout->places[i]) && !make_branch(setup, i))
            return false;
    return enter_top(setup) && blank_out_proc(setup);
}

static bool attach_each(jb_setup *setup, jb_place_kind kind)
{
    const jb_layout *layout = setup->plan.layout;
    for (size_t i = 1; i < layout->count; i++)
        if (layout->places[i].kind == kind &&
            !attach(setup, setup->handles[JB_HANDLE_OURS], &layout->places[i]))
            return false;
    return true;
}

/* The old root lands on top of the new one, and leaves with the stage still attached to it. */
static bool pivot(jb_setup *setup)
{
    int result = jb_sys(SYS_pivot_root, ".", ".");
    if (result == 0)
        result = jb_sys(SYS_umount2, ".", UNMOUNT_LAZILY);
    return jb_setup_did(setup, result, "change the root", NULL);
}

static bool make_top(jb_setup *setup)
{
    const jb_place *top = setup->plan.layout->places;
    int ours = jb_setup_hold(setup, JB_HANDLE_OURS,
                             jb_setup_open_exact(setup->handles[JB_HANDLE_STAGE], JB_STAGE_ROOT));
    int root = ours < 0 ? ours : setup->handles[JB_HANDLE_ROOT];
    if (ours >= 0 && root < 0)
        root = jb_setup_hold(setup, JB_HANDLE_ROOT, jb_setup_mount_for(setup, ours, top));
    return jb_setup_did(setup, move_to_workbench(root), "mount", "/") && add_rule(setup, root, top);
}

bool jb_setup_trunk(jb_setup *setup)
{
    const jb_place *top = setup->plan.layout->places;
    int ruleset = jb_setup_hold(
        setup, JB_HANDLE_RULESET,
        jb_sys(SYS_landlock_create_ruleset, &setup->plan.landlock, sizeof setup->plan.landlock));
    if (!jb_setup_did(setup, ruleset, "make a Landlock ruleset", NULL))
        return false;
    /* A grant of "/" is copied before the stage is attached beneath it. */
    if (top->kind == JB_PLACE_HOST &&
        !jb_setup_did(setup,
                      jb_setup_hold(setup, JB_HANDLE_ROOT, jb_setup_mount_for(setup, -1, top)),
                      "mount", "/"))
        return false;
    setup->next_branch = 1;
    return make_stage(setup) && make_top(setup);
}

/* Aliases are last, so that each shows the masks in its folder too. */
bool jb_setup_finish(jb_setup *setup)
{
    return attach_each(setup, JB_PLACE_TWIN) && attach_each(setup, JB_PLACE_ALIAS) &&
           enter_top(setup) && pivot(setup) && jb_setup_enter(setup);
}
