#include "cli/fleet.h"

#include <inttypes.h>

#include "cli/commands.h"
#include "cli/print.h"

static const jb_syntax syntax = {
    .usage = "fleet run|prove|verify ...",
    .about =
        "Runs one program for many items, each in a sandbox of its own, and signs one root over\n"
        "all their evidence.\n\n"
        "  run      Run the items, on this host or on a Slurm cluster, or go on with them\n"
        "  prove    Print a short proof that one item belongs to a fleet\n"
        "  verify   Check such a proof, or a whole fleet\n\n"
        "Each has its own --help.",
    .example = "  ls data/*.csv > list.txt\n"
               "  joulebox fleet run --items list.txt --out sums --read data -- sha256sum {}\n"
               "  joulebox fleet verify sums",
};

const char *jb_fleet_summary(jb_arena *arena, const jb_fleet *fleet)
{
    uint64_t failed = fleet->count - fleet->sums.completed;
    return jb_arena_format(
        arena, "%" PRIu64 " item%s, %s, %s (estimated), root %s", fleet->count,
        fleet->count == 1 ? "" : "s",
        failed ? jb_arena_format(arena, "%" PRIu64 " not completed", failed) : "all completed",
        jb_energy_text(arena, fleet->sums.estimated_uj), jb_id_format(fleet->root).text);
}

int jb_command_fleet(jb_arena *arena, char *const *argv)
{
    static const struct {
        const char *name;
        int (*run)(jb_arena *arena, char *const *argv);
    } commands[] = {
        { "run", jb_command_fleet_run },
        { "prove", jb_command_fleet_prove },
        { "verify", jb_command_fleet_verify },
        { JB_FLEET_TASK_COMMAND, jb_command_fleet_task },
    };
    const char *name = argv[0] ? argv[0] : "";
    for (size_t i = 0; i < JB_COUNT(commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return commands[i].run(arena, argv + 1);
    if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0) {
        jb_args_help(&syntax);
        return 0;
    }
    jb_say("expected run, prove or verify after `fleet`%s%.100s: `joulebox fleet --help` explains "
           "them",
           *name ? ", not " : "", name);
    return JB_EXIT_USAGE;
}
