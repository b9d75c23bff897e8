/* Works out, from a call that the unit made, which access may have failed for want of a grant. */
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "broker/misses.h"
#include "host/fd.h"
#include "host/file.h"

/* Each costs a walk of the path, which links can make a hundred thousand steps long. */
enum { MAX_MISSING_NAMES = 32 };

static bool read_socket_path(const jb_trap *trap, char text[PATH_MAX])
{
    struct sockaddr_un address = { 0 };
    uint32_t len = (uint32_t)jb_trap_argument(trap, 'n', 0);
    return len <= sizeof address && jb_trap_read(trap, 'v', &address, len) &&
           address.sun_family == AF_UNIX &&
           snprintf(text, PATH_MAX, "%.*s", (int)sizeof address.sun_path, address.sun_path) > 0;
}

/* The path that the call names, or that of the descriptor which it changes. */
static bool read_name(const jb_trap *trap, bool second, char text[PATH_MAX])
{
    int kind = trap->call->kind;
    if (kind == JB_CALL_BIND || kind == JB_CALL_CONNECT)
        return read_socket_path(trap, text);
    if (kind == JB_CALL_FCHMOD || (kind == JB_CALL_UTIMENS && !jb_trap_argument(trap, 'p', 0)))
        return jb_trap_path_of(trap, (int)jb_trap_argument(trap, 'd', 0), text, PATH_MAX) &&
               text[0] == '/';
    return jb_trap_read_text(trap, second ? 'P' : 'p', text, PATH_MAX) && *text;
}

static bool read_absolute(const jb_trap *trap, bool second, char out[2 * PATH_MAX])
{
    char text[PATH_MAX];
    if (!read_name(trap, second, text))
        return false;
    int base = (int)jb_trap_argument(trap, second ? 'D' : 'd', (uint64_t)AT_FDCWD);
    out[0] = '\0';
    if (text[0] != '/' && !jb_trap_path_of(trap, base, out, PATH_MAX))
        return false;
    snprintf(out + strlen(out), PATH_MAX + 1, "%s%s", *out ? "/" : "", text);
    return out[0] == '/';
}

/* The longest part of a path that the jail has. */
typedef struct {
    char path[3 * PATH_MAX]; /* that part resolved, and then the rest */
    const char *rest;        /* what follows that part, without a leading slash */
    bool dangles;            /* that starts with a link */
    mode_t type;
} reached;

static bool reach(int root, char *wanted, bool follow, reached *out)
{
    JB_AUTO(jb_fd_drop) int fd = -1;
    size_t len = strlen(wanted);
    for (int missing = 0; missing <= MAX_MISSING_NAMES; missing++) {
        int flags = follow || missing ? O_PATH : O_PATH | O_NOFOLLOW;
        char after = wanted[len];
        wanted[len] = '\0';
        fd = jb_open_how(root, len ? wanted : "/", flags, 0,
                         RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
        wanted[len] = after;
        if (fd >= 0 || (errno != ENOENT && errno != EACCES) || len == 0)
            break;
        len = (size_t)((char *)memrchr(wanted, '/', len) - wanted);
    }
    ssize_t got = fd < 0 ? -1 : readlink(jb_fd_link(fd).text, out->path, PATH_MAX - 1);
    struct stat info;
    if (got <= 0 || fstat(fd, &info) < 0)
        return false;
    out->path[got] = '\0';
    out->type = info.st_mode & S_IFMT;
    out->rest = wanted + len + strspn(wanted + len, "/");
    char name[NAME_MAX + 1];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(out->rest, "/"), out->rest);
    out->dangles = fstatat(fd, name, &info, AT_SYMLINK_NOFOLLOW) == 0;
    if (*out->rest)
        snprintf(out->path + (got > 1 ? got : 0), sizeof out->path - PATH_MAX, "/%s", out->rest);
    return true;
}

/* Java opens its folder to return there, and Python lists each one on its import path. */
static bool is_glance(const jb_trap *trap)
{
    char program[PATH_MAX];
    return !(jb_trap_flags(trap) & O_DIRECTORY) ||
           (jb_trap_read_link(trap, "exe", program, sizeof program) &&
            jb_starts_with(jb_path_name(program), "python"));
}

/* Whether an access may fail for want of a grant. */
static bool is_miss(const jb_layout *layout, bool bare, const reached *at, jb_miss miss)
{
    const jb_place *place = jb_layout_find(layout, at->path);
    bool exists = !*at->rest;
    bool makes = miss.kind >= JB_MISS_CREATE && !exists && !strchr(at->rest, '/');
    if (at->dangles)
        return true;
    if (exists && (miss.kind == JB_MISS_LOOK || miss.kind == JB_MISS_MKDIR))
        return false;
    if (jb_place_is_granted(place) && exists && at->type == S_IFDIR && miss.modes == JB_READ)
        return !jb_storage_lists(layout->storage, at->path);
    if (miss.kind == JB_MISS_PLACE && place->kind == JB_PLACE_SERVED &&
        !(layout->places[place->outer].modes & JB_WRITE))
        return true;
    if (bare || jb_place_is_granted(place))
        return (exists || makes || miss.kind == JB_MISS_MKDIR) &&
               (miss.modes & ~jb_storage_modes(layout->storage, at->path));
    if (place->kind == JB_PLACE_SCRATCH)
        return !exists && !makes;
    return place->kind == JB_PLACE_SCAFFOLD;
}

static const char *temporary_around(const jb_misses *misses, const char *path)
{
    for (size_t i = 0; i < jb_min(misses->temporaries_made, JB_MISSES_TEMPORARIES); i++)
        if (jb_path_within(path, misses->temporaries[i]))
            return misses->temporaries[i];
    return NULL;
}

/* A folder that a grant names itself, or that lies in scratch, is of no interest. */
static void note_temporary(jb_misses *misses, const jb_layout *layout, const char *path)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s", (int)(jb_path_name(path) - path - 1), path);
    if (!*parent || strlen(path) >= PATH_MAX || temporary_around(misses, path) ||
        !(misses->bare || jb_place_is_granted(jb_layout_find(layout, path))) ||
        !(jb_storage_modes_throughout(layout->storage, parent) & JB_WRITE))
        return;
    if (!misses->temporaries)
        misses->temporaries =
            jb_arena_raw(&misses->arena, JB_MISSES_TEMPORARIES * sizeof *misses->temporaries);
    if (misses->temporaries)
        memcpy(misses->temporaries[misses->temporaries_made++ % JB_MISSES_TEMPORARIES], path,
               strlen(path) + 1);
}

static void note_reached(jb_misses *misses, const jb_layout *layout, const jb_trap *trap,
                         const reached *at, jb_miss miss)
{
    if (miss.private && *at->rest && !strchr(at->rest, '/'))
        note_temporary(misses, layout, at->path);
    if (!is_miss(layout, misses->bare, at, miss))
        return;
    /* No grant beats a carve-out, and a link may lead to a name that lasts. */
    const char *temporary = temporary_around(misses, at->path);
    if (temporary && !at->dangles && !jb_storage_carve_at(layout->storage, at->path, miss.modes)) {
        unsigned lacking = miss.modes & ~jb_storage_modes(layout->storage, at->path);
        jb_misses_keep(misses,
                       (jb_miss){ .path = temporary, .kind = JB_MISS_TEMPORARY, .modes = lacking });
        return;
    }
    if (!*at->rest && at->type == S_IFDIR && miss.modes == JB_READ && is_glance(trap))
        miss.kind = JB_MISS_GLANCE;
    miss.shown =
        !*at->rest && !misses->bare && !jb_place_is_granted(jb_layout_find(layout, at->path));
    miss.path = at->path;
    jb_misses_keep(misses, miss);
}

/* Returns whether the jail lacks a folder on the way. */
static bool note_path(jb_misses *misses, const jb_layout *layout, int root, const jb_trap *trap,
                      char *wanted, jb_miss miss)
{
    reached at;
    if (!reach(root, wanted, !miss.of_link, &at))
        return false;
    if (jb_layout_locate(layout, at.path))
        note_reached(misses, layout, trap, &at, miss);
    return strchr(at.rest, '/');
}

/* A WASI guest's C library looks for an absolute path that is under no preopen beneath ".", without
 * its first slash. So a path that is not there may have been meant from the root. */
static void note(jb_misses *misses, const jb_layout *layout, int root, const jb_trap *trap,
                 bool second, jb_miss miss)
{
    char wanted[2 * PATH_MAX];
    if (!read_absolute(trap, second, wanted) ||
        !note_path(misses, layout, root, trap, wanted, miss) || !misses->guest_cwd)
        return;
    const char *below = jb_path_below(wanted, misses->guest_cwd);
    if (below && *below)
        note_path(misses, layout, root, trap, wanted + (below - wanted) - 1, miss);
}

/* Sets `out->path` to the name in the grants, without following a link at its end. */
static bool locate(const jb_layout *layout, int root, const jb_trap *trap, bool second,
                   char wanted[2 * PATH_MAX], reached *out)
{
    return read_absolute(trap, second, wanted) && reach(root, wanted, false, out) &&
           jb_layout_locate(layout, out->path);
}

/* The new name of a rename or a hard link. No rename gives a file a mode, so its old name needs
 * each that the new one has. That is only a doubt, since mv then copies. */
static void note_move(jb_misses *misses, const jb_layout *layout, int root, const jb_trap *trap)
{
    char wanted[2][2 * PATH_MAX];
    reached from;
    reached to;
    bool found = locate(layout, root, trap, false, wanted[0], &from) && !*from.rest;
    bool plain = !found || (from.type != S_IFDIR && from.type != S_IFLNK);
    note(misses, layout, root, trap, true,
         (jb_miss){
             .kind = plain ? JB_MISS_CREATE : JB_MISS_PLACE, .modes = JB_WRITE, .of_link = true });
    if (!found || trap->call->kind != JB_CALL_RENAME ||
        !locate(layout, root, trap, true, wanted[1], &to) ||
        !jb_place_is_granted(jb_layout_find(layout, from.path)) ||
        !jb_place_is_granted(jb_layout_find(layout, to.path)))
        return;
    unsigned gained =
        jb_storage_modes(layout->storage, to.path) & ~jb_storage_modes(layout->storage, from.path);
    if (gained)
        note_reached(misses, layout, trap, &from,
                     (jb_miss){ .kind = JB_MISS_GLANCE, .modes = gained, .of_link = true });
}

static jb_miss open_asks(int flags)
{
    int access = flags & O_ACCMODE;
    bool writes = access != O_RDONLY || (flags & (O_TRUNC | O_CREAT));
    unsigned modes = (access != O_WRONLY ? JB_READ : 0) | (writes ? JB_WRITE : 0);
    if (flags & O_PATH)
        return (jb_miss){ .kind = JB_MISS_LOOK, .modes = JB_READ };
    /* So mkstemp and lock files are opened, which are then renamed or removed. */
    if ((flags & O_CREAT) && (flags & O_EXCL) && access == O_RDWR)
        return (jb_miss){ .kind = JB_MISS_TEMPORARY, .modes = JB_ALL_MODES };
    return (jb_miss){ .kind = flags & O_CREAT ? JB_MISS_CREATE : JB_MISS_USE, .modes = modes };
}

void jb_misses_note(jb_misses *misses, const jb_layout *layout, int root, const jb_trap *trap)
{
    int flags = jb_trap_flags(trap);
    bool of_link = flags & AT_SYMLINK_NOFOLLOW;
    jb_miss miss = { .kind = JB_MISS_USE, .modes = JB_WRITE };
    switch (trap->call->kind) {
    case JB_CALL_OPEN:
        miss = open_asks(flags);
        of_link = flags & O_NOFOLLOW;
        break;
    case JB_CALL_EXEC:
        miss.modes = JB_READ;
        break;
    case JB_CALL_MKDIR:
        miss.kind = JB_MISS_MKDIR;
        miss.private = (jb_trap_argument(trap, 'm', 0) & ALLPERMS) == S_IRWXU;
        break;
    case JB_CALL_CONNECT:
        miss.kind = JB_MISS_GLANCE;
        break;
    case JB_CALL_MKNOD:
    case JB_CALL_SYMLINK:
    case JB_CALL_BIND:
        miss.kind = trap->call->kind == JB_CALL_MKNOD ? JB_MISS_CREATE : JB_MISS_PLACE;
        of_link = true;
        break;
    case JB_CALL_UNLINK:
    case JB_CALL_RENAME:
        miss.modes = JB_DELETE;
        of_link = true;
        break;
    case JB_CALL_LINK:
    case JB_CALL_CHDIR:
    case JB_CALL_STAT:
    case JB_CALL_STATX:
    case JB_CALL_ACCESS:
    case JB_CALL_READLINK:
    case JB_CALL_GETXATTR:
        miss = (jb_miss){ .kind = JB_MISS_LOOK, .modes = JB_READ };
        break;
    default: /* the others change a file */
        break;
    }
    miss.of_link = of_link;
    note(misses, layout, root, trap, false, miss);
    if (jb_call_argument(trap->call, 'P') >= 0)
        note_move(misses, layout, root, trap);
}
