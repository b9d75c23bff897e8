/* What our children say. A job's answer that is taken has a status, a tier and texts that can be
 * shown; and QEMU's reply is the first line that returns something, with no error before it. */
#include <sys/socket.h>

#include "engine/microvm/qemu_state.c" // NOLINT(bugprone-suspicious-include): without a guest
#include "fuzz.h"
#include "supervisor/job_child.c" // NOLINT(bugprone-suspicious-include): for the answer's head

static void check_job(jb_arena *arena, jb_bytes answer)
{
    jb_job_result result = { 0 };
    jb_error err;
    if (jb_job_answer_read(arena, answer, &result, &err) != JB_OK)
        return;
    REQUIRE(result.status <= JB_E_NOT_RUNNABLE && result.tier <= JB_S7);
    REQUIRE(strlen(result.error.text) < sizeof result.error.text);
    REQUIRE(!result.report || (result.energy_basis && result.bundle.len));
    for (size_t i = 0; i < result.notes.count; i++)
        REQUIRE(strlen(result.notes.items[i]) < answer.len);
    for (size_t i = 0; i < result.hints.count; i++)
        REQUIRE(strlen(result.hints.items[i]) < answer.len);
    for (size_t i = 0; i < result.denial_count; i++) {
        const jb_denial *d = &result.denials[i];
        REQUIRE(strlen(d->resource) + strlen(d->target) + strlen(d->allow_with) < answer.len);
    }
}

static void check_qemu(jb_arena *arena, jb_bytes input)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    JB_AUTO(jb_fd_drop) int ours = ends[0];
    JB_AUTO(jb_fd_drop) int theirs = ends[1];
    REQUIRE(jb_fd_write(theirs, input) && shutdown(theirs, SHUT_WR) == 0);
    char reply[LINE_BYTES];
    jb_error err;
    if (order(&(jb_vm){ .orders = ours }, "{}", -1, 0, reply, &err) != JB_OK)
        return;
    REQUIRE(jb_starts_with(reply, "{\"return\"") && !strpbrk(reply, "\r\n"));
    jb_bytes line = { 0 };
    for (jb_bytes rest = input;;) {
        REQUIRE(jb_text_split(&rest, '\n', &line));
        const char *text = jb_arena_text(arena, line);
        if (strchr(text, '\r') && strcspn(text, "\r") < strlen("{\"return\""))
            return;
        if (jb_starts_with(text, "{\"return\""))
            return;
        REQUIRE(!jb_starts_with(text, "{\"error\""));
    }
}

/* The first byte says whose answer the rest is. A job's comes whole, or after a head of zeros. */
static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    if (!input.len)
        return;
    jb_bytes rest = jb_bytes_of(input.data + 1, input.len - 1);
    if (input.data[0] == 'q')
        return check_qemu(arena, rest);
    jb_buffer answer = jb_buffer_in(arena);
    if (input.data[0] != 'h')
        jb_buffer_add(&answer, jb_bytes_of(&(answer_head){ 0 }, sizeof(answer_head)));
    jb_buffer_add(&answer, rest);
    check_job(arena, jb_buffer_bytes(&answer));
}
