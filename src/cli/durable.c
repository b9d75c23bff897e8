/* joulebox durable, and those of its commands that take little more than a name. */
#include "cli/durable.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "cli/usage.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"

enum { JSON, WITHOUT_PROCESS, OPTIONS };

static const jb_option options[OPTIONS] = {
    [JSON] = { "--json", NULL, "Print what `show --json` would" },
    [WITHOUT_PROCESS] = { "--without-process", NULL, "Give up a suspended process, for good" },
};

static int suspend(jb_arena *arena, char *const *argv)
{
    static const jb_syntax syntax = {
        .usage = "durable suspend NAME [--json]",
        .about =
            "Puts the run's files away in a snapshot, which shares what is unchanged with the\n"
            "one before. At S5 an exec that is running is stopped, and its guest's memory goes\n"
            "into the snapshot. At other tiers the exec must end first.",
        .example = "  joulebox durable suspend work",
        .options = options,
        .option_count = 1,
    };
    jb_args args;
    jb_error err;
    int status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 1, 1, &args, &status))
        return status;
    JB_AUTO(jb_durable_drop)
    jb_durable run = jb_durable_named(arena, *args.words.items, -1, jb_say);
    if (jb_durable_stop_and_suspend(&run, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return jb_durable_tell(
        &run, jb_durable_has_process(&run) ? "suspended the process and files of" : "suspended",
        jb_usage_has(&args, JSON));
}

static int resume(jb_arena *arena, char *const *argv)
{
    static const jb_syntax syntax = {
        .usage = "durable resume NAME [--json] [--without-process]",
        .about =
            "Brings the files back, and records the energy of the parked time. The record must\n"
            "verify from its start, and the snapshot and the manifest must be unchanged.\n"
            "A process that was suspended goes on, with this command's streams and exit status.",
        .example = "  joulebox durable resume work",
        .options = options,
        .option_count = OPTIONS,
    };
    jb_args args;
    jb_error err;
    int status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 1, 1, &args, &status))
        return status;
    JB_AUTO(jb_durable_drop)
    jb_durable run = jb_durable_named(arena, *args.words.items, -1, jb_say);
    if (jb_durable_open(&run, JB_DURABLE_HOLD, NULL, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    bool goes_on = jb_durable_has_process(&run) && !jb_usage_has(&args, WITHOUT_PROCESS);
    if (goes_on && jb_usage_has(&args, JSON)) {
        jb_say("%s has a process, which will write to stdout: drop --json", run.name);
        return JB_EXIT_USAGE;
    }
    if (goes_on) {
        jb_durable_drop(&run);
        return jb_command_durable_go_on(arena, run.name);
    }
    if (jb_durable_resume_files(&run, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return jb_durable_tell(&run, "resumed", jb_usage_has(&args, JSON));
}

static int remove_run(jb_arena *arena, char *const *argv)
{
    static const jb_syntax syntax = {
        .usage = "durable remove NAME",
        .about =
            "Deletes the run's files, snapshot and record. Its executions stay in the run log.",
        .example = "  joulebox durable remove work",
    };
    jb_args args;
    jb_error err;
    int status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 1, 1, &args, &status))
        return status;
    JB_AUTO(jb_durable_drop)
    jb_durable run = jb_durable_named(arena, *args.words.items, -1, jb_say);
    return jb_durable_remove(&run, &err) == JB_OK ? 0 : jb_say_error(&err, JB_EXIT_REFUSED);
}

/* The name is replaced and never opened, so an earlier archive survives a failure, and a link that
 * a unit left there leads nowhere. */
static jb_status export_to(jb_durable *run, const char *path, jb_error *err)
{
    struct stat info;
    if (lstat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return jb_fail(err, JB_E_DENIED, "%.300s is not a regular file: name one, or - for stdout",
                       path);
    const char *slash = strrchr(path, '/');
    const char *folder =
        slash ? jb_arena_text(run->arena, jb_bytes_of(path, (size_t)(slash - path) + 1)) : "./";
    const char *draft =
        jb_arena_format(run->arena, "%s.joulebox-%d-%" PRIx64, folder, getpid(), jb_steady_us());
    JB_TRY(jb_arena_check(run->arena, err));
    /* Where it can have no name until it is whole, a kill leaves no part of it. */
    JB_AUTO(jb_fd_drop) int fd = open(folder, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    bool named = fd < 0;
    if (named && (fd = open(draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600)) < 0)
        return jb_fail_errno(err, "cannot write %.300s", path);
    jb_status status = jb_durable_export(run, fd, err);
    bool whole = status == JB_OK && fsync(fd) == 0;
    if (whole && !named)
        named = linkat(AT_FDCWD, jb_fd_link(fd).text, AT_FDCWD, draft, AT_SYMLINK_FOLLOW) == 0;
    if (status == JB_OK && (!whole || !named || rename(draft, path) < 0 || syncfs(fd) < 0))
        status = jb_fail_errno(err, "cannot write %.300s", path);
    if (status != JB_OK && named)
        unlink(draft);
    return status;
}

static int export(jb_arena *arena, char *const *argv)
{
    static const jb_syntax syntax = {
        .usage = "durable export NAME FILE",
        .about = "Writes a suspended run's record and snapshot to FILE, or with - to stdout, for\n"
                 "`durable import` on another host. The archive is not encrypted.",
        .example = "  joulebox durable export work - | ssh other joulebox durable import work -",
    };
    jb_args args;
    jb_error err;
    int status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 2, 2, &args, &status))
        return status;
    const char *path = args.words.items[1];
    bool streamed = strcmp(path, "-") == 0;
    if (streamed && isatty(STDOUT_FILENO)) {
        jb_say("an archive is not for a terminal: redirect stdout, or name a file");
        return JB_EXIT_USAGE;
    }
    JB_AUTO(jb_durable_drop)
    jb_durable run = jb_durable_named(arena, *args.words.items, -1, jb_say);
    if (jb_durable_open(&run, JB_DURABLE_HOLD, NULL, &err) != JB_OK ||
        (streamed ? jb_durable_export(&run, STDOUT_FILENO, &err) : export_to(&run, path, &err)) !=
            JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return jb_durable_tell(&run, "exported", false);
}

int jb_command_durable(jb_arena *arena, char *const *argv)
{
    static const char *const names[] = { "start",  "exec", "suspend", "resume", "show",
                                         "verify", "list", "export",  "import", "remove" };
    static int (*const commands[JB_COUNT(names)])(jb_arena *, char *const *) = {
        jb_command_durable_start,
        jb_command_durable_exec,
        suspend,
        resume,
        jb_command_durable_show,
        jb_command_durable_verify,
        jb_command_durable_list,
        export,
        jb_command_durable_import,
        remove_run,
    };
    static const jb_syntax syntax = {
        .usage = "durable COMMAND NAME ...",
        .about =
            "A durable run is a named workspace that keeps its files from one exec to the next,\n"
            "under one set of grants, with a signed record of all that was done in it.\n\n"
            "  start, exec       Make one; run a program in it\n"
            "  suspend, resume   Put its files away in a snapshot; bring them back\n"
            "  show, list        Its history and its energy; all runs\n"
            "  verify            Check its record and its snapshot\n"
            "  export, import    Take it to another host\n"
            "  remove            Delete it\n\n"
            "Each has its own --help.",
        .example = "  joulebox durable start work --memory 1G\n"
                   "  joulebox durable exec work -- sh -c 'echo 1 > count'\n"
                   "  joulebox durable suspend work",
    };
    int known = argv[0] ? jb_name_index(names, JB_COUNT(names), jb_str(argv[0])) : -1;
    if (known >= 0)
        return commands[known](arena, argv + 1);
    jb_args args;
    int status = 0;
    if (!argv[0] || argv[0][0] == '-') {
        if (!jb_usage_read(arena, &syntax, argv, 1, SIZE_MAX, &args, &status))
            return status;
    }
    const char *closest = argv[0] ? jb_text_closest(argv[0], names, JB_COUNT(names)) : NULL;
    jb_say("unknown command \"%.100s\": %s%s%s", argv[0] ? argv[0] : "",
           closest ? "did you mean " : "`joulebox durable --help` lists them",
           closest ? closest : "", closest ? "?" : "");
    return JB_EXIT_USAGE;
}
