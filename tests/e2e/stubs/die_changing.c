/* Preloaded, it kills the process that is about to make change number $DIE_AT to a file, counting
 * those of its forks too. A write is left half done. With $DIE_BOTH, a fork takes the command
 * along. With $DISK_FAILS, no file system can be synced.
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static long *left;
static pid_t command;

__attribute__((constructor)) static void begin(void)
{
    const char *last = getenv("DIE_AT");
    left = mmap(NULL, sizeof *left, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *left = last ? strtol(last, NULL, 10) : 0;
    command = getpid();
}

static int is_due(void)
{
    return left && __atomic_sub_fetch(left, 1, __ATOMIC_SEQ_CST) == 0;
}

static void die(void)
{
    syscall(SYS_write, STDERR_FILENO, "struck\n", 7);
    if (getenv("DIE_BOTH") && getppid() == command)
        kill(command, SIGKILL);
    kill(getpid(), SIGKILL);
}

#define CHANGE(call, ...) (is_due() ? die() : (void)0, (int)syscall(SYS_##call, __VA_ARGS__))

ssize_t write(int fd, const void *buf, size_t n)
{
    struct stat file;
    struct stat here;
    if (fstat(fd, &file) == 0 && stat(".", &here) == 0 && S_ISREG(file.st_mode) &&
        file.st_dev == here.st_dev && is_due()) {
        syscall(SYS_write, fd, buf, n / 2);
        die();
    }
    return syscall(SYS_write, fd, buf, n);
}

int fsync(int fd)
{
    return CHANGE(fsync, fd);
}

int syncfs(int fd)
{
    if (getenv("DISK_FAILS")) {
        errno = EIO;
        return -1;
    }
    return CHANGE(fsync, fd); /* no kill can tell the two apart, and this one is quick */
}

int ftruncate64(int fd, off64_t length)
{
    return CHANGE(ftruncate, fd, length);
}

int renameat(int oldfd, const char *old, int newfd, const char *new)
{
    return CHANGE(renameat2, oldfd, old, newfd, new, 0);
}

int unlinkat(int fd, const char *name, int flag)
{
    return CHANGE(unlinkat, fd, name, flag);
}

int mkdirat(int fd, const char *path, mode_t mode)
{
    return CHANGE(mkdirat, fd, path, mode);
}
