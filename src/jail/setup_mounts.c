#include "jail/setup_mounts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "init/sys.h"

int jb_setup_open_exact(int dir_fd, const char *path)
{
    struct open_how how = {
        .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
        .resolve = RESOLVE_NO_SYMLINKS,
    };
    return jb_sys(SYS_openat2, dir_fd, path, &how, sizeof how);
}

int jb_setup_file_system(const char *type, const char *const *options, unsigned attributes)
{
    int context = jb_sys(SYS_fsopen, type, FSOPEN_CLOEXEC);
    if (context < 0)
        return context;
    int result = 0;
    for (; result == 0 && *options; options += 2)
        result = jb_sys(SYS_fsconfig, context, FSCONFIG_SET_STRING, options[0], options[1]);
    if (result == 0)
        result = jb_sys(SYS_fsconfig, context, FSCONFIG_CMD_CREATE);
    if (result == 0)
        result = jb_sys(SYS_fsmount, context, FSMOUNT_CLOEXEC, attributes);
    (void)jb_sys(SYS_close, context);
    return result;
}

/* Returns a detached copy, with the mounts beneath it, that has at least `attributes`. */
static int copy_tree(int dir_fd, const char *path, unsigned attributes)
{
    int tree = jb_sys(SYS_open_tree, dir_fd, path,
                      OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH | AT_RECURSIVE);
    if (tree < 0 || attributes == 0)
        return tree;
    struct mount_attr change = { .attr_set = attributes };
    int result =
        jb_sys(SYS_mount_setattr, tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change);
    if (result < 0)
        (void)jb_sys(SYS_close, tree);
    return result < 0 ? result : tree;
}

static int copy_from_host(jb_setup *setup, const jb_place *place, unsigned attributes)
{
    const char *path = place->text ? place->text : place->path;
    int source = jb_setup_hold(setup, JB_HANDLE_SETUP, jb_setup_open_exact(AT_FDCWD, path));
    return source < 0 ? source : copy_tree(source, "", attributes);
}

/* It goes over the host's name itself, so it also covers a link, wherever that leads. */
static int mask_for(jb_setup *setup, const jb_place *place)
{
    int stage = setup->handles[JB_HANDLE_STAGE];
    if (!place->text)
        return copy_tree(stage,
                         place->type == S_IFDIR ? JB_STAGE_EMPTY_FOLDER : JB_STAGE_EMPTY_FILE,
                         MOUNT_ATTR_RDONLY);
    const char *name = strrchr(place->path, '/') + 1;
    int result = jb_setup_write(setup, stage, name, O_CREAT | O_EXCL, 0444, jb_str(place->text));
    return result < 0 ? result : copy_tree(stage, name, MOUNT_ATTR_RDONLY);
}

static int copy_from_jail(jb_setup *setup, const char *path)
{
    int source = jb_setup_hold(setup, JB_HANDLE_SETUP,
                               jb_setup_open_exact(setup->handles[JB_HANDLE_ROOT], path + 1));
    return source < 0 ? source : copy_tree(source, "", 0);
}

/* Not an empty folder, in which git would take the files that it tracks for deleted. */
static int copy_closed_folder(jb_setup *setup)
{
    int stage = setup->handles[JB_HANDLE_STAGE];
    int made = jb_sys(SYS_mkdirat, stage, "closed", 0);
    return made < 0 && made != -EEXIST ? made : copy_tree(stage, "closed", MOUNT_ATTR_RDONLY);
}

int jb_setup_mount_for(jb_setup *setup, int ours, const jb_place *place)
{
    static const char *const no_options[] = { NULL };
    static const char *const terminal_options[] = { "ptmxmode", "0666", "mode", "0620",
                                                    "max",      "256",  NULL };
    switch (place->kind) {
    case JB_PLACE_HOST:
    case JB_PLACE_PIN:
    case JB_PLACE_TOOL:
    case JB_PLACE_IMAGE:
        return copy_from_host(setup, place,
                              place->modes & JB_WRITE ? JB_MOUNT_INERT
                                                      : JB_MOUNT_INERT | MOUNT_ATTR_RDONLY);
    case JB_PLACE_DEVICE: /* read-only stops chmod, not writing to the device */
        return copy_from_host(setup, place, MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY);
    case JB_PLACE_PROC: /* read-only, because a unit that root started owns /proc/sys */
        return jb_setup_file_system("proc", no_options,
                                    JB_MOUNT_INERT | MOUNT_ATTR_NOEXEC | MOUNT_ATTR_RDONLY);
    case JB_PLACE_TERMINALS:
        return jb_setup_file_system("devpts", terminal_options,
                                    MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC);
    case JB_PLACE_ALIAS:
        return copy_from_jail(setup, place->text);
    case JB_PLACE_DENIED:
        return copy_closed_folder(setup);
    case JB_PLACE_COVER:
    case JB_PLACE_MASK:
        return mask_for(setup, place);
    case JB_PLACE_SCRATCH:
        return copy_tree(ours, jb_setup_relative(place), 0);
    case JB_PLACE_SCAFFOLD:
        return copy_tree(ours, jb_setup_relative(place), place->stamped ? 0 : MOUNT_ATTR_RDONLY);
    case JB_PLACE_TWIN:
        return copy_tree(ours, place->text + 1, MOUNT_ATTR_RDONLY);
    case JB_PLACE_SERVED:
    case JB_PLACE_TEXT:
    case JB_PLACE_LINK:
        break;
    }
    return -EINVAL;
}
