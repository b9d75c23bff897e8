/* The requests that read and change what is known about a file. */
#include <fcntl.h>
#include <sys/statfs.h>
#include <sys/xattr.h>

#include "engine/microvm/files_server.h"
#include "host/fd.h"
#include "host/file.h"

/* A file by its name, or by a handle once it has lost that. */
typedef struct {
    jb_spot spot;
    int fd; /* borrowed, or -1 */
    struct stat info;
} subject;

#define NO_SUBJECT ((subject){ .spot = JB_NO_SPOT, .fd = -1 })

static void subject_drop(subject *file)
{
    jb_spot_drop(&file->spot);
}

static int find(jb_files *files, const jb_files_request *request, subject *file)
{
    file->fd = request->fd;
    if (file->fd < 0) {
        int failure = jb_spot_of(files, 0, request->node, &file->spot, &file->info);
        if (!failure || request->node->handle < 0)
            return failure;
        file->fd = request->node->handle;
    }
    return jb_files_outcome(fstat(file->fd, &file->info));
}

/* A request does not say whether the unit used a descriptor. One that the broker opened for writing
 * allows changes that the name, on its read-only mount, does not. */
static int find_to_change(jb_files *files, const jb_files_request *request, subject *file)
{
    int fd = request->fd < 0 ? request->node->handle : -1;
    while (fd >= 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
        fd = files->nodes.handles[fd].next;
    file->fd = fd;
    return fd >= 0 ? jb_files_outcome(fstat(fd, &file->info)) : find(files, request, file);
}

static int reply_status(jb_files *files, jb_node *node, const struct stat *info)
{
    if (jb_node_is(node, info))
        node->mode = info->st_mode;
    struct fuse_attr_out out = { .attr_valid = files->valid_s,
                                 .attr = jb_files_status(files, info) };
    return jb_files_reply(files, &out, sizeof out);
}

int jb_files_get_status(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(subject_drop) subject file = NO_SUBJECT;
    jb_node *node = request->node;
    int held = S_ISREG(node->mode) || !node->parent ? jb_node_held(node) : -1;
    int failure =
        held >= 0 ? jb_files_outcome(fstat(held, &file.info)) : find(files, request, &file);
    if (failure && (node->parent || node == files->nodes.root))
        return failure;
    /* The guest holds a FIFO or a working folder without a handle, also after the host removed it.
     */
    if (failure)
        file.info = (struct stat){ .st_dev = node->device,
                                   .st_ino = node->inode,
                                   .st_mode = node->mode,
                                   .st_uid = geteuid(),
                                   .st_gid = getegid() };
    return reply_status(files, node, &file.info);
}

static int change_mode(const subject *file, mode_t mode)
{
    if (S_ISLNK(file->info.st_mode))
        return EOPNOTSUPP;
    return jb_files_outcome(file->fd >= 0 ? fchmod(file->fd, mode)
                                          : fchmodat(file->spot.folder, file->spot.name, mode, 0));
}

static int change_owner(const subject *file, const struct fuse_setattr_in *change)
{
    uid_t uid = change->valid & FATTR_UID ? change->uid : (uid_t)-1;
    gid_t gid = change->valid & FATTR_GID ? change->gid : (gid_t)-1;
    return jb_files_outcome(file->fd >= 0 ? fchown(file->fd, uid, gid)
                                          : fchownat(file->spot.folder, file->spot.name, uid, gid,
                                                     AT_SYMLINK_NOFOLLOW));
}

static int change_length(const subject *file, off_t length)
{
    if (!S_ISREG(file->info.st_mode))
        return S_ISDIR(file->info.st_mode) ? EISDIR : EINVAL;
    if (file->fd >= 0)
        return jb_files_outcome(ftruncate(file->fd, length));
    JB_AUTO(jb_fd_drop)
    int fd = openat(file->spot.folder, file->spot.name, O_WRONLY | O_NOFOLLOW | JB_FILES_SAFELY);
    return jb_files_outcome(fd < 0 ? fd : ftruncate(fd, length));
}

static struct timespec time_of(bool set, bool now, uint64_t seconds, uint32_t nanoseconds)
{
    return (struct timespec){ (time_t)seconds, !set ? UTIME_OMIT : now ? UTIME_NOW : nanoseconds };
}

static int change_times(const subject *file, const struct fuse_setattr_in *change)
{
    uint32_t valid = change->valid;
    const struct timespec times[2] = {
        time_of(valid & FATTR_ATIME, valid & FATTR_ATIME_NOW, change->atime, change->atimensec),
        time_of(valid & FATTR_MTIME, valid & FATTR_MTIME_NOW, change->mtime, change->mtimensec),
    };
    return jb_files_outcome(
        file->fd >= 0 ? futimens(file->fd, times)
                      : utimensat(file->spot.folder, file->spot.name, times, AT_SYMLINK_NOFOLLOW));
}

int jb_files_set_status(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(subject_drop) subject file = NO_SUBJECT;
    const struct fuse_setattr_in *change = &request->in.change;
    int failure = find_to_change(files, request, &file);
    /* A write to a FIFO stamps it, whether or not it still has a name. */
    if (failure == ESTALE && !request->node->parent && S_ISFIFO(request->node->mode))
        return jb_files_get_status(files, request);
    if (!failure && (change->valid & FATTR_SIZE) &&
        jb_nodes_in_use(&files->nodes, &file.info, request->node, JB_USE_RUNNING))
        return ETXTBSY;
    if (!failure && (change->valid & FATTR_MODE))
        failure = change_mode(&file, change->mode & 07777);
    if (!failure && (change->valid & (FATTR_UID | FATTR_GID)))
        failure = change_owner(&file, change);
    /* A new length sets the times itself, and needs no ownership for it. */
    if (!failure && (change->valid & FATTR_SIZE))
        failure = change_length(&file, (off_t)change->size);
    else if (!failure && (change->valid & (FATTR_ATIME | FATTR_MTIME)))
        failure = change_times(&file, change);
    if (failure)
        return failure;
    jb_files_outdate_twins(files, request->node);
    return jb_files_get_status(files, request);
}

int jb_files_read_link(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(jb_spot_drop) jb_spot spot = JB_NO_SPOT;
    struct stat info;
    int failure = jb_spot_of(files, 0, request->node, &spot, &info);
    if (failure)
        return failure;
    ssize_t len = readlinkat(spot.folder, spot.name, (char *)files->reply, PATH_MAX - 1);
    files->reply_len = len < 0 ? 0 : (size_t)len;
    return jb_files_outcome(len);
}

int jb_files_access(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(subject_drop) subject file = NO_SUBJECT;
    int mask = (int)(request->in.access.mask & (R_OK | W_OK | X_OK));
    int failure = find(files, request, &file);
    if (failure)
        return failure;
    return jb_files_outcome(
        file.fd >= 0 ? access(jb_fd_link(file.fd).text, mask)
                     : faccessat(file.spot.folder, file.spot.name, mask, AT_SYMLINK_NOFOLLOW));
}

int jb_files_space(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(subject_drop) subject file = NO_SUBJECT;
    int failure = find(files, request, &file);
    if (failure)
        return failure;
    JB_AUTO(jb_fd_drop)
    int held = file.fd >= 0
                   ? -1
                   : openat(file.spot.folder, file.spot.name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct statfs info;
    if (fstatfs(file.fd >= 0 ? file.fd : held >= 0 ? held : file.spot.folder, &info) < 0)
        return errno;
    struct fuse_kstatfs out = {
        .blocks = info.f_blocks,
        .bfree = info.f_bfree,
        .bavail = info.f_bavail,
        .files = info.f_files,
        .ffree = info.f_ffree,
        .bsize = (uint32_t)info.f_bsize,
        .namelen = (uint32_t)info.f_namelen,
        .frsize = (uint32_t)info.f_frsize,
    };
    return jb_files_reply(files, &out, sizeof out);
}

/* These calls take no folder, so they get the path that has just been walked. */
static ssize_t use_attribute(const jb_files_request *request, const subject *file, void *out)
{
    const char *path = file->spot.path;
    const char *name = request->text[0];
    size_t size = request->in.attribute.size;
    int flags = (int)request->in.attribute.flags;
    int fd = file->fd;
    switch (request->opcode) {
    case FUSE_GETXATTR:
        return fd >= 0 ? fgetxattr(fd, name, out, size) : lgetxattr(path, name, out, size);
    case FUSE_LISTXATTR:
        return fd >= 0 ? flistxattr(fd, out, size) : llistxattr(path, out, size);
    case FUSE_SETXATTR:
        return fd >= 0 ? fsetxattr(fd, name, request->data.data, size, flags)
                       : lsetxattr(path, name, request->data.data, size, flags);
    default:
        return fd >= 0 ? fremovexattr(fd, name) : lremovexattr(path, name);
    }
}

int jb_files_attribute(jb_files *files, const jb_files_request *request)
{
    JB_AUTO(subject_drop) subject file = NO_SUBJECT;
    bool reads = request->opcode == FUSE_GETXATTR || request->opcode == FUSE_LISTXATTR;
    int failure = 0;
    if (reads && S_ISREG(request->node->mode) && request->node->handle >= 0)
        file.fd = request->node->handle;
    else if ((failure = (reads ? find : find_to_change)(files, request, &file)))
        return failure;
    ssize_t len = use_attribute(request, &file, files->reply);
    if (len < 0) /* a file that only the broker shows is not there for every call */
        return errno == ENOENT || errno == ENAMETOOLONG ? EOPNOTSUPP : errno;
    if (!reads) {
        jb_files_outdate(files, request->node); /* an access list changes the mode */
        jb_files_outdate_twins(files, request->node);
    } else if (request->in.attribute.size) {
        files->reply_len = (size_t)len;
    } else {
        struct fuse_getxattr_out out = { .size = (uint32_t)len };
        jb_files_reply(files, &out, sizeof out);
    }
    return 0;
}
