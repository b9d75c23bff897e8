#include "host/resolve.h"

#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/append.h"

enum { MAX_LINKS = 40 };

void jb_links_add(jb_arena *arena, jb_links *links, jb_link link)
{
    for (size_t i = 0; i < links->count; i++)
        if (strcmp(links->items[i].path, link.path) == 0)
            return;
    JB_APPEND(arena, links->items, links->count, link);
}

/* The part that is resolved so far. The root is "". */
typedef struct {
    char text[PATH_MAX];
    size_t len;
} prefix;

static void prefix_cut(prefix *done, size_t len)
{
    done->len = len;
    done->text[len] = '\0';
}

static void prefix_pop(prefix *done)
{
    const char *slash = strrchr(done->text, '/');
    prefix_cut(done, slash ? (size_t)(slash - done->text) : 0);
}

static bool prefix_push(prefix *done, const char *name, size_t len)
{
    if (len + 2 > sizeof done->text - done->len)
        return false;
    done->text[done->len] = '/';
    memcpy(done->text + done->len + 1, name, len);
    prefix_cut(done, done->len + 1 + len);
    return true;
}

static const char *source_of(jb_arena *arena, jb_lookout view, const prefix *done)
{
    const char *path = done->len ? done->text : "/";
    return view.look ? view.look(arena, view.context, path) : path;
}

static jb_status find_type(const char *source, mode_t *type, jb_error *err)
{
    struct stat info;
    bool found = source && lstat(source, &info) == 0;
    if (source && !found && !jb_errno_is_absence(errno))
        return jb_fail_errno(err, "cannot look at %.300s", source);
    *type = found ? info.st_mode & S_IFMT : 0;
    return JB_OK;
}

jb_status jb_resolve(jb_arena *arena, const char *base, const char *path, jb_links *links,
                     jb_resolved *out, jb_error *err)
{
    return jb_resolve_in(arena, (jb_lookout){ 0 }, base, path, links, out, err);
}

jb_status jb_resolve_in(jb_arena *arena, jb_lookout view, const char *base, const char *path,
                        jb_links *links, jb_resolved *out, jb_error *err)
{
    prefix done;
    prefix_cut(&done, 0);
    if (path[0] != '/' && base[1] && !prefix_push(&done, base + 1, strlen(base + 1)))
        return jb_fail(err, JB_E_MALFORMED, "the path is longer than %d bytes", PATH_MAX - 1);
    mode_t type = 0;
    int followed = 0;
    for (const char *rest = path; *(rest += strspn(rest, "/"));) {
        jb_bytes name = jb_bytes_of(rest, strcspn(rest, "/"));
        const char *start = rest;
        rest += name.len;
        type = 0;
        if (jb_bytes_are(name, ".."))
            prefix_pop(&done);
        if (jb_bytes_are(name, ".") || jb_bytes_are(name, ".."))
            continue;
        if (!prefix_push(&done, start, name.len))
            return jb_fail(err, JB_E_MALFORMED, "the path is longer than %d bytes", PATH_MAX - 1);
        const char *source = source_of(arena, view, &done);
        JB_TRY(find_type(source, &type, err));
        if (type != S_IFLNK)
            continue;
        char text[PATH_MAX];
        ssize_t len = readlink(source, text, sizeof text);
        if (len <= 0)
            return jb_fail_errno(err, "read the link %.300s", done.text);
        if (++followed > MAX_LINKS)
            return jb_fail(err, JB_E_MALFORMED, "%.300s is part of a loop of links", done.text);
        const char *target = jb_arena_text(arena, jb_bytes_of(text, (size_t)len));
        if (links)
            jb_links_add(arena, links,
                         (jb_link){ jb_arena_text(arena, jb_str(done.text)), target });
        prefix_pop(&done);
        if (target[0] == '/')
            prefix_cut(&done, 0);
        rest = jb_arena_format(arena, "%s/%s", target, rest);
        type = 0;
    }
    const char *resolved = done.len ? jb_arena_text(arena, jb_str(done.text)) : "/";
    if (!type)
        JB_TRY(find_type(source_of(arena, view, &done), &type, err));
    JB_TRY(jb_arena_check(arena, err));
    *out = (jb_resolved){ resolved, type };
    return JB_OK;
}
