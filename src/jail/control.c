/* The Supervisor's side of the talk with a jail's init. */
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/number.h"
#include "host/channel.h"
#include "host/clock.h"
#include "host/fd.h"
#include "jail/census.h"
#include "jail/jail.h"
#include "jail/refusal.h"
#include "jail/warm.h"

static jb_status send_to_init(const jb_jail *jail, jb_channel_message message, jb_error *err)
{
    if (!jb_channel_send(jail->control, message, 0))
        return jb_refuse_setup("reach the jail's init", NULL, errno, err);
    return JB_OK;
}

jb_status jb_jail_send_start(jb_jail *jail, jb_error *err)
{
    jail->primed = true;
    int fds[2 * JB_GROUPS_MAX + 1];
    jb_channel_message message = { &(struct iovec){ &jail->start, sizeof jail->start }, 1, fds, 0 };
    for (uint32_t i = 0; i < jail->cgroups.count; i++) {
        fds[message.fd_count++] = jail->cgroups.groups[i].parent;
        fds[message.fd_count++] = jail->cgroups.groups[i].own;
    }
    if (jail->claim.lock >= 0)
        fds[message.fd_count++] = jail->claim.lock;
    return send_to_init(jail, message, err);
}

jb_status jb_jail_prime(jb_jail *jail, jb_error *err)
{
    if (!jail->running && !jail->primed)
        JB_TRY(jb_jail_send_start(jail, err));
    JB_AUTO(jb_fd_drop) int folder = jb_fd_take(&jail->setup.handles[JB_HANDLE_CWD]);
    struct iovec order = { &(jb_init_order){ .kind = JB_ORDER_ENTER }, sizeof(jb_init_order) };
    return folder < 0 ? JB_OK
                      : send_to_init(jail, (jb_channel_message){ &order, 1, &folder, 1 }, err);
}

jb_status jb_jail_start(jb_jail *jail, bool foreground, jb_error *err)
{
    if (jail->running)
        return jb_jail_wake(jail, foreground, err);
    JB_TRY(jb_jail_prime(jail, err));
    jail->started_us = jb_steady_us();
    jb_init_order go = { .kind = JB_ORDER_GO, .a = foreground };
    if (send(jail->control, &go, sizeof go, MSG_NOSIGNAL) < 0)
        return jb_refuse_setup("reach the jail's init", NULL, errno, err);
    return JB_OK;
}

static jb_init_news receive(jb_jail *jail)
{
    jb_init_news news;
    int fd = -1;
    jb_channel_message message = { &(struct iovec){ &news, sizeof news }, 1, &fd, 1 };
    /* A reset only says that init left an order unread; its news is still there. */
    while (!jb_channel_receive(jail->control, &message, NULL)) {
        if (errno == ECONNRESET)
            continue;
        /* Someone on the host killed init, and with it the unit. */
        jail->last = false; /* only init's exit shows that the unit has gone */
        return (jb_init_news){ .kind = JB_NEWS_ENDED, .value = SIGKILL };
    }
    if (message.fd_count)
        *(news.kind == JB_NEWS_LISTENER ? &jail->listener : &jail->socket) = fd;
    /* A call and its answer then stay on one core. It is only faster, so it may fail. */
    if (news.kind == JB_NEWS_LISTENER && jail->applied.needs.sifted)
        ioctl(jail->listener, JB_SECCOMP_SET_FLAGS, (unsigned long)JB_SECCOMP_SYNC_WAKE_UP);
    return news;
}

static jb_init_news take_news(jb_jail *jail)
{
    jb_init_news news = receive(jail);
    if (news.kind == JB_NEWS_STOPPED) {
        jail->stop_signal = news.value;
    } else if (news.kind == JB_NEWS_LOADED) {
        jail->loaded = news.value;
    } else if (news.kind == JB_NEWS_FAILED && !jail->failed) {
        jail->failed = true;
        jail->failure = news;
    } else if (news.kind == JB_NEWS_ENDED) {
        jail->ended = true;
        jail->end = news;
    }
    return news;
}

void jb_jail_hear(jb_jail *jail)
{
    if (!jail->ended)
        take_news(jail);
}

int jb_jail_take_stop(jb_jail *jail)
{
    int signal = jail->stop_signal;
    jail->stop_signal = 0;
    return signal;
}

jb_status jb_jail_failure(const jb_jail *jail, jb_error *err)
{
    return jb_refuse_step(jail->failure.step, jail->spec->program, jail->failure.value, err);
}

/* A lost order could leave the unit running past a limit. So one that cannot be sent cuts the
 * lifeline: init ends the unit, if it has not gone already, and the news will say so. */
static void order(jb_jail *jail, jb_order_kind kind, int a, int b)
{
    jb_init_order message = { kind, a, b };
    while (send(jail->control, &message, sizeof message, MSG_NOSIGNAL) < 0)
        if (errno != EINTR) {
            shutdown(jail->control, SHUT_WR);
            return;
        }
}

/* The answer, or the news of the end if that comes first. */
static jb_init_news ask(jb_jail *jail, jb_order_kind kind, int a, int b)
{
    if (!jail->ended)
        order(jail, kind, a, b);
    while (!jail->ended) {
        jb_init_news news = take_news(jail);
        if (news.kind == JB_NEWS_ANSWER)
            return news;
    }
    return jail->end;
}

void jb_jail_signal(jb_jail *jail, int signal)
{
    order(jail, JB_ORDER_SIGNAL, signal, 0);
}

void jb_jail_judge(jb_jail *jail, bool runs)
{
    jail->loaded = 0;
    order(jail, JB_ORDER_VERDICT, runs, 0);
}

void jb_jail_give_terminal(jb_jail *jail)
{
    order(jail, JB_ORDER_FOREGROUND, 0, 0);
    /* Init answers in order. An engine that is about to be woken must find the terminal its own. */
    if (jail->setup.handles[JB_HANDLE_PORCH] >= 0)
        ask(jail, JB_ORDER_SAMPLE, 0, 0);
}

bool jb_jail_hold(jb_jail *jail, bool held)
{
    if (jail->cgroups.unified)
        return jb_cgroups_freeze(&jail->cgroups, held);
    order(jail, held ? JB_ORDER_HOLD : JB_ORDER_SIGNAL, 0, 0);
    return true;
}

void jb_jail_end(jb_jail *jail)
{
    order(jail, JB_ORDER_END, 0, 0);
}

int jb_jail_socket(jb_jail *jail, int family)
{
    jail->socket = -1;
    jb_init_news news = ask(jail, JB_ORDER_SOCKET, family, 0);
    errno = news.kind != JB_NEWS_ANSWER ? ECONNREFUSED : news.value ? news.value : EMFILE;
    return jb_fd_take(&jail->socket);
}

static bool share_memory(void *jail, int pid, int other)
{
    jb_init_news news = ask(jail, JB_ORDER_COMPARE, pid, other);
    return news.kind == JB_NEWS_ANSWER && news.value;
}

static int next_process(void *jail, int pid)
{
    jb_init_news news = ask(jail, JB_ORDER_NEXT, pid, 0);
    return news.kind == JB_NEWS_ANSWER ? news.value : 0;
}

static bool measure_memory(jb_jail *jail, jb_jail_usage *usage)
{
    uint64_t limit = jail->spec->memory_bytes;
    const jb_cgroups *cgroups = &jail->cgroups;
    if (cgroups->memory)
        return jb_cgroups_ran_out(cgroups, &usage->out_of_memory) &&
               (jail->ended || jb_cgroups_resident_bytes(cgroups, &usage->memory_bytes));
    const int *handles = jail->setup.handles;
    jb_census census = {
        .root = handles[JB_HANDLE_ROOT],
        .stage = handles[JB_HANDLE_STAGE],
        .segments = handles[JB_HANDLE_SEGMENTS],
        .queues = handles[JB_HANDLE_QUEUES],
        .deserted = jail->ended,
        .next_process = jail->setup.boundary == JB_BOUNDARY_JAIL ? NULL : next_process,
        .share_memory = share_memory,
        .context = jail,
    };
    bool taken = jb_census_take(&census, limit, &usage->memory_bytes);
    usage->out_of_memory = usage->memory_bytes > limit;
    return taken;
}

jb_status jb_jail_measure(jb_jail *jail, jb_jail_usage *out, jb_error *err)
{
    jb_jail_usage usage = { 0 };
    if (!measure_memory(jail, &usage))
        return jb_fail_errno(err, "cannot read the unit's memory");
    if (!jail->cgroups.unified)
        usage.cpu_us = ask(jail, JB_ORDER_SAMPLE, 0, 0).cpu_us;
    else if (!jb_cgroups_cpu_us(&jail->cgroups, &usage.cpu_us))
        return jb_fail_errno(err, "cannot read the unit's CPU time");
    usage.cpu_us = jb_left(usage.cpu_us, jail->warming_cpu_us);
    /* This figure has mapped files in it, so it can pass the limit without a breach. */
    uint64_t limit = jail->spec->memory_bytes;
    uint64_t largest = usage.out_of_memory ? limit : jail->end.largest_process_bytes;
    usage.memory_bytes = jb_max(usage.memory_bytes, jb_min(largest, limit));
    *out = usage;
    return JB_OK;
}
