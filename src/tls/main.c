/* joulebox-tls ends the unit's TLS connections to credentials' endpoints, and puts the secrets into
 * its requests (§5.3). It also reads each request to a browser's http origins (§5.6). The
 * Supervisor starts it; protocol.h says how. */
#include <sys/epoll.h>
#include <sys/socket.h>

#include "base/number.h"
#include "host/fd.h"
#include "tls/confine.h"
#include "tls/loop.h"

static jb_status read_secret(jb_arena *arena, int fd, jb_bytes *out, jb_error *err)
{
    enum { ROOM = JB_TLS_SECRET_MAX + 1 }; /* so that a longer one shows */
    uint8_t *secret = jb_arena_raw(arena, ROOM);
    JB_TRY(jb_arena_check(arena, err));
    size_t len = 0;
    for (ssize_t got; len < ROOM && (got = read(fd, secret + len, ROOM - len)) != 0;
         len += (size_t)got)
        if (got < 0)
            return jb_fail_errno(err, "read its secret");
    *out = jb_bytes_of(secret, len);
    return JB_OK;
}

static jb_status take_credential(jb_arena *arena, jb_boundary *boundary, jb_error *err)
{
    jb_injection *next = &boundary->injections[boundary->injection_count];
    JB_AUTO(jb_fd_drop) int fd = -1;
    JB_TRY(jb_control_receive(&next->credential, sizeof next->credential, &fd, 1, err));
    if (read_secret(arena, fd, &next->secret, err) != JB_OK ||
        jb_injection_check(next, boundary->injections, boundary->injection_count, err) != JB_OK)
        return jb_error_prefix(err, "the credential for %s",
                               jb_endpoint_text(arena, &next->credential.endpoint));
    boundary->injection_count++;
    return JB_OK;
}

static jb_status start_openssl(jb_arena *arena, const jb_tls_start *start, jb_boundary *boundary,
                               jb_error *err)
{
    /* The system's configuration could load modules, and takes longer than all the rest. */
    if (!OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG | OPENSSL_INIT_NO_ATEXIT, NULL))
        return jb_fail_openssl(err, "start OpenSSL");
    return jb_roots_read(arena, start->roots_file, start->roots_folders, &boundary->roots, err);
}

static jb_status serve(jb_arena *arena, jb_boundary *boundary, jb_error *err)
{
    jb_tls_start start;
    char certificate[JB_TLS_TEXT_SIZE] = "";
    JB_TRY_IN(jb_confine_start(err), err, JB_TLS_PROGRAM);
    if (jb_control_receive(&start, sizeof start, NULL, 0, err) != JB_OK ||
        start.version != JB_TLS_VERSION || start.credential_count > JB_TLS_CREDENTIALS_MAX)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       JB_TLS_PROGRAM " is from another build of joulebox: install both again");
    if (start.credential_count)
        JB_TRY(start_openssl(arena, &start, boundary, err));
    int poller = epoll_create1(EPOLL_CLOEXEC);
    if (poller < 0)
        return jb_fail_errno(err, JB_TLS_PROGRAM ": epoll");
    JB_TRY_IN(jb_confine_finish(err), err, JB_TLS_PROGRAM);

    while (boundary->injection_count < start.credential_count)
        JB_TRY(take_credential(arena, boundary, err));
    if (start.credential_count) {
        JB_TRY(jb_boundary_prepare(boundary, err));
        JB_TRY(jb_authority_pem(&boundary->authority, certificate, sizeof certificate, err));
    }
    if (!jb_control_send(JB_TLS_READY, certificate))
        return jb_fail_errno(err, JB_TLS_PROGRAM " cannot say that it is ready");
    return jb_loop_run(boundary, poller, err);
}

int main(void)
{
    int type = 0;
    socklen_t size = sizeof type;
    if (getsockopt(JB_TLS_CONTROL_FD, SOL_SOCKET, SO_TYPE, &type, &size) < 0 ||
        type != SOCK_SEQPACKET) {
        fputs(JB_TLS_PROGRAM " is a part of joulebox, which starts it for `run --credential`\n",
              stderr);
        return 2;
    }
    jb_arena arena = jb_arena_capped(64 * JB_MIB);
    jb_boundary *boundary = jb_arena_array(&arena, 1, sizeof *boundary);
    jb_error err;
    jb_status status = jb_arena_check(&arena, &err);
    if (status == JB_OK)
        status = serve(&arena, boundary, &err);
    if (status != JB_OK)
        jb_control_send(JB_TLS_REFUSED, err.text);
    /* The kernel takes back the secrets' pages. No exit handler could work under the filter. */
    _exit(status != JB_OK);
}
