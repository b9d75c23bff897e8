#include "broker/exec.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "base/path.h"
#include "host/executable.h"
#include "host/fd.h"
#include "host/file.h"

/* A program, and the scripts that the kernel follows on the way to it. */
enum { MAX_CHAIN = 6 };

/* These return O_PATH descriptors. */

static int open_in_task(const jb_trap *trap, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", trap->note.pid, name);
    return open(path, O_PATH | O_CLOEXEC);
}

static int open_descriptor(const jb_trap *trap, int fd)
{
    char name[24];
    snprintf(name, sizeof name, "fd/%d", fd);
    int handle = open_in_task(trap, name);
    if (handle >= 0 || errno != EACCES)
        return handle;
    /* A process that made itself undumpable has closed that folder to us. */
    JB_AUTO(jb_fd_drop) int process = (int)syscall(SYS_pidfd_open, trap->note.pid, 0);
    return (int)syscall(SYS_pidfd_getfd, process, fd, 0);
}

/* The jail's /proc has no "self" for us, so the usual ways through it are followed here. */
static int open_path(int root, const jb_trap *trap, int base, const char *path)
{
    const char *number = jb_path_below(path, "/proc/self/fd");
    number = number ? number : jb_path_below(path, "/dev/fd");
    uint64_t fd = 0;
    if (number && jb_decimal(jb_str(number), &fd) && fd <= INT_MAX)
        return open_descriptor(trap, (int)fd);
    if (strcmp(path, "/proc/self/exe") == 0)
        return open_in_task(trap, "exe");
    char whole[2 * PATH_MAX] = "";
    if (path[0] != '/' && !jb_trap_path_of(trap, base, whole, PATH_MAX))
        return -1;
    snprintf(whole + strlen(whole), PATH_MAX, "/%s", path);
    return jb_open_how(root, whole, O_PATH, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

static int open_called(int root, const jb_trap *trap)
{
    char path[PATH_MAX];
    int base = (int)jb_trap_argument(trap, 'd', (uint64_t)AT_FDCWD);
    if (!jb_trap_read_text(trap, 'p', path, sizeof path))
        return -1;
    if (*path)
        return open_path(root, trap, base, path);
    errno = ENOENT;
    return jb_trap_flags(trap) & AT_EMPTY_PATH ? open_descriptor(trap, base) : -1;
}

/* -1 unless the file is a script. */
static int open_interpreter(int root, const jb_trap *trap, const jb_code *code)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    jb_executable executable;
    jb_error ignored;
    if (jb_executable_read(&arena, code->fd, &executable, &ignored) != JB_OK ||
        !executable.argument)
        return -1;
    return open_path(root, trap, AT_FDCWD, executable.needs);
}

/* What the kernel does for any other program: from now on it cannot be written. */
static void seal(const jb_code *memfd)
{
    JB_AUTO(jb_fd_drop)
    int writable = open(jb_fd_link(memfd->fd).text, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    if (writable >= 0)
        fcntl(writable, F_ADD_SEALS, JB_CODE_SEALS);
}

/* The errno with which to fail the call, or zero. */
static int judge_exec(jb_programs *programs, int root, const jb_trap *trap)
{
    bool any = jb_exec_any(programs->policy->grants);
    JB_AUTO(jb_fd_drop) int handle = open_called(root, trap);
    /* A search of PATH tries names that are not there. */
    if (handle < 0 && (errno == ENOENT || errno == ENOTDIR))
        return any ? 0 : errno;
    if (handle < 0)
        return any || jb_programs_refuse_unseen(programs, "") ? 0 : EACCES;
    for (int link = 0; link < MAX_CHAIN && handle >= 0; link++) {
        JB_AUTO(jb_code_drop) jb_code code = JB_NO_CODE;
        bool opened = jb_code_open(handle, &code);
        if (!S_ISREG(code.info.st_mode) || !(code.info.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
            return EACCES;
        if (opened && jb_code_is_memfd(&code))
            seal(&code);
        if (!(opened ? jb_programs_may_run(programs, &code, false)
                     : jb_programs_refuse_unseen(programs, code.path)))
            return EACCES;
        jb_fd_drop(&handle);
        handle = open_interpreter(root, trap, &code);
    }
    return 0;
}

void jb_exec_serve(jb_programs *programs, int root, const jb_trap *trap)
{
    int refusal = judge_exec(programs, root, trap);
    if (refusal)
        jb_trap_answer(trap, refusal);
    else
        jb_trap_pass(trap);
}

static int judge_map(jb_programs *programs, const jb_trap *trap)
{
    JB_AUTO(jb_fd_drop) int handle = open_descriptor(trap, (int)jb_trap_argument(trap, 'd', 0));
    if (handle < 0 && (errno == ENOENT || errno == EBADF))
        return EBADF;
    JB_AUTO(jb_code_drop) jb_code code = JB_NO_CODE;
    if (jb_code_open(handle, &code))
        return jb_programs_may_map(programs, &code) ? 0 : EACCES;
    /* Of all that is not a file, the jail has only /dev/zero to map. */
    return errno == ENODEV || jb_programs_refuse_unseen(programs, code.path) ? 0 : EACCES;
}

static bool may_map(void *programs, const char *path, const jb_code *code)
{
    return code ? jb_programs_may_map(programs, code) : jb_programs_refuse_unseen(programs, path);
}

static int judge_protect(jb_programs *programs, int root, const jb_trap *trap)
{
    JB_AUTO(jb_fd_drop) int task = open_in_task(trap, "");
    JB_AUTO(jb_fd_drop) int handle = open_in_task(trap, "exe");
    JB_AUTO(jb_code_drop) jb_code program = JB_NO_CODE;
    uint64_t from = jb_trap_argument(trap, 'o', 0);
    jb_code_range range = {
        .root = root,
        .task = task,
        .from = from,
        .to = from + jb_min(jb_trap_argument(trap, 'v', 0), UINT64_MAX - from),
        .known = jb_code_open(handle, &program) ? &program : NULL,
        .pause = programs->ids.pause,
        .context = programs->ids.context,
    };
    return jb_code_check_mapped(&range, may_map, programs) ? 0 : EACCES;
}

void jb_exec_serve_mapping(jb_programs *programs, int root, const jb_trap *trap)
{
    int refusal = trap->call->kind == JB_CALL_MAP ? judge_map(programs, trap)
                                                  : judge_protect(programs, root, trap);
    if (refusal)
        jb_trap_answer(trap, refusal);
    else
        jb_trap_pass(trap);
}
