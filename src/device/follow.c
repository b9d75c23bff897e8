#include "device/follow.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "device/choose.h"
#include "device/users.h"
#include "host/clock.h"

/* A process takes longer than this to set itself up on a device. Reading busy time more often than
 * its period delays the device's work. */
enum { LISTING_US = 100000, SETTLING_PAUSE_MS = 5 };

typedef struct {
    const jb_device *device;
    int locks;
    off_t range;
    pid_t supervisor; /* zero until the unit may exist */
    pid_t server;     /* the run's model server, or zero */
    jb_device_served served;
    jb_users users;
    bool listed;
    uint64_t listed_us, sampled_us;
    jb_portion before, share;
    jb_account account;
} follower;

static void look_around(follower *it, uint64_t now_us, bool at_once)
{
    const jb_device *device = it->device;
    if (at_once || now_us - it->listed_us >= LISTING_US) {
        it->listed = jb_users_update(device, it->supervisor, &it->users);
        jb_users_mark_server(&it->users, it->server);
        it->listed_us = now_us;
        it->before = it->share;
    }
    it->share =
        jb_portion_of(it->listed ? &it->users : NULL, jb_device_other_runs(it->locks, it->range));
    /* A server that cannot be seen is in that share already, as work that may be the unit's. */
    if (it->server)
        it->share.why = it->listed && jb_portion_served(&it->users, it->served.own, it->served.all,
                                                        &it->share.part)
                            ? "the model server's part is divided by the number of requests"
                            : "the model server's part cannot be told from the unit's";
    if (device->whole)
        it->share.part = (uint32_t)((uint64_t)it->share.part * device->part / device->whole);
    it->share.why = device->shared ? device->shared : it->share.why;
}

/* A sensor lags, so what it shows just after the unit has left the device is still the unit's. */
static jb_portion share_now(const follower *it)
{
    return (jb_portion){ it->share.part ? it->share.part : it->before.part, it->share.why };
}

static uint64_t sample(follower *it)
{
    uint64_t raw = 0;
    bool got = it->account.kind && it->device->sample(it->device, it->account.kind, &raw);
    it->sampled_us = jb_steady_us();
    jb_account_take(&it->account, got ? &raw : NULL, share_now(it), it->sampled_us);
    return it->sampled_us;
}

static void begin(follower *it)
{
    look_around(it, jb_steady_us(), true);
    it->account = jb_account_start(&it->device->sensor, jb_steady_us());
    sample(it);
}

static void tick(follower *it)
{
    uint64_t now_us = jb_steady_us();
    look_around(it, now_us, false);
    it->account.shared = it->account.shared ? it->account.shared : it->share.why;
    if (it->account.kind != JB_READS_BUSY ||
        now_us - it->sampled_us >= it->account.sensor.period_us)
        sample(it);
}

static void finish(follower *it)
{
    uint64_t gone_us = jb_steady_us();
    sample(it);
    jb_account_end(&it->account, gone_us);
    while (!jb_account_is_settled(&it->account, it->sampled_us)) {
        poll(NULL, 0, SETTLING_PAUSE_MS);
        sample(it);
    }
    jb_account_close(&it->account, share_now(it));
    look_around(it, jb_steady_us(), true);
    it->account.shared = it->account.shared ? it->account.shared : it->share.why;
}

jb_device_report jb_device_outlook(const jb_device *device, int locks, off_t range)
{
    follower it = { .device = device, .locks = locks, .range = range };
    begin(&it);
    return jb_account_report(&it.account);
}

/* A Supervisor that is stopped lets the socket fill. Only the last report is worth waiting for. */
static void report(const follower *it, int control, bool last)
{
    jb_device_report message = jb_account_report(&it->account);
    message.last = last;
    send(control, &message, sizeof message, MSG_NOSIGNAL | (last ? 0 : MSG_DONTWAIT));
}

/* What the sensor shows just after the run's last request is that request's, unless it is
 * another's. */
static void take_served(follower *it, jb_device_served served)
{
    it->before.part = served.all > served.own ? 0 : it->share.part;
    it->listed_us = served.own ? it->listed_us : jb_steady_us();
    it->served = served;
}

/* Ticks until the order to end, and returns whether it came. */
static bool attend(follower *it, int control)
{
    for (;;) {
        jb_device_served served;
        bool spoken = poll(&(struct pollfd){ control, POLLIN, 0 }, 1, JB_DEVICE_TICK_US / 1000) > 0;
        ssize_t got = spoken ? recv(control, &served, sizeof served, 0) : 0;
        if (spoken && got != sizeof served)
            return got == 1 && *(const char *)&served == JB_DEVICE_END;
        tick(it);
        report(it, control, false);
        if (spoken) {
            take_served(it, served);
            look_around(it, jb_steady_us(), false);
        }
    }
}

void jb_device_follow(const jb_device *device, int locks, off_t range, pid_t server, int control)
{
    char command = 0;
    if (recv(control, &command, 1, 0) != 1 || command != JB_DEVICE_START)
        return;
    follower it = { .device = device, .locks = locks, .range = range, .server = server };
    begin(&it);
    it.supervisor = getppid();
    report(&it, control, false);
    if (!attend(&it, control))
        return;
    finish(&it);
    report(&it, control, true);
}
