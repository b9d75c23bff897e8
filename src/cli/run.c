/* joulebox run */
#include "supervisor/run.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/embedded.h"
#include "cli/output_file.h"
#include "cli/print.h"
#include "cli/run_options.h"
#include "cli/run_status.h"
#include "cli/run_summary.h"
#include "flow/pool/pool.h"
#include "supervisor/core.h"
#include "supervisor/evidence.h"
#include "supervisor/recorder.h"
#include "supervisor/signals.h"

static int refuse(const jb_error *err)
{
    return jb_say_error(err, jb_run_refusal_status(err->status));
}

static int exit_status(const jb_run *run)
{
    int status = run->wait_status;
    if (run->outcome.kind != JB_TERMINATED)
        return WIFSIGNALED(status) ? JB_RUN_BY_SIGNAL + WTERMSIG(status) : WEXITSTATUS(status);
    if (run->outcome.breach != JB_BREACH_CANCELLED)
        return JB_RUN_BREACH;
    /* However well it cleaned up, a cancelled job did not succeed. */
    return WIFEXITED(status) && WEXITSTATUS(status) ? WEXITSTATUS(status)
                                                    : JB_RUN_BY_SIGNAL + run->cancel_signal;
}

static jb_status write_report(jb_arena *arena, const jb_plan *plan, const jb_run *run,
                              const jb_output_file *file, jb_error *err)
{
    jb_bytes report = { 0 };
    if (file->path)
        JB_TRY(jb_jcs(arena, jb_report_json(arena, plan, run), &report, err));
    return jb_output_file_write(arena, file, report, err);
}

/* Each is tried whatever became of the others, so that the evidence survives somewhere. */
static bool write_files(jb_arena *arena, const jb_plan *plan, const jb_run *run,
                        const jb_output_file *bundle, const jb_output_file *report)
{
    jb_error err;
    int failed = 0;
    if (jb_output_file_write(arena, bundle, run->bundle, &err) != JB_OK)
        failed = jb_say_error(&err, 1);
    if (write_report(arena, plan, run, report, &err) != JB_OK)
        failed = jb_say_error(&err, 1);
    return !failed;
}

static bool save_grants(jb_arena *arena, const jb_request *request, const jb_plan *plan,
                        const jb_run *run, const jb_output_file *file)
{
    jb_error err;
    jb_bytes text = { 0 };
    if (!file->path || (jb_explain_grants(arena, plan->admitted, request->grants_program,
                                          &run->needs, &run->denials, &text, &err) == JB_OK &&
                        jb_output_file_write(arena, file, text, &err) == JB_OK))
        return true;
    return jb_say_error(&err, false);
}

/* `others` are the files that are written after the run. */
static jb_status open_journal(jb_arena *arena, const jb_plan *plan, const char *name,
                              const jb_output_file *const others[3], jb_recorder **out,
                              jb_error *err)
{
    JB_AUTO(jb_output_file_drop) jb_output_file file = { .fd = -1 };
    JB_TRY(jb_output_file_plan(arena, plan->admitted, "--journal", name, &file, err));
    if (file.fd >= 0)
        return jb_fail(err, JB_E_MALFORMED, "--journal %.300s: is not a regular file: name one",
                       name);
    for (size_t i = 0; i < 3; i++)
        if (others[i]->path && strcmp(others[i]->path, file.path) == 0)
            return jb_fail(err, JB_E_MALFORMED, "--journal and %s name one file: name two",
                           others[i]->option);
    return jb_recorder_open(arena, plan, file.path, out, err);
}

static int run_planned(jb_arena *arena, const jb_run_options *options, const jb_plan *plan,
                       jb_jail **jail, jb_store *store, jb_run_answer *answer)
{
    jb_error err;
    const jb_admitted *admitted = plan->admitted;
    JB_AUTO(jb_output_file_drop) jb_output_file bundle = { .fd = -1 };
    JB_AUTO(jb_output_file_drop) jb_output_file report = { .fd = -1 };
    JB_AUTO(jb_output_file_drop) jb_output_file grants = { .fd = -1 };
    if (jb_output_file_plan(arena, admitted, "--save-grants", options->grants_path, &grants,
                            &err) != JB_OK ||
        jb_output_file_plan(arena, admitted, "--bundle", options->bundle_path, &bundle, &err) !=
            JB_OK ||
        jb_output_file_plan(arena, admitted, "--report", options->report_path, &report, &err) !=
            JB_OK)
        return jb_say_error(&err, JB_RUN_REFUSED);
    JB_AUTO(jb_recorder_drop) jb_recorder *recorder = NULL;
    const jb_output_file *const others[] = { &bundle, &report, &grants };
    if (options->journal_path &&
        open_journal(arena, plan, options->journal_path, others, &recorder, &err) != JB_OK)
        return jb_say_error(&err, JB_RUN_REFUSED);
    for (size_t i = 0; !options->quiet && i < admitted->notes.count; i++)
        jb_say("note: %s", admitted->notes.items[i]);

    jb_run run;
    const uint8_t *challenge = options->request.challenged ? options->request.challenge : NULL;
    bool stored = jb_run_attested(arena, plan, jail, challenge, store, &run, &err) == JB_OK;
    if (!run.started)
        return refuse(&err);
    if (answer)
        answer->started = true;
    if (!stored)
        jb_say("the unit ran, but its evidence could not be stored: %s", err.text);
    if (run.journal_fault)
        jb_say("the run is sealed without a journal: %s", run.journal_fault);
    stored = stored && !run.journal_fault;
    if (!run.bundle.len)
        return JB_RUN_NOT_STORED;
    stored = write_files(arena, plan, &run, &bundle, &report) && stored;
    stored = save_grants(arena, &options->request, plan, &run, &grants) && stored;
    if (run.output_errno)
        jb_say("some of the unit's output could not be delivered: %s", strerror(run.output_errno));
    if (answer) {
        answer->report = jb_report_json(arena, plan, &run);
        bool lost = run.output_errno && run.outcome.kind != JB_TERMINATED;
        answer->complaint = !stored || lost ? jb_say_last() : NULL;
    }
    if (options->request.explain)
        jb_run_explanation_say(arena, &run);
    if (!options->quiet)
        jb_run_summary_say(arena, plan, &run);
    int status = exit_status(&run);
    if (stored && run.interrupted_job && status == JB_RUN_BY_SIGNAL + SIGINT)
        jb_signals_interrupt(run.took_ctrl_c);
    return !stored || (run.output_errno && status == 0) ? JB_RUN_NOT_STORED : status;
}

static void say_compiling(const char *module)
{
    if (isatty(STDERR_FILENO))
        jb_say("compiling %s; later runs will not wait for this", module);
}

int jb_command_run_answering(jb_arena *arena, char *const *argv, jb_run_answer *answer)
{
    jb_syntax syntax = {
        .usage = "run [OPTIONS] [--] PROGRAM [ARG...]",
        .about =
            "Runs PROGRAM with only the access that the options name, then signs and logs what\n"
            "ran. By default it can read the system's programs and libraries, and has private\n"
            "scratch folders, no network and no access to your files.\n\n"
            "Exits with the program's status, 128 + its signal, or: 123 the evidence could not\n"
            "be stored, 124 a limit was breached, 125 refused, 126 PROGRAM cannot be run,\n"
            "127 PROGRAM not found.",
        .example =
            "  joulebox run --rw . --memory 512M --timeout 60s -- python3 analyse.py data.csv",
    };
    jb_run_options_table(false, &syntax);
    JB_AUTO(jb_jail_drop)
    jb_jail *jail =
        jb_run_options_need_jail(arena, &syntax, argv) ? jb_jail_begin(arena, JB_S2) : NULL;
    jb_error err;
    jb_run_options options;
    if (jb_run_options_read(arena, &syntax, argv, &options, &err) != JB_OK)
        return jb_say_error(&err, JB_RUN_REFUSED);
    if (options.help) {
        jb_args_help(&syntax);
        return 0;
    }
    if (answer)
        options.request.vnc =
            (jb_vnc_request){ options.request.vnc.port, answer->tell_vnc, .on_stderr = false };
    if (options.request.argv.count == 0) {
        jb_say("name a program to run: joulebox run [OPTIONS] -- PROGRAM [ARG...]");
        return JB_RUN_REFUSED;
    }
    if (!jail && !options.pooled)
        jail = jb_jail_begin(arena, jb_grants_tier(&options.request.grants, NULL));
    jb_jail_is_last(jail);
    JB_AUTO(jb_fd_drop) int pool = -1;
    /* The state folder is made first, so that the plan finds it and hides it. */
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    if (jb_store_open(arena, &store, &err) != JB_OK)
        return jb_say_error(&err, JB_RUN_REFUSED);
    jb_store_on_notice(store, jb_say);
    options.request.store = store;
    options.request.on_compiling = options.quiet ? NULL : say_compiling;
    jb_plan plan;
    if (jb_plan_make(arena, &options.request, &plan, &err) != JB_OK)
        return refuse(&err);
    jb_status placed = options.pooled
                           ? jb_pool_take(arena, jb_store_folder(store), &options.request, &plan,
                                          jb_say, &pool, &jail, &err)
                           : jb_core_await(arena, &plan, jail, jb_say, &err);
    if (placed != JB_OK)
        return jb_say_error(&err, JB_RUN_REFUSED);
    return run_planned(arena, &options, &plan, &jail, store, answer);
}

int jb_command_run(jb_arena *arena, char *const *argv)
{
    return jb_command_run_answering(arena, argv, NULL);
}
