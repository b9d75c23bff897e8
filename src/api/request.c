#include "api/request.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/text.h"
#include "codec/encoding.h"
#include "core/embedding.h"
#include "host/fd.h"

/* A request that lost a denial or a limit must not run without it. */
static joulebox_status settle(joulebox_request *request, joulebox_status status,
                              joulebox_error *err)
{
    if (request && status == JOULEBOX_OK && request->arena.failed)
        status = jb_api_no_memory(err);
    if (request && status != JOULEBOX_OK)
        request->spoilt = true;
    return status;
}

joulebox_status joulebox_request_new(const char *const *argv, joulebox_request **out,
                                     joulebox_error *err)
{
    if (!argv || !argv[0] || !out)
        return jb_api_null(err);
    joulebox_request *request = malloc(sizeof *request);
    if (!request)
        return jb_api_no_memory(err);
    *request = (joulebox_request){ .arena = jb_arena_capped(SIZE_MAX), .streams = { -1, -1, -1 } };
    jb_arena *arena = &request->arena;
    for (; *argv; argv++)
        jb_strings_add(arena, &request->argv, jb_arena_text(arena, jb_str(*argv)));
    if (arena->failed) {
        joulebox_request_free(request);
        return jb_api_no_memory(err);
    }
    *out = request;
    return JOULEBOX_OK;
}

void joulebox_request_free(joulebox_request *request)
{
    if (!request)
        return;
    jb_fds_drop(request->streams, JB_API_STREAMS);
    jb_arena_drop(&request->arena);
    free(request);
}

joulebox_status joulebox_request_option(joulebox_request *request, const char *name,
                                        const char *value, joulebox_error *err)
{
    if (!request || !name)
        return settle(request, jb_api_null(err), err);
    if (!jb_starts_with(name, "--") || !name[2] || strchr(name, '='))
        return settle(request,
                      jb_api_fail(err, JOULEBOX_E_ARGUMENT,
                                  "\"%.*s\" is not the name of an option, such as \"--memory\"",
                                  (int)strcspn(name, "="), name),
                      err);
    if (strcmp(name, "--vnc") == 0)
        return settle(request,
                      jb_api_fail(err, JOULEBOX_E_ARGUMENT,
                                  "--vnc: this library has no way to give you the password"),
                      err);
    jb_arena *arena = &request->arena;
    jb_strings_add(arena, &request->options,
                   jb_arena_format(arena, "%s%s%s", name, value ? "=" : "", value ? value : ""));
    return settle(request, JOULEBOX_OK, err);
}

static jb_bytes copy(joulebox_request *request, const void *data, size_t len)
{
    return jb_bytes_of(jb_arena_text(&request->arena, jb_bytes_of(len ? data : "", len)), len);
}

joulebox_status joulebox_request_grants(joulebox_request *request, const char *json, size_t len,
                                        joulebox_error *err)
{
    if (!request || !json)
        return settle(request, jb_api_null(err), err);
    request->grants = copy(request, json, len);
    /* Given twice, it is refused as two grants files are. */
    jb_strings_add(&request->arena, &request->options, JB_EMBEDDED_GRANTS);
    return settle(request, JOULEBOX_OK, err);
}

joulebox_status joulebox_request_challenge(joulebox_request *request,
                                           const uint8_t challenge[JOULEBOX_CHALLENGE_BYTES],
                                           joulebox_error *err)
{
    if (!request || !challenge)
        return settle(request, jb_api_null(err), err);
    const char *hex = jb_hex(&request->arena, jb_bytes_of(challenge, JOULEBOX_CHALLENGE_BYTES));
    return joulebox_request_option(request, "--challenge", hex, err);
}

joulebox_status joulebox_request_stdin(joulebox_request *request, const void *data, size_t len,
                                       joulebox_error *err)
{
    if (!request || (!data && len))
        return settle(request, jb_api_null(err), err);
    jb_fd_drop(&request->streams[JOULEBOX_STDIN]);
    request->input = copy(request, data, len);
    return settle(request, JOULEBOX_OK, err);
}

static joulebox_status connect_stream(joulebox_request *request, joulebox_stream stream, int fd,
                                      joulebox_error *err)
{
    if ((unsigned)stream >= JB_API_STREAMS)
        return jb_api_fail(err, JOULEBOX_E_ARGUMENT, "there is no stream %u", (unsigned)stream);
    int held = fcntl(fd, F_DUPFD_CLOEXEC, JB_EMBEDDED_FDS);
    if (held < 0) {
        joulebox_status status = errno == EBADF ? JOULEBOX_E_ARGUMENT : JOULEBOX_E_SYSTEM;
        return jb_api_fail(err, status, "cannot use descriptor %d: %m", fd);
    }
    jb_fd_drop(&request->streams[stream]);
    request->streams[stream] = held;
    return JOULEBOX_OK;
}

joulebox_status joulebox_request_stream(joulebox_request *request, joulebox_stream stream, int fd,
                                        joulebox_error *err)
{
    if (!request)
        return jb_api_null(err);
    return settle(request, connect_stream(request, stream, fd, err), err);
}
