/* What a unit or a guest's console printed. MCP gets UTF-8 that is the same when all is valid, a
 * model gets nothing that steers a terminal, and an error gets one short line of the console. */
#include "base/text.h"
#include "engine/microvm/console.c" // NOLINT(bugprone-suspicious-include): without a guest
#include "fuzz.h"
#include "mcp/stream_text.h"

static void check_stream(jb_arena *arena, jb_bytes input, size_t head_max, size_t tail_max)
{
    jb_capture stream = jb_capture_in(arena, head_max, tail_max);
    jb_bytes piece = { 0 };
    for (jb_reader reader = { input }; reader.rest.len; jb_capture_add(&stream, piece))
        REQUIRE(jb_read(&reader, jb_min(reader.rest.data[0] + 1U, reader.rest.len), &piece,
                        &(jb_error){ 0 }) == JB_OK);
    jb_json *result = jb_json_object(arena);
    jb_mcp_stream_put(arena, result, "out", &stream);
    jb_bytes text = jb_json_get(parse(arena, jcs(arena, result)), "out")->text;
    REQUIRE(jb_capture_dropped(&stream) || !jb_utf8_valid(input) || jb_bytes_equal(text, input));
    jb_bytes end = jb_mcp_stream_end(arena, &stream, 7);
    REQUIRE(!end.len || memcmp(end.data, input.data + input.len - end.len, end.len) == 0);

    jb_buffer brief = jb_buffer_in(arena);
    jb_mcp_stream_brief(&brief, "out", &stream);
    for (size_t at = 0, len = 0; at < brief.len; at += len) {
        uint32_t code = 0;
        len = jb_utf8_decode(jb_bytes_of(brief.data + at, brief.len - at), &code);
        REQUIRE(len && (code == '\n' || code == '\t' || !jb_text_steers_terminal(code)));
    }
}

static void check_console(jb_bytes input)
{
    jb_vm vm = { .console = file_of(input) };
    jb_error err;
    REQUIRE(jb_fail(&err, JB_E_SYSTEM, "it stopped") != JB_OK);
    REQUIRE(jb_vm_console_explain(&(jb_vm_console){ 0 }, &vm, &err) == JB_E_SYSTEM);
    REQUIRE(!strpbrk(err.text, "\r\n") && strlen(err.text) < 400);
    jb_fd_drop(&vm.console);
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    check_stream(arena, input, JB_MCP_HEAD_BYTES, JB_MCP_TAIL_BYTES);
    check_stream(arena, input, 13, 9);
    check_console(input);
}
