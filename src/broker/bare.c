#include "broker/bare.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>

#include "base/number.h"
#include "base/text.h"
#include "host/fd.h"
#include "host/file.h"

#define OWN_FDS "/proc/self/fd/"

static int hold_descriptor(const jb_trap *trap, int fd)
{
    char path[64];
    if (fd == AT_FDCWD)
        snprintf(path, sizeof path, "/proc/%u/cwd", trap->note.pid);
    else
        snprintf(path, sizeof path, "/proc/%u/fd/%d", trap->note.pid, fd);
    int held = open(path, O_PATH | O_CLOEXEC);
    if (held < 0)
        errno = EBADF;
    return held;
}

/* How we came to the file does not matter, since the decision is on the file itself. */
static int hold_file(const jb_trap *trap)
{
    int flags = jb_trap_flags(trap);
    int base = (int)jb_trap_argument(trap, 'd', (uint64_t)AT_FDCWD);
    if (!jb_trap_argument(trap, 'p', 0) && base != AT_FDCWD)
        return hold_descriptor(trap, base);
    char path[PATH_MAX];
    if (!jb_trap_read_text(trap, 'p', path, sizeof path))
        return -1;
    /* This is how a C library changes the mode of a file that must not be a link. */
    uint64_t number = 0;
    if (jb_starts_with(path, OWN_FDS) && jb_decimal(jb_str(path + strlen(OWN_FDS)), &number) &&
        number <= INT_MAX)
        return hold_descriptor(trap, (int)number);
    JB_AUTO(jb_fd_drop) int folder = hold_descriptor(trap, path[0] == '/' ? AT_FDCWD : base);
    if (folder < 0 || (!path[0] && (flags & AT_EMPTY_PATH)))
        return jb_fd_take(&folder);
    return jb_open_how(folder, path, O_PATH | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0), 0,
                       RESOLVE_NO_MAGICLINKS);
}

/* truncate(2) would wait for a lease, which the unit can hold. */
static int resize(const char *held, off_t size)
{
    struct stat info;
    if (stat(held, &info) < 0)
        return -1;
    errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
    JB_AUTO(jb_fd_drop)
    int fd = S_ISREG(info.st_mode) ? open(held, O_WRONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    return fd < 0 ? -1 : ftruncate(fd, size);
}

/* `held` leads to the file itself, even when that is a link. */
static int change(const jb_jail *jail, const jb_trap *trap, const char *held)
{
    uint64_t value = jb_trap_argument(trap, 'v', 0);
    if (trap->call->kind == JB_CALL_TRUNCATE)
        return resize(held, (off_t)value);
    if (trap->call->kind == JB_CALL_UTIMENS) {
        struct timespec times[2];
        if (value && !jb_trap_read(trap, 'v', times, sizeof times))
            return -1;
        return utimensat(AT_FDCWD, held, value ? times : NULL, 0);
    }
    mode_t mode = (mode_t)jb_trap_argument(trap, 'm', 0);
    errno = EPERM;
    return mode & jb_filter_set_id_bits(&jail->applied.needs) ? -1 : chmod(held, mode);
}

static int serve(const jb_jail *jail, jb_denials *denials, const jb_trap *trap)
{
    JB_AUTO(jb_fd_drop) int fd = hold_file(trap);
    if (fd < 0)
        return errno;
    jb_link_text held = jb_fd_link(fd);
    char path[PATH_MAX];
    ssize_t len = readlink(held.text, path, sizeof path);
    if (len <= 0 || len == sizeof path || path[0] != '/')
        return EACCES;
    path[len] = '\0';
    if (!(jb_storage_modes(jail->spec->layout.storage, path) & JB_WRITE)) {
        jb_denials_add(denials, "storage", path, jb_storage_option(JB_WRITE), path);
        return EACCES;
    }
    return change(jail, trap, held.text) < 0 ? errno : 0;
}

void jb_bare_serve(const jb_jail *jail, jb_denials *denials, const jb_trap *trap)
{
    jb_trap_answer(trap, serve(jail, denials, trap));
}
