/* From paths and globs as they are typed to the absolute, resolved ones that grants hold. */
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "admit/reach.h"
#include "admit/system.h"
#include "base/append.h"
#include "base/path.h"
#include "base/text.h"
#include "cli/run_option.h"
#include "core/glob.h"

/* How much of `path` names the home folder. */
static size_t tilde_len(const char *path)
{
    return path[0] == '~' && (path[1] == '/' || path[1] == '\0');
}

jb_status jb_option_expand(const jb_run_reading *r, const char *path, const char **out)
{
    const char *home = getenv("HOME");
    if (tilde_len(path) && (!home || home[0] != '/'))
        return jb_fail(r->err, JB_E_MALFORMED, "HOME is not set: write the folder in place of ~");
    *out = tilde_len(path) ? jb_arena_format(r->arena, "%s%s", home, path + 1) : path;
    return JB_OK;
}

/* A shell that came here through a link goes on using that name, as in "$PWD/file". */
static void keep_shell_name(const jb_run_reading *r, jb_links *links)
{
    const char *named = getenv("PWD");
    jb_links followed = { 0 };
    jb_resolved found;
    jb_error ignored;
    if (!named || named[0] != '/' || strcmp(named, r->here) == 0 ||
        jb_resolve(r->arena, "/", named, &followed, &found, &ignored) != JB_OK ||
        strcmp(found.path, r->here) != 0)
        return;
    for (size_t i = 0; i < followed.count; i++)
        jb_links_add(r->arena, links, followed.items[i]);
}

jb_status jb_option_resolve(const jb_run_reading *r, const char *path, jb_links *links,
                            jb_resolved *out)
{
    JB_TRY(jb_option_expand(r, path, &path));
    if (links && path[0] != '/')
        keep_shell_name(r, links);
    return jb_resolve(r->arena, r->here, path, links, out, r->err);
}

/* Whether the name that ends `path` is there as it is spelt. A link never counts: an earlier unit
 * could have left one called "*.txt" to turn the next grant elsewhere. */
static bool exists_as_spelt(const jb_run_reading *r, const char *path)
{
    struct stat info;
    return strcmp(jb_path_name(path), "**") != 0 && jb_option_expand(r, path, &path) == JB_OK &&
           lstat(path, &info) == 0 && !S_ISLNK(info.st_mode);
}

/* The length of the leading names of `text` that mean themselves. */
static size_t literal_len(const jb_run_reading *r, const char *text)
{
    size_t len = 0;
    while (text[len]) {
        size_t end = len + strcspn(text + len, "/");
        bool special = len + strcspn(text + len, "*?[\\") < end;
        if (special && !exists_as_spelt(r, jb_arena_text(r->arena, jb_bytes_of(text, end))))
            break;
        len = end + strspn(text + end, "/");
    }
    return len;
}

/* The value's path before its first wildcard, when its first `len` bytes mean themselves. */
static const char *split_value(const jb_run_reading *r, size_t len, const char **pattern)
{
    const char *plain = NULL;
    jb_glob_split(r->arena, r->value + len, &plain, pattern);
    return jb_arena_format(r->arena, "%.*s%s", (int)len, r->value, plain);
}

static jb_status read_glob(const jb_run_reading *r, size_t len, jb_links *links, const char **out)
{
    const char *text = r->value;
    /* On the host /dev/stdout leads to whatever the caller redirected it to. */
    if (jb_device_is_provided(text)) {
        *out = text;
        return JB_OK;
    }
    const char *pattern = NULL;
    jb_resolved found;
    JB_TRY(jb_option_resolve(r, split_value(r, len, &pattern), links, &found));
    if (text[0] == '~' && !tilde_len(text) && !found.type)
        return jb_fail(r->err, JB_E_MALFORMED, "only ~ and ~/ are expanded: write the folder out");
    bool slash = jb_ends_with(text, "/");
    if (!*pattern && (S_ISDIR(found.type) || (slash && !found.type)))
        pattern = "**";
    else if (*pattern && slash)
        pattern = strcmp(pattern, "**/") == 0 ? "**" : jb_path_join(r->arena, pattern, "**");
    *out = jb_glob_join(r->arena, found.path, pattern);
    JB_TRY(jb_arena_check(r->arena, r->err));
    return jb_glob_check(*out, r->err);
}

/* A carve-out that leads through links is about where they lead. But a unit that replaced one would
 * decide what the user, and the next run, find under that name. So `glob` is also kept from writing
 * as it is spelt through each, which fixes the link. */
static jb_status keep_links(const jb_run_reading *r, size_t len, const char *glob)
{
    const char *path = NULL;
    const char *pattern = NULL;
    jb_links links = { 0 };
    jb_resolved found;
    JB_TRY(jb_option_expand(r, split_value(r, len, &pattern), &path));
    JB_TRY(jb_resolve(r->arena, r->here, path, &links, &found, r->err));
    jb_glob_split(r->arena, glob, &path, &pattern);
    jb_strings names = { 0 };
    jb_strings_add(r->arena, &names, path);
    /* From the last link back, since the way from one may go on through those after it. */
    for (size_t i = links.count; i-- > 0;) {
        const char *link = links.items[i].path;
        const char *below = NULL;
        JB_TRY(jb_resolve(r->arena, "/", link, NULL, &found, r->err));
        for (size_t n = names.count; !below && n-- > 0;)
            below = jb_path_below(names.items[n], found.path);
        if (!below)
            continue;
        const char *name = *below ? jb_path_join(r->arena, link, below) : link;
        const char *kept = jb_glob_join(r->arena, name, pattern);
        JB_TRY(jb_glob_check(kept, r->err));
        jb_strings_add(r->arena, &names, name);
        jb_strings_add(r->arena, &r->grants->storage.deny_write, kept);
    }
    return JB_OK;
}

static jb_status add_carve(const jb_run_reading *r, size_t len, const char *glob)
{
    bool denies = r->option == JB_OPT_DENY;
    jb_strings_add(r->arena, denies ? &r->grants->storage.deny : &r->grants->storage.deny_write,
                   glob);
    return keep_links(r, len, glob);
}

/* An earlier unit could have left a name that is spelt as the pattern is, so such a name is carved
 * out beside the pattern and not in its place. */
static jb_status read_carve(const jb_run_reading *r)
{
    size_t literal = literal_len(r, r->value);
    const char *glob = NULL;
    JB_TRY(read_glob(r, literal, NULL, &glob));
    JB_TRY(add_carve(r, literal, glob));
    for (size_t len = 0, size = 0; len < literal; len += size + 1) {
        size = strcspn(r->value + len, "/");
        if (strcspn(r->value + len, "*?[\\") < size && read_glob(r, len, NULL, &glob) == JB_OK)
            JB_TRY(add_carve(r, len, glob));
    }
    return JB_OK;
}

jb_status jb_option_storage(jb_run_reading *r)
{
    if (r->option == JB_OPT_DENY || r->option == JB_OPT_DENY_WRITE)
        return read_carve(r);
    const char *glob = NULL;
    const char *spelt = NULL;
    const char *pattern = NULL;
    size_t literal = literal_len(r, r->value);
    JB_TRY(read_glob(r, literal, &r->options->request.links, &glob));
    JB_TRY(jb_option_expand(r, split_value(r, literal, &pattern), &spelt));
    jb_strings_add(r->arena, &r->options->request.spelt, spelt);
    if (r->option == JB_OPT_READ || r->option == JB_OPT_RW)
        jb_strings_add(r->arena, &r->grants->storage.read, glob);
    if (r->option == JB_OPT_WRITE || r->option == JB_OPT_RW)
        jb_strings_add(r->arena, &r->grants->storage.write, glob);
    if (r->option == JB_OPT_DELETE || r->option == JB_OPT_RW)
        jb_strings_add(r->arena, &r->grants->storage.delete, glob);
    return JB_OK;
}

/* AT is a path inside, so nothing on the host resolves it. */
static jb_status check_mount_point(const jb_run_reading *r, const char *at)
{
    if (jb_glob_check(jb_glob_join(r->arena, at, ""), r->err) != JB_OK || strlen(at) >= PATH_MAX)
        return jb_fail(r->err, JB_E_MALFORMED,
                       "AT must be an absolute path in UTF-8, without \".\" or \"..\"");
    if (!at[1] || jb_reach_is_kernel(at))
        return jb_fail(r->err, JB_E_MALFORMED,
                       "the jail has its own %.300s: choose another path, such as /workspace", at);
    return JB_OK;
}

jb_status jb_option_mount(jb_run_reading *r)
{
    enum { MAX_MOUNTS = 256 };
    jb_unit_mounts *mounts = &r->options->request.mounts;
    const char *colon = strrchr(r->value, ':');
    if (!colon || colon == r->value || colon[1] != '/')
        return jb_fail(
            r->err, JB_E_MALFORMED,
            "expected DIR:AT, as in .:/workspace; the grants say what may be done there");
    jb_bytes point = jb_str(colon + 1);
    point.len -= point.len > 1 && point.data[point.len - 1] == '/';
    jb_unit_mount mount = { .at = jb_arena_text(r->arena, point) };
    JB_TRY(check_mount_point(r, mount.at));
    jb_resolved found;
    JB_TRY(jb_option_resolve(
        r, jb_arena_text(r->arena, jb_bytes_of(r->value, (size_t)(colon - r->value))), NULL,
        &found));
    if (!S_ISDIR(found.type) || !found.path[1])
        return jb_fail(r->err, JB_E_MALFORMED, "DIR must be a folder that exists, other than /");
    mount.folder = found.path;
    if (strcmp(mount.at, mount.folder) == 0)
        return JB_OK;
    for (size_t i = 0; i < mounts->count; i++)
        if (jb_path_within(mount.at, mounts->items[i].at) ||
            jb_path_within(mounts->items[i].at, mount.at))
            return jb_fail(r->err, JB_E_MALFORMED,
                           "it overlaps the mount at %.300s: choose another AT",
                           mounts->items[i].at);
    if (mounts->count == MAX_MOUNTS)
        return jb_fail(r->err, JB_E_UNSUPPORTED, "a run has at most %d of these", MAX_MOUNTS);
    JB_APPEND(r->arena, mounts->items, mounts->count, mount);
    return jb_arena_check(r->arena, r->err);
}

jb_status jb_option_cwd(jb_run_reading *r)
{
    jb_request *request = &r->options->request;
    jb_resolved found;
    JB_TRY(jb_option_resolve(r, jb_unit_host_path(r->arena, &request->mounts, r->value),
                             &request->links, &found));
    if (!S_ISDIR(found.type))
        return jb_fail(r->err, JB_E_MALFORMED, found.type ? "not a folder" : "no such folder");
    request->cwd = found.path;
    for (size_t i = 0; i < request->mounts.count; i++) {
        const jb_unit_mount *mount = &request->mounts.items[i];
        const char *below = jb_path_below(found.path, mount->folder);
        if (below && jb_path_within(r->value, mount->at))
            request->cwd = jb_path_join(r->arena, mount->at, below);
    }
    return JB_OK;
}
