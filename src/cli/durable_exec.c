/* joulebox durable exec */
#include <unistd.h>

#include "cli/durable.h"
#include "cli/print.h"
#include "cli/run_options.h"
#include "cli/run_status.h"
#include "cli/usage.h"
#include "supervisor/signals.h"

enum { EXPLAIN, QUIET, OPTIONS, DENIALS_SHOWN = 5 };

static const jb_option options[OPTIONS] = {
    [EXPLAIN] = { "--explain", NULL, "List each denied access" },
    [QUIET] = { "--quiet", NULL, "Drop the summary line" },
};

static const jb_syntax syntax = {
    .usage = "durable exec NAME [OPTIONS] [--] PROGRAM [ARG...]",
    .about = "Runs a program in the run's /workspace, under its grants, and adds the evidence to\n"
             "its record. One exec waits for another. Streams and exit status are as in `run`.",
    .example = "  joulebox durable exec work -- make test",
    .options = options,
    .option_count = OPTIONS,
    .words_end_options = true,
};

static int exit_status(const jb_outcome *outcome, int cancel_signal)
{
    switch (outcome->kind) {
    case JB_COMPLETED:
        return 0;
    case JB_FAILED_EXIT:
        return (int)outcome->number;
    case JB_FAILED_SIGNAL:
        return JB_RUN_BY_SIGNAL + (int)outcome->number;
    case JB_FAILED_TRAP:
        return JB_RUN_BY_SIGNAL + SIGABRT;
    case JB_TERMINATED:
        break;
    }
    if (outcome->breach != JB_BREACH_CANCELLED)
        return JB_RUN_BREACH;
    return JB_RUN_BY_SIGNAL + (cancel_signal ? cancel_signal : SIGTERM);
}

static void say_result(jb_arena *arena, const jb_job_result *result, const char *ending,
                       bool explained, bool quiet)
{
    bool completed = result->outcome.kind == JB_COMPLETED;
    for (size_t i = 0; (!completed || explained) && i < result->notes.count; i++)
        jb_say("note: %s", result->notes.items[i]);
    for (size_t i = 0; !quiet && i < result->hints.count; i++)
        jb_say("hint, for a new run: %s", result->hints.items[i]);
    for (size_t i = 0; i < result->denial_count && (explained || (!quiet && i < DENIALS_SHOWN));
         i++)
        jb_say("denied %s: a new run could allow it (%s)", result->denials[i].target,
               result->denials[i].allow_with);
    if (!quiet || result->outcome.kind == JB_TERMINATED)
        jb_say("%s at %s in %s, %s (%s), attestation %s", ending, jb_tier_names[result->tier],
               jb_duration_text(arena, result->wall_us), jb_energy_text(arena, result->charged_uj),
               result->energy_basis, jb_id_format(result->attestation_id).text);
}

jb_status jb_durable_exec_request(const jb_durable *run, jb_request *out, jb_error *err)
{
    const jb_run_unit *unit = &run->record.unit;
    JB_TRY(jb_durable_request(run, out, err));
    if (!unit->has_manifest)
        return JB_OK;
    return jb_run_options_reenter(run->arena, run->setting.environment, unit->image, out, err);
}

/* Without `argv`, it is the suspended process that runs. */
static int execute(jb_arena *arena, const char *name, jb_strings argv, bool explained, bool quiet)
{
    static const int streams[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO };
    jb_error err;
    jb_request request;
    const jb_job_result *result = NULL;
    /* A signal cancels the exec, which is still recorded. */
    JB_AUTO(jb_signals_drop) jb_signals signals = { -1, -1 };
    if (jb_signals_open(&signals, &err) != JB_OK)
        return jb_say_error(&err, JB_RUN_REFUSED);
    JB_AUTO(jb_durable_drop)
    jb_durable run = jb_durable_named(arena, name, signals.cancels, jb_say);
    if (jb_durable_open(&run, argv.count ? JB_DURABLE_QUEUE : JB_DURABLE_HOLD, NULL, &err) !=
            JB_OK ||
        jb_durable_exec_request(&run, &request, &err) != JB_OK)
        return jb_say_error(&err, JB_RUN_REFUSED);
    request.argv = argv;
    request.explain = explained;
    jb_job_spec spec = {
        .request = &request, .input_fd = &streams[0], .out.fd = &streams[1], .err.fd = &streams[2]
    };
    jb_status status =
        (argv.count ? jb_durable_exec : jb_durable_go_on)(&run, &spec, &result, &err);
    if (!result)
        return jb_say_error(&err, JB_RUN_REFUSED);
    if (!result->started)
        return jb_say_error(&result->error, jb_run_refusal_status(result->status));
    bool suspended = jb_durable_has_process(&run) && result->outcome.breach == JB_BREACH_CANCELLED;
    if (result->report)
        say_result(arena, result,
                   suspended ? "suspended" : jb_outcome_text(arena, &result->outcome), explained,
                   quiet);
    if (jb_durable_has_process(&run) && !quiet)
        jb_say("`joulebox durable resume %s` lets it go on", name);
    if (status != JB_OK)
        jb_say("it ran, but is not yet in the record of %s: %s", name, err.text);
    if (result->status != JB_OK)
        jb_say("%s", result->error.text);
    if (status != JB_OK || result->status != JB_OK)
        return JB_RUN_NOT_STORED;
    int signal = jb_signals_take(signals.cancels);
    if (signal == SIGINT)
        jb_signals_interrupt(false);
    return exit_status(&result->outcome, suspended && !signal ? SIGTSTP : signal);
}

int jb_command_durable_go_on(jb_arena *arena, const char *name)
{
    return execute(arena, name, (jb_strings){ 0 }, false, false);
}

/* Options may stand before the name and after it. */
int jb_command_durable_exec(jb_arena *arena, char *const *argv)
{
    jb_args before;
    jb_args after;
    int status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 1, SIZE_MAX, &before, &status))
        return status ? JB_RUN_REFUSED : 0;
    while (argv[0] != before.words.items[0])
        argv++;
    if (!jb_usage_read(arena, &syntax, argv + 1, 1, SIZE_MAX, &after, &status))
        return status ? JB_RUN_REFUSED : 0;
    return execute(arena, argv[0], after.words,
                   jb_usage_has(&before, EXPLAIN) || jb_usage_has(&after, EXPLAIN),
                   jb_usage_has(&before, QUIET) || jb_usage_has(&after, QUIET));
}
