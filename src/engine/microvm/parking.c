#include "engine/microvm/parking.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "base/number.h"
#include "engine/microvm/say.h"
#include "engine/microvm/servers.h"
#include "engine/microvm/vouching.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"

enum { READER_S = 10 };

static uint64_t in_seconds(uint32_t seconds)
{
    return jb_steady_us() + seconds * UINT64_C(1000000);
}

static jb_status read_image(jb_arena *arena, const jb_vm_task *task, jb_bytes image,
                            jb_vm_parking *parking, jb_error *err)
{
    jb_reader reader = { image };
    jb_bytes shape = { 0 };
    char workspace[PATH_MAX];
    if (!getcwd(workspace, sizeof workspace))
        return jb_fail_errno(err, "cannot find the workspace");
    JB_TRY(jb_read(&reader, sizeof parking->shape, &shape, err));
    memcpy(&parking->shape, shape.data, shape.len);
    JB_TRY(jb_vm_servers_new_files(arena, task, &parking->files, err));
    JB_TRY(jb_files_restore(parking->files, &reader, workspace, err));
    parking->machine.saved_at = image.len - reader.rest.len;
    return JB_OK;
}

static jb_status restore(jb_arena *arena, const jb_vm_task *task, jb_vm_parking *parking,
                         jb_error *err)
{
    struct stat info;
    JB_AUTO(jb_fd_drop) int fd = open(JB_VM_SAVED, O_RDONLY | O_CLOEXEC);
    void *image = fd < 0 || fstat(fd, &info) < 0
                      ? MAP_FAILED
                      : mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (image == MAP_FAILED)
        return jb_fail_errno(err, "cannot read the guest's memory");
    jb_fd_drop(&fd);
    jb_status status =
        read_image(arena, task, jb_bytes_of(image, (size_t)info.st_size), parking, err);
    munmap(image, (size_t)info.st_size);
    return status;
}

jb_status jb_vm_parking_open(jb_arena *arena, const jb_vm_task *task, jb_vm_parking *out,
                             jb_error *err)
{
    const jb_vm_exchange *shared = task->shared;
    *out = (jb_vm_parking){ -1, -1, -1, shared->machine, .patience_s = shared->patience_s };
    struct stat work;
    if (stat(task->work, &work) < 0)
        return jb_fail_errno(err, "cannot find %.300s", task->work);
    out->scratch = work.st_dev;
    if (shared->machine.wakes)
        JB_TRY(restore(arena, task, out, err));
    if (shared->machine.parks &&
        ((out->asks = jb_vm_fifo_open(arena, task, JB_VM_PARK_ASKS)) < 0 ||
         (out->news = jb_vm_fifo_open(arena, task, JB_VM_PARK_NEWS)) < 0 ||
         (out->image = jb_vm_fifo_open(arena, task, JB_VM_PARK_IMAGE)) < 0))
        return jb_fail_errno(err, "cannot reach the Supervisor");
    return JB_OK;
}

static jb_status refresh(const jb_vm *vm, jb_error *err)
{
    jb_guest_setting setting;
    memset(&setting, 0, sizeof setting);
    return jb_vm_say_setting(vm, &setting, err);
}

jb_status jb_vm_parking_wake(jb_vm_parking *parking, const jb_vm *vm, jb_error *err)
{
    uint8_t fence[JB_VM_FENCE_BYTES];
    uint8_t last[JB_VM_FENCE_BYTES] = { 0 };
    struct pollfd lane = { vm->lanes[JB_LANE_NET], POLLIN, 0 };
    if (getrandom(fence, sizeof fence, 0) != sizeof fence)
        return jb_fail_errno(err, "cannot draw random bytes");
    JB_TRY(refresh(vm, err));
    JB_TRY(jb_vm_say(vm, JB_SAY_WAKE, jb_bytes_of(fence, sizeof fence), err));
    while (memcmp(last, fence, sizeof fence) != 0) {
        memmove(last, last + 1, sizeof last - 1);
        if (poll(&lane, 1, (int)parking->patience_s * 1000) != 1 ||
            read(lane.fd, last + sizeof last - 1, 1) != 1)
            return jb_fail(err, JB_E_SYSTEM, "the guest did not wake");
    }
    return JB_OK;
}

static jb_status tell(const jb_vm_parking *parking, jb_park_news_kind kind, const char *text,
                      jb_error *err)
{
    jb_park_news news = { kind, jb_vm_shape_wants_terminal(&parking->shape), "" };
    snprintf(news.text, sizeof news.text, "%.*s", JB_VM_TEXT_BYTES - 1, text);
    return jb_fd_write(parking->news, jb_bytes_of(&news, sizeof news))
               ? JB_OK
               : jb_fail_errno(err, "cannot reach the Supervisor");
}

static bool hear_ask(const jb_vm_parking *parking, uint8_t wanted)
{
    uint8_t ask = 0;
    return read(parking->asks, &ask, 1) == 1 && ask == wanted;
}

jb_status jb_vm_parking_ask_leave(const jb_vm_parking *parking, jb_error *err)
{
    JB_TRY(tell(parking, JB_PARK_WAKING, "", err));
    return hear_ask(parking, JB_ASK_YES)
               ? JB_OK
               : jb_fail(err, JB_E_DENIED, "it was stopped before the unit went on");
}

static jb_status ask_to_stop(jb_vm_parking *parking, const jb_vm *vm, jb_error *err)
{
    parking->stage = JB_STOPPING;
    parking->ticket++;
    return jb_vm_say(vm, JB_SAY_PARK, jb_bytes_of(&parking->ticket, sizeof parking->ticket), err);
}

jb_status jb_vm_parking_begin(jb_vm_parking *parking, const jb_vm *vm, jb_error *err)
{
    parking->deadline_us = in_seconds(parking->patience_s);
    return hear_ask(parking, JB_ASK_TO_PARK) ? ask_to_stop(parking, vm, err) : JB_OK;
}

bool jb_vm_parking_hear(jb_vm_parking *parking, jb_bytes body)
{
    jb_guest_still still;
    if (!jb_say_body(body, &still, sizeof still))
        return false;
    if (parking->stage == JB_STOPPING && still.ticket == parking->ticket) {
        parking->stage = JB_STILL;
        parking->still = still;
        parking->deadline_us = in_seconds(READER_S);
    }
    return true;
}

static jb_status go_on(jb_vm_parking *parking, const jb_vm *vm, jb_error *err)
{
    parking->stage = JB_AWAKE;
    return jb_vm_say(vm, JB_SAY_GO, (jb_bytes){ 0 }, err);
}

/* A second answer shows that the agent has read all that it was told, so no message is cut in two.
 */
static jb_status empty_control(jb_vm_parking *parking, const jb_vm *vm, jb_error *err)
{
    JB_TRY(ask_to_stop(parking, vm, err));
    for (uint64_t deadline_us = in_seconds(parking->patience_s); parking->stage != JB_STILL;) {
        JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
        uint32_t kind = 0;
        jb_bytes body = { 0 };
        JB_TRY(jb_lane_hear(&arena, vm->lanes[JB_LANE_CONTROL], JB_VM_MESSAGE_MAX_BYTES, &kind,
                            &body, err));
        if (jb_steady_us() > deadline_us ||
            (kind != JB_SAY_PING && (kind != JB_SAY_STILL || !jb_vm_parking_hear(parking, body))))
            return jb_fail(err, JB_E_MALFORMED, "the guest did not stay still");
    }
    return JB_OK;
}

static jb_status save(const jb_vm_parking *parking, jb_vm *vm, jb_error *err)
{
    enum { SLOWEST_MIB_A_S = 4 };
    const jb_machine *machine = &parking->machine;
    jb_vm_shape shape = parking->shape;
    if (shape.streams[STDIN_FILENO] == JB_VIA_PIPE && !parking->still.reads_input)
        shape.streams[STDIN_FILENO] = JB_VIA_NOTHING;
    if (!jb_fd_write(parking->image, jb_bytes_of(&shape, sizeof shape)))
        return jb_fail_errno(err, "cannot reach the Supervisor");
    JB_TRY(
        jb_files_save(parking->files, parking->image, parking->scratch, machine->ram_bytes, err));
    uint32_t allowed_s =
        parking->patience_s + (uint32_t)(machine->ram_bytes / JB_MIB) / SLOWEST_MIB_A_S;
    return jb_vm_driver_of(machine->kind)->save(vm, parking->image, in_seconds(allowed_s), err);
}

jb_status jb_vm_parking_step(jb_vm_parking *parking, jb_vm *vm, const jb_vm_streams *streams,
                             bool *parked, jb_error *err)
{
    if (parking->stage == JB_AWAKE)
        return JB_OK;
    if (parking->stage == JB_STOPPING ||
        !jb_vm_streams_delivered(streams, &parking->still.so_far)) {
        if (jb_steady_us() < parking->deadline_us)
            return JB_OK;
        JB_TRY(tell(parking, JB_PARK_REFUSED,
                    jb_vm_streams_backed_up(streams) ? "nobody is reading its output"
                                                     : "its guest did not come to rest",
                    err));
        return go_on(parking, vm, err);
    }
    JB_TRY(empty_control(parking, vm, err));
    jb_error why;
    bool saved = save(parking, vm, &why) == JB_OK;
    JB_TRY(tell(parking, saved ? JB_PARK_SAVED : JB_PARK_REFUSED, saved ? "" : why.text, err));
    *parked = saved && hear_ask(parking, JB_ASK_YES);
    if (*parked)
        return JB_OK;
    JB_TRY(jb_vm_driver_of(parking->machine.kind)->go_on(vm, in_seconds(parking->patience_s), err));
    JB_TRY(refresh(vm, err));
    return go_on(parking, vm, err);
}
