/* The requests that find, make, move and remove names. */
#include <fcntl.h>
#include <stdio.h>

#include "engine/microvm/files_server.h"
#include "host/fd.h"
#include "host/file.h"

static int reply_entry(jb_files *files, const jb_files_request *request, const jb_spot *spot)
{
    struct stat info;
    if (fstatat(spot->folder, spot->name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return errno;
    jb_node *node = jb_nodes_look_up(&files->nodes, request->node, spot->name, &info);
    if (!node)
        return ENFILE;
    struct fuse_entry_out entry = jb_files_entry(files, node, &info);
    return jb_files_reply(files, &entry, sizeof entry);
}

static void unname(jb_files *files, jb_node *folder, const char *name)
{
    jb_node *node = jb_nodes_child(&files->nodes, folder, name);
    jb_files_outdate_twins(files, node);
    if (node)
        jb_nodes_move(&files->nodes, node, NULL, NULL);
}

int jb_files_look_up(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(jb_spot_drop) jb_spot spot = JB_NO_SPOT;
    int failure = jb_spot_in(files, 0, request->node, request->text[0], &spot);
    if (!failure)
        failure = reply_entry(files, request, &spot);
    /* The unit's own call ends here, so the broker would never hear of a carve-out that stopped it.
     * The folder cannot be searched, and this fails too. */
    if (failure == EACCES && spot.folder >= 0) {
        int fd = openat(spot.folder, spot.name, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        jb_fd_drop(&fd);
    }
    if (failure != ENOENT)
        return failure;
    unname(files, request->node, request->text[0]);
    struct fuse_entry_out none = { 0 };
    none.entry_valid = request->node->twin == request->node ? files->valid_s : 0;
    return jb_files_reply(files, &none, sizeof none);
}

static int make(const jb_files_request *request, const jb_spot *spot)
{
    if (request->opcode == FUSE_SYMLINK)
        return jb_files_outcome(symlinkat(request->text[1], spot->folder, spot->name));
    if (request->opcode == FUSE_MKDIR) {
        umask(request->in.mkdir.umask);
        return jb_files_outcome(mkdirat(spot->folder, spot->name, request->in.mkdir.mode & 07777));
    }
    mode_t mode = request->in.mknod.mode & (S_IFMT | 07777);
    if (!S_ISREG(mode) && !S_ISFIFO(mode) && !S_ISSOCK(mode))
        return EPERM;
    umask(request->in.mknod.umask);
    return jb_files_outcome(mknodat(spot->folder, spot->name, mode, 0));
}

int jb_files_make(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(jb_spot_drop) jb_spot spot = JB_NO_SPOT;
    int failure = jb_spot_in(files, 0, request->node, request->text[0], &spot);
    if (failure || (failure = make(request, &spot)))
        return failure;
    unname(files, request->node, spot.name);
    return reply_entry(files, request, &spot);
}

/* Holds a file that is about to lose its name. Another process of the guest may have found it by
 * that name just now, and must be able to open it. */
static void hold_remains(jb_files *files, jb_node *folder, const jb_spot *spot)
{
    jb_node *node = jb_nodes_child(&files->nodes, folder, spot->name);
    if (!node)
        return;
    struct stat info;
    jb_fd_drop(&node->remains);
    node->remains = openat(spot->folder, spot->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (node->remains >= files->handles_max || fstat(node->remains, &info) < 0 ||
        !jb_node_is(node, &info))
        jb_fd_drop(&node->remains);
}

/* Returns errno, after a call that left the name as it was. */
static int drop_remains(jb_files *files, jb_node *folder, const jb_spot *spot)
{
    jb_node *node = jb_nodes_child(&files->nodes, folder, spot->name);
    if (node)
        jb_fd_drop(&node->remains);
    return errno;
}

int jb_files_remove(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(jb_spot_drop) jb_spot spot = JB_NO_SPOT;
    int failure = jb_spot_in(files, 0, request->node, request->text[0], &spot);
    if (failure)
        return failure;
    hold_remains(files, request->node, &spot);
    if (unlinkat(spot.folder, spot.name, request->opcode == FUSE_RMDIR ? AT_REMOVEDIR : 0) < 0)
        return drop_remains(files, request->node, &spot);
    unname(files, request->node, spot.name);
    return 0;
}

static bool is_within(const jb_node *node, const jb_node *folder)
{
    while (node && node != folder)
        node = node->parent;
    return node;
}

/* Takes a node's name, but keeps the node, as a lookup does. */
static jb_node *lift(jb_files *files, jb_node *folder, const char *name)
{
    jb_node *node = jb_nodes_child(&files->nodes, folder, name);
    if (node) {
        node->lookups++;
        unname(files, folder, name);
    }
    return node;
}

/* No rename puts a folder beneath itself, but the host may have moved folders meanwhile. */
static void put(jb_files *files, jb_node *node, jb_node *folder, const char *name)
{
    if (!node)
        return;
    if (!is_within(folder, node))
        jb_nodes_move(&files->nodes, node, folder, name);
    jb_nodes_forget(&files->nodes, node, 1);
}

int jb_files_rename(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(jb_spot_drop) jb_spot from = JB_NO_SPOT;
    JB_AUTO(jb_spot_drop) jb_spot to = JB_NO_SPOT;
    unsigned flags = request->in.rename.flags;
    if (flags & ~(unsigned)(RENAME_NOREPLACE | RENAME_EXCHANGE))
        return EINVAL;
    int failure = jb_spot_in(files, 0, request->node, request->text[0], &from);
    if (failure || (failure = jb_spot_in(files, 1, request->other, request->text[1], &to)))
        return failure;
    if (jb_spot_holds_hidden(files, &from) || jb_spot_holds_hidden(files, &to))
        return EBUSY;
    if (!flags)
        hold_remains(files, request->other, &to);
    if (renameat2(from.folder, from.name, to.folder, to.name, flags) < 0)
        return drop_remains(files, request->other, &to);
    jb_node *moved = lift(files, request->node, from.name);
    jb_node *replaced = lift(files, request->other, to.name);
    put(files, moved, request->other, to.name);
    put(files, replaced, flags & RENAME_EXCHANGE ? request->node : NULL, from.name);
    return 0;
}

/* Names a file that was made by O_TMPFILE. The link in /proc is to our own descriptor. */
static int link_nameless(jb_files *files, const jb_files_request *request, const jb_spot *to)
{
    jb_node *node = request->other;
    if (node->handle < 0 || !S_ISREG(node->mode))
        return ENOENT;
    if (linkat(AT_FDCWD, jb_fd_link(node->handle).text, to->folder, to->name, AT_SYMLINK_FOLLOW) <
        0)
        return errno;
    unname(files, request->node, to->name);
    jb_nodes_move(&files->nodes, node, request->node, to->name);
    return reply_entry(files, request, to);
}

int jb_files_link(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(jb_spot_drop) jb_spot from = JB_NO_SPOT;
    JB_AUTO(jb_spot_drop) jb_spot to = JB_NO_SPOT;
    struct stat info;
    int failure = jb_spot_in(files, 1, request->node, request->text[0], &to);
    if (failure)
        return failure;
    if (!request->other->parent)
        return link_nameless(files, request, &to);
    if ((failure = jb_spot_of(files, 0, request->other, &from, &info)))
        return failure;
    if (linkat(from.folder, from.name, to.folder, to.name, 0) < 0)
        return errno;
    jb_files_outdate(files, request->other);
    jb_files_outdate_twins(files, request->other);
    return reply_entry(files, request, &to);
}
