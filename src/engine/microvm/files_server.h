/* What the parts of the file server share. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>

#include "engine/microvm/files.h"
#include "engine/microvm/files_wire.h"
#include "engine/microvm/nodes.h"

enum {
    JB_FILES_PATH_MAX = 16 * PATH_MAX,
    JB_FILES_DEVICES = 512,
    JB_FILES_NOTICES_MAX = 128,
    JB_FILES_VALID_S = 1, /* how long a guest may trust a name or a status */
    /* For each open, in case the host has just put something else at the name. */
    JB_FILES_SAFELY = O_NONBLOCK | O_NOCTTY | O_CLOEXEC,
};

/* A request that is well formed: its nodes and handles exist, and its names are single names. */
typedef struct {
    uint32_t opcode;
    jb_node *node, *other; /* `other` is a rename's new folder, or the file to link */
    int fd;                /* of its handle, or -1 */
    union {
        struct {
            uint32_t major, minor, max_readahead, flags;
        } init;
        struct {
            uint32_t size, flags;
        } attribute;
        uint64_t first; /* where most have their handle or their other node */
        struct fuse_forget_in forget;
        struct fuse_batch_forget_in forgets;
        struct fuse_setattr_in change;
        struct fuse_mknod_in mknod;
        struct fuse_mkdir_in mkdir;
        struct fuse_rename2_in rename;
        struct fuse_open_in open;
        struct fuse_create_in create;
        struct fuse_read_in read;
        struct fuse_write_in write;
        struct fuse_fsync_in sync;
        struct fuse_access_in access;
        struct fuse_fallocate_in allocate;
        struct fuse_lseek_in seek;
        struct fuse_copy_file_range_in copy;
    } in;
    const char *text[2];
    jb_bytes data;
} jb_files_request;

typedef struct {
    struct fuse_out_header head;
    struct fuse_notify_inval_inode_out body;
} jb_files_notice;

/* A file that a parked guest knew under another number. Programs such as SQLite notice a change. */
typedef struct {
    uint64_t device, inode, shown;
} jb_files_former;

struct jb_files {
    pthread_mutex_t lock; /* held over each request */
    jb_files_former *former;
    size_t former_count;
    const jb_strings *hidden;
    int root;
    int handles_max;
    uint64_t valid_s;
    jb_nodes nodes;
    uint64_t devices[JB_FILES_DEVICES];
    char paths[2][JB_FILES_PATH_MAX];
    /* The answer to the request in hand. */
    jb_files_notice notices[JB_FILES_NOTICES_MAX];
    size_t notice_count, reply_len;
    uint8_t reply[JB_FILES_DATA_MAX];
};

JB_MUST_USE jb_status jb_files_parse(const jb_nodes *nodes, const struct fuse_in_header *head,
                                     jb_bytes body, jb_files_request *out, jb_error *err);

/* Where a name is: its folder, which was reached through no link, and its whole path. */
typedef struct {
    int folder;
    const char *name;
    char *path;
} jb_spot;

#define JB_NO_SPOT ((jb_spot){ .folder = -1 })
void jb_spot_drop(jb_spot *spot);

/* From here on an `int` result is zero or an errno. ESTALE has the guest walk its path anew. */

/* The spot of `name` in `parent`; ENOENT if that is hidden. Two spots that are held together need
 * different `which`. */
int jb_spot_in(jb_files *files, int which, const jb_node *parent, const char *name, jb_spot *spot);

/* The spot and status of a node that is still at its name. */
int jb_spot_of(jb_files *files, int which, const jb_node *node, jb_spot *spot, struct stat *info);

/* Makes `spot` that of another name in the same folder, unless that is hidden. */
bool jb_spot_beside(const jb_files *files, jb_spot *spot, const char *name);

/* Whether something beneath the spot is hidden, which moving it would bring to light. */
bool jb_spot_holds_hidden(const jb_files *files, const jb_spot *spot);

uint64_t jb_files_inode(jb_files *files, uint64_t device, uint64_t inode);

/* From now on the `former` numbers are shown, and no other file gets one of them. */
void jb_files_adopt_former(jb_files *files);

struct fuse_attr jb_files_status(jb_files *files, const struct stat *info);

/* Describes a node whose lookup has just been counted. */
struct fuse_entry_out jb_files_entry(jb_files *files, const jb_node *node, const struct stat *info);

/* Has the guest ask again for the status of a node, or of its twins, which it cannot know to have
 * changed. */
void jb_files_outdate(jb_files *files, const jb_node *node);
void jb_files_outdate_twins(jb_files *files, const jb_node *node);

static inline int jb_files_reply(jb_files *files, const void *data, size_t size)
{
    memcpy(files->reply + files->reply_len, data, size);
    files->reply_len += size;
    return 0;
}

static inline int jb_files_outcome(long result)
{
    return result < 0 ? errno : 0;
}

typedef int jb_files_handler(jb_files *files, const jb_files_request *request);

jb_files_handler jb_files_look_up, jb_files_make, jb_files_remove, jb_files_rename, jb_files_link;
jb_files_handler jb_files_get_status, jb_files_set_status, jb_files_read_link, jb_files_access,
    jb_files_space, jb_files_attribute;
jb_files_handler jb_files_open, jb_files_create, jb_files_release, jb_files_read, jb_files_write,
    jb_files_sync, jb_files_allocate, jb_files_seek, jb_files_copy;
jb_files_handler jb_files_list;
