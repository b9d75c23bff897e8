#include "host/helper.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/path.h"
#include "host/channel.h"
#include "host/child.h"
#include "host/fd.h"

enum { PATIENCE_S = 20, STACK_BYTES = 32768 };

jb_status jb_helper_find(jb_arena *arena, const char *name, const char *needed_by, const char **out,
                         jb_error *err)
{
    char self[PATH_MAX];
    ssize_t len = readlink("/proc/self/exe", self, sizeof self);
    if (len < 0)
        return jb_fail_errno(err, "cannot look for %s without /proc/self/exe", name);
    const char *beside =
        jb_path_parent(arena, jb_arena_text(arena, jb_bytes_of(self, (size_t)len)));
    const char *folders[] = {
        beside,
        jb_path_join(arena, jb_path_parent(arena, beside), "libexec/joulebox"),
    };
    for (size_t i = 0; i < JB_COUNT(folders); i++) {
        const char *path = jb_path_join(arena, folders[i], name);
        JB_TRY(jb_arena_check(arena, err));
        if (access(path, X_OK) == 0) {
            *out = path;
            return JB_OK;
        }
    }
    return jb_fail(err, JB_E_UNSUPPORTED,
                   "%s the program %s, which is in neither %.300s "
                   "nor %.300s: copy it there from the build, or use `make install`",
                   needed_by, name, folders[0], folders[1]);
}

typedef struct {
    const char *program, *name;
    char *const *envp;
    int control;
    pid_t parent;
    int os_errno; /* why it was not executed; the parent sees it only if they share memory */
} birth;

/* The standard streams are open, so `control` is not one of them. */
static bool settle(int control, pid_t parent)
{
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
        dup2(control, JB_HELPER_CONTROL_FD) < 0 || fcntl(JB_HELPER_CONTROL_FD, F_SETFD, 0) < 0 ||
        syscall(SYS_close_range, JB_HELPER_CONTROL_FD + 1, ~0U, 0) < 0)
        return false;
    int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (null < 0 || dup2(null, fd) < 0)
            return false;
    return sigprocmask(SIG_SETMASK, &none, NULL) == 0;
}

/* Between clone and exec. A frame that never returns must leave no poison on a shared stack. */
__attribute__((no_sanitize_address)) static int become(void *context)
{
    birth *it = context;
    char *const argv[] = { (char *)it->name, NULL };
    if (settle(it->control, it->parent))
        execve(it->program, argv, it->envp);
    it->os_errno = errno;
    return 1;
}

static jb_status start(const char *program, char *const *envp, int flags, jb_helper *out,
                       jb_error *err)
{
    const char *name = strrchr(program, '/') + 1;
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return jb_fail_errno(err, "cannot make a socket for %s", name);
    JB_AUTO(jb_fd_drop) int ours = ends[0];
    JB_AUTO(jb_fd_drop) int theirs = ends[1];
    struct timeval patience = { .tv_sec = PATIENCE_S };
    if (setsockopt(ours, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0 ||
        setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0)
        return jb_fail_errno(err, "cannot bound the wait for %s", name);
    int process = -1;
    birth it = { program, name, envp, theirs, getpid(), 0 };
    _Alignas(16) char stack[STACK_BYTES];
    pid_t pid = clone(become, stack + sizeof stack, flags | CLONE_PIDFD | SIGCHLD, &it, &process);
    if (pid < 0)
        return jb_fail_errno(err, "cannot start %s", name);
    *out = (jb_helper){ pid, process, jb_fd_take(&ours) };
    errno = it.os_errno;
    return errno ? jb_fail_errno(err, "cannot start %.300s", program) : JB_OK;
}

jb_status jb_helper_spawn(const char *program, jb_helper *out, jb_error *err)
{
    return start(program, (char *const[]){ NULL }, 0, out, err);
}

jb_status jb_helper_launch(const char *program, char *const *envp, jb_helper *out, jb_error *err)
{
    return start(program, envp, CLONE_VM | CLONE_VFORK, out, err);
}

bool jb_helper_post(const jb_helper *helper, const void *message, size_t size, const int *fds,
                    size_t fd_count, int flags)
{
    struct iovec data = { (void *)message, size };
    return jb_channel_send(helper->control, (jb_channel_message){ &data, 1, (int *)fds, fd_count },
                           flags);
}

/* A program that left our messages unread causes one ECONNRESET, before its own can be read. */
bool jb_helper_hear(const jb_helper *helper, void *message, size_t size, int flags)
{
    ssize_t got = 0;
    do
        got = recv(helper->control, message, size, flags);
    while (got < 0 && (errno == EINTR || errno == ECONNRESET));
    if (got >= 0 && (size_t)got != size)
        errno = EPIPE;
    return got >= 0 && (size_t)got == size;
}

jb_status jb_helper_blame(const char *program, jb_error *err)
{
    return jb_fail(err, JB_E_UNSUPPORTED,
                   "%.300s %s: check that it is from the same build, and run it to see whether it "
                   "finds its libraries",
                   program, errno == EAGAIN ? "does not answer" : "ended before it was ready");
}

void jb_helper_reap(jb_helper *helper)
{
    jb_fd_drop(&helper->control);
    jb_child_signal(helper->process, SIGKILL);
    jb_child_reap(&helper->process);
}

int jb_helper_receive(void *message, size_t size, int fds[JB_HELPER_FDS_MAX])
{
    jb_channel_message wanted = { &(struct iovec){ message, size }, 1, fds, JB_HELPER_FDS_MAX };
    return jb_channel_receive(JB_HELPER_CONTROL_FD, &wanted, NULL) ? (int)wanted.fd_count : -1;
}
