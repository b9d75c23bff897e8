#include "supervisor/injector.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "admit/credentials.h"
#include "core/egress.h"
#include "host/fd.h"
#include "host/helper.h"
#include "host/memory_file.h"
#include "keys/secret_terms.h"

enum { NOTICES_MAX = 16, NOTICES_AT_ONCE = 64, WAITING_MAX = 1024 };

_Static_assert((int)JB_TLS_CONTROL_FD == JB_HELPER_CONTROL_FD, "it is started as any helper is");
_Static_assert((int)JB_GRANT_CREDENTIALS_MAX <= JB_TLS_CREDENTIALS_MAX &&
                   (int)JB_SECRET_VALUE_MAX <= JB_TLS_SECRET_MAX &&
                   (int)JB_SECRET_HEADER_MAX < JB_TLS_HEADER_SIZE &&
                   (int)JB_SECRET_PREFIX_MAX < JB_TLS_PREFIX_SIZE,
               "all that can be stored and granted fits the protocol");

typedef struct {
    jb_tls_connection connection;
    int fds[2];
} handover;

struct jb_injector {
    jb_arena *arena;
    const char *program;
    jb_strings *notices;
    jb_denials *denials; /* NULL in a trial */
    jb_helper helper;    /* its socket is -1 once the program is lost */
    /* A ring of the connections for which the socket has had no room yet. */
    handover *waiting;
    size_t first, count;
};

static bool hear(const jb_injector *injector, jb_tls_news *news, int flags)
{
    bool heard = jb_helper_hear(&injector->helper, news, sizeof *news, flags);
    news->text[sizeof news->text - 1] = '\0';
    return heard;
}

jb_status jb_injector_find(jb_arena *arena, const char **out, jb_error *err)
{
    return jb_helper_find(arena, JB_TLS_PROGRAM, "credentials and http origins need", out, err);
}

static jb_status copy_variable(const char *name, char *out, size_t size, jb_error *err)
{
    const char *value = getenv(name);
    if (value && (size_t)snprintf(out, size, "%s", value) >= size)
        return jb_fail(err, JB_E_UNSUPPORTED, "%s is longer than %zu bytes", name, size - 1);
    return JB_OK;
}

/* If the program has gone, jb_injector_await says why. */
static jb_status tell(const jb_injector *injector, const void *message, size_t size, int fd,
                      jb_error *err)
{
    if (jb_helper_post(&injector->helper, message, size, &fd, fd >= 0, 0) || errno == EPIPE ||
        errno == ECONNRESET)
        return JB_OK;
    return jb_fail_errno(err, "cannot write to " JB_TLS_PROGRAM);
}

static jb_status tell_credential(const jb_injector *injector, const jb_credential *credential,
                                 int value_fd, jb_error *err)
{
    jb_tls_credential message = { 0 };
    JB_TRY(jb_egress_endpoint(credential->endpoint, &message.endpoint, err));
    snprintf(message.header, sizeof message.header, "%s", credential->header);
    snprintf(message.prefix, sizeof message.prefix, "%s", credential->prefix);
    return tell(injector, &message, sizeof message, value_fd, err);
}

/* The caller drops `*out` even after a failure. */
static jb_status launch(jb_arena *arena, const char *program, size_t credential_count,
                        jb_strings *notices, jb_injector **out, jb_error *err)
{
    jb_tls_start start = { JB_TLS_VERSION, .credential_count = (uint32_t)credential_count };
    JB_TRY(copy_variable("SSL_CERT_FILE", start.roots_file, sizeof start.roots_file, err));
    JB_TRY(copy_variable("SSL_CERT_DIR", start.roots_folders, sizeof start.roots_folders, err));
    handover *waiting = jb_arena_raw(arena, WAITING_MAX * sizeof *waiting);
    jb_injector *injector = jb_arena_raw(arena, sizeof *injector);
    JB_TRY(jb_arena_check(arena, err));
    *injector = (jb_injector){ arena, program, notices, NULL, JB_NO_HELPER, .waiting = waiting };
    *out = injector;
    JB_TRY(jb_helper_spawn(program, &injector->helper, err));
    return tell(injector, &start, sizeof start, -1, err);
}

jb_status jb_injector_start(jb_arena *arena, const char *program, const jb_credentials *credentials,
                            jb_strings *notices, jb_denials *denials, jb_injector **out,
                            jb_error *err)
{
    JB_AUTO(jb_injector_drop) jb_injector *injector = NULL;
    JB_TRY(launch(arena, program, credentials->ids.count, notices, &injector, err));
    injector->denials = denials;
    for (size_t i = 0; i < credentials->ids.count; i++) {
        JB_AUTO(jb_fd_drop) int value = -1;
        JB_TRY(jb_credential_open(arena, &credentials->items[i], &value, err));
        JB_TRY(tell_credential(injector, &credentials->items[i], value, err));
    }
    *out = injector;
    injector = NULL;
    return JB_OK;
}

jb_status jb_injector_try(jb_arena *arena, const char *program, jb_error *err)
{
    static const jb_credential sample = { "localhost:443", "sample", "Authorization", "" };
    JB_AUTO(jb_fd_drop) int value = jb_memory_file(sample.secret_ref, jb_str("x"));
    if (value < 0)
        return jb_fail_errno(err, "cannot make a sample secret");
    jb_strings notices = { 0 };
    const char *ca = NULL;
    JB_AUTO(jb_injector_drop) jb_injector *injector = NULL;
    JB_TRY(launch(arena, program, 1, &notices, &injector, err));
    JB_TRY(tell_credential(injector, &sample, value, err));
    return jb_injector_await(injector, &ca, err);
}

jb_status jb_injector_await(jb_injector *injector, const char **ca, jb_error *err)
{
    jb_tls_news news;
    if (!hear(injector, &news, 0))
        return jb_helper_blame(injector->program, err);
    if (news.kind != JB_TLS_READY)
        return jb_fail(err, JB_E_UNSUPPORTED, "cannot inject credentials: %.900s", news.text);
    *ca = jb_arena_text(injector->arena, jb_str(news.text));
    return jb_arena_check(injector->arena, err);
}

static void note(jb_injector *injector, const char *text)
{
    if (injector->notices->count < NOTICES_MAX && !jb_strings_has(injector->notices, text))
        jb_strings_add(injector->arena, injector->notices,
                       jb_arena_text(injector->arena, jb_str(text)));
}

static void close_first(jb_injector *injector)
{
    handover *first = &injector->waiting[injector->first];
    jb_fd_drop(&first->fds[0]);
    jb_fd_drop(&first->fds[1]);
    injector->count--;
    injector->first = injector->count ? (injector->first + 1) % WAITING_MAX : 0;
}

static void flush(jb_injector *injector)
{
    while (injector->count) {
        const handover *first = &injector->waiting[injector->first];
        if (injector->helper.control >= 0 &&
            !jb_helper_post(&injector->helper, &first->connection, sizeof first->connection,
                            first->fds, 2, MSG_DONTWAIT)) {
            if (errno == EAGAIN)
                return;
            note(injector,
                 "a connection could not be passed to " JB_TLS_PROGRAM ", and was closed");
        }
        close_first(injector);
    }
}

/* A passage has at most two hosts. */
static void name_plain_origins(const jb_passage *passage, jb_tls_connection *connection)
{
    for (size_t i = 0; i < passage->count; i++) {
        if (passage->items[i]->secure)
            continue;
        *(connection->plain_origin ? &connection->alias : &connection->destination) =
            passage->items[i]->endpoint;
        connection->plain_origin = true;
    }
}

void jb_injector_take(void *context, const jb_endpoint *destination, const jb_passage *passage,
                      int unit_fd, int upstream_fd)
{
    jb_injector *injector = context;
    /* No proxy is ever asked for the loopback. */
    jb_tls_connection connection = { *destination,
                                     .loopback = jb_endpoint_is_loopback(destination) };
    name_plain_origins(passage, &connection);
    if (injector->count == WAITING_MAX) {
        note(injector, "connections came too fast for " JB_TLS_PROGRAM ", and some were closed");
        close_first(injector);
    }
    injector->waiting[(injector->first + injector->count++) % WAITING_MAX] =
        (handover){ connection, { unit_fd, upstream_fd } };
    flush(injector);
}

struct pollfd jb_injector_wait(const jb_injector *injector)
{
    if (!injector)
        return (struct pollfd){ .fd = -1 };
    return (struct pollfd){ injector->helper.control, injector->count ? POLLIN | POLLOUT : POLLIN,
                            0 };
}

/* False once there will be no more. */
static bool hear_notices(jb_injector *injector)
{
    jb_tls_news news;
    for (int i = 0; i < NOTICES_AT_ONCE; i++) {
        if (!hear(injector, &news, MSG_DONTWAIT))
            return errno == EAGAIN;
        if (news.kind == JB_TLS_DENIED && injector->denials)
            jb_denials_add_origin(injector->denials, news.text);
        else
            note(injector, news.text);
    }
    return true;
}

void jb_injector_step(jb_injector *injector)
{
    if (injector->helper.control >= 0 && !hear_notices(injector)) {
        jb_fd_drop(&injector->helper.control);
        jb_strings_add(injector->arena, injector->notices,
                       JB_TLS_PROGRAM
                       " ended during the run, so from then on connections that "
                       "needed a credential were closed, as were those to http origins");
    }
    flush(injector);
}

void jb_injector_drop(jb_injector **handle)
{
    jb_injector *injector = *handle;
    if (!injector)
        return;
    if (injector->helper.control >= 0)
        hear_notices(injector);
    jb_fd_drop(&injector->helper.control);
    flush(injector);
    jb_helper_reap(&injector->helper);
    *handle = NULL;
}
