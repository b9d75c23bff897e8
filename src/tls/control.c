#include "tls/control.h"

#include <stdio.h>
#include <sys/socket.h>

#include "host/fd.h"
#include "host/helper.h"

jb_status jb_control_receive(void *message, size_t size, int *fds, size_t fd_count, jb_error *err)
{
    int passed[JB_HELPER_FDS_MAX];
    int count = jb_helper_receive(message, size, passed);
    if (count < 0 && errno != EPROTO)
        return jb_fail(err, JB_E_NOT_FOUND, "there is no Supervisor on descriptor %d",
                       JB_HELPER_CONTROL_FD);
    bool whole = count == (int)fd_count;
    for (int i = 0; i < count; i++) {
        if (whole)
            fds[i] = passed[i];
        else
            jb_fd_drop(&passed[i]);
    }
    return whole ? JB_OK : jb_fail(err, JB_E_MALFORMED, "a message has the wrong form");
}

bool jb_control_send(jb_tls_news_kind kind, const char *text)
{
    jb_tls_news news = { .kind = kind };
    snprintf(news.text, sizeof news.text, "%s", text);
    return send(JB_TLS_CONTROL_FD, &news, sizeof news, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0;
}

static void tell_once(jb_notices *notices, jb_tls_news_kind kind, const char *line)
{
    if (notices->count == JB_NOTICES_MAX)
        return;
    for (size_t i = 0; i < notices->count; i++)
        if (strcmp(notices->texts[i], line) == 0)
            return;
    snprintf(notices->texts[notices->count++], JB_NOTICE_SIZE, "%s", line);
    jb_control_send(kind, line);
}

void jb_notice_denial(jb_notices *notices, const char *origin)
{
    tell_once(notices, JB_TLS_DENIED, origin);
}

void jb_notice_text(jb_notices *notices, const jb_endpoint *destination, const char *text)
{
    char line[JB_NOTICE_SIZE];
    snprintf(line, sizeof line, "%s:%u: %.370s", destination->host, destination->port, text);
    tell_once(notices, JB_TLS_NOTICE, line);
}
