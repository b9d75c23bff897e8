#include "admit/explain.h"

#include <fcntl.h>
#include <stdlib.h>

#include "admit/reach.h"
#include "admit/sight.h"
#include "admit/steps.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "core/glob.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"
#include "jail/scratch.h"

enum { MAX_HOME_FILES = 5 };

typedef struct {
    jb_arena *arena;
    jb_arena *passing; /* emptied after each miss */
    const jb_admitted *admitted;
    const char *home; /* the unit's */
    bool failed;
    jb_denials *denials;
    jb_needs needs;
    size_t home_files;
} explainer;

/* Caches, and what the C library and shells look for and do without. */
static bool is_noise(const char *path)
{
    static const char caches[] = "__pycache__ .pytest_cache .mypy_cache .ruff_cache";
    static const char *const starts[] = {
        "/etc/bash",           "/etc/default/locale", "/etc/gai.conf",      "/etc/gnutls/",
        "/etc/group",          "/etc/host",           "/etc/inputrc",       "/etc/ld.so.",
        "/etc/local",          "/etc/machine-id",     "/etc/nsswitch.conf", "/etc/passwd",
        "/etc/profile",        "/etc/resolv.conf",    "/etc/selinux",       "/etc/timezone",
        "/run/systemd/",       "/usr/lib/locale",     "/usr/share/locale",  "/var/cache/fontconfig",
        "/var/cache/ldconfig",
    };
    for (size_t i = 0; i < JB_COUNT(starts); i++)
        if (jb_starts_with(path, starts[i]))
            return true;
    for (jb_bytes rest = jb_str(caches), name; jb_text_split(&rest, ' ', &name);)
        if (memmem(path, strlen(path), name.data, name.len))
            return true;
    return false;
}

/* Those that libraries try by themselves, and those of the user's session. */
static bool is_ambient_socket(const jb_resolved *found)
{
    static const char *const folders[] = { "/run/dbus", "/run/nscd", "/run/user",
                                           "/tmp/.X11-unix" };
    for (size_t i = 0; S_ISSOCK(found->type) && i < JB_COUNT(folders); i++)
        if (jb_path_within(found->path, folders[i]))
            return true;
    return false;
}

static bool is_grantable(const jb_admitted *admitted, const char *path)
{
    return !jb_reach_hidden(admitted, path) && !jb_reach_hidden_within(admitted, path) &&
           !jb_reach_is_kernel(path) && !is_noise(path) && !jb_sight_clashes(admitted, path) &&
           !jb_text_lists(jb_str("/ /tmp /dev/shm"), ' ', path);
}

bool jb_explain_may_widen(const jb_admitted *admitted, const char *folder)
{
    const char *home = getenv("HOME");
    return is_grantable(admitted, folder) && strcmp(folder, "/etc") != 0 &&
           !(home && jb_path_within(home, folder));
}

static const char *unit_variable(const jb_admitted *admitted, const char *prefix)
{
    for (size_t i = 0; i < admitted->environment.count; i++)
        if (jb_starts_with(admitted->environment.items[i], prefix))
            return admitted->environment.items[i] + strlen(prefix);
    return "";
}

static bool is_library_name(const char *path)
{
    return jb_ends_with(path, ".so") || strstr(jb_path_name(path), ".so.");
}

/* The loader, a shell and Python each try folder after folder. The loader also looks at a folder in
 * which it did not find a library. */
static bool is_search(const explainer *e, const jb_miss *miss, const jb_miss *before)
{
    jb_bytes folders = jb_str(unit_variable(e->admitted, "PATH="));
    return miss->kind == JB_MISS_GLANCE ||
           (miss->modes == JB_READ &&
            (is_library_name(miss->path) || jb_text_lists(folders, ':', miss->path) ||
             jb_text_lists(folders, ':', jb_path_parent(e->passing, miss->path)))) ||
           (miss->kind == JB_MISS_LOOK && before && is_library_name(before->path) &&
            jb_path_within(before->path, miss->path));
}

/* Whether a listing of the folder would have been longer on the host. */
static bool holds_unseen(const explainer *e, const char *folder)
{
    JB_AUTO(jb_fd_drop) int fd = jb_open_exact(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
    jb_listing listing = { .fd = fd };
    for (const struct dirent64 *entry; fd >= 0 && (entry = jb_listing_next(&listing));)
        if (!jb_reach_rule_within(&e->admitted->storage,
                                  jb_path_join(e->passing, folder, entry->d_name)))
            return true;
    return false;
}

/* No grant lets the unit do what the caller could not. */
static bool caller_could(const explainer *e, const jb_resolved *found, unsigned modes)
{
    const char *parent = jb_path_parent(e->passing, found->path);
    if ((!found->type || (modes & JB_DELETE)) && access(parent, W_OK | X_OK) < 0)
        return false;
    return !found->type || S_ISLNK(found->type) ||
           access(found->path, (modes & JB_READ ? R_OK : 0) | (modes & JB_WRITE ? W_OK : 0)) == 0;
}

/* A grant alone would not help, since the unit looked in a home of its own. */
static void explain_home(explainer *e, const jb_miss *miss, const char *name)
{
    const char *home = getenv("HOME");
    jb_resolved found;
    if (!e->failed || miss->modes != JB_READ || !home || home[0] != '/' ||
        !jb_reach_find(e->passing, e->admitted, jb_path_join(e->passing, home, name), NULL,
                       &found) ||
        !S_ISREG(found.type) || !is_grantable(e->admitted, found.path) ||
        e->home_files++ >= MAX_HOME_FILES)
        return;
    jb_denials_add(
        e->denials, "storage", jb_path_join(e->passing, "~", name),
        jb_arena_format(e->passing, "--env HOME=%s --read", jb_text_shell_word(e->passing, home)),
        jb_glob_join(e->passing, found.path, ""));
}

/* A new folder can be granted only in one that the jail shows. A link cannot be granted alone, and
 * a folder that is cannot be removed. */
static jb_need need_for(const explainer *e, const jb_miss *miss, const jb_resolved *found)
{
    const char *parent = jb_path_parent(e->passing, found->path);
    bool new_folder = miss->kind == JB_MISS_MKDIR && !found->type;
    /* Its name may be another next time, or there is no folder yet to make it in. */
    bool unsettled = new_folder && (miss->private || access(parent, F_OK) < 0);
    bool in_parent = miss->kind == JB_MISS_TEMPORARY || miss->kind == JB_MISS_PLACE ||
                     S_ISLNK(found->type) || (S_ISDIR(found->type) && (miss->modes & JB_DELETE)) ||
                     (unsettled && !jb_storage_modes_throughout(&e->admitted->storage, parent));
    if (in_parent && jb_explain_may_widen(e->admitted, parent))
        return (jb_need){ parent, miss->modes, .tree = true };
    return (jb_need){ found->path, S_ISLNK(found->type) ? 0 : miss->modes,
                      .tree = new_folder || S_ISDIR(found->type) };
}

static void keep(explainer *e, jb_need need, const jb_links *links, const char *asked)
{
    jb_need *items = jb_arena_grow(e->arena, e->needs.items, e->needs.count, sizeof *items);
    if (!items)
        return;
    need.path = jb_arena_text(e->arena, jb_str(need.path));
    need.via = asked ? jb_arena_text(e->arena, jb_str(asked)) : NULL;
    for (size_t i = 0; asked && i < links->count; i++)
        jb_links_add(e->arena, &need.links,
                     (jb_link){ jb_arena_text(e->arena, jb_str(links->items[i].path)),
                                jb_arena_text(e->arena, jb_str(links->items[i].target)) });
    items[e->needs.count++] = need;
    e->needs.items = items;
}

/* Where the host would have led the call. */
static bool resolve(const explainer *e, const jb_miss *miss, jb_links *links, jb_resolved *out)
{
    struct stat info;
    jb_error ignored;
    bool changes_link = miss->of_link && miss->modes != JB_READ && lstat(miss->path, &info) == 0 &&
                        S_ISLNK(info.st_mode);
    const char *path = changes_link ? jb_path_parent(e->passing, miss->path) : miss->path;
    if (jb_resolve(e->passing, "/", path, links, out, &ignored) != JB_OK)
        return false;
    if (changes_link)
        *out =
            (jb_resolved){ jb_path_join(e->passing, out->path, jb_path_name(miss->path)), S_IFLNK };
    return true;
}

static void explain_miss(explainer *e, const jb_miss *miss, const jb_miss *before)
{
    const jb_admitted *admitted = e->admitted;
    const char *in_home = jb_path_below(miss->path, e->home);
    if (in_home) {
        explain_home(e, miss, in_home);
        return;
    }
    jb_links links = { 0 };
    jb_resolved found;
    if (!is_grantable(admitted, miss->path) || !resolve(e, miss, &links, &found) ||
        !is_grantable(admitted, found.path) || (!found.type && miss->kind < JB_MISS_CREATE) ||
        S_ISCHR(found.type) || S_ISBLK(found.type) || is_ambient_socket(&found) ||
        !caller_could(e, &found, miss->modes))
        return;
    for (size_t i = 0; i < links.count; i++)
        if (!is_grantable(admitted, links.items[i].path))
            return;
    /* So realpath and `mkdir -p` go through each folder above the one that they want. */
    bool passed =
        S_ISDIR(found.type) && (miss->kind == JB_MISS_LOOK || miss->kind == JB_MISS_MKDIR);
    if (passed && !jb_explain_may_widen(admitted, found.path))
        return;
    jb_need need = passed ? (jb_need){ found.path, JB_READ, .tree = true, .passed = true }
                          : need_for(e, miss, &found);
    bool has_links = jb_reach_has_links(admitted, &links);
    if (has_links && miss->kind != JB_MISS_PLACE &&
        !jb_scratch_covers(&admitted->storage, found.path))
        need.modes &= ~jb_storage_modes(&admitted->storage, found.path);
    /* No grant beats a carve-out, which the broker has named already. */
    if (jb_storage_carve_at(&admitted->storage, found.path, miss->modes))
        return;
    need.doubtful = is_search(e, miss, before);
    bool lists =
        miss->shown && S_ISDIR(found.type) && miss->modes == JB_READ && miss->kind != JB_MISS_LOOK;
    if (!need.modes || (need.doubtful && !e->failed) || (lists && !holds_unseen(e, found.path)))
        return;
    bool same = strcmp(need.path, found.path) == 0;
    keep(e, need, &links,
         has_links ? NULL
         : same    ? miss->path
                   : jb_path_parent(e->passing, miss->path));
}

static void add_denial(const explainer *e, const jb_need *need)
{
    jb_arena *arena = e->passing;
    const char *word = jb_glob_join(arena, need->via ? need->via : need->path, "");
    bool is_new = need->tree && access(need->path, F_OK) < 0;
    jb_denials_add(
        e->denials, "storage",
        need->folded ? jb_arena_format(arena, "%zu paths in %s", need->folded, need->path)
                     : need->path,
        jb_storage_option(need->modes), is_new ? jb_arena_format(arena, "%s/", word) : word);
}

jb_needs jb_explain(jb_arena *arena, const jb_admitted *admitted, const jb_misses *misses,
                    bool failed, jb_denials *denials)
{
    JB_AUTO(jb_arena_drop) jb_arena passing = jb_arena_capped(64 * JB_MIB);
    explainer e = {
        .arena = arena,
        .passing = &passing,
        .admitted = admitted,
        .home = jb_scratch_home(&admitted->storage, admitted->unit.cwd),
        .failed = failed,
        .denials = denials,
    };
    /* The evidence must still fit in the arena. */
    size_t most_bytes = arena->held_bytes + 16 * JB_MIB;
    for (size_t i = 0; i < misses->count && arena->held_bytes < most_bytes; i++) {
        explain_miss(&e, &misses->items[i], i ? &misses->items[i - 1] : NULL);
        jb_arena_drop(&passing);
    }
    jb_explain_fold(arena, admitted, &e.needs);
    for (size_t i = 0; i < e.needs.count && i < JB_DENIALS_MAX; i++)
        add_denial(&e, &e.needs.items[i]);
    return e.needs;
}
