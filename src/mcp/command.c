/* joulebox mcp */
#include <unistd.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "cli/run_options.h"
#include "flow/durable/durable.h"
#include "mcp/server.h"

#define FOR_ONE_RUN \
    "--cwd --input --challenge --bundle --report --save-grants --journal --quiet --vnc"

static const jb_option durable_option = {
    "--durable", "PREFIX", "Offer durable runs, on disk, whose names begin with this"
};

static void print_help(jb_arena *arena, jb_syntax syntax)
{
    jb_syntax shown = syntax;
    shown.option_count = 0;
    jb_syntax_borrow(arena, &shown, &syntax, FOR_ONE_RUN);
    jb_args_help(&shown);
}

static jb_status check_args(const jb_syntax *syntax, const jb_args *args, jb_error *err)
{
    if (args->words.count)
        return jb_fail(err, JB_E_MALFORMED,
                       "\"%.100s\" is one word too many: each call names its own program",
                       args->words.items[0]);
    for (size_t i = 0; i < args->count; i++) {
        const jb_option *option = &syntax->options[args->given[i].option];
        /* The server says nothing that --quiet would drop, so that one does no harm. */
        if (jb_text_lists(jb_str(FOR_ONE_RUN), ' ', option->name) &&
            strcmp(option->name, "--quiet") != 0)
            return jb_fail(err, JB_E_MALFORMED, "%s is about one run, not about a server: drop it",
                           option->name);
    }
    return JB_OK;
}

static jb_status read_allowance(jb_arena *arena, const jb_syntax *syntax, const jb_args *args,
                                jb_mcp_allowance *out, jb_error *err)
{
    const char *prefix = NULL;
    jb_strings words = { 0 };
    for (size_t i = 0; i < args->count; i++) {
        const char *name = syntax->options[args->given[i].option].name;
        const char *value = args->given[i].value;
        if (name != durable_option.name)
            jb_strings_add(arena, &words, jb_args_word(arena, name, value));
        else if (prefix || !jb_durable_is_name(prefix = value))
            return jb_fail(err, JB_E_MALFORMED,
                           "--durable takes one start of a run's name, such as agent-");
    }
    jb_strings_add(arena, &words, NULL);
    JB_TRY(jb_arena_check(arena, err));
    jb_run_options options;
    JB_TRY(jb_run_options_read(arena, syntax, (char *const *)words.items, &options, err));
    if (options.pooled)
        return jb_fail(err, JB_E_UNSUPPORTED, JB_POOL_IS_FOR_RUN);
    JB_TRY(jb_mcp_allowance_make(arena, &options.request, out, err));
    out->durable = prefix;
    return JB_OK;
}

int jb_command_mcp(jb_arena *arena, char *const *argv)
{
    jb_syntax syntax = {
        .usage = "mcp [OPTIONS]",
        .about =
            "Serves the Model Context Protocol on stdin and stdout, so that an agent can run code\n"
            "confined and get the evidence. The options are the most that any call may be "
            "granted:\n"
            "a call has only the default grants, short limits, and what it asks for within them.",
        .example =
            "  joulebox mcp --rw ~/project --deny ~/project/.env --net api.example.com:443 "
            "--timeout 10m\n\n"
            "In an agent's configuration:\n"
            "  {\"mcpServers\": {\"joulebox\": {\"command\": \"joulebox\", \"args\": [\"mcp\"]}}}",
    };
    jb_error err;
    jb_args args;
    jb_mcp_allowance allowance;
    jb_run_options_table(false, &syntax);
    if (jb_syntax_extend(arena, &syntax, &durable_option, 1, &err) != JB_OK ||
        jb_args_read(arena, &syntax, argv, &args, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_USAGE);
    if (args.help) {
        print_help(arena, syntax);
        return 0;
    }
    if (check_args(&syntax, &args, &err) != JB_OK ||
        read_allowance(arena, &syntax, &args, &allowance, &err) != JB_OK)
        return jb_say_error(&err, err.status == JB_E_MALFORMED ? JB_EXIT_USAGE : JB_EXIT_REFUSED);
    if (isatty(STDIN_FILENO))
        jb_say("waiting for an MCP client on stdin: `joulebox mcp --help` shows how to start this");
    return jb_mcp_serve(&allowance, &err) == JB_OK ? 0 : jb_say_error(&err, JB_EXIT_REFUSED);
}
