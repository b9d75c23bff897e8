#include "engine/microvm/driver.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "engine/microvm/monitor.h"
#include "host/child.h"
#include "host/fd.h"

const jb_vm_driver *jb_vm_driver_of(jb_vm_kind kind)
{
    static const jb_vm_driver *const drivers[] = {
        [JB_VM_QEMU] = &jb_qemu_driver,
        [JB_VM_FIRECRACKER] = &jb_firecracker_driver,
    };
    return (size_t)kind < JB_COUNT(drivers) ? drivers[kind] : NULL;
}

jb_vm jb_vm_none(void)
{
    jb_vm vm = { .process = -1, .console = -1, .orders = -1 };
    for (int lane = 0; lane < JB_LANES; lane++)
        vm.lanes[lane] = -1;
    return vm;
}

/* Returns an errno, as the calls that it makes do. */
static int spawn(char *const *argv, char *const *environment, int console, const int *kept,
                 size_t kept_count, pid_t *pid)
{
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    bool short_of_memory =
        posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0) ||
        posix_spawn_file_actions_adddup2(&actions, console, STDOUT_FILENO) ||
        posix_spawn_file_actions_adddup2(&actions, console, STDERR_FILENO);
    for (size_t i = 0; i < kept_count; i++)
        short_of_memory |= posix_spawn_file_actions_adddup2(&actions, kept[i], kept[i]) != 0;
    int failure = short_of_memory
                      ? ENOMEM
                      : posix_spawn(pid, argv[0], &actions, &attributes, argv, environment);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return failure;
}

jb_status jb_vm_spawn(jb_arena *arena, jb_strings *argv, const char *const *environment,
                      int console, const int *kept, size_t kept_count, jb_vm *vm, jb_error *err)
{
    jb_strings_add(arena, argv, NULL);
    JB_TRY(jb_arena_check(arena, err));
    pid_t pid = 0;
    errno = spawn((char *const *)argv->items, (char *const *)environment, console, kept, kept_count,
                  &pid);
    if (errno)
        return jb_fail_errno(err, "cannot start the virtual machine's monitor");
    vm->pid = pid;
    vm->process = (int)syscall(SYS_pidfd_open, pid, 0);
    if (vm->process >= 0)
        return JB_OK;
    jb_status status = jb_fail_errno(err, "cannot watch the virtual machine's monitor");
    kill(pid, SIGKILL);
    waitpid(pid, NULL, 0);
    return status;
}

void jb_vm_drop(jb_vm *vm)
{
    jb_child_signal(vm->process, SIGKILL);
    jb_child_reap(&vm->process);
    jb_fd_drop(&vm->console);
    jb_fd_drop(&vm->orders);
    jb_fds_drop(vm->lanes, JB_LANES);
    vm->pid = 0;
}
