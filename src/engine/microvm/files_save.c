#include <stdlib.h>

#include "base/number.h"
#include "engine/microvm/files_kept.h"
#include "host/fd.h"
#include "host/file.h"

enum { HASHED_MIB = 64, BLOCK_BYTES = 65536 };

typedef struct {
    jb_files *files;
    int to;
    dev_t scratch;
    uint64_t copy_bytes, copied_bytes;
    bool *done; /* by id */
} saving;

bool jb_files_contents(int fd, const struct stat *info, jb_id *out)
{
    jb_error ignored;
    *out = jb_id_of(jb_bytes_of(&info->st_mtim, sizeof info->st_mtim));
    return (uint64_t)info->st_size > HASHED_MIB * JB_MIB ||
           (lseek(fd, 0, SEEK_SET) == 0 && jb_fd_id(fd, out, &ignored) == JB_OK);
}

const char *jb_files_path(jb_files *files, const jb_node *node)
{
    JB_AUTO(jb_spot_drop) jb_spot spot = JB_NO_SPOT;
    if (node->parent)
        jb_spot_in(files, 1, node->parent, node->name, &spot);
    return spot.path ? spot.path : "a file that has no name";
}

static jb_status put(const saving *s, const void *data, size_t len, jb_error *err)
{
    return jb_fd_write(s->to, jb_bytes_of(data, len)) ? JB_OK
                                                      : jb_fail_errno(err, "cannot be saved");
}

static uint32_t access_of(int fd)
{
    return (uint32_t)fcntl(fd, F_GETFL) & O_ACCMODE;
}

static int open_to_read(const jb_nodes *nodes, const jb_node *node)
{
    for (int fd = node->handle; fd >= 0; fd = nodes->handles[fd].next)
        if (access_of(fd) == O_RDONLY || access_of(fd) == O_RDWR)
            return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return open(jb_fd_link(node->handle).text, O_RDONLY | JB_FILES_SAFELY);
}

/* What the jail does not let us read, the unit cannot read either, so zeros do as well. */
static jb_status put_bytes(const saving *s, const jb_node *node, uint64_t size, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int from = open_to_read(&s->files->nodes, node);
    if (from < 0 && errno != EACCES)
        return jb_fail_errno(err, "cannot be read");
    for (uint64_t at = 0; at < size; at += BLOCK_BYTES) {
        uint8_t block[BLOCK_BYTES] = { 0 };
        size_t len = jb_min(size - at, sizeof block);
        if (from >= 0 && pread(from, block, len, (off_t)at) < 0)
            return jb_fail_errno(err, "cannot be read");
        JB_TRY(put(s, block, len, err));
    }
    return JB_OK;
}

static jb_status describe_open_file(saving *s, const jb_node *node, jb_kept_node *kept,
                                    jb_error *err)
{
    JB_AUTO(jb_spot_drop) jb_spot spot = JB_NO_SPOT;
    struct stat info;
    int failure = jb_spot_of(s->files, 0, node, &spot, &info);
    errno = failure;
    if ((failure && failure != ESTALE) || fstat(node->handle, &info) < 0)
        return jb_fail_errno(err, "is open, and could not be opened again");
    kept->size = (uint64_t)info.st_size;
    kept->mode = info.st_mode;
    if (!failure && info.st_dev != s->scratch) {
        if (!jb_nodes_in_use(&s->files->nodes, &info, NULL, JB_USE_WRITING) &&
            !jb_files_contents(node->handle, &info, &kept->contents))
            return jb_fail_errno(err, "cannot be read");
        return JB_OK;
    }
    kept->copied = true;
    kept->parent = kept->name_len = 0;
    if (kept->size > s->copy_bytes - s->copied_bytes)
        return jb_fail(err, JB_E_DENIED,
                       "with it the files that are open but removed have over %ju MiB",
                       (uintmax_t)(s->copy_bytes / JB_MIB));
    s->copied_bytes += kept->size;
    return JB_OK;
}

static jb_status save_node(saving *s, const jb_node *node, jb_error *err)
{
    const jb_node_handle *handles = s->files->nodes.handles;
    jb_kept_node kept = {
        .id = node->id,
        .parent = node->parent ? node->parent->id : 0,
        .mode = node->mode,
        .name_len = node->parent ? (uint32_t)strlen(node->name) : 0,
        .lookups = node->lookups,
        .shown = jb_files_inode(s->files, node->device, node->inode),
    };
    for (int fd = node->handle; fd >= 0; fd = handles[fd].next)
        kept.handle_count++;
    if (kept.handle_count && S_ISREG(node->mode))
        JB_TRY(describe_open_file(s, node, &kept, err));
    JB_TRY(put(s, &kept, sizeof kept, err));
    JB_TRY(put(s, node->name, kept.name_len, err));
    for (int fd = node->handle; fd >= 0; fd = handles[fd].next)
        JB_TRY(put(s, &(jb_kept_handle){ (uint32_t)fd, access_of(fd), handles[fd].use },
                   sizeof(jb_kept_handle), err));
    return kept.copied ? put_bytes(s, node, kept.size, err) : JB_OK;
}

static jb_status save_all(saving *s, jb_error *err)
{
    const jb_nodes *nodes = &s->files->nodes;
    for (uint32_t id = 1; id < nodes->used; id++)
        while (jb_nodes_get(nodes, id) && !s->done[id]) {
            const jb_node *node = jb_nodes_get(nodes, id);
            while (node->parent && !s->done[node->parent->id])
                node = node->parent;
            JB_TRY_IN(save_node(s, node, err), err, "%.300s", jb_files_path(s->files, node));
            s->done[node->id] = true;
        }
    return put(s, &(jb_kept_node){ 0 }, sizeof(jb_kept_node), err);
}

jb_status jb_files_save(jb_files *files, int to, dev_t scratch, uint64_t copy_bytes, jb_error *err)
{
    pthread_mutex_lock(&files->lock);
    saving s = { files, to, scratch, copy_bytes, 0, calloc(files->nodes.used, sizeof *s.done) };
    jb_status status = JB_E_SYSTEM;
    if (s.done)
        status = save_all(&s, err);
    else
        jb_error_set_errno(err, "cannot list its files");
    free(s.done);
    pthread_mutex_unlock(&files->lock);
    return status;
}
