#include "service/process.h"

#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/number.h"
#include "base/text.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/helper.h"
#include "tls/confine.h"
#include "tls/control.h"

#define TERMS_BYTES_MAX (128 * JB_MIB)

bool jb_service_is_supervised(void)
{
    int type = 0;
    socklen_t size = sizeof type;
    return getsockopt(JB_HELPER_CONTROL_FD, SOL_SOCKET, SO_TYPE, &type, &size) == 0 &&
           type == SOCK_SEQPACKET;
}

static jb_status take_orders(jb_arena *arena, jb_service_orders *orders, jb_error *err)
{
    int fds[2];
    if (jb_control_receive(&orders->start, sizeof orders->start, fds, 2, err) != JB_OK ||
        orders->start.version != JB_SERVICE_VERSION)
        return jb_fail(err, JB_E_UNSUPPORTED, "it is from another build: install joulebox again");
    orders->listener = fds[0];
    JB_AUTO(jb_fd_drop) int file = fds[1];
    jb_bytes terms;
    JB_TRY_IN(jb_fd_read(arena, file, TERMS_BYTES_MAX, &terms, err), err, "its terms");
    for (size_t at = 0; at < terms.len; at += strlen((const char *)terms.data + at) + 1)
        jb_strings_add(arena, &orders->terms, (const char *)terms.data + at);
    return jb_arena_check(arena, err);
}

void jb_service_main(const char *name, jb_service_body *serve)
{
    jb_arena arena = jb_arena_capped(4 * TERMS_BYTES_MAX);
    jb_service_orders orders = { 0 };
    jb_error err;
    signal(SIGXFSZ, SIG_IGN);
    bool failed = jb_confine_start(&err) != JB_OK || take_orders(&arena, &orders, &err) != JB_OK ||
                  serve(&arena, &orders, &err) != JB_OK;
    if (failed) {
        jb_error_prefix(&err, "%s", name);
        jb_service_tell(JB_SERVICE_REFUSED, err.text);
    }
    _exit(failed); /* no exit handler could work under the filter */
}

jb_status jb_service_confine(bool files, jb_error *err)
{
    enum { FOR_SOCKETS = 2 };
    /* Of these only newfstatat takes a path. It is how glibc makes fstat. */
    static const uint32_t calls[] = {
        SYS_accept4, SYS_ppoll,      SYS_pread64, SYS_pwrite64,  SYS_ftruncate,       SYS_fsync,
        SYS_fstat,   SYS_newfstatat, SYS_lseek,   SYS_fdatasync, SYS_clock_nanosleep,
    };
    jb_confine_leave leave = { calls, files ? JB_COUNT(calls) : FOR_SOCKETS, .locks = files };
    JB_TRY(jb_confine_finish_but(leave, err));
    jb_service_tell(JB_SERVICE_READY, "");
    return JB_OK;
}

void jb_service_tell(jb_service_news_kind kind, const char *text)
{
    jb_service_news news = { .kind = kind };
    snprintf(news.text, sizeof news.text, "%s", text);
    if (send(JB_HELPER_CONTROL_FD, &news, sizeof news, MSG_NOSIGNAL) < 0)
        _exit(1);
}
