/* A vendor's evidence is checked by the program, so that the caller loads no OpenSSL. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "api/request.h"
#include "api/verified.h"
#include "base/number.h"
#include "base/text.h"
#include "codec/json_peek.h"
#include "core/embedding.h"
#include "core/tee_wire.h"
#include "host/child.h"
#include "host/fd.h"

enum { EXIT_USAGE = 2 };

static void request_drop(joulebox_request **request)
{
    joulebox_request_free(*request);
}

/* Empty on failure. */
static jb_bytes written_to(jb_arena *arena, int fd)
{
    struct stat info;
    size_t size = fstat(fd, &info) == 0 ? (size_t)info.st_size : 0;
    uint8_t *data = jb_arena_raw(arena, size + 1);
    ssize_t got = data ? pread(fd, data, size, 0) : -1;
    return got > 0 ? jb_bytes_of(data, (size_t)got) : jb_str("");
}

/* The streams are files, so the program never waits for us. `*misused` stays false if the caller
 * reaps the program first; the verdict is what it printed. */
static joulebox_status ask(joulebox_request *request, bool *misused, joulebox_error *err)
{
    for (int stream = JOULEBOX_STDOUT; stream < JB_API_STREAMS; stream++) {
        request->streams[stream] = jb_api_fd_raise(memfd_create("joulebox", MFD_CLOEXEC));
        if (request->streams[stream] < 0)
            return jb_api_fail(err, JOULEBOX_E_SYSTEM, "cannot open the program's streams: %m");
    }
    jb_api_child child;
    joulebox_status status = jb_api_spawn(request, &child, err);
    if (status != JOULEBOX_OK)
        return status;
    siginfo_t info = jb_child_wait(child.pidfd, WNOWAIT);
    *misused = info.si_code == CLD_EXITED && info.si_status == EXIT_USAGE;
    jb_api_child_drop(&child);
    return JOULEBOX_OK;
}

static joulebox_status read_verdict(const joulebox_request *request, bool misused,
                                    joulebox_verified *verified, joulebox_error *err)
{
    jb_arena *arena = &verified->arena;
    jb_json *verdict = NULL;
    jb_error ignored;
    if (jb_json_parse(arena, written_to(arena, request->streams[JOULEBOX_STDOUT]), &verdict,
                      &ignored) != JB_OK) {
        const char *said =
            jb_arena_text(arena, written_to(arena, request->streams[JOULEBOX_STDERR]));
        if (!jb_starts_with(said, "joulebox: "))
            return jb_api_fail(err, JOULEBOX_E_SYSTEM, "the joulebox program gave no verdict");
        said += strlen("joulebox: ");
        joulebox_status status = misused ? JOULEBOX_E_ARGUMENT : JOULEBOX_E_SYSTEM;
        return jb_api_fail(err, status, "%.*s", (int)strcspn(said, "\n"), said);
    }
    verified->claims = (jb_api_document){ .arena = arena, .root = verdict };
    if (jb_json_peek_flag(verdict, "valid"))
        return JOULEBOX_OK;
    const char *reason = jb_api_document_part(&verified->claims, "/reason");
    return jb_api_fail(err, JOULEBOX_E_INVALID, "%s", reason ? reason : "invalid");
}

joulebox_status joulebox_tee_verify(const void *evidence, size_t len, const char *const *options,
                                    joulebox_verified **out, joulebox_error *err)
{
    if (!evidence || !options || !out)
        return jb_api_null(err);
    JB_AUTO(request_drop) joulebox_request *request = NULL;
    joulebox_status status = joulebox_request_new((const char *[]){ "-", NULL }, &request, err);
    if (status != JOULEBOX_OK)
        return status;
    request->command = "tee";
    request->input = jb_bytes_of(evidence, len);
    jb_strings_add(&request->arena, &request->options, "verify");
    jb_strings_add(&request->arena, &request->options, "--json");
    for (; *options; options++)
        jb_strings_add(&request->arena, &request->options, *options);
    if (request->arena.failed)
        return jb_api_no_memory(err);
    bool misused = false;
    status = ask(request, &misused, err);
    if (status != JOULEBOX_OK)
        return status;

    joulebox_verified *verified = calloc(1, sizeof *verified);
    if (!verified)
        return jb_api_no_memory(err);
    verified->arena = jb_arena_capped(JB_GIB);
    status = read_verdict(request, misused, verified, err);
    if (status == JOULEBOX_OK)
        *out = verified;
    else
        joulebox_verified_free(verified);
    return status;
}

jb_status jb_api_appraise(jb_arena *arena, const jb_tee_evidence *evidence,
                          const jb_tee_policy *policy, jb_tee_facts *out, jb_error *err)
{
    JB_AUTO(request_drop) joulebox_request *request = NULL;
    joulebox_error why;
    if (joulebox_request_new((const char *[]){ "-", NULL }, &request, &why) != JOULEBOX_OK)
        return jb_fail(err, JB_E_SYSTEM, "%s", why.text);
    jb_buffer question = jb_buffer_in(&request->arena);
    jb_tee_request_write(&question, evidence, policy);
    request->command = "tee";
    jb_strings_add(&request->arena, &request->options, JB_EMBEDDED_APPRAISE);
    JB_TRY(jb_buffer_finish(&question, &request->input, err));
    bool misused = false;
    if (ask(request, &misused, &why) != JOULEBOX_OK)
        return jb_fail(err, JB_E_SYSTEM, "%s", why.text);
    jb_bytes reply = written_to(arena, request->streams[JOULEBOX_STDOUT]);
    if (!reply.len)
        return jb_fail(err, JB_E_SYSTEM, "the joulebox program gave no verdict");
    return jb_tee_reply_read(arena, reply, out, err);
}
