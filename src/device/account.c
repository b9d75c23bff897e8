#include "device/account.h"

#include <inttypes.h>
#include <stdio.h>

/* Boards draw up to twice their limit for a moment, so only far more than that is a fault. */
enum { HEADROOM = 4, LONGEST_SETTLING_US = 500000 };

static void begin(jb_account *account, jb_device_sensor_kind kind)
{
    account->kind = kind;
    account->counter = (jb_counter){
        .range_uj = kind == JB_READS_ENERGY ? account->sensor.range_uj : 0,
        .period_us = account->sensor.period_us,
        .greatest_mw = HEADROOM * account->sensor.nominal_mw,
    };
}

jb_account jb_account_start(const jb_device_sensor *sensor, uint64_t now_us)
{
    jb_account account = { .sensor = *sensor, .started_us = now_us, .counted_us = now_us };
    begin(&account, sensor->kind);
    return account;
}

static void add_nominal(jb_account *account, uint64_t span_us, jb_portion share)
{
    account->own += (jb_u128)span_us * account->sensor.nominal_mw * share.part / 1000;
}

static void estimate_until(jb_account *account, jb_portion share, uint64_t now_us)
{
    add_nominal(account, jb_left(now_us, account->counted_us), share);
    account->counted_us = jb_max(account->counted_us, now_us);
}

/* Unlike energy, busy time may stand still. It cannot outrun the clock. */
static bool take_busy(jb_account *account, uint64_t busy_us, jb_portion share, uint64_t now_us)
{
    jb_counter *counter = &account->counter;
    if (counter->begun && busy_us < counter->last_raw) {
        counter->fault = JB_COUNTER_STEPPED_BACK;
        return false;
    }
    if (counter->begun)
        add_nominal(account, jb_min(busy_us - counter->last_raw, now_us - account->counted_us),
                    share);
    counter->begun = true;
    counter->last_raw = busy_us;
    account->counted_us = now_us;
    return true;
}

static bool take(jb_account *account, uint64_t raw, jb_portion share, uint64_t now_us)
{
    jb_counter *counter = &account->counter;
    if (account->kind == JB_READS_BUSY)
        return take_busy(account, raw, share, now_us);
    if (!counter->begun && account->fault)
        estimate_until(account, share, now_us);
    else if (!counter->begun) /* the unit waits for this sample */
        account->started_us = now_us;
    uint64_t before_uj = counter->total_uj;
    bool sound = account->kind == JB_READS_ENERGY ? jb_counter_take_energy(counter, raw, now_us)
                                                  : jb_counter_take_power(counter, raw, now_us);
    account->own += (jb_u128)(counter->total_uj - before_uj) * share.part;
    if (counter->total_uj > before_uj && !account->steps++)
        account->first_step_us = now_us;
    account->still_us = account->steps ? account->still_us : now_us;
    account->counted_us = jb_max(account->counted_us, counter->sound_us);
    return sound;
}

void jb_account_take(jb_account *account, const uint64_t *raw, jb_portion share, uint64_t now_us)
{
    account->shared = account->shared ? account->shared : share.why;
    account->looked_us = account->ended_us ? account->looked_us : now_us;
    if (account->kind != JB_READS_NOTHING) {
        if (!raw)
            jb_counter_miss(&account->counter);
        else if (take(account, *raw, share, now_us))
            return;
        jb_device_sensor_kind next = account->fault ? JB_READS_NOTHING : account->sensor.spare;
        account->fault = account->fault ? account->fault : account->counter.fault;
        begin(account, next);
    }
    estimate_until(account, share, account->ended_us ? account->ended_us : now_us);
}

void jb_account_end(jb_account *account, uint64_t gone_us)
{
    account->ended_us = gone_us;
    account->looked_us = jb_max(account->looked_us, gone_us);
}

bool jb_account_is_settled(const jb_account *account, uint64_t now_us)
{
    uint64_t longest_us = 2 * (account->sensor.period_us + JB_DEVICE_TICK_US);
    return account->kind != JB_READS_ENERGY || account->counted_us > account->looked_us ||
           now_us - account->looked_us >= jb_min(longest_us, LONGEST_SETTLING_US);
}

/* The time that the counter's steps stand for. The first of them began before the run did, and is
 * taken to be as long as the others. It may have been seen late, so they are whole periods if the
 * time since the sample before it allows that. */
static uint64_t covered_us(const jb_account *account)
{
    uint64_t others = jb_left(account->steps, 1);
    uint64_t step_us = others ? (account->counted_us - account->first_step_us) / others : 0;
    if (account->counted_us - account->still_us >= others * account->sensor.period_us)
        step_us = jb_max(step_us, account->sensor.period_us);
    return jb_max(account->steps * step_us, account->counted_us - account->started_us);
}

void jb_account_close(jb_account *account, jb_portion share)
{
    if (account->kind != JB_READS_ENERGY)
        return;
    uint64_t run_us = account->ended_us - account->started_us;
    account->unsettled = account->counted_us <= account->looked_us;
    if (account->unsettled)
        estimate_until(account, share, account->ended_us);
    else if (run_us <
             2 * account->sensor.period_us) /* much of the reading is from outside the run */
        account->own = account->own * run_us / covered_us(account);
}

static void describe(const jb_account *account, char *out, size_t size)
{
    const jb_device_sensor *sensor = &account->sensor;
    char nominal[64];
    snprintf(nominal, sizeof nominal, "at a nominal %" PRIu64 " mW", sensor->nominal_mw);
    char how[160] = "";
    if (sensor->kind == JB_READS_POWER)
        snprintf(how, sizeof how, ", integrated");
    else if (sensor->kind == JB_READS_BUSY)
        snprintf(how, sizeof how, " %s", nominal);
    else if (sensor->kind == JB_READS_NOTHING)
        snprintf(how, sizeof how, ", so wall time %s", nominal);
    char fault[160] = "";
    if (account->fault || account->unsettled)
        snprintf(fault, sizeof fault, "; the sensor %s, so the rest is %s",
                 account->fault ? jb_counter_fault_text(account->fault)
                                : "had not yet shown the end",
                 account->kind == JB_READS_POWER ? "from its power readings" : nominal);
    snprintf(out, size, "%.150s%s; %s%.100s%s", sensor->name, how,
             account->shared ? "the run's share, since " : "reserved for the run",
             account->shared ? account->shared : "", fault);
}

jb_device_report jb_account_report(const jb_account *account)
{
    static const jb_provenance provenances[] = {
        [JB_READS_NOTHING] = JB_ESTIMATOR,
        [JB_READS_ENERGY] = JB_HW_SHUNT,
        [JB_READS_POWER] = JB_MODEL_BASED,
        [JB_READS_BUSY] = JB_ESTIMATOR,
    };
    bool silent = account->kind == JB_READS_POWER && !account->counter.total_uj;
    bool estimated = account->fault || account->unsettled || silent;
    jb_provenance provenance = estimated ? JB_ESTIMATOR : provenances[account->kind];
    jb_u128 own_uj = (account->own + JB_WHOLE_PORTION - 1) / JB_WHOLE_PORTION;
    jb_device_report report = {
        .at_us = account->counted_us,
        /* To hold a device is never free. */
        .estimated_uj = own_uj > JB_INTEGER_MAX ? JB_INTEGER_MAX : jb_max((uint64_t)own_uj, 1),
        .measured_uj = provenance == JB_HW_SHUNT ? account->counter.total_uj : 0,
        .provenance = (uint8_t)provenance,
        .shared = account->shared != NULL,
    };
    describe(account, report.method, sizeof report.method);
    return report;
}
