#include "flow/replay.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>

#include "base/number.h"
#include "base/text.h"
#include "core/journal.h"
#include "host/file.h"
#include "supervisor/wasm.h"

/* What a replay may use beyond its run: this host may be slower, and holds the journal's reader. */
enum { SLOWDOWN = 50, EXTRA_MS = 60000, EXTRA_MIB = 64 };

static jb_status open_regular(const char *path, int *fd, struct stat *info, jb_error *err)
{
    *fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (*fd < 0 || fstat(*fd, info) < 0)
        return jb_fail_errno(err, "cannot be opened");
    return S_ISREG(info->st_mode) ? JB_OK : jb_fail(err, JB_E_MALFORMED, "is not a regular file");
}

static jb_status check_image(jb_id id, const jb_attestation *attested, jb_error *err)
{
    if (jb_id_equal(id, attested->image_id))
        return JB_OK;
    return jb_fail(err, JB_E_DENIED, "is not the module that ran: its id is %s, and image_id is %s",
                   jb_id_format(id).text, jb_id_format(attested->image_id).text);
}

static jb_status check_module(const char *path, const jb_attestation *attested, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = -1;
    struct stat info;
    jb_id id;
    JB_TRY(open_regular(path, &fd, &info, err));
    if ((uint64_t)info.st_size > JB_WASM_MAX_MODULE_MIB * JB_MIB)
        return jb_fail(err, JB_E_DENIED, "is not the module that ran: it is larger than %d MiB",
                       JB_WASM_MAX_MODULE_MIB);
    JB_TRY(jb_fd_id(fd, &id, err));
    return check_image(id, attested, err);
}

typedef struct {
    const jb_replay_request *request;
    int fd;
    uint64_t done_bytes, all_bytes;
} source;

static long read_source(void *context, uint8_t *out, size_t most)
{
    source *from = context;
    ssize_t got = pread(from->fd, out, most, (off_t)from->done_bytes);
    from->done_bytes += got < 0 ? 0 : (size_t)got;
    if (from->request->progress)
        from->request->progress(from->request->context, from->done_bytes, from->all_bytes);
    return got;
}

/* Checks the whole chain before anything runs, and tells the engine what it leads to. */
static jb_status survey(jb_arena *arena, const jb_replay_request *request, int *fd,
                        jb_wasm_journal *order, jb_replayed *out, jb_error *err)
{
    struct stat info;
    JB_TRY(open_regular(request->journal, fd, &info, err));
    source from = { request, *fd, 0, (uint64_t)info.st_size };
    jb_journal_reader *reader = jb_arena_array(arena, 1, sizeof *reader);
    JB_TRY(jb_arena_check(arena, err));
    reader->read = read_source;
    reader->context = &from;
    jb_journal_entry entry = { .kind = JB_JOURNAL_START };
    while (entry.kind != JB_JOURNAL_END) {
        out->differing_entry = reader->count + 1;
        JB_TRY(jb_journal_next(reader, &entry, err));
        if (entry.kind == JB_JOURNAL_START && !jb_id_equal(entry.id, request->claims->unit.unit_id))
            return jb_fail(err, JB_E_DENIED, "entry 1: it is the journal of another unit, %s",
                           jb_id_format(entry.id).text);
        if (entry.kind == JB_JOURNAL_CHECKPOINT) {
            out->checkpoints++;
            out->state = entry.id;
        }
    }
    out->differing_entry = 0;
    out->entries = reader->count;
    out->fuel = entry.fuel;
    memcpy(order->root, reader->hash.bytes, sizeof order->root);
    memcpy(order->output_bytes, entry.output_bytes, sizeof order->output_bytes);
    return JB_OK;
}

static jb_status check_journalled(const jb_attestation *attested, jb_error *err)
{
    if (attested->journalled)
        return JB_OK;
    return jb_fail(err, JB_E_DENIED, "the bundle attests no journal: its run had no --journal");
}

static bool has_root(const jb_wasm_journal *order, const jb_attestation *attested)
{
    return memcmp(order->root, attested->journal_root.bytes, sizeof order->root) == 0;
}

/* `found` says that `err` holds where the replay of this journal went wrong. */
static jb_status refuse_root(const jb_replay_request *request, bool found, jb_error *err)
{
    if (!found)
        jb_error_set(err, JB_E_DENIED, "it is of another run, or was changed and hashed anew");
    return jb_error_prefix(err, "%.300s does not have the attested journal_root", request->journal);
}

jb_status jb_replay_check_journal(jb_arena *arena, const jb_replay_request *request, jb_error *err)
{
    const jb_attestation *attested = &request->claims->attestation;
    JB_AUTO(jb_fd_drop) int journal = -1;
    jb_wasm_journal order = { 0 };
    JB_TRY(check_journalled(attested, err));
    JB_TRY_IN(survey(arena, request, &journal, &order, &(jb_replayed){ 0 }, err), err, "%.300s",
              request->journal);
    return has_root(&order, attested) ? JB_OK : refuse_root(request, false, err);
}

/* The module gets a processor, memory and its output, and nothing else. */
static jb_status plan_for(jb_arena *arena, const jb_replay_request *asked, jb_plan *plan,
                          jb_error *err)
{
    const jb_attestation *attested = &asked->claims->attestation;
    uint64_t memory_bytes = asked->claims->unit.grants.compute.memory_bytes;
    uint64_t wall_ms = jb_left(attested->finished_at_us, attested->started_at_us) / 1000;
    jb_request request = {
        .grants = { .compute = { .devices = 1U << JB_CPU | 1U << JB_SIMD,
                                 .energy_budget_uj = JB_INTEGER_MAX,
                                 .cpu_time_ms = SLOWDOWN * wall_ms + EXTRA_MS,
                                 .memory_bytes =
                                     jb_min(memory_bytes + EXTRA_MIB * JB_MIB, JB_INTEGER_MAX) },
                    .host.logging = true,
                    .isolation = jb_isolation_names[JB_S2] },
        .cwd = "/",
        .journalled = true,
    };
    char here[PATH_MAX] = "/";
    if (asked->module[0] != '/' && !getcwd(here, sizeof here))
        return jb_fail_errno(err, "cannot find the working directory");
    jb_resolved module;
    JB_TRY(jb_resolve(arena, here, asked->module, NULL, &module, err));
    jb_strings_add(arena, &request.argv, module.path);
    JB_TRY(jb_plan_make(arena, &request, plan, err));
    if (check_image(plan->admitted->unit.image_id, attested, err) == JB_OK)
        return JB_OK;
    jb_meter_close(plan->meter);
    return jb_error_prefix(err, "%.300s", asked->module);
}

static bool same_outcome(const jb_outcome *a, const jb_outcome *b)
{
    return a->kind == b->kind && a->number == b->number &&
           (a->kind != JB_FAILED_TRAP || strcmp(a->trap, b->trap) == 0);
}

/* A merged stream is replayed on stdout alone. */
static bool same_output(const jb_io *attested, const jb_io *replayed)
{
    return attested->kind == JB_IO_NONE ||
           (jb_id_equal(attested->stdout_id, replayed->stdout_id) &&
            (attested->kind == JB_IO_MERGED ||
             jb_id_equal(attested->stderr_id, replayed->stderr_id)));
}

static jb_status undecided(const jb_run *run, jb_error *err)
{
    const jb_outcome *outcome = &run->outcome;
    if (outcome->kind == JB_TERMINATED)
        return jb_fail(err, JB_E_SYSTEM, "the replay itself was stopped (%s)",
                       jb_breach_names[outcome->breach]);
    return jb_fail(err, JB_E_SYSTEM, "the replay itself was stopped (%s %" PRIu32 ")",
                   outcome->kind == JB_FAILED_SIGNAL ? "signal" : "status", outcome->number);
}

static jb_status judge(jb_arena *arena, const jb_attestation *attested, const jb_plan *plan,
                       const jb_run *run, jb_replayed *out, jb_error *err)
{
    const jb_wasm_report *report = &plan->wasm->report;
    const char *runtime = attested->mechanism.runtime;
    if (report->ending == JB_WASM_UNLOADED)
        return jb_fail(err, JB_E_SYSTEM, "the compiled module could not be loaded: try again");
    if (report->replay.verdict == JB_WASM_DIVERGED) {
        out->differing_entry = jb_min(report->replay.entry, out->entries);
        jb_error_set(err, JB_E_DENIED, "the replay diverges at entry %" PRIu64 ": %s",
                     out->differing_entry, jb_text_printable_in(arena, report->text));
        if (runtime && strcmp(runtime, plan->jail.runtime) != 0)
            jb_error_append(err, "it was recorded by %.100s, and this is %s, so try that version",
                            runtime, plan->jail.runtime);
        return JB_E_DENIED;
    }
    if (report->replay.verdict != JB_WASM_MATCHED || run->cancel_signal)
        return undecided(run, err);
    if (run->output_errno)
        return jb_fail(err, JB_E_SYSTEM, "the output could not be delivered: %s",
                       strerror(run->output_errno));
    if (!plan->wasm->replay->journal.cut_short && !same_outcome(&attested->outcome, &run->outcome))
        return jb_fail(err, JB_E_DENIED, "the replay ends with another outcome than is attested");
    if (!same_output(&attested->io, &run->io))
        return jb_fail(err, JB_E_DENIED, "the replay prints other output than is attested");
    return JB_OK;
}

static jb_status execute(jb_arena *arena, const jb_replay_request *request,
                         const jb_wasm_replay *replay, jb_replayed *out, jb_error *err)
{
    jb_plan plan;
    jb_run run;
    JB_TRY(plan_for(arena, request, &plan, err));
    plan.wasm->replay = replay;
    JB_TRY(jb_run_trial(arena, &plan, &run, err));
    return judge(arena, &request->claims->attestation, &plan, &run, out, err);
}

jb_status jb_replay(jb_arena *arena, const jb_replay_request *request, jb_replayed *out,
                    jb_error *err)
{
    const jb_attestation *attested = &request->claims->attestation;
    *out = (jb_replayed){ 0 };
    JB_TRY(check_journalled(attested, err));
    JB_TRY_IN(check_module(request->module, attested, err), err, "%.300s", request->module);
    jb_outcome_kind kind = attested->outcome.kind;
    jb_wasm_replay replay = {
        .journal = { .cut_short = kind == JB_TERMINATED || kind == JB_FAILED_SIGNAL,
                     .merged = attested->io.kind == JB_IO_MERGED },
        .memory_bytes = request->claims->unit.grants.compute.memory_bytes,
    };
    JB_AUTO(jb_fd_drop) int journal = -1;
    JB_TRY_IN(survey(arena, request, &journal, &replay.journal, out, err), err, "%.300s",
              request->journal);
    bool authentic = has_root(&replay.journal, attested);
    JB_AUTO(jb_fd_drop) int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (nowhere < 0)
        return jb_fail_errno(err, "cannot open /dev/null");
    replay.streams[0] = journal;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        replay.streams[fd] = request->prints && authentic ? fd : nowhere;
    /* Of a journal whose hashes were all made anew, only a replay can tell where it differs. */
    jb_status status = execute(arena, request, &replay, out, err);
    if (!authentic)
        return refuse_root(request, out->differing_entry != 0, err);
    return status == JB_E_DENIED ? jb_error_prefix(err, "the attestation is invalid (§8)") : status;
}
