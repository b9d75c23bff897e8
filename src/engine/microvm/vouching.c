#include "engine/microvm/vouching.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/number.h"
#include "engine/microvm/control.h"
#include "host/fd.h"
#include "host/file.h"

int jb_vm_fifo_open(jb_arena *arena, const jb_vm_task *task, const char *ending)
{
    const char *path = jb_arena_format(arena, "%s%s", task->path, ending);
    JB_AUTO(jb_fd_drop) int fd = open(path, O_RDWR | O_CLOEXEC);
    return fd >= 0 && unlink(path) == 0 ? jb_fd_take(&fd) : -1;
}

jb_status jb_vm_fifos_open(jb_arena *arena, const jb_vm_task *task, jb_vm_fifos *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int asks = jb_vm_fifo_open(arena, task, JB_VM_ASKS);
    int answers = asks < 0 ? -1 : jb_vm_fifo_open(arena, task, JB_VM_ANSWERS);
    if (answers < 0)
        return jb_fail_errno(err, "cannot reach the Supervisor");
    *out = (jb_vm_fifos){ jb_fd_take(&asks), answers };
    return JB_OK;
}

/* `quoter` takes what is meant for QEMU, and not for the guest; or is -1. */
static bool pass_message(int from, int to, int quoter)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    uint32_t kind = 0;
    jb_bytes body = { 0 };
    jb_error ignored;
    if (jb_lane_hear(&arena, from, JB_VM_EVIDENCE_MAX_BYTES, &kind, &body, &ignored) != JB_OK)
        return false;
    if (kind == JB_SAY_QUOTING)
        return jb_fd_write(quoter, body);
    return kind == JB_SAY_PING || jb_lane_say(to, (jb_say_kind)kind, body);
}

static bool pass_quoting(int quoter, int to)
{
    uint8_t bytes[JB_VM_QUOTING_MAX_BYTES];
    ssize_t got = read(quoter, bytes, sizeof bytes);
    return got > 0 && jb_lane_say(to, JB_SAY_QUOTING, jb_bytes_of(bytes, (size_t)got));
}

void jb_vm_vouching_relay(const jb_vm *vm, jb_vm_fifos fifos)
{
    enum { ASKS, CONTROL, QUOTER, WAITS };
    int control = vm->lanes[JB_LANE_CONTROL];
    struct pollfd waits[WAITS] = {
        [ASKS] = { fifos.asks, POLLIN, 0 },
        [CONTROL] = { control, POLLIN, 0 },
        [QUOTER] = { vm->orders, POLLIN, 0 },
    };
    shutdown(vm->lanes[JB_LANE_FILES], SHUT_RDWR);
    if (!jb_lane_say(fifos.answers, JB_SAY_ENDED, (jb_bytes){ 0 }))
        return;
    for (;;) {
        if (poll(waits, WAITS, -1) < 0) {
            if (errno == EINTR)
                continue;
            return;
        }
        if ((waits[ASKS].revents && !pass_message(fifos.asks, control, vm->orders)) ||
            (waits[CONTROL].revents && !pass_message(control, fifos.answers, -1)))
            return;
        /* QEMU hangs up once it has its quote. */
        if (waits[QUOTER].revents && !pass_quoting(vm->orders, fifos.answers))
            waits[QUOTER].fd = -1;
    }
}
