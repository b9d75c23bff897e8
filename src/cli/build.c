/* joulebox build FILE */
#include "cli/build.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/named_file.h"
#include "cli/print.h"
#include "cli/run_options.h"
#include "cli/usage.h"
#include "core/glob.h"
#include "flow/build.h"
#include "host/fd.h"
#include "host/file.h"
#include "supervisor/signals.h"

enum { WORKSPACE, JSON, OWN_OPTIONS, DENIALS_SHOWN = 5 };

static const jb_option own_options[OWN_OPTIONS] = {
    [WORKSPACE] = { "--workspace", "DIR", "The folder to build in (default: the one FILE is in)" },
    [JSON] = { "--json", NULL, "Print the signed receipt, and the steps' output on stderr" },
};

static const jb_syntax own_syntax = {
    .usage = "build FILE [OPTIONS]",
    .about =
        "Runs the steps of a build file, each confined, with one folder as /workspace. Signs a\n"
        "receipt for the whole build, and chains it into this host's ledger. A step that fails\n"
        "stops the build, and the status is then 1.\n\n"
        "The file grants nothing. Give the options of `joulebox run` for grants and limits,\n"
        "which apply to each step. `build verify` and `build export` have their own --help.",
    .example =
        "  echo '{\"intent\": \"Test it\", \"steps\": [{\"run\": \"make test\"}]}' > build.json\n"
        "  joulebox build build.json --timeout 10m\n"
        "  joulebox build verify",
    .options = own_options,
    .option_count = OWN_OPTIONS,
};

typedef struct {
    jb_arena *arena;
    const char *path, *workspace;
    bool json, help;
    jb_strings relative_carves;
    jb_run_options run;
    jb_build_file file;
} command;

/* Our options come first in one table with those of `run`, which are then read as `run` would. */
static jb_status read_options(command *c, char *const *argv, jb_error *err)
{
    static const char *const unsuited[] = { "--bundle", "--cwd", "--journal", "--report",
                                            "--save-grants" };
    jb_syntax run = { 0 };
    jb_run_options_table(false, &run);
    jb_syntax both = own_syntax;
    JB_TRY(jb_syntax_extend(c->arena, &both, run.options, run.option_count, err));
    jb_args args;
    JB_TRY(jb_args_read(c->arena, &both, argv, &args, err));
    c->help = args.help;
    if (args.help)
        return JB_OK;
    if (args.words.count != 1)
        return jb_fail(err, JB_E_MALFORMED, "name one build file: joulebox %s", own_syntax.usage);
    c->path = args.words.items[0];
    c->json = jb_usage_has(&args, JSON);
    jb_strings words = { 0 };
    for (size_t i = 0; i < args.count; i++) {
        const jb_given *given = &args.given[i];
        const char *name = both.options[given->option].name;
        if (jb_name_index(unsuited, JB_COUNT(unsuited), jb_str(name)) >= 0)
            return jb_fail(err, JB_E_MALFORMED, "%s is for a single run: drop it", name);
        if (given->option == WORKSPACE && (c->workspace || !*given->value))
            return jb_fail(err, JB_E_MALFORMED, "--workspace takes one folder");
        bool carves = strcmp(name, "--deny") == 0 || strcmp(name, "--deny-write") == 0;
        if (carves && !strchr("/~", *given->value))
            jb_strings_add(c->arena, &c->relative_carves, given->value);
        if (given->option == WORKSPACE)
            c->workspace = given->value;
        else if (given->option != JSON)
            jb_strings_add(c->arena, &words, jb_args_word(c->arena, name, given->value));
    }
    jb_strings_add(c->arena, &words, NULL);
    JB_TRY(jb_arena_check(c->arena, err));
    JB_TRY(jb_run_options_read(c->arena, &run, (char *const *)words.items, &c->run, err));
    if (c->run.pooled)
        return jb_fail(err, JB_E_UNSUPPORTED, JB_POOL_IS_FOR_RUN);
    return JB_OK;
}

static jb_status read_file(command *c, jb_error *err)
{
    jb_bytes text = { 0 };
    jb_json *document = NULL;
    struct stat info;
    JB_TRY(jb_file_read(c->arena, AT_FDCWD, c->path, JB_BUILD_FILE_MAX_BYTES, &text, err));
    JB_TRY(jb_json_parse_written(c->arena, text, &document, err));
    JB_TRY(jb_build_file_read(c->arena, document, &c->file, err));
    if (c->workspace)
        return JB_OK;
    /* The folder of /dev/stdin is /dev. A link's own folder counts, not that of its target. */
    if (stat(c->path, &info) < 0 || !S_ISREG(info.st_mode) || jb_names_stream(c->path))
        return jb_fail(err, JB_E_MALFORMED, "it is in no ordinary folder: add --workspace DIR");
    const char *cwd = c->run.request.cwd;
    c->workspace = jb_path_parent(
        c->arena, c->path[0] == '/' ? c->path : jb_path_join(c->arena, cwd, c->path));
    return JB_OK;
}

/* Steps start in the workspace, so `--deny .env` is easily taken to mean the one there. */
static jb_status check_carves(const command *c, const char *workspace, jb_error *err)
{
    jb_storage storage;
    JB_TRY(jb_storage_compile(c->arena, &c->run.request.grants, &storage, err));
    for (size_t i = 0; i < c->relative_carves.count; i++) {
        const char *glob = c->relative_carves.items[i];
        const char *prefix = NULL;
        const char *pattern = NULL;
        jb_resolved found;
        jb_glob_split(c->arena, glob, &prefix, &pattern);
        JB_TRY(jb_resolve(c->arena, c->run.request.cwd, *prefix ? prefix : ".", NULL, &found, err));
        bool descends = !*pattern || strchr(pattern, '/') || strstr(pattern, "**");
        bool bites = jb_path_within(found.path, workspace) ||
                     (descends && jb_path_within(workspace, found.path)) ||
                     jb_storage_nearest(&storage, found.path, false);
        for (size_t r = 0; !bites && r < storage.count; r++)
            bites = jb_path_within(storage.rules[r].path, found.path);
        if (!bites)
            return jb_fail(err, JB_E_DENIED,
                           "%.200s is taken from the current folder, so denying it would keep "
                           "nothing from the steps: for the workspace's, write %.500s",
                           glob, jb_path_join(c->arena, workspace, glob));
    }
    return JB_OK;
}

static void say_texts(const char *lead, const jb_strings *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        jb_say("%s: %s", lead, texts->items[i]);
}

static void say_step(void *context, size_t index, const jb_job_result *result)
{
    const command *c = context;
    const jb_build_step *step = &c->file.steps[index];
    if (!result) {
        jb_buffer line = jb_buffer_in(c->arena);
        for (size_t i = 0; !step->name && i < step->argv.count; i++) {
            jb_buffer_add_text(&line, i ? " " : "");
            jb_buffer_add_text(&line, jb_text_shell_word(c->arena, step->argv.items[i]));
        }
        if (!c->run.quiet)
            jb_say("step %zu of %zu: %.200s", index + 1, c->file.count,
                   step->name ? step->name : jb_buffer_text(&line));
        return;
    }
    bool explained = c->run.request.explain;
    if (result->outcome.kind == JB_COMPLETED && !explained)
        return;
    say_texts("note", &result->notes);
    for (size_t i = 0; i < result->denial_count && (explained || i < DENIALS_SHOWN); i++)
        jb_say("denied %s: allow it %s%s", result->denials[i].target,
               jb_starts_with(result->denials[i].allow_with, "without ") ? "by building " : "with ",
               result->denials[i].allow_with);
    say_texts("hint", &result->hints);
}

const char *jb_build_outcome_text(jb_arena *arena, const jb_build *build)
{
    if (build->stopped)
        return jb_arena_format(arena, "stopped after %zu of %" PRIu64 " steps (%s)", build->count,
                               build->planned_steps, build->stopped);
    if (jb_build_completed(build))
        return jb_arena_format(arena, "completed %zu step%s", build->count,
                               build->count == 1 ? "" : "s");
    const jb_outcome *last = &build->steps[build->count - 1].claims->attestation.outcome;
    return jb_arena_format(arena, "%s at step %zu of %" PRIu64, jb_outcome_text(arena, last),
                           build->count, build->planned_steps);
}

static int build(command *c)
{
    static const int streams[] = { STDOUT_FILENO, STDERR_FILENO };
    jb_error err;
    jb_resolved workspace;
    if (jb_resolve(c->arena, c->run.request.cwd, c->workspace, NULL, &workspace, &err) != JB_OK ||
        check_carves(c, workspace.path, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    /* A signal cancels the step in hand, and the build is still recorded. */
    JB_AUTO(jb_signals_drop) jb_signals signals = { -1, -1 };
    if (jb_signals_open(&signals, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    jb_builder_spec spec = {
        .file = &c->file,
        .request = &c->run.request,
        .workspace = workspace.path,
        .out.fd = &streams[c->json],
        .err.fd = &streams[1],
        .cancel_fd = signals.cancels,
        .notice = jb_say,
        .on_step = say_step,
        .context = c,
    };
    JB_AUTO(jb_builder_drop)
    jb_builder builder = { .arena = c->arena, .spec = &spec, .workspace_fd = -1 };
    if (jb_builder_run(&builder, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    if (jb_builder_record(&builder, &err) != JB_OK) {
        jb_say("the steps ran and are in the run log, but the build is not recorded: %s", err.text);
        return JB_EXIT_REFUSED;
    }
    const jb_build *built = &builder.build;
    if (!c->run.quiet || !jb_build_completed(built))
        jb_say("build %s, %s (estimated), id %s", jb_build_outcome_text(c->arena, built),
               jb_energy_text(c->arena, built->total.estimated_uj),
               jb_id_format(built->link.build_id).text);
    if (c->json && jb_print_json(c->arena, built->receipt, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return jb_build_completed(built) ? 0 : JB_EXIT_REFUSED;
}

int jb_command_build(jb_arena *arena, char *const *argv)
{
    if (argv[0] && strcmp(argv[0], "verify") == 0)
        return jb_command_build_verify(arena, argv + 1);
    if (argv[0] && strcmp(argv[0], "export") == 0)
        return jb_command_build_export(arena, argv + 1);
    jb_error err;
    command c = { .arena = arena };
    if (read_options(&c, argv, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_USAGE);
    if (c.help) {
        jb_args_help(&own_syntax);
        return 0;
    }
    if (read_file(&c, &err) != JB_OK) {
        jb_say("%.300s: %s", c.path, err.text);
        return JB_EXIT_REFUSED;
    }
    return build(&c);
}
