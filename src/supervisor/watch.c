#include "supervisor/watch.h"

#include "base/number.h"
#include "host/clock.h"
#include "host/fd.h"
#include "supervisor/deputy.h"

/* How long a cancelled unit may clean up, and how soon a second signal cuts that short. Sooner, it
 * is the same request arriving by two ways. */
enum { GRACE_US = 10000000, INSISTENCE_US = 1000000 };

/* Tamper outranks all, and a bound that was passed outranks a cancellation. */
static void note_breach(jb_watch *watch, jb_breach breach)
{
    if (breach == JB_BREACH_TAMPER || watch->breach == JB_NO_BREACH ||
        watch->breach == JB_BREACH_CANCELLED)
        watch->breach = breach;
}

static void end_for(jb_watch *watch, jb_breach breach)
{
    note_breach(watch, breach);
    /* After tamper the guest may be the unit's, and no verifier would take its report. */
    if (watch->parley && breach != JB_BREACH_TAMPER)
        jb_parley_end_unit(watch->parley);
    else if (watch->parley || !watch->ending)
        jb_jail_end(watch->jail);
    watch->ending = true;
}

static void end_for_tamper(jb_watch *watch, const char *what)
{
    watch->tamper = watch->tamper ? watch->tamper : what;
    end_for(watch, JB_BREACH_TAMPER);
}

static void cancel(jb_watch *watch, int signal)
{
    uint64_t now_us = jb_steady_us();
    if (watch->cancel_signal) {
        if (now_us - watch->cancelled_us >= INSISTENCE_US)
            end_for(watch, JB_BREACH_CANCELLED);
        return;
    }
    watch->cancel_signal = signal;
    watch->cancelled_us = now_us;
    note_breach(watch, JB_BREACH_CANCELLED);
    jb_jail_signal(watch->jail, signal);
    jb_jail_signal(watch->jail, SIGCONT);
}

/* Shows what the unit printed before it stopped. */
static void flush_terminal(jb_terminal *terminal)
{
    enum { MOST_STEPS = 16 };
    for (int step = 0; step < MOST_STEPS; step++) {
        struct pollfd wait = jb_relay_wait(&terminal->output);
        if (poll(&wait, 1, 0) != 1)
            return;
        jb_relay_step(&terminal->output);
    }
}

/* Nothing watches the limits while we are stopped, so no process of the unit may run. */
static void suspend(jb_watch *watch, bool group)
{
    jb_terminal *terminal = &watch->streams->terminal;
    if (!watch->ending && !watch->cancel_signal && jb_jail_hold(watch->jail, true)) {
        flush_terminal(terminal);
        jb_terminal_restore(terminal);
        if (jb_display_hold(watch->display, true))
            jb_signals_suspend(group, jb_limits_deadline_us(&watch->limits));
        jb_terminal_follow(terminal);
        bool served = jb_display_hold(watch->display, false);
        if (!jb_jail_hold(watch->jail, false) || !served)
            cancel(watch, SIGKILL);
    }
    jb_jail_signal(watch->jail, SIGCONT);
}

static void take_signal(jb_watch *watch, int signal)
{
    if (signal == SIGTSTP)
        suspend(watch, false);
    else if (signal == SIGCONT)
        jb_terminal_follow(&watch->streams->terminal);
    else if (signal == SIGWINCH)
        jb_terminal_resize(&watch->streams->terminal);
    else if (signal == SIGIO)
        watch->limits.next_check_us = 0; /* a writer waits for the image */
    else if (signal)
        jb_jail_signal(watch->jail, signal);
}

/* A unit can stop the caller's other processes only by a Ctrl-Z that the user typed. */
static void take_stop(jb_watch *watch, int signal)
{
    jb_terminal *terminal = &watch->streams->terminal;
    bool wants_terminal = signal == SIGTTIN || signal == SIGTTOU;
    if (wants_terminal && jb_terminal_exists(terminal) && !terminal->wanted) {
        terminal->wanted = true;
        jb_terminal_follow(terminal);
        jb_jail_give_terminal(watch->jail);
        jb_jail_signal(watch->jail, SIGCONT);
    } else if (signal && !wants_terminal && terminal->engaged) {
        bool typed = terminal->last_key && terminal->last_key == terminal->saved.c_cc[VSUSP];
        terminal->last_key = 0;
        suspend(watch, typed && jb_terminal_runs_job(terminal));
    }
}

static jb_status check(jb_watch *watch, jb_error *err)
{
    jb_breach breach = JB_NO_BREACH;
    watch->limits.charged_cpu_us =
        jb_broker_cpu_us(&watch->broker) + jb_services_cpu_us(watch->services);
    JB_TRY(jb_services_charge(watch->services, err));
    JB_TRY(jb_limits_check(&watch->limits, &breach, err));
    if (watch->cancel_signal && !breach && jb_steady_us() - watch->cancelled_us >= GRACE_US)
        breach = JB_BREACH_CANCELLED;
    if (!breach && jb_recorder_failed(watch->recorder))
        breach = JB_BREACH_CANCELLED;
    if (breach)
        end_for(watch, breach);
    if (!jb_image_intact(watch->image, watch->jail->ended))
        end_for_tamper(watch, "the program's file was opened for writing while it ran");
    return JB_OK;
}

/* Keeps the limits, and a cancellation, on time while a broker hashes a large file or waits. */
static bool keep_watch(void *context)
{
    jb_watch *watch = context;
    jb_error again; /* the loop's own check will meet it too */
    if (poll(&(struct pollfd){ watch->signals->cancels, POLLIN, 0 }, 1, 0) == 1)
        cancel(watch, jb_signals_take(watch->signals->cancels));
    if (poll(&(struct pollfd){ watch->jail->control, POLLIN, 0 }, 1, 0) == 1)
        jb_jail_hear(watch->jail);
    if (jb_steady_us() >= watch->limits.next_check_us && check(watch, &again) != JB_OK)
        return false;
    return !watch->ending && !watch->jail->ended;
}

static jb_status attend(jb_watch *watch, bool *calls_over, jb_error *err)
{
    enum {
        SERVICES = JB_STREAM_RELAYS,
        NEWS = SERVICES + JB_SERVICE_WAITS,
        CALLS,
        NETWORK,
        INJECTOR,
        CANCELS,
        SIGNALS,
        GUEST,
        PARKING,
        DISPLAY = PARKING + JB_PARKING_WAITS,
        WAITS = DISPLAY + JB_DISPLAY_WAITS
    };
    jb_jail *jail = watch->jail;
    struct pollfd waits[WAITS] = {
        [NEWS] = { jail->control, POLLIN, 0 },
        [CALLS] = { *calls_over ? -1 : jail->listener, POLLIN, 0 },
        [NETWORK] = jb_net_wait(watch->net),
        [INJECTOR] = jb_injector_wait(watch->injector),
        [CANCELS] = { watch->signals->cancels, POLLIN, 0 },
        [SIGNALS] = { watch->signals->others, POLLIN, 0 },
        [GUEST] = jb_parley_wait(watch->parley),
    };
    jb_streams_waits(watch->streams, waits);
    jb_parking_waits(watch->parking, waits + PARKING);
    jb_display_waits(watch->display, waits + DISPLAY);
    jb_services_waits(watch->services, waits + SERVICES);
    uint64_t now_us = jb_steady_us();
    uint64_t net_due_us = jb_net_due_us(watch->net);
    uint64_t due_us = jb_min(net_due_us, jb_streams_due_us(watch->streams));
    due_us = jb_min(due_us, jb_display_due_us(watch->display));
    uint64_t wait_us = jb_left(jb_min(watch->limits.next_check_us, due_us), now_us);
    struct timespec wait = { 0, (long)wait_us * 1000 };
    if (ppoll(waits, WAITS, watch->ending && !watch->parley ? NULL : &wait, NULL) < 0)
        return errno == EINTR ? JB_OK : jb_fail_errno(err, "cannot wait for the unit");
    jb_streams_step(watch->streams, waits);
    jb_services_step(watch->services, waits + SERVICES);
    /* Before the network, which may hear this news while it waits for a socket. */
    if (waits[NEWS].revents)
        jb_jail_hear(jail);
    if (waits[GUEST].revents && watch->parley)
        watch->parley->ended = watch->limits.over = true;
    if (waits[NETWORK].revents || now_us >= net_due_us)
        jb_net_step(watch->net);
    if (waits[CANCELS].revents)
        cancel(watch, jb_signals_take(watch->signals->cancels));
    if (waits[SIGNALS].revents)
        take_signal(watch, jb_signals_take(watch->signals->others));
    /* Last, because keep_watch may take what the others wait for. */
    if (waits[CALLS].revents & POLLIN)
        jb_broker_serve(&watch->broker);
    else if (waits[CALLS].revents & POLLHUP)
        *calls_over = true;
    if (watch->broker.tamper)
        end_for_tamper(watch, watch->broker.tamper);
    const char *escape = jb_display_step(watch->display, waits + DISPLAY, watch->broker.absence);
    if (escape)
        end_for_tamper(watch, escape);
    if (waits[INJECTOR].revents)
        jb_injector_step(watch->injector);
    jb_parking_step(watch->parking, waits + PARKING, &watch->limits, watch->breach || jail->ended);
    return JB_OK;
}

/* While a guest is ending its unit, which it cannot report until the output has left it. */
static void hasten_guest(jb_watch *watch)
{
    enum { LOOK_US = 100000, READER_US = 500000 };
    uint64_t now_us = jb_steady_us();
    if (now_us < watch->limits.next_check_us)
        return;
    watch->limits.next_check_us = now_us + LOOK_US;
    if (now_us - watch->parley->asked_us >= READER_US)
        jb_streams_abandon_stalled(watch->streams);
    jb_parley_keep_time(watch->parley);
}

jb_status jb_watch_run(jb_watch *watch, jb_error *err)
{
    jb_terminal *terminal = &watch->streams->terminal;
    watch->broker.programs.ids.pause = keep_watch;
    watch->broker.programs.ids.context = watch;
    JB_AUTO(jb_deputy_drop) jb_deputy deputy;
    jb_deputy_appoint(&deputy, keep_watch, watch);
    watch->broker.absence = (jb_absence){ jb_deputy_leave, jb_deputy_return, &deputy };
    for (bool calls_over = false; !watch->jail->ended && !jb_parley_ended(watch->parley);) {
        JB_TRY(attend(watch, &calls_over, err));
        if (!watch->ending && !watch->jail->ended &&
            jb_steady_us() >= watch->limits.next_check_us) {
            JB_TRY(check(watch, err));
            jb_terminal_follow(terminal); /* `fg` sends no signal to a job that is running */
        }
        if (watch->ending && watch->parley)
            hasten_guest(watch);
        take_stop(watch, jb_jail_take_stop(watch->jail));
        if (watch->jail->loaded && !watch->ending && !watch->jail->ended)
            jb_jail_judge(watch->jail, jb_broker_admits_loaded(&watch->broker));
    }
    /* A program that takes Ctrl-C and then reads on, as a shell does, was not cancelled. */
    if (terminal->typed_signal && !watch->cancel_signal) {
        watch->cancel_signal = terminal->typed_signal;
        note_breach(watch, JB_BREACH_CANCELLED);
    }
    jb_services_finish(watch->services);
    /* A bound that was passed since the last look is a breach, however the unit ended. */
    watch->ending = true;
    return check(watch, err);
}
