/* From a device's samples to what its run is charged. It does no I/O and reads no clock. */
#pragma once

#include "core/terms.h"
#include "device/portion.h"
#include "meter/accelerator_protocol.h"
#include "meter/counter.h"

typedef enum {
    JB_READS_NOTHING,
    JB_READS_ENERGY, /* microjoules */
    JB_READS_POWER,  /* microwatts */
    JB_READS_BUSY,   /* microseconds */
} jb_device_sensor_kind;

typedef struct {
    jb_device_sensor_kind kind;
    jb_device_sensor_kind spare; /* takes over from one that fails */
    const char *name;            /* for people; without a sensor, why there is none */
    uint64_t period_us, range_uj;
    uint64_t nominal_mw; /* at full load; not zero */
} jb_device_sensor;

typedef struct {
    jb_device_sensor sensor;
    jb_device_sensor_kind kind; /* of the sample that is wanted next */
    jb_counter counter;
    jb_counter_fault fault; /* the first */
    bool unsettled;         /* the end of the run came too soon for the sensor */
    const char *shared;     /* the first reason why the device was not the run's alone */
    uint64_t started_us, counted_us, ended_us;
    uint64_t looked_us;            /* the last sample whose step may be from before the end */
    uint64_t steps, first_step_us; /* of the counter */
    uint64_t still_us;             /* the last sample before its first step */
    jb_u128 own;                   /* microjoules, times JB_WHOLE_PORTION */
} jb_account;

jb_account jb_account_start(const jb_device_sensor *sensor, uint64_t now_us);

/* `raw` is a sample of `account->kind`, or NULL when there is none. */
void jb_account_take(jb_account *account, const uint64_t *raw, jb_portion share, uint64_t now_us);

/* The unit went at `gone_us`, which may be before the last sample. An energy counter has yet to
 * show the last of its work, so samples are wanted until the account is settled; closing it
 * estimates what has not shown by then. */
void jb_account_end(jb_account *account, uint64_t gone_us);
bool jb_account_is_settled(const jb_account *account, uint64_t now_us);
void jb_account_close(jb_account *account, jb_portion share);

jb_device_report jb_account_report(const jb_account *account);
