#include "host/foreign_tree.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/number.h"
#include "host/fd.h"
#include "host/listing.h"

enum { MAX_DEPTH = 128, BLOCK_BYTES = 4096 };

static jb_status settle(int dir_fd, const char *name, int depth, uint64_t *size_bytes,
                        jb_error *err)
{
    struct stat info;
    if (fstatat(dir_fd, name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return jb_fail_errno(err, "cannot look at %.255s", name);
    bool folder = S_ISDIR(info.st_mode);
    uint64_t share = jb_min((uint64_t)info.st_size, JB_INTEGER_MAX) / (folder ? 1 : info.st_nlink);
    *size_bytes = jb_min(*size_bytes + jb_max(share, BLOCK_BYTES), JB_INTEGER_MAX);
    if (S_ISLNK(info.st_mode))
        return JB_OK;
    mode_t mode = folder || (info.st_mode & 0111) ? 0755 : 0644;
    if (!folder && !S_ISREG(info.st_mode))
        return unlinkat(dir_fd, name, 0) == 0 ? JB_OK
                                              : jb_fail_errno(err, "cannot remove %.255s", name);
    if ((info.st_mode & ALLPERMS) != mode && fchmodat(dir_fd, name, mode, 0) < 0)
        return jb_fail_errno(err, "cannot change the mode of %.255s", name);
    if (!folder)
        return JB_OK;
    if (depth > MAX_DEPTH)
        return jb_fail(err, JB_E_UNSUPPORTED, "its folders are more than %d deep", MAX_DEPTH);
    JB_AUTO(jb_fd_drop)
    int fd = openat(dir_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    jb_listing listing = { .fd = fd };
    for (const struct dirent64 *entry; fd >= 0 && (entry = jb_listing_next(&listing));)
        JB_TRY(settle(fd, entry->d_name, depth + 1, size_bytes, err));
    return errno ? jb_fail_errno(err, "cannot list %.255s", name) : JB_OK;
}

jb_status jb_foreign_tree_settle(int dir_fd, const char *name, uint64_t *size_bytes, jb_error *err)
{
    return settle(dir_fd, name, 0, size_bytes, err);
}
