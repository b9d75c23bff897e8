#include "jail/places.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/append.h"
#include "base/path.h"
#include "jail/scratch.h"

void jb_places_add(jb_places *places, jb_place place)
{
    JB_APPEND(places->arena, places->items, places->count, place);
}

static void add(jb_places *places, jb_place_kind kind, mode_t type, const char *path,
                const char *text)
{
    jb_places_add(places, (jb_place){ .path = path, .kind = kind, .type = type, .text = text });
}

static void add_blank(jb_places *places, const jb_blank *blank)
{
    add(places, JB_PLACE_TEXT, S_IFREG, blank->path, "");
    if (blank->covers)
        add(places, JB_PLACE_TWIN, S_IFREG, blank->covers, blank->path);
}

void jb_places_add_requested(jb_places *places, const jb_layout_request *request)
{
    const jb_storage *storage = request->storage;
    for (size_t i = 0; i < storage->count; i++) {
        const jb_storage_rule *rule = &storage->rules[i];
        if (jb_scratch_covers(storage, rule->path))
            continue;
        /* A folder that the unit is to make is found in its parent. */
        bool awaited = rule->late && (rule->modes & JB_WRITE);
        add(places, JB_PLACE_HOST, rule->tree ? S_IFDIR : S_IFREG,
            awaited ? jb_path_parent(places->arena, rule->path) : rule->path, NULL);
    }
    for (size_t i = 0; i < storage->carve_count; i++) {
        const jb_storage_rule *carve = &storage->carves[i];
        if (!carve->pattern && (carve->modes & JB_READ) && !jb_scratch_covers(storage, carve->path))
            add(places, JB_PLACE_DENIED, S_IFDIR, carve->path, NULL);
    }
    for (size_t i = 0; i < request->links->count; i++)
        add(places, JB_PLACE_LINK, S_IFLNK, request->links->items[i].path,
            request->links->items[i].target);
    for (size_t i = 0; i < request->tools.count; i++)
        add(places, JB_PLACE_TOOL, 0, request->tools.items[i].path, request->tools.items[i].target);
    for (size_t i = 0; i < request->nodes.count; i++)
        add(places, JB_PLACE_DEVICE, S_IFREG, request->nodes.items[i], NULL);
    for (size_t i = 0; i < request->blanks.count; i++)
        add_blank(places, &request->blanks.items[i]);
    add(places, request->scratch_cwd ? JB_PLACE_SCRATCH : JB_PLACE_SCAFFOLD, S_IFDIR, request->cwd,
        NULL);
}

void jb_places_add_own(jb_places *places, const char *home, uid_t uid, gid_t gid)
{
    static const char *const devices[] = { "/dev/full", "/dev/null",    "/dev/random",
                                           "/dev/tty",  "/dev/urandom", "/dev/zero" };
    static const jb_link links[] = {
        { "/dev/fd", "/proc/self/fd" },       { "/dev/ptmx", "pts/ptmx" },
        { "/dev/stderr", "/proc/self/fd/2" }, { "/dev/stdin", "/proc/self/fd/0" },
        { "/dev/stdout", "/proc/self/fd/1" },
    };
    add(places, JB_PLACE_SCAFFOLD, S_IFDIR, "/", NULL);
    add(places, JB_PLACE_SCAFFOLD, S_IFDIR, "/dev", NULL);
    add(places, JB_PLACE_PROC, S_IFDIR, "/proc", NULL);
    add(places, JB_PLACE_TERMINALS, S_IFDIR, "/dev/pts", NULL);
    add(places, JB_PLACE_SCRATCH, S_IFDIR, "/dev/shm", NULL);
    add(places, JB_PLACE_SCRATCH, S_IFDIR, "/tmp", NULL);
    add(places, JB_PLACE_SCRATCH, S_IFDIR, home, NULL);
    for (size_t i = 0; i < JB_COUNT(devices); i++)
        add(places, JB_PLACE_DEVICE, S_IFREG, devices[i], NULL);
    for (size_t i = 0; i < JB_COUNT(links); i++)
        add(places, JB_PLACE_LINK, S_IFLNK, links[i].path, links[i].target);
    add(places, JB_PLACE_TEXT, S_IFREG, "/etc/passwd",
        jb_arena_format(places->arena,
                        JB_UNIT_USER ":x:%u:%u::%s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
                        uid, gid, home));
    add(places, JB_PLACE_TEXT, S_IFREG, "/etc/group",
        jb_arena_format(places->arena, JB_UNIT_USER ":x:%u:\nnogroup:x:65534:\n", gid));
    add(places, JB_PLACE_TEXT, S_IFREG, "/etc/hostname", JB_UNIT_HOST "\n");
}

void jb_places_add_resolver(jb_places *places, bool egress)
{
    jb_place_kind kind = egress ? JB_PLACE_COVER : JB_PLACE_TEXT;
    add(places, kind, S_IFREG, "/etc/hosts",
        "127.0.0.1 localhost\n::1 localhost\n127.0.1.1 " JB_UNIT_HOST "\n");
    add(places, kind, S_IFREG, "/etc/nsswitch.conf",
        "passwd: files\ngroup: files\nhosts: files dns\n");
    if (egress)
        add(places, kind, S_IFREG, "/etc/resolv.conf", "nameserver 127.0.0.1\n");
}

/* The first lists name the host, its keys and its hardware. The last shows its memory to root, and
 * a unit that root started owns those files. */
static void mask_proc(jb_places *places, const jb_disguise *disguise)
{
    static const char *const folders[] = { "/proc/acpi", "/proc/bus", "/proc/driver/nvidia",
                                           "/proc/driver/nvidia-uvm/gpus", "/proc/scsi" };
    static const char *const files[] = {
        "/proc/diskstats", "/proc/interrupts", "/proc/iomem",
        "/proc/ioports",   "/proc/kallsyms",   "/proc/keys",
        "/proc/modules",   "/proc/partitions", "/proc/swaps",
    };
    static const char *const roots_files[] = {
        "/proc/kpagecgroup", "/proc/kpagecount", "/proc/kpageflags",  "/proc/pagetypeinfo",
        "/proc/slabinfo",    "/proc/timer_list", "/proc/vmallocinfo",
    };
    add(places, JB_PLACE_MASK, S_IFREG, "/proc/cmdline", "ro quiet\n");
    add(places, JB_PLACE_MASK, S_IFREG, "/proc/sys/kernel/random/boot_id", disguise->boot_id);
    for (size_t i = 0; i < JB_COUNT(folders); i++)
        add(places, JB_PLACE_MASK, S_IFDIR, folders[i], NULL);
    for (size_t i = 0; i < JB_COUNT(files); i++)
        add(places, JB_PLACE_MASK, S_IFREG, files[i], NULL);
    struct stat proc;
    bool owner = stat("/proc", &proc) < 0 || proc.st_uid == geteuid();
    for (size_t i = 0; owner && i < JB_COUNT(roots_files); i++)
        add(places, JB_PLACE_MASK, S_IFREG, roots_files[i], NULL);
}

/* Owning a file in one of these is enough to control the host. */
static bool controls_kernel(const jb_mount *mount)
{
    static const char *const types[] = {
        "binfmt_misc", "bpf",        "cgroup",    "cgroup2", "configfs", "debugfs", "devpts",
        "efivarfs",    "fusectl",    "mqueue",    "nfsd",    "proc",     "pstore",  "resctrl",
        "rpc_pipefs",  "securityfs", "selinuxfs", "sysfs",   "tracefs",
    };
    return mount && jb_name_index(types, JB_COUNT(types), jb_str(mount->type)) >= 0;
}

static void pin_folders_above(jb_places *places, const char *path)
{
    while (strcmp(path = jb_path_parent(places->arena, path), "/") != 0)
        add(places, JB_PLACE_PIN, S_IFDIR, path, NULL);
}

jb_status jb_places_add_aliases(jb_places *places, const jb_unit_mounts *aliases, jb_error *err)
{
    for (size_t i = 0; i < aliases->count; i++) {
        jb_unit_mount alias = aliases->items[i];
        for (size_t p = 0; p < places->count; p++) {
            const jb_place *place = &places->items[p];
            bool needed = place->kind != JB_PLACE_SCAFFOLD && place->kind != JB_PLACE_PIN &&
                          place->kind != JB_PLACE_DENIED && !place->probe;
            if (needed && jb_path_within(place->path, alias.at))
                return jb_fail(err, JB_E_DENIED,
                               "a mount at %.300s would cover %.300s: choose another path, such "
                               "as /workspace",
                               alias.at, place->path);
        }
        add(places, JB_PLACE_ALIAS, S_IFDIR, alias.at, alias.folder);
        /* Moved, the folder would still be judged by its old path. */
        add(places, JB_PLACE_PIN, S_IFDIR, alias.folder, NULL);
        pin_folders_above(places, alias.folder);
    }
    return JB_OK;
}

static jb_status hide(jb_places *places, const jb_layout_request *request, const char *folder,
                      jb_error *err)
{
    jb_strings aliases = jb_mounts_aliases(places->arena, request->mounts, folder);
    for (size_t i = 0; i < aliases.count; i++) {
        for (size_t r = 0; r < request->storage->count; r++)
            if (jb_path_within(request->storage->rules[r].path, aliases.items[i]))
                return jb_fail(err, JB_E_DENIED,
                               "%.300s is in %.300s, the state folder, another way to the "
                               "signing key, or what later runs rely on: no unit may reach it",
                               request->storage->rules[r].path, folder);
        add(places, JB_PLACE_MASK, 0, aliases.items[i], NULL);
        pin_folders_above(places, aliases.items[i]);
    }
    return JB_OK;
}

jb_status jb_places_add_guards(jb_places *places, const jb_layout_request *request, jb_error *err)
{
    const jb_storage *storage = request->storage;
    const jb_mounts *mounts = request->mounts;
    for (size_t i = 0; i < storage->count; i++) {
        const char *path = storage->rules[i].path;
        const jb_mount *holder = jb_mounts_holding(mounts, path);
        if (controls_kernel(holder) && !jb_scratch_covers(storage, path))
            return jb_fail(err, JB_E_DENIED,
                           "%.300s is in the kernel's %s file system, which no unit may reach",
                           path, holder->type);
    }
    mask_proc(places, request->disguise);
    JB_TRY(jb_places_hide_display(places, request, err));
    for (size_t i = 0; i < mounts->count; i++)
        if (controls_kernel(&mounts->items[i]) &&
            !jb_scratch_covers(storage, mounts->items[i].point))
            add(places, JB_PLACE_MASK, 0, mounts->items[i].point, NULL);
    for (size_t i = 0; i < request->hidden->count; i++)
        JB_TRY(hide(places, request, request->hidden->items[i], err));
    /* A unit that replaced such a link would choose the key that the next run trusts. */
    for (size_t i = 0; i < request->hidden_links->count; i++) {
        add(places, JB_PLACE_PIN, S_IFLNK, request->hidden_links->items[i].path, NULL);
        pin_folders_above(places, request->hidden_links->items[i].path);
    }
    return JB_OK;
}
