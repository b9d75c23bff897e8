/* The arguments of the MCP tool `run`. No request that comes of them passes the server's grants.
 * Nothing is run. */
#include "cli/run_options.h"
#include "core/within.h"
#include "fuzz.h"
#include "mcp/run.h"

static jb_mcp_allowance allowance_of_a_server(void)
{
    static jb_arena lasting = { .cap_bytes = 16 * JB_MIB };
    char *argv[] = { "--read", "/usr", "--net", "*.example:443", "--memory", "2G", NULL };
    jb_syntax syntax = { .usage = "mcp" };
    jb_run_options options;
    jb_mcp_allowance allowance;
    jb_error err;
    jb_run_options_table(false, &syntax);
    REQUIRE(jb_run_options_read(&lasting, &syntax, argv, &options, &err) == JB_OK);
    REQUIRE(jb_mcp_allowance_make(&lasting, &options.request, &allowance, &err) == JB_OK);
    return allowance;
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    static jb_mcp_allowance allowance;
    if (!allowance.server.cwd)
        allowance = allowance_of_a_server();
    jb_json *arguments = NULL;
    jb_request request;
    jb_bytes unit_input = { 0 };
    jb_excess excess;
    jb_error err;
    if (jb_json_parse_foreign(arena, input, &arguments, &err) != JB_OK ||
        arguments->kind != JB_JSON_OBJECT)
        return;
    const jb_mcp_call call = { arena, &allowance, arguments, .cancel_fd = -1 };
    if (jb_mcp_run_request(&call, &request, &unit_input, &err) != JB_OK)
        return;
    REQUIRE(jb_grants_within(arena, &request.grants, &allowance.server.grants, &excess));
}
