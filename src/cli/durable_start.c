/* joulebox durable start and import, which take the options of `run`. */
#include <fcntl.h>

#include "cli/commands.h"
#include "cli/durable.h"
#include "cli/print.h"
#include "cli/run_options.h"
#include "cli/usage.h"
#include "host/fd.h"

#define FOR_ONE_RUN \
    "--cwd --input --challenge --bundle --report --explain --save-grants --journal --vnc --pool"

typedef struct {
    jb_strings words;
    jb_run_options run;
} command;

/* Options may stand on either side of the name. False when the command is over. */
static bool read_command(jb_arena *arena, jb_syntax syntax, char *const *argv, size_t words,
                         command *out, int *status)
{
    jb_syntax all = { 0 };
    jb_run_options_table(true, &all);
    jb_syntax_borrow(arena, &syntax, &all, FOR_ONE_RUN);
    jb_args args;
    if (!jb_usage_read(arena, &syntax, argv, words, words, &args, status))
        return false;
    jb_strings options = { 0 };
    for (size_t i = 0; syntax.options && i < args.count; i++) {
        const char *name = syntax.options[args.given[i].option].name;
        const char *value = args.given[i].value;
        jb_strings_add(arena, &options, jb_args_word(arena, name, value));
    }
    jb_strings_add(arena, &options, NULL);
    out->words = args.words;
    jb_error err;
    if (jb_arena_check(arena, &err) != JB_OK ||
        jb_run_options_read(arena, &all, (char *const *)options.items, &out->run, &err) != JB_OK) {
        *status =
            jb_say_error(&err, err.status == JB_E_MALFORMED ? JB_EXIT_USAGE : JB_EXIT_REFUSED);
        return false;
    }
    *status = JB_EXIT_REFUSED;
    if (out->run.pooled)
        jb_say(JB_POOL_IS_FOR_RUN);
    return !out->run.pooled;
}

static int tell(const command *c, const jb_durable *run, const char *done)
{
    return c->run.quiet && !c->run.json ? 0 : jb_durable_tell(run, done, c->run.json);
}

int jb_command_durable_start(jb_arena *arena, char *const *argv)
{
    static const jb_syntax syntax = {
        .usage = "durable start NAME [OPTIONS]",
        .about =
            "Makes a durable run with an empty /workspace. The options are its grants for good,\n"
            "and the limits hold for each exec. It needs tier S2 or above.",
        .example = "  joulebox durable start work --read ~/data --net example.com:443 --timeout 1h",
    };
    command c = { 0 };
    jb_error err;
    int status = 0;
    if (!read_command(arena, syntax, argv, 1, &c, &status))
        return status;
    JB_AUTO(jb_durable_drop) jb_durable run = jb_durable_named(arena, *c.words.items, -1, jb_say);
    if (jb_durable_start(&run, &c.run.request, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return tell(&c, &run, "started");
}

int jb_command_durable_import(jb_arena *arena, char *const *argv)
{
    static const jb_syntax syntax = {
        .usage = "durable import NAME FILE [OPTIONS]",
        .about = "Takes in an archive of `durable export`, from FILE or with - from stdin, as a\n"
                 "suspended run. Each host that signed its record must be trusted (`key trust`).\n"
                 "An archive grants nothing: the options must allow all that the run may do.",
        .example = "  joulebox durable import work work.run --read ~/data --net example.com:443\n"
                   "  joulebox durable resume work",
    };
    command c = { 0 };
    jb_error err;
    int status = 0;
    if (!read_command(arena, syntax, argv, 2, &c, &status))
        return status;
    const char *path = c.words.items[1];
    if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO)) {
        jb_say("an archive does not come from a terminal: redirect stdin, or name a file");
        return JB_EXIT_USAGE;
    }
    JB_AUTO(jb_fd_drop)
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                    : open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
    if (fd < 0) {
        jb_say("%.300s: %m", path);
        return JB_EXIT_REFUSED;
    }
    JB_AUTO(jb_durable_drop) jb_durable run = jb_durable_named(arena, *c.words.items, -1, jb_say);
    if (jb_durable_import(&run, fd, &c.run.request, &err) != JB_OK) {
        jb_say("%.300s is not imported: %s", strcmp(path, "-") == 0 ? "stdin" : path, err.text);
        return JB_EXIT_REFUSED;
    }
    return tell(&c, &run, "imported");
}
