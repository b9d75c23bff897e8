#include "cli/usage.h"

#include "cli/commands.h"
#include "cli/print.h"

bool jb_usage_read(jb_arena *arena, const jb_syntax *syntax, char *const *argv, size_t least,
                   size_t most, jb_args *out, int *exit_status)
{
    jb_error err;
    *exit_status = JB_EXIT_USAGE;
    if (jb_args_read(arena, syntax, argv, out, &err) != JB_OK) {
        jb_say("%s", err.text);
    } else if (out->help) {
        jb_args_help(syntax);
        *exit_status = 0;
    } else if (out->words.count > most) {
        jb_say("\"%.100s\" is one word too many: the usage is `joulebox %s`",
               out->words.items[most], syntax->usage);
    } else if (out->words.count < least) {
        jb_say("a word is missing: the usage is `joulebox %s`; --help has an example",
               syntax->usage);
    } else {
        return true;
    }
    return false;
}

int jb_usage_run(jb_arena *arena, const jb_syntax *syntax, char *const *argv,
                 jb_status (*work)(jb_arena *arena, const jb_args *args, jb_error *err))
{
    jb_error err;
    jb_args args;
    int exit_status = 0;
    if (!jb_usage_read(arena, syntax, argv, 1, 1, &args, &exit_status))
        return exit_status;
    return work(arena, &args, &err) == JB_OK ? 0 : jb_say_error(&err, JB_EXIT_REFUSED);
}

bool jb_usage_has(const jb_args *args, size_t option)
{
    for (size_t i = 0; i < args->count; i++)
        if (args->given[i].option == option)
            return true;
    return false;
}
