#include "engine/microvm/session.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/number.h"
#include "engine/microvm/apart.h"
#include "engine/microvm/claim.h"
#include "engine/microvm/console.h"
#include "engine/microvm/parking.h"
#include "engine/microvm/say.h"
#include "engine/microvm/servers.h"
#include "engine/microvm/signals.h"
#include "engine/microvm/streams.h"
#include "host/clock.h"

enum { TICK_US = 1000000 };

typedef enum { BOOTING, WARMING, PREPARING, RUNNING, DRAINING } phase;

typedef struct {
    jb_arena *arena;
    jb_vm_task *task;
    jb_vm *vm;
    jb_vm_report *report;
    phase phase;
    jb_vm_streams streams;
    jb_vm_parking parking;
    jb_vm_servers *threads;
    int control, signals, servers;
    bool network_ended;
    size_t miss_bytes;
    uint64_t next_tick_us;
    unsigned silent_ticks; /* not seconds, which also pass while the jail is held */
    jb_vm_console console;
} session;

static jb_status start_servers(session *s, jb_error *err)
{
    s->phase = s->task->shared->awaits_claim ? WARMING : PREPARING;
    /* What a guest hears before its run may be stale by then. */
    jb_files_let_cache(s->parking.files, s->phase != WARMING);
    if (!s->threads)
        JB_TRY(jb_vm_servers_start_files(s->arena, s->vm, s->parking.files, &s->threads,
                                         &s->servers, err));
    return s->phase == WARMING
               ? JB_OK
               : jb_vm_servers_start_network(s->arena, s->task, s->vm, s->threads, err);
}

static jb_status wake(session *s, jb_error *err)
{
    umask(0);
    JB_TRY(jb_vm_streams_rejoin(s->arena, s->vm, &s->parking.shape, &s->streams, err));
    s->phase = PREPARING;
    return jb_vm_parking_wake(&s->parking, s->vm, err);
}

static jb_status give_order(session *s, jb_error *err)
{
    if (s->phase == WARMING)
        JB_TRY(jb_vm_await_claim(s->task, err));
    jb_guest_setting setting;
    memset(&setting, 0, sizeof setting);
    setting.files = s->task->shared->files;
    setting.umask = s->task->shared->umask;
    umask(0); /* the guest's kernel applies it */
    s->report = &s->task->shared->report;
    s->report->answered = true;
    if (!s->task->shared->awaits_claim)
        JB_TRY(jb_vm_streams_open(s->arena, s->vm, &s->streams, &s->parking.shape, &setting, err));
    if (!s->threads)
        JB_TRY(jb_vm_servers_new_files(s->arena, s->task, &s->parking.files, err));
    JB_TRY(start_servers(s, err));
    JB_TRY(jb_vm_say_setting(s->vm, &setting, err));
    return jb_vm_say(s->vm, JB_SAY_ORDER, s->task->order, err);
}

static bool is_admitted_image(const jb_vm_task *task)
{
    struct stat info;
    const jb_vm_exchange *shared = task->shared;
    return !shared->image.known ||
           (stat(task->program, &info) == 0 && info.st_dev == shared->image.device &&
            info.st_ino == shared->image.inode &&
            info.st_ctim.tv_sec == shared->image.changed.tv_sec &&
            info.st_ctim.tv_nsec == shared->image.changed.tv_nsec);
}

static jb_status note_start(const jb_vm_task *task, jb_error *err)
{
    if (!is_admitted_image(task))
        return jb_fail(err, JB_E_DENIED, "%.300s changed after it was hashed: try again",
                       task->program);
    return unlink(task->path) < 0 ? jb_fail_errno(err, "cannot note the unit's start") : JB_OK;
}

/* A guest that wakes reaches no file until its image is spent. */
static jb_status let_go(session *s, jb_error *err)
{
    if (s->parking.machine.wakes) {
        JB_TRY(jb_vm_parking_ask_leave(&s->parking, err));
        JB_TRY(start_servers(s, err));
    } else {
        JB_TRY(note_start(s->task, err));
    }
    s->phase = RUNNING;
    JB_TRY(jb_vm_say(s->vm, JB_SAY_GO, (jb_bytes){ 0 }, err));
    return jb_vm_streams_follow(&s->streams) ? JB_OK : jb_fail_errno(err, "the guest has gone");
}

static void mirror_stop(const session *s, int32_t signal)
{
    bool asks = signal == SIGTTIN || signal == SIGTTOU;
    if (s->streams.terminal >= 0 && asks != s->streams.foreground)
        jb_vm_signals_stop(asks ? SIGTTIN : SIGTSTP);
}

static jb_status keep_denial(session *s, jb_bytes body, jb_error *err)
{
    if (s->report->denial_count == JB_VM_DENIALS_MAX)
        return JB_OK;
    if (!jb_lane_say(s->task->file, JB_SAY_DENIAL, body))
        return jb_fail_errno(err, "cannot keep a denial");
    s->report->denial_count++;
    return JB_OK;
}

static jb_status keep_miss(session *s, jb_bytes body, jb_error *err)
{
    s->miss_bytes += sizeof(jb_say_head) + body.len;
    s->report->misses_overflowed |= !body.len || s->miss_bytes > JB_VM_MISSES_MAX_MIB * JB_MIB;
    if (s->report->misses_overflowed)
        return JB_OK;
    if (!jb_lane_say(s->task->file, JB_SAY_MISS, body))
        return jb_fail_errno(err, "cannot keep a path for --explain");
    s->report->miss_count++;
    return JB_OK;
}

static void begin_draining(session *s)
{
    s->phase = DRAINING;
    jb_vm_streams_settle(&s->streams);
}

static jb_status hear(session *s, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    uint32_t kind = 0;
    jb_bytes body = { 0 };
    int32_t signal = 0;
    JB_TRY_IN(jb_lane_hear(&arena, s->control, JB_VM_MESSAGE_MAX_BYTES, &kind, &body, err), err,
              "the guest broke off");
    if (s->phase != DRAINING)
        s->silent_ticks = 0;
    if (kind == JB_SAY_PING)
        return s->phase == BOOTING ? give_order(s, err) : JB_OK;
    if (kind == JB_SAY_REFUSED)
        return jb_fail(err, JB_E_UNSUPPORTED, "in the guest: %.*s", (int)body.len, body.data);
    if (kind == JB_SAY_READY && s->phase == WARMING)
        return give_order(s, err);
    if (kind == JB_SAY_READY && s->phase == PREPARING)
        return let_go(s, err);
    if (kind == JB_SAY_DENIAL && s->phase == RUNNING)
        return keep_denial(s, body, err);
    if (kind == JB_SAY_MISS && s->phase == RUNNING)
        return keep_miss(s, body, err);
    if (kind == JB_SAY_TAKEN && jb_say_body(body, &s->streams.taken_bytes, sizeof(uint64_t)))
        return JB_OK;
    if (kind == JB_SAY_STILL && jb_vm_parking_hear(&s->parking, body))
        return JB_OK;
    if (kind == JB_SAY_STOPPED && s->phase == RUNNING && jb_say_body(body, &signal, sizeof signal))
        mirror_stop(s, signal);
    else if (kind == JB_SAY_ENDED && s->phase == RUNNING &&
             jb_say_body(body, &s->report->end, sizeof s->report->end))
        begin_draining(s);
    else
        return jb_fail(err, JB_E_MALFORMED, "the guest said what it should not (%u)", kind);
    return JB_OK;
}

static jb_status pass_signal(session *s, jb_error *err)
{
    int32_t signal = jb_vm_signals_take(s->signals);
    bool follows = signal == SIGWINCH || signal == SIGCONT;
    if (s->phase < RUNNING && signal && !follows)
        return jb_fail(err, JB_E_DENIED, "signal %d came before the unit had started", signal);
    if (s->phase != RUNNING || !signal)
        return JB_OK;
    if (follows && !jb_vm_streams_follow(&s->streams))
        return jb_fail_errno(err, "the guest does not listen");
    return signal == SIGWINCH
               ? JB_OK
               : jb_vm_say(s->vm, JB_SAY_SIGNAL, jb_bytes_of(&signal, sizeof signal), err);
}

static jb_status take_server_end(session *s, jb_error *err)
{
    jb_vm_server_end end;
    if (read(s->servers, &end, sizeof end) != sizeof end)
        return jb_fail_errno(err, "cannot hear the monitor's threads");
    s->network_ended |= end.network;
    if (end.status != JB_OK)
        *err = end.error;
    return end.status;
}

static jb_status tick(session *s, jb_error *err)
{
    uint64_t now_us = jb_steady_us();
    if (now_us < s->next_tick_us)
        return JB_OK;
    s->next_tick_us = now_us + TICK_US;
    bool excused = s->phase == DRAINING && jb_vm_streams_backed_up(&s->streams);
    s->silent_ticks = excused ? 0 : s->silent_ticks + 1;
    uint32_t patience_s = s->task->shared->patience_s;
    if (s->silent_ticks <= patience_s)
        return JB_OK;
    return jb_fail(err, JB_E_SYSTEM, "the guest %s %u s",
                   s->phase == BOOTING ? "did not boot in" : "was silent for", patience_s);
}

/* With its lane shut, the network's thread resets each connection. */
static jb_status park(session *s, bool asked, jb_error *err)
{
    bool parked = false;
    if (asked)
        JB_TRY(jb_vm_parking_begin(&s->parking, s->vm, err));
    JB_TRY(jb_vm_parking_step(&s->parking, s->vm, &s->streams, &parked, err));
    if (parked) {
        s->report->end = s->parking.still.so_far;
        shutdown(s->vm->lanes[JB_LANE_NET], SHUT_RDWR);
        begin_draining(s);
    }
    return JB_OK;
}

static jb_status attend(session *s, jb_error *err)
{
    enum { CONTROL = JB_VM_RELAYS, SIGNALS, SERVERS, CONSOLE, MONITOR, ASKS, WAITS };
    struct pollfd waits[WAITS] = {
        [CONTROL] = { s->control, POLLIN, 0 },
        [SIGNALS] = { s->signals, POLLIN, 0 },
        [SERVERS] = { s->servers, POLLIN, 0 },
        [CONSOLE] = { s->vm->console, POLLIN, 0 },
        [MONITOR] = { s->vm->process, POLLIN, 0 },
        [ASKS] = { s->phase == RUNNING ? s->parking.asks : -1, POLLIN, 0 },
    };
    jb_vm_streams_waits(&s->streams, waits);
    for (size_t i = 0; s->phase < RUNNING && i < JB_VM_RELAYS; i++)
        waits[i].fd = -1;
    if (poll(waits, WAITS, TICK_US / 1000) < 0)
        return errno == EINTR ? JB_OK : jb_fail_errno(err, "cannot wait for the guest");
    if (waits[CONSOLE].revents)
        jb_vm_console_read(&s->console, s->vm);
    if (waits[MONITOR].revents || (waits[CONTROL].revents & POLLHUP))
        return jb_fail(err, JB_E_SYSTEM, "the guest %s",
                       s->phase == BOOTING ? "did not boot" : "stopped");
    if (s->phase >= RUNNING)
        JB_TRY(jb_vm_streams_step(&s->streams, waits, err));
    if (waits[CONTROL].revents)
        JB_TRY(hear(s, err));
    if (waits[SIGNALS].revents)
        JB_TRY(pass_signal(s, err));
    if (waits[SERVERS].revents)
        JB_TRY(take_server_end(s, err));
    if (s->phase == RUNNING)
        JB_TRY(park(s, waits[ASKS].revents, err));
    return tick(s, err);
}

static bool is_over(const session *s)
{
    return s->phase == DRAINING && s->network_ended &&
           jb_vm_streams_delivered(&s->streams, &s->report->end);
}

jb_status jb_vm_session(jb_arena *arena, jb_vm_task *task, jb_vm *vm, jb_error *err)
{
    const jb_vm_exchange *shared = task->shared;
    uint64_t deadline_us = jb_steady_us() + (uint64_t)shared->patience_s * TICK_US;
    if (mkdir(task->work, 0700) < 0)
        return jb_fail_errno(err, "cannot make %.300s", task->work);
    jb_vm_parking parking;
    JB_TRY(jb_vm_parking_open(arena, task, &parking, err));
    const jb_machine *machine = &parking.machine;
    if (machine->wakes) /* the image is the unit's work, so the run is sealed from here on */
        JB_TRY(note_start(task, err));
    if ((machine->beside_image ? jb_vm_start_apart : jb_vm_driver_of(machine->kind)->start)(
            arena, machine, task->work, deadline_us, vm, err) != JB_OK)
        return jb_vm_console_explain(&(jb_vm_console){ 0 }, vm, err);
    session s = {
        .arena = arena,
        .task = task,
        .vm = vm,
        .report = &task->shared->report,
        .control = vm->lanes[JB_LANE_CONTROL],
        .signals = jb_vm_signals_open(),
        .servers = -1,
        .parking = parking,
    };
    struct timeval patience = { shared->patience_s, 0 };
    if (s.signals < 0 ||
        setsockopt(s.control, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) < 0 ||
        setsockopt(s.control, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) < 0)
        return jb_fail_errno(err, "cannot attend to the guest");
    jb_status status =
        machine->wakes ? wake(&s, err) : jb_vm_say(vm, JB_SAY_PING, (jb_bytes){ 0 }, err);
    while (status == JB_OK && !is_over(&s))
        status = attend(&s, err);
    return status == JB_E_SYSTEM ? jb_vm_console_explain(&s.console, vm, err) : status;
}
