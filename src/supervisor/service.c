#include "supervisor/service.h"

#include <sys/socket.h>

#include "base/append.h"
#include "base/buffer.h"
#include "base/number.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/memory_file.h"

enum { NOTES_MAX = 8 };

static int file_of(jb_arena *arena, const jb_strings *terms)
{
    jb_buffer text = jb_buffer_in(arena);
    jb_append_strings(&text, terms);
    return jb_memory_file("terms", jb_buffer_bytes(&text));
}

static bool hear(const jb_service *service, jb_service_news *news, int flags)
{
    bool heard = jb_helper_hear(&service->helper, news, sizeof *news, flags);
    news->text[sizeof news->text - 1] = '\0';
    return heard;
}

jb_status jb_service_start_in(jb_service *service, jb_jail *jail, jb_handle handle,
                              jb_service_start start, const jb_strings *terms, jb_error *err)
{
    service->helper = JB_NO_HELPER;
    JB_TRY(jb_helper_spawn(service->program, &service->helper, err));
    errno = clock_getcpuclockid(service->helper.pid, &service->clock);
    if (errno)
        return jb_fail_errno(err, "cannot measure %.300s", service->program);
    JB_AUTO(jb_fd_drop)
    int listener =
        jail ? jb_jail_take_listener(jail, handle) : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    JB_AUTO(jb_fd_drop) int file = file_of(service->arena, terms);
    JB_TRY(jb_arena_check(service->arena, err));
    start.version = JB_SERVICE_VERSION;
    /* If the program has gone, its news says why. */
    if (file < 0 ||
        (!jb_helper_post(&service->helper, &start, sizeof start, (int[]){ listener, file }, 2, 0) &&
         errno != EPIPE && errno != ECONNRESET))
        return jb_fail_errno(err, "cannot write to %.300s", service->program);
    jb_service_news news;
    if (!hear(service, &news, 0))
        return jb_helper_blame(service->program, err);
    if (news.kind != JB_SERVICE_READY)
        return jb_fail(err, JB_E_UNSUPPORTED, "%.1000s", news.text);
    return JB_OK;
}

int jb_service_fd(const jb_service *service)
{
    return service->program ? service->helper.control : -1;
}

void jb_service_note(jb_service *service, const char *text)
{
    if (service->note_count == NOTES_MAX || jb_strings_has(service->notes, text))
        return;
    service->note_count++;
    jb_strings_add(service->arena, service->notes, jb_arena_text(service->arena, jb_str(text)));
}

bool jb_service_hear(jb_service *service, jb_service_news *news)
{
    if (jb_service_fd(service) < 0)
        return false;
    if (hear(service, news, MSG_DONTWAIT)) {
        if (news->kind == JB_SERVICE_NOTICE || news->kind == JB_SERVICE_REFUSED)
            jb_service_note(service, news->text);
        return true;
    }
    if (errno != EAGAIN) {
        jb_fd_drop(&service->helper.control);
        jb_strings_add(service->arena, service->notes,
                       jb_arena_format(service->arena,
                                       "%s ended during the run, so later requests to it failed",
                                       strrchr(service->program, '/') + 1));
    }
    return false;
}

/* The clock is that of our own child, which keeps its number until it is reaped. */
uint64_t jb_service_cpu_us(jb_service *service)
{
    if (service->program && service->helper.process >= 0)
        service->cpu_us = jb_max(service->cpu_us, jb_clock_us(service->clock));
    return service->cpu_us;
}

void jb_service_drop(jb_service *service)
{
    if (service->program)
        jb_helper_reap(&service->helper);
}
