#include "meter/accelerator.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/number.h"
#include "codec/json_shape.h"
#include "host/child.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/helper.h"
#include "meter/accelerator_protocol.h"
#include "meter/sysfs.h"

/* How long the program may be silent before it counts as hung, and may take to die. */
enum { SILENCE_US = 3000000, DYING_MS = 1000 };

typedef struct {
    jb_helper helper;
    int locks; /* the program's locks are on this open folder, so they outlive it */
    uint64_t nominal_mw, heard_us;
    bool lapsed; /* the program has been silent for too long, now or before */
    jb_device_report report;
    jb_device_served served; /* as last told */
    char method[sizeof(jb_device_report) + 128];
} accelerator;

/* A process that hangs in a driver may not die. It is then left to whoever adopts it. */
static void accelerator_close(jb_gauge *gauge)
{
    accelerator *it = gauge->state;
    if (it->helper.process >= 0) {
        jb_child_signal(it->helper.process, SIGKILL);
        if (poll(&(struct pollfd){ it->helper.process, POLLIN, 0 }, 1, DYING_MS) == 0)
            jb_fd_drop(&it->helper.process);
    }
    jb_helper_reap(&it->helper);
    jb_fd_drop(&it->locks);
    gauge->holding = false;
}

static jb_status read_paths(jb_arena *arena, const jb_json *list, jb_gauge *gauge, jb_error *err)
{
    static const char *const names[] = { "kind", "path", "text" };
    jb_device_access *access = &gauge->access;
    JB_TRY(jb_json_expect(list, JB_JSON_ARRAY, err));
    JB_JSON_EACH(item, list) {
        const jb_json *found[JB_COUNT(names)];
        uint64_t kind = 0;
        jb_device_path shown = { .class = gauge->identity.class };
        JB_TRY(jb_json_members(item, names, JB_COUNT(names), 2, found, err));
        JB_TRY(jb_json_read_uint(found[0], JB_DEVICE_PATH_KINDS - 1, &kind, err));
        JB_TRY(jb_json_read_text(found[1], &shown.path, err));
        if (found[2])
            JB_TRY(jb_json_read_text(found[2], &shown.text, err));
        shown.kind = (jb_device_path_kind)kind;
        jb_device_access_add(arena, access, shown);
    }
    return jb_arena_check(arena, err);
}

static jb_status read_refusal(const jb_json *offer, jb_error *err)
{
    static const char *const names[] = { "refusal", "status" };
    const jb_json *found[JB_COUNT(names)];
    const char *text = NULL;
    uint64_t status = 0;
    JB_TRY(jb_json_members(offer, names, JB_COUNT(names), JB_COUNT(names), found, err));
    JB_TRY(jb_json_read_text(found[0], &text, err));
    JB_TRY(jb_json_read_uint(found[1], JB_E_NOT_RUNNABLE, &status, err));
    return jb_fail(err, status == JB_E_MALFORMED ? JB_E_MALFORMED : JB_E_UNSUPPORTED, "%s", text);
}

static jb_status read_offer(jb_arena *arena, jb_bytes text, jb_gauge *gauge, jb_error *err)
{
    enum {
        MODEL,
        DRIVER,
        METHOD,
        STAND_IN,
        PERIOD,
        NOMINAL,
        THREAD_NAMES,
        PATHS,
        ASSIGNED,
        MEMBERS
    };
    static const char *const names[] = { "model",        "driver",    "method",
                                         "stand_in",     "period_us", "nominal_mw",
                                         "thread_names", "paths",     "assigned" };
    const jb_json *found[MEMBERS];
    accelerator *it = gauge->state;
    jb_json *offer = NULL;
    JB_TRY(jb_json_parse(arena, text, &offer, err));
    if (jb_json_get(offer, "refusal"))
        return read_refusal(offer, err);
    JB_TRY(jb_json_members(offer, names, MEMBERS, ASSIGNED, found, err));
    JB_TRY(jb_json_read_text(found[MODEL], &gauge->identity.model, err));
    JB_TRY(jb_json_read_text(found[DRIVER], &gauge->identity.driver, err));
    JB_TRY(jb_json_read_text(found[METHOD], &gauge->method, err));
    JB_TRY(jb_json_expect(found[STAND_IN], JB_JSON_BOOL, err));
    JB_TRY(jb_json_expect(found[THREAD_NAMES], JB_JSON_BOOL, err));
    JB_TRY(jb_json_read_uint(found[PERIOD], UINT32_MAX, &gauge->period_us, err));
    JB_TRY(jb_json_read_uint(found[NOMINAL], UINT32_MAX, &it->nominal_mw, err));
    if (found[ASSIGNED])
        JB_TRY(jb_json_read_text(found[ASSIGNED], &gauge->access.assigned[gauge->identity.class],
                                 err));
    gauge->stand_in = found[STAND_IN]->boolean;
    gauge->access.thread_names = found[THREAD_NAMES]->boolean;
    gauge->greatest_mw = it->nominal_mw;
    return read_paths(arena, found[PATHS], gauge, err);
}

static jb_status ask(jb_arena *arena, const jb_meter_spec *spec, jb_gauge *gauge, jb_error *err)
{
    accelerator *it = gauge->state;
    jb_device_request request = { JB_DEVICE_PROTOCOL, gauge->identity.class,
                                  spec->server_class == gauge->identity.class ? spec->server : 0,
                                  spec->assigning, "" };
    const char *config = getenv("JOULEBOX_CONFIG");
    snprintf(request.config, sizeof request.config, "%s", config ? config : "");
    const char *program = NULL;
    const char *folder = jb_sysfs_path(arena, spec->config, "dev/char");
    uint8_t *offer = jb_arena_raw(arena, JB_DEVICE_OFFER_MAX);
    JB_TRY(jb_arena_check(arena, err));
    const char *needs =
        jb_arena_format(arena, "--device %s needs", jb_device_class_names[request.class]);
    JB_TRY(jb_helper_find(arena, JB_DEVICES_PROGRAM, needs, &program, err));
    it->locks = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (it->locks < 0)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "devices are reserved by a lock on %.300s, which cannot be opened (%s): "
                       "mount sysfs at /sys",
                       folder, strerror(errno));
    JB_TRY(jb_helper_spawn(program, &it->helper, err));
    if (!jb_helper_post(&it->helper, &request, sizeof request, &it->locks, 1, 0))
        return jb_helper_blame(program, err);
    ssize_t got = 0;
    while ((got = recv(it->helper.control, offer, JB_DEVICE_OFFER_MAX, 0)) < 0 && errno == EINTR)
        continue;
    if (got <= 0)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "%.300s %s while it looked for a %s: check the device with its vendor's "
                       "tool, such as nvidia-smi",
                       program, got < 0 && errno == EAGAIN ? "hung" : "ended",
                       jb_device_class_names[gauge->identity.class]);
    return read_offer(arena, jb_bytes_of(offer, (size_t)got), gauge, err);
}

/* The device is taken here and not at the start, or runs that start together would all choose the
 * same one. */
static jb_status accelerator_open(jb_arena *arena, const jb_meter_spec *spec, jb_device_class class,
                                  jb_gauge *out, jb_error *err)
{
    accelerator *it = jb_arena_raw(arena, sizeof *it);
    JB_TRY(jb_arena_check(arena, err));
    *it = (accelerator){ .helper = JB_NO_HELPER, .locks = -1 };
    *out = (jb_gauge){ .identity.class = class, .holding = true, .state = it };
    jb_status status = ask(arena, spec, out, err);
    if (status != JB_OK)
        accelerator_close(out);
    return status;
}

static bool command(const accelerator *it, char letter)
{
    return jb_helper_post(&it->helper, &letter, 1, NULL, 0, MSG_DONTWAIT);
}

static jb_status accelerator_start(jb_gauge *gauge, jb_error *err)
{
    accelerator *it = gauge->state;
    if (!command(it, JB_DEVICE_START) ||
        !jb_helper_hear(&it->helper, &it->report, sizeof it->report, 0))
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "the sensor of the %s gave no first reading, and a device that is not "
                       "metered cannot be granted (§5.1): check it with its vendor's tool",
                       jb_device_class_names[gauge->identity.class]);
    it->heard_us = jb_steady_us();
    return JB_OK;
}

/* What finds no room now is told at the next call. */
static void accelerator_serve(jb_gauge *gauge, uint32_t own, uint32_t all)
{
    accelerator *it = gauge->state;
    jb_device_served served = { own, all };
    if ((own != it->served.own || all != it->served.all) &&
        jb_helper_post(&it->helper, &served, sizeof served, NULL, 0, MSG_DONTWAIT))
        it->served = served;
}

/* Takes every report that waits. False once no more will come. */
static bool catch_up(accelerator *it)
{
    jb_device_report report;
    while (!it->report.last && jb_helper_hear(&it->helper, &report, sizeof report, MSG_DONTWAIT)) {
        it->report = report;
        it->heard_us = jb_steady_us();
    }
    return it->report.last || (errno == EAGAIN && jb_steady_us() - it->heard_us < SILENCE_US);
}

/* The only wait for the program after the start. The unit is gone by then. */
static bool await_last(accelerator *it)
{
    if (!command(it, JB_DEVICE_END))
        return false;
    while (catch_up(it)) {
        if (it->report.last)
            return true;
        poll(&(struct pollfd){ it->helper.control, POLLIN, 0 }, 1, JB_DEVICE_TICK_US / 1000);
    }
    return false;
}

static jb_status accelerator_read(jb_gauge *gauge, const jb_usage *usage, jb_device_energy *out,
                                  jb_error *err)
{
    (void)usage;
    (void)err;
    accelerator *it = gauge->state;
    jb_device_report *report = &it->report;
    uint64_t now_us = jb_steady_us();
    bool silent = !report->last && !(catch_up(it) && (!gauge->ending || await_last(it)));
    it->lapsed |= silent;
    report->method[sizeof report->method - 1] = '\0';
    gauge->method = report->method;
    gauge->identity.shared = report->shared;
    bool measured = report->provenance == JB_HW_SHUNT;
    *out = (jb_device_energy){ gauge->identity.class, (jb_provenance)report->provenance,
                               .energy = { .estimated_uj = report->estimated_uj,
                                           .measured_uj = report->measured_uj,
                                           .measured = measured } };
    if (!it->lapsed)
        return JB_OK;
    /* A driver can stall for seconds, which must not put hours at the nominal power. Its totals
     * count again when they come, but nobody saw who used the device meanwhile. */
    jb_u128 unseen_uj =
        silent ? (jb_u128)jb_left(now_us, report->at_us) * it->nominal_mw / 1000 : 0;
    out->provenance = JB_ESTIMATOR;
    out->energy = (jb_energy){ .estimated_uj = report->estimated_uj + (uint64_t)unseen_uj };
    if (silent)
        snprintf(it->method, sizeof it->method,
                 "%s; the process that read it hung or ended, so the rest is at a nominal %" PRIu64
                 " mW",
                 report->method, it->nominal_mw);
    else
        snprintf(it->method, sizeof it->method, "%s; the process that read it hung for a time",
                 report->method);
    gauge->method = it->method;
    return JB_OK;
}

#define SOURCE(name, class)                                                                 \
    static jb_status open_##name(jb_arena *arena, const jb_meter_spec *spec, jb_gauge *out, \
                                 jb_error *err)                                             \
    {                                                                                       \
        return accelerator_open(arena, spec, class, out, err);                              \
    }                                                                                       \
    const jb_source jb_##name##_source = { class,                                           \
                                           open_##name,                                     \
                                           accelerator_start,                               \
                                           accelerator_read,                                \
                                           accelerator_close,                               \
                                           accelerator_serve }

SOURCE(gpu, JB_GPU);
SOURCE(npu, JB_NPU);
SOURCE(tpu, JB_TPU);
SOURCE(lpu, JB_LPU);
SOURCE(photonic, JB_PHOTONIC);
SOURCE(quantum, JB_QUANTUM);
