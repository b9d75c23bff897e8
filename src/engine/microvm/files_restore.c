/* Gives a parked guest's numbers their files again. Each is found as the guest's own request would
 * find it, so a forged table reaches nothing that the unit could not. */
#include <stdlib.h>

#include "base/path.h"
#include "engine/microvm/files_kept.h"
#include "host/fd.h"
#include "host/file.h"

typedef struct {
    jb_files *files;
    const char *folder;
    jb_kept_node kept;
    char name[NAME_MAX + 1];
    jb_bytes handles, contents;
    jb_node *parent;
    size_t former_room;
} restoring;

static jb_status damaged(const char *what, jb_error *err)
{
    return jb_fail(err, JB_E_MALFORMED, "the table of its files is damaged: %s", what);
}

static jb_status read_node(restoring *r, jb_reader *reader, jb_error *err)
{
    const jb_kept_node *kept = &r->kept;
    const jb_nodes *nodes = &r->files->nodes;
    jb_bytes name = { 0 };
    if (jb_read(reader, kept->name_len, &name, err) != JB_OK ||
        jb_read(reader, (uint64_t)kept->handle_count * sizeof(jb_kept_handle), &r->handles, err) !=
            JB_OK ||
        jb_read(reader, kept->copied ? kept->size : 0, &r->contents, err) != JB_OK)
        return damaged("it is cut short", err);
    if (name.len > NAME_MAX || !name.len != !kept->parent || memchr(name.data, '/', name.len) ||
        memchr(name.data, 0, name.len) || jb_bytes_are(name, ".") || jb_bytes_are(name, ".."))
        return damaged("a name is not that of one file", err);
    memcpy(r->name, name.data, name.len);
    r->name[name.len] = '\0';
    r->parent = jb_nodes_get(nodes, kept->parent);
    if (kept->parent &&
        (!r->parent || !S_ISDIR(r->parent->mode) || jb_nodes_child(nodes, r->parent, r->name)))
        return damaged("a name has no folder, or comes twice", err);
    bool is_root = kept->id == nodes->root->id;
    if (is_root ? kept->parent || !S_ISDIR(kept->mode)
                : kept->id >= JB_NODES_MAX || jb_nodes_get(nodes, kept->id))
        return damaged("a node's number is taken", err);
    bool open_file = kept->handle_count && S_ISREG(kept->mode);
    if ((kept->handle_count && !open_file && !S_ISDIR(kept->mode)) ||
        !kept->copied == (open_file && !kept->parent))
        return damaged("a node cannot be open like that", err);
    return JB_OK;
}

/* A snapshot has no sockets, and the guest's kernel needs only the name of one. */
static bool find(restoring *r, struct stat *info)
{
    JB_AUTO(jb_spot_drop) jb_spot spot = JB_NO_SPOT;
    if (!r->parent || jb_spot_in(r->files, 0, r->parent, r->name, &spot) != 0)
        return false;
    if (S_ISSOCK(r->kept.mode) && jb_path_within(spot.path, r->folder))
        mknodat(spot.folder, r->name, r->kept.mode & (S_IFMT | 0777), 0);
    return fstatat(spot.folder, r->name, info, AT_SYMLINK_NOFOLLOW) == 0 &&
           !((info->st_mode ^ r->kept.mode) & S_IFMT);
}

static int make_copy(const restoring *r, struct stat *info)
{
    JB_AUTO(jb_fd_drop) int fd = open(r->folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd >= 0 && jb_fd_write(fd, r->contents) && fchmod(fd, r->kept.mode & 0777) == 0 &&
                   fstat(fd, info) == 0
               ? jb_fd_take(&fd)
               : -1;
}

/* A file stays open when its mode no longer allows that, as git's do while it writes them. */
static int open_again(jb_files *files, const jb_node *node, uint32_t access)
{
    JB_AUTO(jb_spot_drop) jb_spot spot = JB_NO_SPOT;
    struct stat info;
    int flags = (S_ISDIR(node->mode) ? O_DIRECTORY : (int)access) | O_NOFOLLOW | JB_FILES_SAFELY;
    int failure = jb_spot_of(files, 0, node, &spot, &info);
    if (failure && S_ISDIR(node->mode) && !node->parent) /* it is never listed */
        return fcntl(files->root, F_DUPFD_CLOEXEC, 0);
    if (failure) {
        errno = failure == ESTALE ? ENOENT : failure;
        return -1;
    }
    int fd = openat(spot.folder, spot.name, flags);
    mode_t mode = info.st_mode & 07777;
    if (fd >= 0 || errno != EACCES || (mode & 0600) == 0600 ||
        fchmodat(spot.folder, spot.name, mode | 0600, 0) < 0)
        return fd;
    fd = openat(spot.folder, spot.name, flags);
    if (fchmodat(spot.folder, spot.name, mode, 0) < 0)
        jb_fd_drop(&fd);
    return fd;
}

/* A handle's number is its descriptor. Our own two move out of its way. */
static bool renumber(jb_files *files, int *fd, int *copy, int wanted)
{
    int *own = files->root == wanted ? &files->root : *copy == wanted ? copy : NULL;
    int moved = own ? fcntl(*own, F_DUPFD_CLOEXEC, 0) : -1;
    if (moved >= 0) {
        close(*own);
        *own = moved;
    }
    if (*fd == wanted)
        return true;
    moved = fcntl(*fd, F_DUPFD_CLOEXEC, wanted);
    jb_fd_drop(fd);
    *fd = moved;
    return moved == wanted;
}

static jb_status open_handle(restoring *r, jb_node *node, jb_kept_handle handle, int *copy,
                             jb_error *err)
{
    jb_files *files = r->files;
    if (handle.access > O_ACCMODE || handle.use > JB_USE_RUNNING ||
        handle.fd >= JB_NODE_HANDLES_MAX)
        return damaged("a handle is out of range", err);
    JB_AUTO(jb_fd_drop)
    int fd = *copy >= 0 ? fcntl(*copy, F_DUPFD_CLOEXEC, 0) : open_again(files, node, handle.access);
    if (fd < 0)
        return jb_fail_errno(err, "was open, and cannot be opened again");
    if (!renumber(files, &fd, copy, (int)handle.fd))
        return jb_fail(err, JB_E_SYSTEM, "cannot be descriptor %u again: raise `ulimit -Hn`",
                       handle.fd);
    jb_nodes_add_handle(&files->nodes, node, jb_fd_take(&fd), (jb_node_use)handle.use);
    return JB_OK;
}

/* A program or a library that is mapped would be read from two different files. */
static jb_status open_handles(restoring *r, jb_node *node, int *copy, jb_error *err)
{
    for (size_t at = 0; at < r->handles.len; at += sizeof(jb_kept_handle)) {
        jb_kept_handle handle;
        memcpy(&handle, r->handles.data + at, sizeof handle);
        JB_TRY(open_handle(r, node, handle, copy, err));
    }
    struct stat info;
    jb_id contents;
    if (node->handle >= 0 && !jb_id_equal(r->kept.contents, (jb_id){ 0 }) &&
        (fstat(node->handle, &info) < 0 || (uint64_t)info.st_size != r->kept.size ||
         !jb_files_contents(node->handle, &info, &contents) ||
         !jb_id_equal(contents, r->kept.contents)))
        return jb_fail(err, JB_E_DENIED, "was open for reading, and has changed since");
    return JB_OK;
}

static bool keep_number(restoring *r, const struct stat *info)
{
    jb_files *files = r->files;
    if (files->former_count == r->former_room) {
        r->former_room = 2 * r->former_room + 1024;
        void *larger = reallocarray(files->former, r->former_room, sizeof *files->former);
        if (!larger)
            return false;
        files->former = larger;
    }
    files->former[files->former_count++] =
        (jb_files_former){ info->st_dev, info->st_ino, r->kept.shown };
    return true;
}

/* A node whose file has gone stands for none, so the guest gets ESTALE and looks the name up. */
static jb_status restore_node(restoring *r, jb_error *err)
{
    jb_nodes *nodes = &r->files->nodes;
    const jb_kept_node *kept = &r->kept;
    struct stat info;
    JB_AUTO(jb_fd_drop) int copy = kept->copied ? make_copy(r, &info) : -1;
    if (kept->copied && copy < 0)
        return jb_fail_errno(err, "cannot bring back a file that was open but removed");
    if (copy < 0 && !find(r, &info)) {
        info = (struct stat){ .st_ino = kept->id, .st_mode = kept->mode };
        if (S_ISDIR(kept->mode) && kept->handle_count) /* it stays open, as a removed one does */
            r->parent = NULL;
    }
    jb_node *node =
        kept->id == nodes->root->id ? nodes->root : jb_nodes_add_at(nodes, kept->id, &info);
    if (!node || !keep_number(r, &info))
        return jb_fail(err, JB_E_SYSTEM, "no memory is left for the table of its files");
    node->cached_ns = 0; /* a link may have got another text meanwhile */
    node->lookups = 1;   /* so that it outlives a failure to name it */
    if (r->parent)
        jb_nodes_move(nodes, node, r->parent, r->name);
    node->lookups = kept->lookups;
    JB_TRY_IN(open_handles(r, node, &copy, err), err, "%.300s", jb_files_path(r->files, node));
    return JB_OK;
}

jb_status jb_files_restore(jb_files *files, jb_reader *table, const char *folder, jb_error *err)
{
    restoring r = { .files = files, .folder = folder };
    for (;;) {
        jb_bytes record = { 0 };
        if (jb_read(table, sizeof r.kept, &record, err) != JB_OK)
            return damaged("it is cut short", err);
        memcpy(&r.kept, record.data, record.len);
        if (!r.kept.id)
            break;
        JB_TRY(read_node(&r, table, err));
        JB_TRY(restore_node(&r, err));
    }
    jb_nodes_list_vacant(&files->nodes);
    jb_files_adopt_former(files);
    return JB_OK;
}
