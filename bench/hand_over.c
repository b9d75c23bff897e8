/* hand-over PROGRAM [ARG...]: makes each openat of PROGRAM's in another process and hands the
 * descriptor over, with no policy and no jail. It is the least that a broker of opens can cost. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../src/jail/kernel.h"

static void run_filtered(int channel, char **argv)
{
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_openat, 0, 1),
        BPF_STMT(BPF_RET, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    int listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER,
                                SECCOMP_FILTER_FLAG_NEW_LISTENER, &(struct sock_fprog){ 4, code });
    if (write(channel, &listener, sizeof listener) > 0 && read(channel, &listener, 1) > 0)
        execv(argv[0], argv);
    err(1, "cannot run %s", argv[0]);
}

static int open_for(const struct seccomp_notif *note)
{
    char name[256] = "";
    char path[PATH_MAX + sizeof name];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the other process */
    struct iovec there = { (void *)note->data.args[1], sizeof name - 1 };
    process_vm_readv((pid_t)note->pid, &(struct iovec){ name, sizeof name - 1 }, 1, &there, 1, 0);
    int folder = (int)note->data.args[0];
    if (name[0] == '/' || folder == AT_FDCWD)
        snprintf(path, sizeof path, "%s", name);
    else
        snprintf(path, sizeof path, "/proc/%u/fd/%d/%s", note->pid, folder, name);
    return open(path, (int)note->data.args[2], (mode_t)note->data.args[3]);
}

static void serve(int listener)
{
    struct seccomp_notif note = { 0 };
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &note) < 0)
        return;
    int fd = open_for(&note);
    if (fd < 0) {
        struct seccomp_notif_resp refusal = { .id = note.id, .error = -errno };
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &refusal);
        return;
    }
    struct seccomp_notif_addfd gift = {
        .id = note.id,
        .flags = SECCOMP_ADDFD_FLAG_SEND,
        .srcfd = (unsigned)fd,
        .newfd_flags = (unsigned)note.data.args[2] & O_CLOEXEC,
    };
    ioctl(listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    close(fd);
}

int main(int argc, char **argv)
{
    int channel[2];
    if (argc < 2 || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel) < 0)
        errx(2, "usage: hand-over PROGRAM [ARG...]");
    pid_t child = fork();
    /* Each keeps only its own end, so that neither waits for the other once it has failed. */
    close(channel[child != 0]);
    if (child == 0)
        run_filtered(channel[1], argv + 1);
    int theirs = -1;
    int process = (int)syscall(SYS_pidfd_open, child, 0);
    if (process < 0 || read(channel[0], &theirs, sizeof theirs) <= 0)
        err(1, "cannot start %s", argv[1]);
    struct pollfd waits[] = {
        { (int)syscall(SYS_pidfd_getfd, process, theirs, 0), POLLIN, 0 },
        { process, POLLIN, 0 },
    };
    if (waits[0].fd < 0 || write(channel[0], "", 1) < 0)
        err(1, "cannot take the listener");
    ioctl(waits[0].fd, JB_SECCOMP_SET_FLAGS, (unsigned long)JB_SECCOMP_SYNC_WAKE_UP);
    while (poll(waits, 2, -1) > 0 && !waits[1].revents)
        if (waits[0].revents & POLLIN)
            serve(waits[0].fd);
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
