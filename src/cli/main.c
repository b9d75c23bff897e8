#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <stdio.h>
#include <unistd.h>

#include "base/list.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/build.h"
#include "cli/commands.h"
#include "cli/durable.h"
#include "cli/embedded.h"
#include "cli/fleet.h"
#include "cli/print.h"
#include "core/embedding.h"

#define ARENA_CAP_BYTES JB_GIB

static int help(jb_arena *arena, char *const *argv);

static const struct {
    const char *name;
    int (*run)(jb_arena *arena, char *const *argv);
    const char *summary;
} commands[] = {
    { "run", jb_command_run, "Run a program confined, and seal the evidence" },
    { "plan", jb_command_plan, "Show the grants and the tier that a run would get" },
    { "verify", jb_command_verify, "Check the evidence of a run" },
    { "tee", jb_command_tee, "Check a report of confidential hardware" },
    { "replay", jb_command_replay, "Run a module again from its journal, and compare" },
    { "build", jb_command_build, "Run a build's steps, and chain its receipt into the ledger" },
    { "manifest", jb_command_manifest, "Read a devcontainer.json into a signed manifest" },
    { "durable", jb_command_durable, "Keep a workspace between runs; suspend and resume it" },
    { "fleet", jb_command_fleet, "Run a program once for each item, under one signed root" },
    { "pool", jb_command_pool, "Keep sandboxes warm, and account for their idle energy" },
    { "log", jb_command_log, "List past runs, or check the whole log" },
    { "show", jb_command_show, "Print a past run, or its bundle" },
    { "report", jb_command_report, "Sum and chart the energy of past runs" },
    { "key", jb_command_key, "Show, place or rotate this host's key, or trust another's" },
    { "anchor", jb_command_anchor, "Time hosts from a known place, for their sovereign runs" },
    { "secret", jb_command_secret, "Store a secret that runs can use and never read" },
    { "kv", jb_command_kv, "Look at the key-value store, or clear it" },
    { "mcp", jb_command_mcp, "Serve an agent over the Model Context Protocol" },
    { "doctor", jb_command_doctor, "Try each tier, limit and meter on this host" },
    { "conformance", jb_command_conformance, "Hold this build and this host to the standard" },
    { "calibrate", jb_command_calibrate, "Fit this host's energy model to its sensor" },
    { "help", help, "Explain a command" },
};

static void print_overview(FILE *out)
{
    fputs("Usage: joulebox COMMAND [OPTIONS]\n\n"
          "Runs a program with only the access that you name, and leaves signed evidence of what\n"
          "ran, under which limits, with what result and at what cost in energy.\n\n"
          "Commands:\n",
          out);
    for (size_t i = 0; i < JB_COUNT(commands); i++)
        fprintf(out, "  %-13s%s\n", commands[i].name, commands[i].summary);
    fputs("\nEvery command has --help. `joulebox --version` prints the version.\n\n"
          "Example:\n"
          "  joulebox run --rw . --memory 512M --timeout 60s -- python3 analyse.py data.csv\n"
          "  joulebox verify last\n",
          out);
}

static int run_command(jb_arena *arena, const char *name, char *const *argv)
{
    const char *names[JB_COUNT(commands)];
    for (size_t i = 0; i < JB_COUNT(commands); i++) {
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(arena, argv);
        names[i] = commands[i].name;
    }
    const char *closest = jb_text_closest(name, names, JB_COUNT(names));
    if (name[0] == '-')
        jb_say("the command comes before %.100s: `joulebox --help` lists the commands", name);
    else if (closest)
        jb_say("unknown command \"%.100s\": did you mean %s?", name, closest);
    else
        jb_say("unknown command \"%.100s\": `joulebox --help` lists the commands", name);
    return JB_EXIT_USAGE;
}

static int help(jb_arena *arena, char *const *argv)
{
    if (argv[0] && argv[0][0] != '-')
        return run_command(arena, argv[0], (char *const[]){ "--help", NULL });
    print_overview(stdout);
    return 0;
}

static int dispatch(jb_arena *arena, char *const *argv)
{
    if (!argv[0]) {
        print_overview(stderr);
        return JB_EXIT_USAGE;
    }
    if (strcmp(argv[0], "--help") == 0 || strcmp(argv[0], "-h") == 0)
        return help(arena, argv + 1);
    if (strcmp(argv[0], "--version") == 0) {
        jb_print("joulebox " JB_VERSION);
        return 0;
    }
    if (strcmp(argv[0], JB_EMBEDDED_COMMAND) == 0)
        return jb_command_embedded(arena, argv + 1);
    return run_command(arena, argv[0], argv + 1);
}

/* Otherwise the log or the key could be opened as a standard stream, and be written to as one or
 * handed to a unit. */
static bool fill_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int main(int argc, char **argv)
{
    if (argc < 1 || !fill_standard_streams()) {
        jb_say("started without a name, or with a closed standard stream and no /dev/null");
        return JB_EXIT_USAGE;
    }
    mallopt(M_TOP_PAD, (int)JB_MIB); /* one brk for a whole run */
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(ARENA_CAP_BYTES);
    int status = dispatch(&arena, argv + 1);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        jb_say("cannot write to stdout: %m");
        return status ? status : JB_EXIT_REFUSED;
    }
    return status;
}
