#include "engine/microvm/qemu_state.h"

#include <fcntl.h>
#include <poll.h>

#include "base/number.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/helper.h"

enum { PIPE_BYTES = 1 << 20, LINE_BYTES = 1024 };

static jb_status await(int fd, uint64_t deadline_us, jb_error *err)
{
    int left_ms = (int)(jb_left(deadline_us, jb_steady_us()) / 1000);
    return poll(&(struct pollfd){ fd, POLLIN, 0 }, 1, left_ms) == 1
               ? JB_OK
               : jb_fail(err, JB_E_SYSTEM, "QEMU does not answer");
}

/* Every version can migrate to a pipe, and not to a file. */
static jb_status pour(int pipe, int file, uint64_t deadline_us, jb_error *err)
{
    fcntl(pipe, F_SETPIPE_SZ, PIPE_BYTES); /* only for speed */
    for (ssize_t moved = 1; moved != 0;) {
        JB_TRY(await(pipe, deadline_us, err));
        moved = splice(pipe, NULL, file, NULL, PIPE_BYTES, 0);
        if (moved < 0)
            return jb_fail_errno(err, "cannot keep the guest's state");
    }
    return JB_OK;
}

/* Keeps the start of a long one. */
static jb_status read_line(const jb_vm *vm, uint64_t deadline_us, char line[LINE_BYTES],
                           jb_error *err)
{
    size_t len = 0;
    for (char next = 0; next != '\n';) {
        JB_TRY(await(vm->orders, deadline_us, err));
        if (read(vm->orders, &next, 1) != 1)
            return jb_fail(err, JB_E_SYSTEM, "QEMU no longer takes orders");
        if (len < LINE_BYTES - 1 && next != '\r' && next != '\n')
            line[len++] = next;
    }
    line[len] = '\0';
    return JB_OK;
}

/* Sends `command`, with `fd` unless that is -1, and waits past any events for the reply. */
static jb_status order(const jb_vm *vm, const char *command, int fd, uint64_t deadline_us,
                       char reply[LINE_BYTES], jb_error *err)
{
    if (!jb_helper_post(&(jb_helper){ .control = vm->orders }, command, strlen(command), &fd,
                        fd >= 0, 0))
        return jb_fail_errno(err, "QEMU no longer takes orders");
    do {
        JB_TRY(read_line(vm, deadline_us, reply, err));
        if (jb_starts_with(reply, "{\"error\""))
            return jb_fail(err, JB_E_UNSUPPORTED, "QEMU says %.300s", reply);
    } while (!jb_starts_with(reply, "{\"return\""));
    return JB_OK;
}

jb_status jb_qemu_state_save(jb_vm *vm, int file, uint64_t deadline_us, jb_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return jb_fail_errno(err, "cannot make a pipe");
    JB_AUTO(jb_fd_drop) int ours = ends[0];
    JB_AUTO(jb_fd_drop) int theirs = ends[1];
    const struct {
        const char *command;
        int fd;
    } steps[] = {
        { "{'execute':'qmp_capabilities'}", -1 },
        { "{'execute':'migrate-set-parameters','arguments':{'max-bandwidth':1000000000000}}", -1 },
        { "{'execute':'stop'}", -1 },
        { "{'execute':'getfd','arguments':{'fdname':'state'}}", theirs },
        { "{'execute':'migrate','arguments':{'uri':'fd:state'}}", -1 },
    };
    char reply[LINE_BYTES];
    for (size_t i = vm->greeted; i < JB_COUNT(steps); i++) {
        JB_TRY(order(vm, steps[i].command, steps[i].fd, deadline_us, reply, err));
        vm->greeted = true;
    }
    jb_fd_drop(&theirs);
    JB_TRY(pour(ours, file, deadline_us, err));
    JB_TRY(order(vm, "{'execute':'query-migrate'}", -1, deadline_us, reply, err));
    return strstr(reply, "\"completed\"")
               ? JB_OK
               : jb_fail(err, JB_E_UNSUPPORTED, "QEMU says %.300s", reply);
}

jb_status jb_qemu_state_go_on(jb_vm *vm, uint64_t deadline_us, jb_error *err)
{
    char reply[LINE_BYTES];
    return vm->greeted ? order(vm, "{'execute':'cont'}", -1, deadline_us, reply, err) : JB_OK;
}
