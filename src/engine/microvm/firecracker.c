/* Firecracker, with no device but a serial console and a vsock. It is configured by one file, and
 * has no API socket. A guest's connection to port N becomes one to the Unix socket VSOCK_N. */
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/number.h"
#include "base/path.h"
#include "codec/json.h"
#include "engine/microvm/monitor.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"

/* Its keyboard controller can only reset the machine, and probing it for more takes long. */
#define KERNEL_LINE                                                                           \
    JB_VM_KERNEL_LINE " reboot=k i8042.noaux i8042.nomux i8042.dumbkbd " JB_VM_LANES_VARIABLE \
                      "=vsock"

enum { GUEST_CID = 3 };

typedef struct {
    int fds[JB_LANES];
} listeners;

static void drop_listeners(listeners *all)
{
    jb_fds_drop(all->fds, JB_LANES);
}

static jb_json *configuration(jb_arena *arena, const jb_machine *machine, const char *vsock)
{
    jb_json *root = jb_json_object(arena);
    jb_json *boot = jb_json_put(root, "boot-source", jb_json_object(arena));
    jb_json_put(boot, "kernel_image_path", jb_json_text(arena, JB_VM_KERNEL));
    jb_json_put(boot, "initrd_path", jb_json_text(arena, JB_VM_INITRD));
    jb_json_put(boot, "boot_args", jb_json_text(arena, KERNEL_LINE));
    jb_json *size = jb_json_put(root, "machine-config", jb_json_object(arena));
    jb_json_put(size, "vcpu_count", jb_json_uint(arena, machine->vcpus));
    jb_json_put(size, "mem_size_mib", jb_json_uint(arena, machine->ram_bytes / JB_MIB));
    jb_json *device = jb_json_put(root, "vsock", jb_json_object(arena));
    jb_json_put(device, "guest_cid", jb_json_uint(arena, GUEST_CID));
    jb_json_put(device, "uds_path", jb_json_text(arena, vsock));
    jb_json_put(root, "drives", jb_json_array(arena)); /* required, though empty */
    return root;
}

static jb_status write_file(jb_arena *arena, const char *path, const jb_json *value, jb_error *err)
{
    jb_bytes text;
    JB_TRY(jb_jcs(arena, value, &text, err));
    JB_AUTO(jb_fd_drop) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || !jb_fd_write(fd, text))
        return jb_fail_errno(err, "cannot write %.300s", path);
    return JB_OK;
}

static jb_status listen_at(const char *path, int *out, jb_error *err)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    if (strlen(path) >= sizeof address.sun_path)
        return jb_fail(err, JB_E_UNSUPPORTED, "%.300s is too long for a socket's name", path);
    memcpy(address.sun_path, path, strlen(path));
    JB_AUTO(jb_fd_drop) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || listen(fd, 1) < 0)
        return jb_fail_errno(err, "cannot listen at %.300s", path);
    *out = jb_fd_take(&fd);
    return JB_OK;
}

static jb_status spawn(jb_arena *arena, const char *file, jb_vm *vm, jb_error *err)
{
    static const char *const environment[] = { NULL };
    /* Its releases are static, and the jail shows a loader only for a build that is not. */
    static const char *const loader[] = { JB_VM_LOADER, "--inhibit-cache", "--library-path",
                                          JB_VM_LIBRARIES };
    /* Without a log, its last line is the guest's or the cause of its failure. */
    const char *words[] = { (JB_VM_MONITOR), "--no-api", "--level", "Off", "--config-file", file };
    jb_strings argv = { 0 };
    size_t loader_words = access(JB_VM_LOADER, F_OK) == 0 ? JB_COUNT(loader) : 0;
    for (size_t i = 0; i < loader_words; i++)
        jb_strings_add(arena, &argv, loader[i]);
    for (size_t i = 0; i < JB_COUNT(words); i++)
        jb_strings_add(arena, &argv, words[i]);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return jb_fail_errno(err, "cannot make the guest's console");
    vm->console = ends[0];
    JB_AUTO(jb_fd_drop) int console = ends[1];
    return jb_vm_spawn(arena, &argv, environment, console, NULL, 0, vm, err);
}

static jb_status accept_lane(int listener, int lane, uint64_t deadline_us, jb_vm *vm, jb_error *err)
{
    struct pollfd waits[] = { { listener, POLLIN, 0 }, { vm->process, POLLIN, 0 } };
    while (!waits[0].revents) {
        uint64_t left_ms = jb_left(deadline_us, jb_steady_us()) / 1000;
        if (waits[1].revents || !left_ms)
            return jb_fail(err, JB_E_SYSTEM, "the guest did not boot%s",
                           waits[1].revents ? "" : " in time");
        if (poll(waits, JB_COUNT(waits), (int)left_ms) < 0 && errno != EINTR)
            return jb_fail_errno(err, "cannot wait for the guest");
    }
    vm->lanes[lane] = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    return vm->lanes[lane] < 0 ? jb_fail_errno(err, "cannot accept a lane") : JB_OK;
}

/* Nothing listens once this returns, so the agent's connections are the only ones ever made. */
static jb_status start(jb_arena *arena, const jb_machine *machine, const char *work,
                       uint64_t deadline_us, jb_vm *vm, jb_error *err)
{
    *vm = jb_vm_none();
    const char *vsock = jb_path_join(arena, work, "vsock");
    const char *file = jb_path_join(arena, work, "machine.json");
    JB_TRY(write_file(arena, file, configuration(arena, machine, vsock), err));
    JB_AUTO(drop_listeners) listeners all;
    memset(&all, -1, sizeof all);
    for (int lane = 0; lane < JB_LANES; lane++)
        JB_TRY(listen_at(jb_arena_format(arena, "%s_%d", vsock, JB_VM_FIRST_PORT + lane),
                         &all.fds[lane], err));
    JB_TRY(spawn(arena, file, vm, err));
    for (int lane = 0; lane < JB_LANES; lane++)
        JB_TRY(accept_lane(all.fds[lane], lane, deadline_us, vm, err));
    return JB_OK;
}

const jb_vm_driver jb_firecracker_driver = { .start = start };
