/* joulebox fleet prove */
#include "cli/commands.h"
#include "cli/fleet.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "cli/usage.h"
#include "flow/fleet/audit.h"

static const jb_syntax syntax = {
    .usage = "fleet prove DIR ITEM",
    .about = "Prints a proof that ITEM belongs to the fleet in DIR: the signed record, the item's\n"
             "bundle, and about log2(count) hashes. It shows no other item. Of equal items, the\n"
             "first is taken.",
    .example = "  joulebox fleet prove sums data/a.csv > proof.json\n"
               "  joulebox fleet verify proof.json --item data/a.csv",
    .options = (const jb_option[]){ { "--number", "N", "In place of ITEM: the Nth item, from 1" } },
    .option_count = 1,
};

int jb_command_fleet_prove(jb_arena *arena, char *const *argv)
{
    jb_error err;
    jb_args args;
    int exit_status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 1, 2, &args, &exit_status))
        return exit_status;
    uint64_t number = 0;
    if (args.count + args.words.count != 2 ||
        (args.count && !jb_decimal(jb_str(args.given[0].value), &number))) {
        jb_say("name one item, or give one whole --number: joulebox %s", syntax.usage);
        return JB_EXIT_USAGE;
    }
    jb_progress progress = jb_progress_start("reading the fleet");
    jb_fleet_audit audit = { args.words.items[0], jb_progress_show, &progress };
    jb_json *proof = NULL;
    jb_status status = jb_fleet_prove(arena, &audit, args.count ? NULL : args.words.items[1],
                                      number, &proof, &err);
    jb_progress_drop(&progress);
    if (status != JB_OK || jb_print_json(arena, proof, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    return 0;
}
