#include <signal.h>
#include <sys/wait.h>

#include "base/number.h"
#include "base/text.h"
#include "engine/microvm/control.h"
#include "engine/microvm/net.h"
#include "net/tell.h"
#include "supervisor/microvm.h"
#include "supervisor/parking.h"
#include "supervisor/parley.h"

/* A guest decides only on programs, so it can suggest no other option. */
static void take_denial(jb_arena *arena, jb_bytes body, void *denials)
{
    static const char *const options[] = { JB_WITHOUT "--allow-exec and --deny-exec",
                                           JB_WITHOUT "--allow-exec", JB_WITHOUT "--deny-exec",
                                           "--allow-exec", "--deny-write" };
    enum { TARGET, ID, ALLOW_WITH, VALUE, TEXTS };
    const char *texts[TEXTS];
    for (size_t i = 0; i < TEXTS; i++) {
        jb_bytes text = { 0 };
        if (!jb_text_split(&body, '\0', &text))
            return;
        texts[i] = jb_arena_text(arena, text);
    }
    jb_id id;
    if (*texts[ID] && !jb_id_parse(jb_str(texts[ID]), &id))
        return;
    for (size_t i = 0; i < JB_COUNT(options); i++)
        if (jb_starts_with(texts[ALLOW_WITH], options[i])) {
            jb_denials_add_program(denials, texts[TARGET], *texts[ID] ? texts[ID] : NULL,
                                   options[i], *texts[VALUE] ? texts[VALUE] : NULL);
            return;
        }
}

/* A unit can have any path explained by trying it, so the guest is believed as far as that. */
static void take_miss(jb_arena *arena, jb_bytes body, void *misses)
{
    jb_reader reader = { body };
    jb_guest_miss said;
    jb_bytes head;
    jb_error ignored;
    if (jb_read(&reader, sizeof said, &head, &ignored) != JB_OK)
        return;
    memcpy(&said, head.data, sizeof said);
    const char *path = jb_arena_text(arena, reader.rest);
    if (path[0] == '/' && said.kind <= JB_MISS_MKDIR && !(said.modes & ~(unsigned)JB_ALL_MODES))
        jb_misses_keep(misses, (jb_miss){ path, (jb_miss_kind)said.kind, said.modes, said.of_link,
                                          said.private, said.shown });
}

static jb_vm_report read_report(const jb_microvm *vm)
{
    jb_vm_report report = { 0 };
    if (pread(vm->exchange, &report, sizeof report, offsetof(jb_vm_exchange, report)) !=
        sizeof report)
        report = (jb_vm_report){ 0 };
    report.text[sizeof report.text - 1] = '\0';
    return report;
}

/* Gives `take` the messages of one kind that the monitor kept. */
static void take_kept(const jb_microvm *vm, const jb_vm_report *report, jb_say_kind wanted,
                      void (*take)(jb_arena *, jb_bytes, void *), void *into)
{
    uint64_t count =
        jb_min(report->denial_count, JB_VM_DENIALS_MAX) + jb_min(report->miss_count, JB_MISSES_MAX);
    if (lseek(vm->exchange, vm->denials_at, SEEK_SET) < 0)
        return;
    for (uint64_t i = 0; i < count; i++) {
        JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
        uint32_t kind = 0;
        jb_bytes body = { 0 };
        jb_error ignored;
        if (jb_lane_hear(&arena, vm->exchange, JB_VM_MESSAGE_MAX_BYTES, &kind, &body, &ignored) !=
            JB_OK)
            return;
        if (kind == wanted)
            take(&arena, body, into);
    }
}

void jb_microvm_explain(const jb_plan *plan, jb_misses *misses)
{
    jb_vm_report report = read_report(plan->monitor);
    take_kept(plan->monitor, &report, JB_SAY_MISS, take_miss, misses);
    misses->overflowed |= report.misses_overflowed != 0;
}

_Static_assert((int)JB_VM_PORTS_MAX == (int)JB_NET_PORTS_MAX, "each published port has its byte");

/* The broker cannot tell, since the monitor always listens. */
static void note_missed_clients(jb_arena *arena, const jb_ports *ports, const jb_vm_report *report,
                                jb_strings *notes)
{
    for (size_t i = 0; i < ports->count; i++)
        if (report->client_fates[i] == JB_CLIENT_MISSED)
            jb_strings_add(arena, notes, jb_arena_format(arena, JB_MISSED_NOTE, ports->items[i]));
}

static jb_outcome trap(jb_arena *arena, const char *text)
{
    return (jb_outcome){ .kind = JB_FAILED_TRAP, .trap = jb_text_printable_in(arena, text) };
}

static bool is_end(int32_t wait_status)
{
    return WIFEXITED(wait_status) || (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) < NSIG);
}

/* From S6 up what is sealed must be what the guest saw. */
static void agree_with_guest(jb_arena *arena, jb_parley *parley, const jb_vm_report *report,
                             const char *why, jb_run *run)
{
    if (!parley->ended || !report->ended) {
        parley->silence = run->tamper ? jb_arena_format(arena, "it was killed: %s", run->tamper)
                          : parley->overdue
                              ? "it was killed, since it did not end the unit when told"
                              : jb_text_printable_in(arena, why);
        return;
    }
    if (!run->output_broken)
        return;
    /* We hashed only what reached us before the reader went. */
    run->io.stdout_id = report->end.output_ids[0];
    run->io.stderr_id = report->end.output_ids[1];
    jb_strings_add(arena, &run->notes,
                   "the output's reader stopped early, so its attested ids are those of all that "
                   "the guest took from the unit");
}

jb_status jb_microvm_conclude(jb_arena *arena, const jb_plan *plan, jb_run *run, jb_error *err)
{
    const jb_microvm *vm = plan->monitor;
    jb_vm_report report = read_report(vm);
    const char *why = *report.text ? report.text : "the guest's monitor was ended";
    bool by_host = run->outcome.kind == JB_TERMINATED;
    struct stat info;
    bool unstarted = fstat(vm->exchange, &info) == 0 && info.st_nlink > 0;
    if (unstarted && by_host && plan->parley)
        return jb_fail(err, JB_E_DENIED,
                       "the run was ended (%s) before its guest had started the unit, so there is "
                       "nothing to vouch for: limits count the guest's start too",
                       jb_breach_names[run->outcome.breach]);
    if (unstarted && !by_host) {
        bool dropped = vm->guest.saved && !report.answered && unlink(vm->guest.saved) == 0;
        return jb_fail(err, JB_E_UNSUPPORTED, "%s%s", jb_text_printable_in(arena, why),
                       dropped ? ": it was a saved one, which has been dropped: run it again" : "");
    }
    if (vm->unsaved)
        jb_strings_add(arena, &run->notes,
                       jb_arena_format(arena, "the guest was booted, since none could be saved: %s",
                                       vm->unsaved));
    take_kept(vm, &report, JB_SAY_DENIAL, take_denial, &run->denials);
    note_missed_clients(arena, &plan->jail.inbound, &report, &run->notes);
    uint64_t limit_bytes = plan->admitted->grants.compute.memory_bytes;
    run->usage.peak_memory_bytes = jb_min(run->usage.peak_memory_bytes, limit_bytes);
    jb_outcome said = trap(arena, why);
    run->wait_status = run->cancel_signal ? run->cancel_signal : SIGKILL;
    if (report.ended && is_end(report.end.wait_status)) {
        run->wait_status = report.end.wait_status;
        run->usage.peak_memory_bytes = jb_min(report.end.peak_memory_bytes, limit_bytes);
        run->key_raised = report.end.key_raised;
        jb_breach breach = jb_guest_breach(&report.end);
        said = jb_outcome_of(breach == JB_BREACH_CANCELLED && !plan->parley ? JB_NO_BREACH : breach,
                             run->wait_status);
    } else if (report.ended) {
        said = trap(arena, "the guest reported an end that no process can have");
    }
    if (said.breach == JB_BREACH_TAMPER && !run->tamper)
        run->tamper = "it tried to load or remove kernel code";
    if (!by_host || said.breach == JB_BREACH_TAMPER)
        run->outcome = said;
    if (said.breach == JB_BREACH_CANCELLED && !by_host)
        run->cancel_signal = SIGPIPE; /* only a closed output cuts a unit short unknown to us */
    jb_parking_conclude(plan->parking, run);
    if (plan->parley)
        agree_with_guest(arena, plan->parley, &report, why, run);
    return JB_OK;
}
