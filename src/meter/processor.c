#include "meter/processor.h"

#include <stdio.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "meter/calibration.h"
#include "meter/estimator.h"
#include "meter/load.h"
#include "meter/published.h"
#include "meter/tally.h"

/* Less CPU time than this in a window says little about its price. */
enum { TELLING_CPU_US = 10000 };

typedef struct {
    jb_meter_spec spec;
    jb_cpu cpu;
    jb_model *model;                                /* NULL unless the host is calibrated */
    jb_tally *tally;                                /* NULL without a sensor */
    const char *by_model, *by_sensor, *calibration; /* parts of the method */
    char method[640];
} processor;

static jb_status load_model(jb_arena *arena, processor *it, jb_error *err)
{
    jb_model *model = jb_arena_raw(arena, sizeof *model);
    JB_TRY(jb_arena_check(arena, err));
    const jb_sensor *sensor = it->tally ? &it->tally->sensor : NULL;
    jb_error why;
    jb_status status = jb_calibration_load(arena, &it->spec, &it->cpu, sensor, model, &why);
    if (status == JB_OK) {
        it->model = model;
        it->by_model = "CPU time at this host's calibrated power";
    } else if (status != JB_E_NOT_FOUND) {
        it->calibration = jb_arena_format(arena, "; %.200s", jb_text_printable_in(arena, why.text));
    }
    return JB_OK;
}

static jb_status use_sensor(jb_arena *arena, processor *it, const jb_sensor *sensor, jb_gauge *out,
                            jb_error *err)
{
    jb_tally *tally = it->tally = jb_arena_array(arena, 1, sizeof *tally);
    JB_TRY(jb_arena_check(arena, err));
    tally->sensor = *sensor;
    tally->load_path = jb_load_path(arena, it->spec.config);
    tally->threads = jb_load_threads();
    JB_TRY(load_model(arena, it, err));
    tally->idle_mw = it->model ? it->model->points[0].power_mw
                               : tally->threads * it->cpu.busy_mw * JB_CPU_IDLE_PERCENT / 100;
    it->by_sensor = jb_arena_format(arena, "%s (%.200s)", sensor->kind->name, sensor->covers);
    out->period_us = sensor->period_us;
    out->stand_in = sensor->stand_in || !jb_load_is_the_hosts(tally->load_path);
    return JB_OK;
}

static jb_status processor_open(jb_arena *arena, const jb_meter_spec *spec, jb_gauge *out,
                                jb_error *err)
{
    struct utsname system;
    if (uname(&system) < 0)
        return jb_fail_errno(err, "cannot learn the kernel's release");
    processor *it = jb_arena_array(arena, 1, sizeof *it);
    JB_TRY(jb_arena_check(arena, err));
    it->spec = *spec;
    it->cpu = jb_cpu_of_host(arena);
    it->by_model = jb_estimate_method(arena, it->cpu.busy_mw);
    it->calibration = "";
    const char *driver = jb_arena_format(arena, "linux/%s", system.release);
    out->identity =
        (jb_device_identity){ JB_CPU, it->cpu.model, jb_text_printable_in(arena, driver), false };
    out->state = it;
    out->method = it->method;
    jb_sensor sensor;
    jb_error why;
    jb_status found = jb_sensor_find(arena, spec->config, &it->cpu, &sensor, &why);
    if (found == JB_OK) {
        JB_TRY(use_sensor(arena, it, &sensor, out, err));
    } else {
        if (found != JB_E_NOT_FOUND)
            JB_TRY(load_model(arena, it, err));
        out->method = jb_arena_format(arena, "%s, because %s%s", it->by_model,
                                      jb_text_printable_in(arena, why.text), it->calibration);
    }
    /* Root reads the sensor itself, but its unit owns the publisher's file. */
    const char *published = jb_published_folder(arena, spec->config);
    if (found != JB_E_NOT_FOUND && access(published, F_OK) == 0)
        out->private_folder = published;
    out->stand_in |= it->model && it->model->stand_in;
    return jb_arena_check(arena, err);
}

static jb_status processor_start(jb_gauge *gauge, jb_error *err)
{
    (void)err;
    processor *it = gauge->state;
    if (it->tally)
        jb_tally_start(it->tally, &it->spec);
    return JB_OK;
}

static void processor_close(jb_gauge *gauge)
{
    processor *it = gauge->state;
    if (it->tally)
        jb_tally_close(it->tally);
}

/* What the model says of the time since `mark`. */
static jb_status price(const processor *it, const jb_usage *usage, jb_mark mark, uint64_t *out,
                       jb_error *err)
{
    jb_usage since = *usage;
    since.wall_us = jb_left(usage->wall_us, mark.wall_us);
    since.cpu_us = jb_left(usage->cpu_us, mark.cpu_us);
    if (!it->model)
        return jb_estimate_uj(it->cpu.busy_mw, &since, out, err);
    *out = jb_model_price_uj(it->model, &since);
    return JB_OK;
}

/* The share up to the last window's end, and from there on a forecast or, after a fault, the
 * model. The fault may have begun within that window. */
static jb_status estimate(const processor *it, const jb_usage *usage, uint64_t *out, jb_error *err)
{
    const jb_tally *tally = it->tally;
    jb_mark window = jb_mark_since(tally->from, tally->to);
    uint64_t window_uj = tally->given_uj - tally->given_from_uj;
    uint64_t rest_uj = 0;
    JB_TRY(price(it, usage, tally->to, &rest_uj, err));
    if (tally->sensor.fault) {
        uint64_t with_window_uj = 0;
        JB_TRY(price(it, usage, tally->from, &with_window_uj, err));
        rest_uj = jb_max(rest_uj, jb_left(with_window_uj, window_uj));
    } else if (window.cpu_us >= TELLING_CPU_US) {
        rest_uj = (uint64_t)((jb_u128)window_uj * jb_left(usage->cpu_us, tally->to.cpu_us) /
                             window.cpu_us);
    }
    *out = jb_max(tally->given_uj + rest_uj, 1);
    return JB_OK;
}

static void describe(processor *it, bool own)
{
    const jb_tally *tally = it->tally;
    const char *sensor = it->by_sensor;
    const size_t size = sizeof it->method;
    if (tally->sensor.fault)
        snprintf(it->method, size, "%s, %s %s %s%s", it->by_model,
                 tally->to.wall_us ? "from the moment when" : "because", sensor,
                 jb_counter_fault_text(tally->sensor.fault), it->calibration);
    else if (!tally->to.wall_us)
        snprintf(it->method, size, "%s, because %s%s %s%s", it->by_model,
                 tally->sampled_us < jb_tally_window_us(tally) ? "the run was too short for " : "",
                 sensor, tally->sampled_us < jb_tally_window_us(tally) ? "to tell" : "stood still",
                 it->calibration);
    else if (own)
        snprintf(it->method, size, "all that %s read, because the processor was reserved", sensor);
    else
        snprintf(it->method, size, "a share of %s by CPU time, with %s idle power, because %s%s%s",
                 sensor, it->model ? "calibrated" : "nominal",
                 tally->reservation.broken ? tally->reservation.broken
                                           : "the sensor gives power and not energy",
                 tally->ledger.fd < 0 ? "; not checked against other runs' shares" : "",
                 it->calibration);
}

static jb_status processor_read(jb_gauge *gauge, const jb_usage *usage, jb_device_energy *out,
                                jb_error *err)
{
    processor *it = gauge->state;
    jb_tally *tally = it->tally;
    *out = (jb_device_energy){ JB_CPU, it->model ? JB_MODEL_BASED : JB_ESTIMATOR, { 0 } };
    if (!tally)
        return price(it, usage, (jb_mark){ 0 }, &out->energy.estimated_uj, err);
    jb_tally_follow(tally, usage, gauge->ending || gauge->urgent, gauge->ending);
    JB_TRY(estimate(it, usage, &out->energy.estimated_uj, err));
    const jb_sensor *sensor = &tally->sensor;
    bool apportioned = !sensor->fault && tally->to.wall_us;
    bool counts = !sensor->fault && !sensor->gives_power && !sensor->integrated;
    bool own = apportioned && counts && !tally->reservation.broken;
    if (apportioned)
        out->provenance = JB_MODEL_BASED;
    if (counts && sensor->total_uj && (apportioned || it->spec.tier >= JB_S5)) {
        out->provenance = JB_HW_SHUNT;
        out->energy.measured = true;
        out->energy.measured_uj = sensor->total_uj;
    }
    gauge->identity.shared = !own;
    /* Twice the last window's power, which the run might get all of. */
    jb_mark window = jb_mark_since(tally->from, tally->to);
    gauge->greatest_mw = window.wall_us ? 2000 * window.energy_uj / window.wall_us : 0;
    describe(it, own);
    return JB_OK;
}

const jb_source jb_processor = {
    .class = JB_CPU,
    .open = processor_open,
    .start = processor_start,
    .read = processor_read,
    .close = processor_close,
};
