/* The Supervisor's side of a unit at S4: joulebox-unikernel runs in the jail, in place of the
 * program. engine/unikernel/protocol.h has what passes between them. */
#include <fcntl.h>

#include "base/append.h"
#include "base/path.h"
#include "base/text.h"
#include "engine/unikernel/protocol.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/helper.h"
#include "jail/refusal.h"
#include "supervisor/engine.h"

#define MONITOR_IN_JAIL "/dev/.monitor"

typedef struct {
    const char *program; /* as the host names it */
    struct stat program_info;
    const char *exchange_path;
    int exchange;
} monitor;

static jb_status plan_monitor(jb_arena *arena, const jb_request *request, jb_plan *plan,
                              jb_error *err)
{
    (void)request;
    monitor *state = plan->monitor = jb_arena_array(arena, 1, sizeof *state);
    JB_TRY(jb_arena_check(arena, err));
    state->exchange = -1;
    JB_TRY_IN(jb_engine_check_kvm(err), err, "tier S4 needs KVM");
    const char *program = NULL;
    jb_resolved found;
    if (jb_helper_find(arena, JB_UK_PROGRAM, "tier S4 needs", &program, err) != JB_OK)
        return jb_error_append(err, "it is built only on x86-64, with libc.a");
    JB_TRY(jb_resolve(arena, "/", program, NULL, &found, err));
    state->program = found.path;
    if (stat(found.path, &state->program_info) < 0)
        return jb_fail_errno(err, "cannot look at %.300s", found.path);
    return JB_OK;
}

/* The guest's variables are in the order. In the monitor's environment they would steer its C
 * library. */
static void plan_jail(jb_arena *arena, jb_plan *plan, jb_layout_request *layout)
{
    monitor *state = plan->monitor;
    jb_links_add(arena, &layout->tools, (jb_link){ MONITOR_IN_JAIL, state->program });
    jb_strings_add(arena, &layout->nodes, JB_UK_KVM);
    state->exchange_path = jb_path_join(arena, layout->home, "exchange");

    jb_jail_spec *jail = &plan->jail;
    jail->program = MONITOR_IN_JAIL;
    jail->image = state->program_info;
    jail->argv = jail->environment = (jb_strings){ 0 };
    jb_strings_add(arena, &jail->argv, JB_UK_PROGRAM);
    jb_strings_add(arena, &jail->argv, state->exchange_path);
    jail->max_processes = 0;
    jail->runtime = JB_UK_PROGRAM "/" JB_VERSION;
    jail->engine = jb_json_object(arena);
    jb_json_put(jail->engine, "hypervisor", jb_json_text(arena, "kvm"));
    jb_json_put(jail->engine, "calls", jb_json_uint(arena, JB_UK_CALLS_VERSION));
}

static jb_status hand_over(jb_arena *arena, const jb_plan *plan, const jb_jail *jail, jb_error *err)
{
    monitor *state = plan->monitor;
    const jb_admitted *admitted = plan->admitted;
    struct stat image = admitted->image_info;
    if (admitted->given_program &&
        fstatat(jail->setup.handles[JB_HANDLE_STAGE],
                jb_arena_format(arena, JB_STAGE_ROOT "%s", admitted->image), &image, 0) < 0)
        return jb_refuse_setup("look at", admitted->image, errno, err);
    jb_buffer text = jb_buffer_in(arena);
    jb_append_string(&text, admitted->program);
    jb_append_strings(&text, &admitted->unit.argv);
    jb_append_strings(&text, &admitted->environment);
    jb_bytes strings = { 0 };
    JB_TRY(jb_buffer_finish(&text, &strings, err));
    jb_uk_exchange exchange = { .order = {
                                    .protocol = JB_UK_PROTOCOL,
                                    .argument_count = (uint32_t)admitted->unit.argv.count,
                                    .variable_count = (uint32_t)admitted->environment.count,
                                    .text_bytes = (uint32_t)strings.len,
                                    .image_device = image.st_dev,
                                    .image_inode = image.st_ino,
                                    .image_changed_s = image.st_ctim.tv_sec,
                                    .image_changed_ns = image.st_ctim.tv_nsec,
                                } };
    JB_TRY(jb_engine_exchange(arena, jail, state->exchange_path, &state->exchange, err));
    if (!jb_fd_write(state->exchange, jb_bytes_of(&exchange, sizeof exchange)) ||
        !jb_fd_write(state->exchange, strings))
        return jb_refuse_setup("write", state->exchange_path, errno, err);
    return JB_OK;
}

static const char *text_of(jb_arena *arena, char *field, size_t size)
{
    field[size - 1] = '\0';
    return jb_text_printable_in(arena, field);
}

static const char *why_silent(jb_arena *arena, jb_outcome outcome)
{
    if (outcome.kind == JB_FAILED_SIGNAL)
        return jb_arena_format(arena, JB_UK_PROGRAM " was ended by signal %u", outcome.number);
    return JB_UK_PROGRAM " is damaged or of another version: install joulebox again";
}

/* The monitor unlinks the exchange just before the guest starts, and that cannot be undone. So one
 * that its guest has taken over can say how the unit failed, but not that it never ran. */
static jb_status conclude(jb_arena *arena, const jb_plan *plan, jb_run *run, jb_error *err)
{
    const monitor *state = plan->monitor;
    jb_uk_report report;
    struct stat info;
    if (pread(state->exchange, &report, sizeof report, offsetof(jb_uk_exchange, report)) !=
        sizeof report)
        report = (jb_uk_report){ 0 };
    const char *stopped = text_of(arena, report.stopped, sizeof report.stopped);
    const char *fault = text_of(arena, report.fault, sizeof report.fault);
    const char *absent = text_of(arena, report.absent, sizeof report.absent);
    if (run->outcome.kind != JB_TERMINATED && fstat(state->exchange, &info) == 0 && info.st_nlink)
        return jb_fail(err, JB_E_UNSUPPORTED, "tier S4 could not start the program: %s",
                       *stopped ? stopped : why_silent(arena, run->outcome));
    if (run->outcome.kind == JB_FAILED_EXIT && run->outcome.number == JB_UK_EXIT_STOPPED &&
        *stopped)
        run->outcome = (jb_outcome){ .kind = JB_FAILED_TRAP, .trap = stopped };
    if (run->outcome.kind == JB_FAILED_SIGNAL && *fault)
        jb_strings_add(arena, &run->notes,
                       jb_arena_format(arena, "the program faulted: %s", fault));
    if (*absent)
        jb_strings_add(arena, &run->notes,
                       jb_arena_format(arena,
                                       "tier S4 lacks system calls that the program made (%s), "
                                       "which failed with ENOSYS: if it needs them, use --tier S3",
                                       absent));
    return JB_OK;
}

static void close_exchange(const jb_plan *plan)
{
    monitor *state = plan->monitor;
    jb_fd_drop(&state->exchange);
}

const jb_engine jb_unikernel_engine = {
    .tier = JB_S4,
    .plan = plan_monitor,
    .plan_jail = plan_jail,
    .hand_over = hand_over,
    .conclude = conclude,
    .close = close_exchange,
};
