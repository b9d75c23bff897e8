/* joulebox fleet run, and the task that it leaves to a Slurm node */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/commands.h"
#include "cli/fleet.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "flow/fleet/crew.h"
#include "flow/fleet/files.h"
#include "host/fd.h"
#include "supervisor/signals.h"

enum { FAILURES_SHOWN = 10, DENIALS_SHOWN = 5 };

typedef struct {
    jb_arena *arena;
    jb_fleet_options options;
    jb_fleet_front front;
    jb_progress progress;
    const char *work;
    char line[96];
    uint64_t failures;
    bool explained; /* one failure has been told in full */
} command;

static void show_progress(void *context, const char *work, uint64_t done, uint64_t all)
{
    command *c = context;
    if (c->options.run.quiet)
        return;
    if (c->work && strcmp(work, c->work) != 0)
        jb_progress_drop(&c->progress);
    c->work = work;
    int used =
        snprintf(c->line, sizeof c->line, "%s, %" PRIu64 " of %" PRIu64 " items", work, done, all);
    if (c->failures)
        snprintf(c->line + used, sizeof c->line - (size_t)used, ", %" PRIu64 " not completed",
                 c->failures);
    jb_progress_show(&c->progress, done, all);
}

static void say(void *context, const char *text)
{
    jb_progress_drop(&((command *)context)->progress);
    jb_say("%s", text);
}

static void explain(const jb_job_result *result)
{
    for (size_t i = 0; i < result->notes.count; i++)
        jb_say("note: %s", result->notes.items[i]);
    for (size_t i = 0; i < result->denial_count && i < DENIALS_SHOWN; i++)
        jb_say("denied %s (%s)", result->denials[i].target, result->denials[i].allow_with);
    for (size_t i = 0; i < result->hints.count; i++)
        jb_say("hint: %s", result->hints.items[i]);
}

static void say_failed(void *context, jb_fleet_item item, const jb_outcome *outcome,
                       const jb_job_result *result)
{
    command *c = context;
    if (++c->failures > FAILURES_SHOWN)
        return;
    jb_progress_drop(&c->progress);
    const char *errors = jb_arena_format(c->arena, "%s/" JB_FLEET_OUTPUT_FOLDER "/%s",
                                         c->options.out, jb_fleet_stream_name(item.number, 1).text);
    bool spoke = access(errors, F_OK) == 0;
    jb_say("item %" PRIu64 " (%.200s) %s%s%.300s", item.number, item.text,
           jb_outcome_text(c->arena, outcome), spoke ? ": see " : "", spoke ? errors : "");
    if (result && (!c->explained || c->options.run.request.explain))
        explain(result);
    c->explained |= result != NULL;
}

static jb_status open_book(command *c, jb_book *book, jb_error *err)
{
    jb_fleet_options *o = &c->options;
    bool piped = strcmp(o->items, "-") == 0;
    JB_AUTO(jb_fd_drop) int list = piped ? dup(STDIN_FILENO) : open(o->items, O_RDONLY | O_CLOEXEC);
    if (list < 0)
        return jb_fail_errno(err, "cannot open %.300s", o->items);
    char here[PATH_MAX];
    jb_resolved out;
    if (!getcwd(here, sizeof here))
        return jb_fail_errno(err, "cannot name the working directory");
    JB_TRY(jb_resolve(c->arena, here, o->out, NULL, &out, err));
    jb_strings_add(c->arena, &o->run.request.hidden, out.path);
    if (o->slurm.nodes)
        jb_strings_add(c->arena, &o->run.request.hidden, o->slurm.nodes);
    book->arena = c->arena;
    book->front = &c->front;
    book->path = out.path;
    JB_TRY(jb_fleet_terms_make(c->arena, &o->run.request, &book->terms, err));
    return jb_book_open(book, list, piped ? "stdin" : o->items, err);
}

static jb_status finish_book(command *c, jb_book *book, jb_error *err)
{
    const jb_fleet_options *o = &c->options;
    JB_AUTO(jb_signals_drop) jb_signals signals = { -1, -1 };
    JB_TRY(jb_signals_open(&signals, err));
    c->front.cancel_fd = signals.cancels;
    /* Ctrl-Z stops the coordinator, and the items in hand run to their end. */
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    sigprocmask(SIG_UNBLOCK, &stop, NULL);
    JB_TRY(jb_book_resume(book, err));
    if (book->finished && !o->run.quiet)
        say(c, jb_arena_format(c->arena, "going on after %" PRIu64 " of %" PRIu64 " items",
                               book->finished, book->roll.count));
    JB_TRY(jb_slurm_adopt(book, err));
    JB_TRY(o->on_slurm ? jb_slurm_run(book, &o->slurm, err)
                       : jb_book_run_here(book, o->jobs ? o->jobs : jb_crew_usual_jobs(), err));
    return jb_book_seal(book, err);
}

int jb_command_fleet_run(jb_arena *arena, char *const *argv)
{
    jb_error err;
    command c = { arena, .front = { &c, show_progress, say, say_failed, -1 } };
    if (jb_fleet_options_read(arena, argv, &c.options, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_USAGE);
    if (c.options.help) {
        jb_args_help(&jb_fleet_run_syntax);
        return 0;
    }
    signal(SIGCHLD, SIG_DFL); /* were it ignored, no child's status could be read */
    JB_AUTO(jb_book_drop) jb_book book = JB_NO_BOOK;
    if (open_book(&c, &book, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    if (book.roll.padded_line && !c.options.run.quiet)
        jb_say("note: line %" PRIu64 " of the list ends in white space, which is part of its item",
               book.roll.padded_line);
    bool earlier = book.sealed;
    c.progress = jb_progress_start(c.line);
    jb_status status = earlier ? JB_OK : finish_book(&c, &book, &err);
    jb_progress_drop(&c.progress);
    if (status != JB_OK) {
        jb_say("%s", err.text);
        jb_say("%" PRIu64 " of %" PRIu64
               " items are finished, and the same command goes on from there",
               book.finished, book.roll.count);
        return JB_EXIT_REFUSED;
    }
    bool completed = book.fleet.sums.completed == book.fleet.count;
    if (!c.options.run.quiet || !completed)
        jb_say("fleet of %s%s", jb_fleet_summary(arena, &book.fleet),
               earlier ? "; it was sealed earlier, and nothing ran now" : "");
    if (c.options.json && jb_print_json(arena, book.record, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return completed ? 0 : JB_EXIT_REFUSED;
}

static jb_status run_task(jb_arena *arena, char *const *argv, jb_error *err)
{
    for (size_t i = 0; i < JB_TASK_WORDS; i++)
        if (!argv[i])
            return jb_fail(err, JB_E_MALFORMED,
                           "this is for the tasks of `fleet run --engine slurm`");
    jb_syntax syntax = { 0 };
    jb_run_options options;
    JB_AUTO(jb_signals_drop) jb_signals signals = { -1, -1 };
    JB_TRY(jb_task_settle(arena, argv, err));
    jb_run_options_table(false, &syntax);
    JB_TRY(jb_run_options_read(arena, &syntax, argv + JB_TASK_WORDS, &options, err));
    JB_TRY(jb_signals_open(&signals, err));
    return jb_task_run(arena, argv, &options.request, signals.cancels, err);
}

int jb_command_fleet_task(jb_arena *arena, char *const *argv)
{
    jb_error err;
    if (run_task(arena, argv, &err) == JB_OK)
        return 0;
    if (getenv("SLURMD_NODENAME"))
        jb_error_prefix(&err, "on %.100s", getenv("SLURMD_NODENAME"));
    return jb_say_error(&err, JB_EXIT_REFUSED);
}
