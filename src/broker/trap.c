#include "broker/trap.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "host/fd.h"
#include "host/file.h"

bool jb_trap_receive(int listener, const jb_absence *absence, jb_trap *out)
{
    *out = (jb_trap){ .listener = listener, .absence = absence };
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &out->note) < 0)
        return false;
    out->call = jb_call_find(out->note.data.nr);
    if (!out->call)
        jb_trap_answer(out, ENOSYS);
    return out->call != NULL;
}

uint64_t jb_trap_argument(const jb_trap *trap, char letter, uint64_t otherwise)
{
    int index = jb_call_argument(trap->call, letter);
    return index < 0 ? otherwise : trap->note.data.args[index];
}

int jb_trap_flags(const jb_trap *trap)
{
    return (int)((uint32_t)jb_trap_argument(trap, 'f', 0) | trap->call->flags);
}

/* While the call still waits, its pid has not passed to another process. */
static bool still_waits(const jb_trap *trap)
{
    return ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &trap->note.id) == 0;
}

static ssize_t read_up_to(const jb_trap *trap, char letter, void *out, size_t size)
{
    struct iovec here = { out, size };
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): an address in the unit, never followed here */
    struct iovec there = { (void *)(uintptr_t)jb_trap_argument(trap, letter, 0), size };
    ssize_t got = process_vm_readv((pid_t)trap->note.pid, &here, 1, &there, 1, 0);
    return got >= 0 && still_waits(trap) ? got : -1;
}

bool jb_trap_read(const jb_trap *trap, char letter, void *out, size_t size)
{
    errno = EFAULT;
    return read_up_to(trap, letter, out, size) == (ssize_t)size;
}

bool jb_trap_read_text(const jb_trap *trap, char letter, char *out, size_t size)
{
    enum { USUAL = 256 };
    ssize_t got = read_up_to(trap, letter, out, size < USUAL ? size : USUAL);
    if (got == USUAL && !memchr(out, 0, USUAL))
        got = read_up_to(trap, letter, out, size);
    if (got < 0)
        return false;
    errno = (size_t)got == size ? ENAMETOOLONG : EFAULT;
    return memchr(out, 0, (size_t)got) != NULL;
}

static const char *proc_path(const jb_trap *trap, const char *name, char path[64])
{
    snprintf(path, 64, "/proc/%u/%s", trap->note.pid, name);
    return path;
}

bool jb_trap_write(const jb_trap *trap, char letter, const void *data, size_t size)
{
    char path[64];
    JB_AUTO(jb_fd_drop) int memory = open(proc_path(trap, "mem", path), O_WRONLY | O_CLOEXEC);
    bool written =
        memory >= 0 && still_waits(trap) &&
        pwrite(memory, data, size, (off_t)jb_trap_argument(trap, letter, 0)) == (ssize_t)size;
    errno = EFAULT;
    return written;
}

/* The start of a file in the caller's folder of /proc, or "". */
static void peek(const jb_trap *trap, const char *name, char *out, size_t size)
{
    char path[64];
    jb_file_peek(AT_FDCWD, proc_path(trap, name, path), out, size);
}

enum { WHOLE_STATUS = 32768 }; /* it lists the groups */

/* The last number on a line of the caller's status, which is the one for its own namespace. */
static uint64_t status_number(const char *status, const char *label, int base, uint64_t otherwise)
{
    const char *line = strstr(status, label);
    const char *end = line ? strchr(line + 1, '\n') : NULL;
    const char *last = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;
    return last ? strtoull(last, NULL, base) : otherwise;
}

/* Before Linux 6.9 only the first thread of a process has a pidfd. */
static int open_caller(const jb_trap *trap)
{
    enum { ANY_THREAD = O_EXCL };
    int pidfd = (int)syscall(SYS_pidfd_open, trap->note.pid, ANY_THREAD);
    if (pidfd >= 0 || (pidfd = (int)syscall(SYS_pidfd_open, trap->note.pid, 0)) >= 0)
        return pidfd;
    char status[256];
    uint64_t first = 0;
    peek(trap, "status", status, sizeof status);
    return jb_field_number(status, "Tgid:", &first) ? (int)syscall(SYS_pidfd_open, first, 0) : -1;
}

static int copy_descriptor(const jb_trap *trap, int fd)
{
    JB_AUTO(jb_fd_drop) int caller = open_caller(trap);
    if (caller < 0 || !still_waits(trap))
        return -1;
    return (int)syscall(SYS_pidfd_getfd, caller, fd, 0);
}

int jb_trap_take_descriptor(const jb_trap *trap, char letter)
{
    return copy_descriptor(trap, (int)jb_trap_argument(trap, letter, 0));
}

mode_t jb_trap_umask(const jb_trap *trap)
{
    char status[256];
    peek(trap, "status", status, sizeof status);
    return (mode_t)status_number(status, "\nUmask:", 8, 0077);
}

jb_trap_ids jb_trap_ids_inside(const jb_trap *trap)
{
    char status[WHOLE_STATUS];
    peek(trap, "status", status, sizeof status);
    return (jb_trap_ids){ (int)status_number(status, "\nNStgid:", 10, 0),
                          (int)status_number(status, "\nNSpid:", 10, 0) };
}

/* A signal for the whole process goes to its first thread, unless that blocks it. */
bool jb_trap_is_signalled(const jb_trap *trap)
{
    char status[WHOLE_STATUS];
    peek(trap, "status", status, sizeof status);
    uint64_t pending = status_number(status, "\nSigPnd:", 16, 0);
    if (status_number(status, "\nTgid:", 10, 0) == trap->note.pid)
        pending |= status_number(status, "\nShdPnd:", 16, 0);
    return pending & ~status_number(status, "\nSigBlk:", 16, 0);
}

int jb_trap_terminal(const jb_trap *trap)
{
    enum { FIELDS_AFTER_NAME = 5, TERMINALS_MAJOR = 136 };
    char line[256];
    peek(trap, "stat", line, sizeof line);
    const char *at = strrchr(line, ')');
    for (int field = 0; at && field < FIELDS_AFTER_NAME; field++)
        at = strchr(at + 1, ' ');
    dev_t device = at ? strtoul(at, NULL, 10) : 0;
    return major(device) == TERMINALS_MAJOR ? (int)minor(device) : -1;
}

int jb_trap_hold(const jb_trap *trap, int fd)
{
    char path[64];
    if (fd != AT_FDCWD)
        return copy_descriptor(trap, fd);
    JB_AUTO(jb_fd_drop) int folder = open(proc_path(trap, "cwd", path), O_PATH | O_CLOEXEC);
    return folder >= 0 && still_waits(trap) ? jb_fd_take(&folder) : -1;
}

bool jb_trap_read_link(const jb_trap *trap, const char *name, char *out, size_t size)
{
    char path[64];
    ssize_t len = readlink(proc_path(trap, name, path), out, size - 1);
    out[len < 0 ? 0 : len] = '\0';
    return len > 0;
}

bool jb_trap_path_of(const jb_trap *trap, int fd, char *out, size_t size)
{
    char name[32] = "cwd";
    if (fd != AT_FDCWD)
        snprintf(name, sizeof name, "fd/%d", fd);
    if (jb_trap_read_link(trap, name, out, size))
        return true;
    /* A caller that is not dumpable has its descriptors in a folder of root's. */
    JB_AUTO(jb_fd_drop) int copy = jb_trap_hold(trap, fd);
    return copy >= 0 && jb_fd_path(copy, out, size);
}

/* It fails only when the caller has gone, and then nobody needs it. */
static void respond(const jb_trap *trap, struct seccomp_notif_resp response)
{
    response.id = trap->note.id;
    ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

void jb_trap_pass(const jb_trap *trap)
{
    if (trap->next.serve)
        trap->next.serve(trap->next.context, trap);
    else
        respond(trap, (struct seccomp_notif_resp){ .flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE });
}

void jb_trap_answer(const jb_trap *trap, int os_errno)
{
    respond(trap, (struct seccomp_notif_resp){ .error = -os_errno });
}

void jb_trap_return(const jb_trap *trap, int64_t value)
{
    respond(trap, (struct seccomp_notif_resp){ .val = value });
}

static int install(const jb_trap *trap, int fd, bool close_on_exec, uint32_t flags)
{
    struct seccomp_notif_addfd gift = {
        .id = trap->note.id,
        .flags = flags,
        .srcfd = (uint32_t)fd,
        .newfd_flags = close_on_exec ? O_CLOEXEC : 0,
    };
    if (!trap->absence->begin(trap->absence->context))
        return -1;
    int installed = ioctl(trap->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &gift);
    trap->absence->end(trap->absence->context);
    return installed;
}

static void answer_with(const jb_trap *trap, int installed)
{
    if (installed < 0)
        jb_trap_answer(trap, errno);
    else
        jb_trap_return(trap, installed);
}

void jb_trap_give(const jb_trap *trap, int fd, bool close_on_exec)
{
    answer_with(trap, install(trap, fd, close_on_exec, 0));
}

/* While our copy is open for writing, the file cannot be executed, so that one is closed before the
 * caller goes on. One for reading is sent with the answer, where the kernel can (Linux 5.14). */
void jb_trap_give_opened(const jb_trap *trap, int fd, int open_flags)
{
    bool reads = (open_flags & O_ACCMODE) == O_RDONLY;
    bool sent = reads && install(trap, fd, open_flags & O_CLOEXEC, SECCOMP_ADDFD_FLAG_SEND) >= 0;
    int installed = sent ? 0 : install(trap, fd, open_flags & O_CLOEXEC, 0);
    jb_fd_drop(&fd);
    if (!sent)
        answer_with(trap, installed);
}
