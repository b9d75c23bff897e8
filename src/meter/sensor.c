#include "meter/sensor.h"

#include <fcntl.h>

#include "base/append.h"
#include "base/text.h"
#include "host/fd.h"
#include "meter/sysfs.h"

/* Twice what the largest packages draw. */
enum { ZONE_MW = 1000000 };

int jb_zone_open_file(const jb_zone *zone)
{
    return open(zone->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
}

jb_status jb_sensor_add(jb_arena *arena, const jb_config *config, jb_sensor *sensor,
                        const char *name, jb_zone zone, jb_error *err)
{
    const char *kind = sensor->kind->name;
    name = jb_text_printable_in(arena, name);
    if (sensor->count == JB_ZONES_MAX)
        return jb_fail(err, JB_E_UNSUPPORTED, "%s has more than %d zones", kind, JB_ZONES_MAX);
    JB_AUTO(jb_fd_drop) int fd = sensor->kind->open(&zone);
    if (fd < 0 && (errno == EACCES || errno == EPERM))
        return jb_fail(err, JB_E_DENIED, "this user may not read %s", kind);
    uint64_t raw = 0;
    if (fd < 0 || !sensor->kind->read(fd, &raw))
        return jb_fail_errno(err, "%s cannot read %s", kind, name);
    sensor->stand_in |= config->sysfs != NULL;
    if (sensor->kind->open == jb_zone_open_file && sensor->kind != &jb_published)
        sensor->stand_in |= jb_sysfs_is_stand_in(config, fd);
    sensor->covers = sensor->count ? jb_arena_format(arena, "%s, %s", sensor->covers, name) : name;
    zone.fd = -1;
    JB_APPEND(arena, sensor->zones, sensor->count, zone);
    return jb_arena_check(arena, err);
}

jb_status jb_sensor_find(jb_arena *arena, const jb_config *config, const jb_cpu *cpu,
                         jb_sensor *out, jb_error *err)
{
    static const jb_sensor_kind *const kinds[] = { &jb_powercap, &jb_perf, &jb_hwmon,
                                                   &jb_published };
    const char *chosen = config->cpu.sensor;
    jb_status worst = chosen
                          ? jb_fail(err, JB_E_NOT_FOUND, "the host file's sensor is %s%s", chosen,
                                    strcmp(chosen, "none") == 0 ? "" : ", which was not found")
                          : jb_fail(err, JB_E_NOT_FOUND, "this host has no energy sensor");
    for (size_t i = 0; i < JB_COUNT(kinds); i++) {
        const jb_sensor_kind *kind = kinds[i];
        /* A host with RAPL has nothing better among its chips, which take long to search. */
        if (kind == &jb_published ? worst != JB_E_DENIED
            : chosen              ? strcmp(chosen, kind->name) != 0
                                  : kind == &jb_hwmon && worst == JB_E_DENIED)
            continue;
        jb_sensor sensor = {
            .kind = kind,
            .greatest_mw = config->cpu.greatest_mw ? config->cpu.greatest_mw : ZONE_MW,
        };
        jb_error why;
        jb_status status = kind->find(arena, config, cpu, &sensor, &why);
        if (status == JB_OK && sensor.count) {
            *out = sensor;
            return JB_OK;
        }
        if (status != JB_OK && worst == JB_E_NOT_FOUND) {
            worst = status;
            *err = why;
        }
    }
    return worst;
}

void jb_sensor_open(jb_sensor *sensor)
{
    sensor->fault = JB_COUNTER_SOUND;
    sensor->total_uj = 0;
    for (size_t i = 0; i < sensor->count; i++) {
        jb_zone *zone = &sensor->zones[i];
        zone->fd = sensor->kind->open(zone);
        zone->counter = (jb_counter){
            .range_uj = zone->range_uj,
            .period_us = sensor->period_us,
            .greatest_mw = sensor->greatest_mw,
        };
    }
}

bool jb_sensor_sample(jb_sensor *sensor, uint64_t now_us)
{
    uint64_t total_uj = 0;
    for (size_t i = 0; i < sensor->count && !sensor->fault; i++) {
        jb_zone *zone = &sensor->zones[i];
        uint64_t raw = 0;
        if (zone->fd < 0 || !sensor->kind->read(zone->fd, &raw))
            jb_counter_miss(&zone->counter);
        else if (sensor->gives_power)
            jb_counter_take_power(&zone->counter, raw, now_us);
        else
            jb_counter_take_energy(&zone->counter, raw, now_us);
        sensor->fault = zone->counter.fault;
        total_uj += zone->counter.total_uj;
    }
    if (!sensor->fault)
        sensor->total_uj = total_uj;
    return !sensor->fault;
}

void jb_sensor_close(jb_sensor *sensor)
{
    for (size_t i = 0; i < sensor->count; i++)
        jb_fd_drop(&sensor->zones[i].fd);
}
