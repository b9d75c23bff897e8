#include "meter/sysfs.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/number.h"
#include "base/path.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"

const char *jb_sysfs_path(jb_arena *arena, const jb_config *config, const char *path)
{
    return jb_path_join(arena, config->sysfs ? config->sysfs : "/sys", path);
}

bool jb_sysfs_is_stand_in(const jb_config *config, int fd)
{
    struct statfs info;
    return config->sysfs || fstatfs(fd, &info) < 0 || info.f_type != SYSFS_MAGIC;
}

bool jb_sysfs_path_is_stand_in(const jb_config *config, const char *path)
{
    struct statfs info;
    return config->sysfs || statfs(path, &info) < 0 || info.f_type != SYSFS_MAGIC;
}

bool jb_sysfs_number(int fd, uint64_t *out)
{
    char text[32];
    if (!jb_fd_peek(fd, text, sizeof text))
        return false;
    if (jb_decimal(jb_bytes_of(text, strcspn(text, "\n")), out))
        return true;
    errno = EINVAL;
    return false;
}

const char *jb_sysfs_line(jb_arena *arena, const char *folder, const char *name)
{
    char text[512];
    jb_file_peek(AT_FDCWD, jb_path_join(arena, folder, name), text, sizeof text);
    return jb_arena_text(arena, jb_bytes_of(text, strcspn(text, "\n")));
}

jb_strings jb_sysfs_names(jb_arena *arena, const char *folder, const char *prefix)
{
    jb_strings names = { 0 };
    JB_AUTO(jb_fd_drop) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        jb_listing_names(arena, fd, prefix, &names);
    return names;
}
