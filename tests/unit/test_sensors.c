/* Which zones are counted, and what becomes of a sensor's faults. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <unistd.h>

#include "host/clock.h"
#include "host/file.h"
#include "meter/sensor.h"
#include "meter/stand_in.h"
#include "support/fake_host.h"

const bool jb_stand_ins_pass = true;

#define RESERVED "{'reserved': true}"
#define J UINT64_C(1000000)
#define SECOND UINT64_C(1000000)

static jb_status find(jb_arena *arena, const char *cpu, jb_sensor *out, jb_error *err)
{
    return jb_sensor_find(arena, fake_config(arena, cpu), &(jb_cpu){ 0 }, out, err);
}

static void test_s6_3_no_zone_is_counted_twice(void **state)
{
    /* A zone's counter starts at `start` joules and gains `gain` microjoules. */
    static const struct {
        const char *name, *covers;
        uint64_t total_uj;
        struct {
            const char *entry, *name;
            uint64_t start, gain;
        } zones[8];
    } rows[] = {
        { "a laptop",
          "package-0, dram",
          1001,
          { { "intel-rapl:0", "package-0", 1, 1 },
            { "intel-rapl:0:0", "core", 2, 10 },
            { "intel-rapl:0:1", "uncore", 3, 100 },
            { "intel-rapl:0:2", "dram", 4, 1000 },
            { "intel-rapl:1", "psys", 5, 10000 },
            { "intel-rapl-mmio:0", "package-0", 1, 100000 },
            { "intel-rapl-mmio:0:0", "dram", 4, 1000000 } } },
        { "two sockets",
          "package-0, dram, package-1, dram",
          1111,
          { { "intel-rapl:0", "package-0", 1, 1 },
            { "intel-rapl:0:0", "dram", 2, 10 },
            { "intel-rapl:1", "package-1", 1, 100 },
            { "intel-rapl:1:0", "dram", 4, 1000 },
            { "intel-rapl:10", "psys-0", 5, 10000 },
            { "intel-rapl:10:0", "dram", 5, 100000 } } },
        { "psys first",
          "package-0",
          10,
          { { "intel-rapl:0", "psys", 1, 1 }, { "intel-rapl:1", "package-0", 2, 10 } } },
        { "only the MMIO twin",
          "package-0",
          1,
          { { "intel-rapl-mmio:0", "package-0", 1, 1 }, { "dtpm:0", "package-0", 2, 10 } } },
        { "mirrored dies",
          "package-0-die-0, package-1-die-0",
          11,
          { { "intel-rapl:0", "package-0-die-0", 1, 1 },
            { "intel-rapl:1", "package-0-die-1", 1, 1 },
            { "intel-rapl:2", "package-1-die-0", 1, 10 },
            { "intel-rapl:3", "package-1-die-1", 1, 10 } } },
        { "dies apart",
          "package-0-die-0, package-0-die-1",
          11,
          { { "intel-rapl:0", "package-0-die-0", 1, 1 },
            { "intel-rapl:1", "package-0-die-1", 2, 10 } } },
        { "one name twice",
          "package-0",
          1,
          { { "intel-rapl:0", "package-0", 1, 1 }, { "intel-rapl:1", "package-0", 2, 10 } } },
    };
    jb_arena *arena = *state;
    EACH_ROW(row, rows) {
        for (size_t i = 0; row->zones[i].entry; i++)
            put_zone(arena, row->zones[i].entry, row->zones[i].name, row->zones[i].start * J);
        jb_sensor sensor;
        jb_error err;
        check_ok(row->name, find(arena, "{}", &sensor, &err), &err);
        check_text(row->name, sensor.covers, row->covers);
        jb_sensor_open(&sensor);
        assert_true(jb_sensor_sample(&sensor, 0));
        for (size_t i = 0; row->zones[i].entry; i++)
            set_zone(arena, row->zones[i].entry, row->zones[i].start * J + row->zones[i].gain);
        assert_true(jb_sensor_sample(&sensor, SECOND));
        jb_sensor_close(&sensor);
        check_number(row->name, sensor.total_uj, row->total_uj);
        assert_int_equal(rename("sys", row->name), 0);
    }
}

/* A reserved run of five seconds with one thread busy, while the package draws 20 W. */
static void test_s6_3_a_fault_only_ever_downgrades(void **state)
{
    enum { FAILS = -1 };
    static const struct {
        const char *name, *method;
        int joules[6]; /* the counter at each second; it wraps at 50 J if `wraps` */
        bool wraps;
        uint64_t sound_seconds;
    } rows[] = {
        { "sound", "all that powercap (package-0) read", { 7, 27, 47, 67, 87, 107 }, false, 5 },
        { "wraps", "all that powercap", { 40, 10, 30, 0, 20, 40 }, true, 5 },
        { "steps back", "stepped back", { 7, 27, 47, 46, 87, 107 }, false, 2 },
        { "is reset", "stepped back", { 70, 90, 0, 20, 40, 60 }, false, 1 },
        { "leaps", "leapt", { 7, 27, 47, 9067, 9087, 9107 }, false, 2 },
        { "sticks", "stood still", { 7, 27, 47, 47, 87, 107 }, false, 2 },
        { "never moves", "because powercap (package-0) stood", { 7, 7, 7, 7, 7, 7 }, false, 0 },
        { "fails once", "could not be read", { 7, 27, FAILS, 67, 87, 107 }, false, 1 },
    };
    jb_arena *arena = *state;
    uint64_t nominal_uj = jb_cpu_of_host(arena).busy_mw * UINT64_C(1000);
    EACH_ROW(row, rows) {
        put_package(arena);
        if (row->wraps)
            put_number(arena, "class/powercap/intel-rapl:0/max_energy_range_uj", 50 * J);
        set_zone(arena, "intel-rapl:0", (uint64_t)row->joules[0] * J);
        jb_meter *meter =
            start_meter(arena, fake_config(arena, "{'reserved': true, 'max_watts': 30}"), JB_S2);
        uint64_t sound_uj = 0;
        for (uint64_t second = 1; second <= 5; second++) {
            if (row->joules[second] == FAILS)
                put_line(arena, "class/powercap/intel-rapl:0/energy_uj", "");
            else
                set_zone(arena, "intel-rapl:0", (uint64_t)row->joules[second] * J);
            set_busy(arena, second * SECOND);
            jb_reading reading = read_meter(meter, second * SECOND, second * SECOND);
            bool sound = second <= row->sound_seconds;
            check_number(row->name, reading.energy[0].provenance,
                         sound ? JB_HW_SHUNT : JB_ESTIMATOR);
            check_number(row->name, reading.energy[0].energy.measured, sound);
            sound_uj = sound ? reading.energy[0].energy.estimated_uj : sound_uj;
            uint64_t want_uj =
                sound ? second * 20 * J : sound_uj + (second - row->sound_seconds) * nominal_uj;
            /* The last sound second is priced by the model too, if that comes to more. */
            assert_in_range(reading.charged_uj, want_uj, want_uj + (sound ? 0 : nominal_uj));
        }
        jb_reading last = finish_meter(meter, 5 * SECOND, 5 * SECOND);
        check_method(row->name, &last, row->method);
    }
}

static void test_s6_3_a_counter_that_sticks_just_before_the_end_is_no_measurement(void **state)
{
    put_package(*state);
    jb_meter *meter = start_meter(*state, fake_config(*state, RESERVED), JB_S2);
    set_zone(*state, "intel-rapl:0", FAKE_START_UJ + 2 * J);
    assert_int_equal(read_meter(meter, 100000, 0).energy[0].provenance, JB_HW_SHUNT);
    jb_reading reading = finish_meter(meter, 340000, 0);
    assert_int_equal(reading.energy[0].provenance, JB_ESTIMATOR);
    assert_false(reading.energy[0].energy.measured);
    check_method("stuck", &reading, "stood still");
}

static void test_s6_3_wraps_that_nobody_saw_are_not_a_measurement(void **state)
{
    put_package(*state);
    jb_meter *meter = start_meter(*state, fake_config(*state, RESERVED), JB_S5);
    set_zone(*state, "intel-rapl:0", FAKE_START_UJ + 20 * J);
    jb_reading reading = finish_meter(meter, 3600 * SECOND, SECOND);
    assert_int_equal(reading.energy[0].provenance, JB_ESTIMATOR);
    assert_false(reading.energy[0].energy.measured);
    check_method("an hour", &reading, "went unread for too long");
}

static void test_s6_3_a_short_run_is_priced_by_the_model(void **state)
{
    static const struct {
        const char *name;
        jb_tier tier;
        uint64_t wall_us, gain_uj;
        bool calibrated;
        jb_provenance provenance;
    } rows[] = {
        { "within one period", JB_S2, 900, 0, false, JB_ESTIMATOR },
        { "within one period at S5", JB_S5, 900, 0, false, JB_ESTIMATOR },
        { "across one update at S5", JB_S5, 900, 20000, false, JB_ESTIMATOR },
        { "within one window", JB_S2, 50000, J, false, JB_ESTIMATOR },
        { "which S5 must measure", JB_S5, 50000, J, false, JB_HW_SHUNT },
        { "calibrated", JB_S2, 900, 0, true, JB_MODEL_BASED },
    };
    jb_arena *arena = *state;
    uint64_t threads = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    EACH_ROW(row, rows) {
        put_package(arena);
        if (row->calibrated)
            put_calibration(arena, 1000 * threads);
        jb_meter *meter = start_meter(arena, fake_config(arena, RESERVED), row->tier);
        set_zone(arena, "intel-rapl:0", FAKE_START_UJ + row->gain_uj);
        jb_reading reading = finish_meter(meter, row->wall_us, 1000);
        check_number(row->name, reading.energy[0].provenance, row->provenance);
        check_number(row->name, reading.energy[0].energy.measured, row->provenance == JB_HW_SHUNT);
        uint64_t want_uj = row->calibrated ? 11000 : jb_cpu_of_host(arena).busy_mw;
        assert_in_range(reading.charged_uj, want_uj, want_uj + 1);
        check_method(row->name, &reading, "too short");
    }
}

static void test_hwmon_counts_whole_sockets_only(void **state)
{
    jb_arena *arena = *state;
    jb_sensor sensor;
    jb_error err;
    put_line(arena, "class/hwmon/hwmon0/name", "amdgpu");
    put_number(arena, "class/hwmon/hwmon0/power1_average", 9);
    check_refusal("a GPU", find(arena, "{}", &sensor, &err), &err, "no energy sensor");

    put_line(arena, "class/hwmon/hwmon1/name", "amd_energy");
    static const char *const labels[] = { "Ecore000", "Ecore001", "Esocket0", "Esocket1" };
    for (size_t i = 0; i < JB_COUNT(labels); i++) {
        put_line(arena, jb_arena_format(arena, "class/hwmon/hwmon1/energy%zu_label", i + 1),
                 labels[i]);
        put_number(arena, jb_arena_format(arena, "class/hwmon/hwmon1/energy%zu_input", i + 1), i);
    }
    check_ok("AMD", find(arena, "{}", &sensor, &err), &err);
    check_text("AMD", sensor.covers, "Esocket0, Esocket1");
    assert_false(sensor.gives_power);

    put_package(arena);
    check_ok("both", find(arena, "{}", &sensor, &err), &err);
    assert_ptr_equal(sensor.kind, &jb_powercap);
    check_ok("chosen", find(arena, "{'sensor': 'hwmon'}", &sensor, &err), &err);
    assert_ptr_equal(sensor.kind, &jb_hwmon);
    check_refusal("none", find(arena, "{'sensor': 'none'}", &sensor, &err), &err, "is none");
    check_refusal("absent", find(arena, "{'sensor': 'perf'}", &sensor, &err), &err, "not found");

    const char *named =
        "{'hwmon': {'name': 'amdgpu', 'channel': 'power1_average', 'period_ms': 7}}";
    check_ok("named", find(arena, named, &sensor, &err), &err);
    check_text("named", sensor.covers, "amdgpu power1_average");
    check_number("named", sensor.period_us, 7000);
    put_line(arena, "class/hwmon/hwmon2/name", "amdgpu");
    check_refusal("twins", find(arena, named, &sensor, &err), &err, "several hwmon chips");
}

static void test_s6_3_integrated_power_is_never_a_measurement(void **state)
{
    jb_arena *arena = *state;
    static const char *const rails[] = { "Module Power", "Grace Power", "CPU Power" };
    for (size_t i = 0; i < JB_COUNT(rails); i++) {
        const char *chip = jb_arena_format(arena, "class/hwmon/hwmon%zu", i);
        put_line(arena, jb_arena_format(arena, "%s/name", chip), "power_meter");
        put_line(arena, jb_arena_format(arena, "%s/device/power1_oem_info", chip),
                 jb_arena_format(arena, "%s Socket 0", rails[i]));
        put_number(arena, jb_arena_format(arena, "%s/device/power1_average", chip), 80 * J);
        put_number(arena, jb_arena_format(arena, "%s/device/power1_average_interval", chip), 50);
    }
    set_busy(arena, 0);
    jb_meter *meter = start_meter(arena, fake_config(arena, RESERVED), JB_S5);
    uint64_t all_us = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN) * SECOND;
    set_busy(arena, all_us);
    jb_reading reading = finish_meter(meter, SECOND, all_us);
    assert_int_equal(reading.energy[0].provenance, JB_MODEL_BASED);
    assert_false(reading.energy[0].energy.measured);
    check_number("80 W for a second", reading.charged_uj, 80 * J);
    check_method("Grace", &reading, "hwmon (Grace Power Socket 0) by CPU time");
}

/* The kernel's CPU clock stands in for RAPL: it counts nanoseconds, which pass for 2^-32 J. */
static void test_perf_opens_one_event_a_socket_and_scales_it(void **state)
{
    jb_arena *arena = *state;
    jb_sensor sensor;
    jb_error err;
    put_number(arena, "bus/event_source/devices/power/type", PERF_TYPE_SOFTWARE);
    put_line(arena, "bus/event_source/devices/power/cpumask", "0,0-0");
    put_number(arena, "devices/system/cpu/cpu0/topology/physical_package_id", 3);
    check_refusal("no event", find(arena, "{}", &sensor, &err), &err, "no energy sensor");
    put_line(arena, "bus/event_source/devices/power/events/energy-pkg", "event=0x00");
    put_line(arena, "bus/event_source/devices/power/events/energy-pkg.scale", "1e-6");
    check_refusal("another scale", find(arena, "{}", &sensor, &err), &err, "no energy sensor");
    put_line(arena, "bus/event_source/devices/power/events/energy-pkg.scale",
             "2.3283064365386962890625e-10");
    jb_status status = find(arena, "{}", &sensor, &err);
    assert_int_not_equal(status, JB_E_NOT_FOUND);
    if (status != JB_OK) {
        print_message("perf counts no whole processor here: %s\n", err.text);
        skip();
    }
    check_text("mirrored", sensor.covers, "package-3");
    jb_sensor_open(&sensor);
    uint64_t outer_us = jb_steady_us();
    assert_true(jb_sensor_sample(&sensor, outer_us));
    usleep(20000);
    assert_true(jb_sensor_sample(&sensor, jb_steady_us()));
    outer_us = jb_steady_us() - outer_us;
    jb_sensor_close(&sensor);
    assert_in_range(sensor.total_uj, 20000 * 230 / 1000, outer_us * 236 / 1000);
    check_ok("Intel",
             jb_sensor_find(arena, fake_config(arena, "{}"), &(jb_cpu){ .by_intel = true }, &sensor,
                            &err),
             &err);
    assert_int_equal(sensor.count, 2);

    /* Each reader's count starts at zero, so no ledger can bound their shares. */
    set_busy(arena, 0);
    jb_meter *meter = start_meter(arena, fake_config(arena, "{}"), JB_S2);
    usleep(1000); /* the stand-in counts a microjoule in 4 microseconds */
    jb_reading reading = finish_meter(meter, SECOND, SECOND);
    check_method("perf", &reading, "not checked against other runs");
}

static char published_fixture[256];

static void test_the_first_version_of_the_published_file_opens(void **state)
{
    jb_arena *arena = *state;
    jb_sensor sensor = { .kind = &jb_published };
    jb_error err;
    put_line(arena, "run/joulebox-sensor/energy", published_fixture);
    check_ok("find", jb_published.find(arena, fake_config(arena, "{}"), NULL, &sensor, &err), &err);
    check_text("zones", sensor.covers, "package-0, dram");
    check_number("period", sensor.period_us, 50000);
    jb_sensor_open(&sensor);
    assert_true(jb_sensor_sample(&sensor, 0));
    check_number("total", sensor.zones[0].counter.last_raw, 123456789);
    *strstr(published_fixture, "9\n") = '8';
    put_line(arena, "run/joulebox-sensor/energy", published_fixture);
    assert_false(jb_sensor_sample(&sensor, 1));
    check_number("torn", sensor.fault, JB_COUNTER_UNREADABLE);
    jb_sensor_close(&sensor);
}

int main(void)
{
    jb_file_peek(AT_FDCWD, "tests/fixtures/sensor-1/energy", published_fixture,
                 sizeof published_fixture);
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(test_the_first_version_of_the_published_file_opens),
        WORKSPACE_TEST(test_s6_3_no_zone_is_counted_twice),
        WORKSPACE_TEST(test_s6_3_a_fault_only_ever_downgrades),
        WORKSPACE_TEST(test_s6_3_a_counter_that_sticks_just_before_the_end_is_no_measurement),
        WORKSPACE_TEST(test_s6_3_wraps_that_nobody_saw_are_not_a_measurement),
        WORKSPACE_TEST(test_s6_3_a_short_run_is_priced_by_the_model),
        WORKSPACE_TEST(test_hwmon_counts_whole_sockets_only),
        WORKSPACE_TEST(test_s6_3_integrated_power_is_never_a_measurement),
        WORKSPACE_TEST(test_perf_opens_one_event_a_socket_and_scales_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
