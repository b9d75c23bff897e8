/* What a guest is told of a file, and for how long it may believe it. */
#include <stdlib.h>
#include <sys/sysmacros.h>

#include "engine/microvm/files_server.h"

enum { SHIFT = 44 };

static int by_file(const void *left, const void *right)
{
    return memcmp(left, right, offsetof(jb_files_former, shown));
}

static int by_number(const void *left, const void *right)
{
    const jb_files_former *a = left;
    const jb_files_former *b = right;
    return a->shown == b->shown ? by_file(a, b) : a->shown < b->shown ? -1 : 1;
}

/* Two names for one file may have become two files. Only the first keeps the number. */
void jb_files_adopt_former(jb_files *files)
{
    jb_files_former *former = files->former;
    size_t count = 0;
    if (!former)
        return;
    qsort(former, files->former_count, sizeof *former, by_number);
    for (size_t i = 0; i < files->former_count; i++) {
        files->devices[(former[i].shown >> SHIFT) % JB_FILES_DEVICES] = UINT64_MAX;
        if (!count || former[count - 1].shown != former[i].shown)
            former[count++] = former[i];
    }
    qsort(former, files->former_count = count, sizeof *former, by_file);
}

/* The guest sees one device, so the host's goes into the inode's number: above the bits that file
 * systems use, and within the 53 that JavaScript keeps. */
uint64_t jb_files_inode(jb_files *files, uint64_t device, uint64_t inode)
{
    const jb_files_former *former =
        files->former ? bsearch(&(jb_files_former){ device, inode, 0 }, files->former,
                                files->former_count, sizeof *former, by_file)
                      : NULL;
    if (former)
        return former->shown;
    uint64_t at = (major(device) * 67 + minor(device)) % JB_FILES_DEVICES;
    for (int tries = 1; tries < JB_FILES_DEVICES; tries++, at = (at + 1) % JB_FILES_DEVICES) {
        if (!files->devices[at])
            files->devices[at] = device + 1;
        if (files->devices[at] == device + 1)
            break;
    }
    return inode ^ at << SHIFT;
}

struct fuse_attr jb_files_status(jb_files *files, const struct stat *info)
{
    return (struct fuse_attr){
        .ino = jb_files_inode(files, info->st_dev, info->st_ino),
        .size = (uint64_t)info->st_size,
        .blocks = (uint64_t)info->st_blocks,
        .atime = (uint64_t)info->st_atim.tv_sec,
        .mtime = (uint64_t)info->st_mtim.tv_sec,
        .ctime = (uint64_t)info->st_ctim.tv_sec,
        .atimensec = (uint32_t)info->st_atim.tv_nsec,
        .mtimensec = (uint32_t)info->st_mtim.tv_nsec,
        .ctimensec = (uint32_t)info->st_ctim.tv_nsec,
        .mode = info->st_mode,
        .nlink = (uint32_t)info->st_nlink,
        .uid = info->st_uid,
        .gid = info->st_gid,
        .rdev = (uint32_t)info->st_rdev,
        /* C libraries size their buffers by it, and each write is a round trip. */
        .blksize = 1 << 16,
    };
}

struct fuse_entry_out jb_files_entry(jb_files *files, const jb_node *node, const struct stat *info)
{
    /* A name can change through its folder's twin, and the guest cannot be told so: the notice
     * would wait for a lock that a request behind it holds. */
    bool lasts = node->parent && node->parent->twin == node->parent;
    return (struct fuse_entry_out){
        .nodeid = node->id,
        .entry_valid = lasts ? files->valid_s : 0,
        .attr_valid = files->valid_s,
        .attr = jb_files_status(files, info),
    };
}

void jb_files_outdate(jb_files *files, const jb_node *node)
{
    /* With no range it takes no lock. The guest drops the data too, once it sees a new time. */
    if (files->notice_count < JB_FILES_NOTICES_MAX)
        files->notices[files->notice_count++] = (jb_files_notice){
            .head = { .len = sizeof(jb_files_notice), .error = FUSE_NOTIFY_INVAL_INODE },
            .body = { .ino = node->id, .off = -1 },
        };
}

void jb_files_outdate_twins(jb_files *files, const jb_node *node)
{
    for (const jb_node *twin = node ? node->twin : NULL;
         twin != node && files->notice_count < JB_FILES_NOTICES_MAX; twin = twin->twin)
        jb_files_outdate(files, twin);
}
