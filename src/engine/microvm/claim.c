#include "engine/microvm/claim.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "host/fd.h"
#include "host/parcel.h"

/* Until now stdout was /dev/null. */
static bool take_streams(const int fds[JB_VM_CLAIM_FDS])
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if ((fds[fd] >= 0 || fd == STDIN_FILENO) &&
            dup2(fds[fd] >= 0 ? fds[fd] : STDOUT_FILENO, fd) < 0)
            return false;
    if (fds[JB_VM_CLAIM_TERMINAL] >= 0)
        return true;
    JB_AUTO(jb_fd_drop) int terminal = open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
    return terminal >= 0 && ioctl(terminal, TIOCNOTTY) == 0;
}

jb_status jb_vm_await_claim(jb_vm_task *task, jb_error *err)
{
    int fds[JB_VM_CLAIM_FDS];
    char go = 0;
    if (unlink(task->path) < 0 || send(STDIN_FILENO, "", 1, MSG_NOSIGNAL) < 0 ||
        !jb_parcel_receive(STDIN_FILENO, NULL, 0, fds, JB_COUNT(fds)))
        return jb_fail_errno(err, "no run claimed the guest");
    bool taken = recv(STDIN_FILENO, &go, 1, 0) == 1 && jb_vm_task_read(task->path, task) &&
                 take_streams(fds);
    jb_fds_drop(fds, JB_COUNT(fds));
    return taken ? JB_OK : jb_fail_errno(err, "cannot take the run's streams");
}
