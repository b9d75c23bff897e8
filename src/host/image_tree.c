#include "host/image_tree.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/path.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

static int open_entry(const jb_image_tree *image, const char *path, int flags)
{
    static const char *const never[] = { "/dev", "/proc", "/sys", "/tmp", "/etc/resolv.conf" };
    char source[PATH_MAX];
    for (size_t i = 0; i < JB_COUNT(never); i++)
        if (jb_path_within(path, never[i]))
            return -1;
    if (!image || snprintf(source, sizeof source, "%s%s", image->tree, path) >= PATH_MAX)
        return -1;
    return jb_open_exact(AT_FDCWD, source, flags | O_NOFOLLOW);
}

mode_t jb_image_tree_type(const jb_image_tree *image, const char *path)
{
    struct stat info;
    JB_AUTO(jb_fd_drop) int fd = open_entry(image, path, O_PATH);
    return fd >= 0 && fstat(fd, &info) == 0 ? info.st_mode & S_IFMT : 0;
}

bool jb_image_tree_fills(const jb_image_tree *image, const char *path)
{
    mode_t type = jb_image_tree_type(image, path);
    if (type != S_IFDIR)
        return type != 0;
    JB_AUTO(jb_fd_drop) int fd = open_entry(image, path, O_RDONLY | O_DIRECTORY);
    jb_listing listing = { .fd = fd };
    return fd < 0 || jb_listing_next(&listing);
}
