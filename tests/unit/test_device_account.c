/* What a run is charged of an accelerator, sample by sample. */
#include "device/account.h"
#include "support/check.h"

#define MS UINT64_C(1000)
#define JOULE UINT64_C(1000000)

enum { NOMINAL_MW = 300000 };

static const jb_portion all = { JB_WHOLE_PORTION, NULL };

static jb_account start(jb_device_sensor_kind kind, jb_device_sensor_kind spare, uint64_t raw)
{
    jb_device_sensor sensor = { kind, spare, "the sensor", 100 * MS, .nominal_mw = NOMINAL_MW };
    jb_account account = jb_account_start(&sensor, 0);
    jb_account_take(&account, &raw, all, 0);
    return account;
}

static void take(jb_account *account, uint64_t raw, uint64_t at_ms)
{
    jb_account_take(account, &raw, all, at_ms * MS);
}

static void expect(const char *row, const jb_account *account, jb_provenance provenance,
                   uint64_t estimated_uj, const char *words)
{
    jb_device_report report = jb_account_report(account);
    check_number(row, report.provenance, provenance);
    check_number(row, report.estimated_uj, estimated_uj);
    check_number(row, report.measured_uj != 0, provenance == JB_HW_SHUNT);
    if (!strstr(report.method, words))
        fail_msg("%s: the method is \"%s\"", row, report.method);
}

static void test_s6_3_the_end_of_a_run_waits_for_the_counter(void **state)
{
    (void)state;
    jb_account account = start(JB_READS_ENERGY, JB_READS_NOTHING, 0);
    take(&account, 200 * JOULE, 1000);
    take(&account, 200 * JOULE, 1060);
    jb_account_end(&account, 1060 * MS);
    assert_false(jb_account_is_settled(&account, 1099 * MS));
    jb_account never = account;
    take(&account, 220 * JOULE, 1100);
    assert_true(jb_account_is_settled(&account, 1100 * MS));
    jb_account_close(&account, all);
    expect("it moves", &account, JB_HW_SHUNT, 220 * JOULE, "reserved");
    assert_true(jb_account_is_settled(&never, 1310 * MS));
    jb_account_close(&never, all);
    expect("it does not", &never, JB_ESTIMATOR, 218 * JOULE, "had not yet shown");
}

static void test_s6_3_a_run_shorter_than_the_period_gets_its_part_of_one(void **state)
{
    (void)state;
    jb_account account = start(JB_READS_ENERGY, JB_READS_NOTHING, 7);
    jb_account_end(&account, 5 * MS);
    take(&account, 7 + 10 * JOULE, 40);
    jb_account_close(&account, all);
    check_number("5 ms of 100", jb_account_report(&account).estimated_uj, JOULE / 2);
}

static void test_s6_3_a_short_run_is_charged_alike_wherever_it_falls_among_the_steps(void **state)
{
    (void)state;
    for (uint64_t step_ms = 20; step_ms <= 100; step_ms += 40) {
        for (uint64_t phase_ms = 0; phase_ms < step_ms; phase_ms += 7) {
            for (uint64_t run_ms = 25; run_ms < 200; run_ms += 29) {
                jb_account account = start(JB_READS_ENERGY, JB_READS_NOTHING, 0);
                uint64_t at_ms = 0;
                while (at_ms < run_ms || !jb_account_is_settled(&account, at_ms * MS)) {
                    at_ms++;
                    take(&account, (at_ms + phase_ms) / step_ms * step_ms * JOULE / 10, at_ms);
                    if (at_ms == run_ms)
                        jb_account_end(&account, at_ms * MS);
                }
                jb_account_close(&account, all);
                if (account.steps == 1 && step_ms < 100) /* one step does not show its length */
                    continue;
                check_number("100 W", jb_account_report(&account).estimated_uj,
                             run_ms * JOULE / 10);
            }
        }
    }
}

/* As on an H200: the counter steps every 100 ms, and a sample takes up to 6 ms. */
static void test_s6_3_a_short_run_is_not_charged_for_slow_samples(void **state)
{
    (void)state;
    enum { SAMPLE_MS = 6, TICK_MS = 25 + SAMPLE_MS, PAUSE_MS = 5 + SAMPLE_MS };
    jb_device_sensor sensor = { JB_READS_ENERGY, .period_us = 100 * MS, .nominal_mw = NOMINAL_MW };
    for (uint64_t phase_ms = 0; phase_ms < 100; phase_ms += 3) {
        for (uint64_t run_ms = 1; run_ms < 200; run_ms += 15) {
            jb_account account = jb_account_start(&sensor, phase_ms * MS);
            uint64_t at_ms = phase_ms + SAMPLE_MS;
            uint64_t gone_ms = at_ms + run_ms;
            for (; at_ms < gone_ms; at_ms += TICK_MS)
                take(&account, at_ms / 100 * 10 * JOULE, at_ms);
            at_ms = gone_ms + SAMPLE_MS;
            take(&account, at_ms / 100 * 10 * JOULE, at_ms);
            jb_account_end(&account, gone_ms * MS);
            while (!jb_account_is_settled(&account, at_ms * MS)) {
                at_ms += PAUSE_MS;
                take(&account, at_ms / 100 * 10 * JOULE, at_ms);
            }
            jb_account_close(&account, all);
            uint64_t counted_uj = run_ms * JOULE / 10;
            assert_in_range(jb_account_report(&account).estimated_uj, counted_uj * 9 / 10,
                            counted_uj);
        }
    }
}

static void test_s6_3_a_counter_that_sticks_gives_way_to_power_and_then_to_the_limit(void **state)
{
    (void)state;
    jb_account account = start(JB_READS_ENERGY, JB_READS_POWER, 0);
    take(&account, 10 * JOULE, 100);
    take(&account, 10 * JOULE, 700);
    expect("at rest", &account, JB_HW_SHUNT, 10 * JOULE, "reserved");
    take(&account, 10 * JOULE, 1100);
    expect("stuck", &account, JB_ESTIMATOR, 310 * JOULE, "stood still");
    assert_int_equal(account.kind, JB_READS_POWER);
    take(&account, 50 * JOULE, 1200);
    take(&account, 50 * JOULE, 2200);
    expect("50 W", &account, JB_ESTIMATOR, 390 * JOULE, "from its power readings");
    jb_account_take(&account, NULL, all, 2300 * MS);
    jb_account_take(&account, NULL, all, 2400 * MS);
    expect("nothing", &account, JB_ESTIMATOR, 450 * JOULE, "at a nominal 300000 mW");
}

static void test_s6_3_busy_time_may_rest_but_not_outrun_the_clock_or_fall(void **state)
{
    (void)state;
    jb_account account = start(JB_READS_BUSY, JB_READS_NOTHING, 500);
    take(&account, 500, 5000);
    expect("idle", &account, JB_ESTIMATOR, 1, "at a nominal");
    take(&account, 500 + 9000 * MS, 6000);
    expect("too fast", &account, JB_ESTIMATOR, 300 * JOULE, "reserved");
    take(&account, 0, 7000);
    expect("reset", &account, JB_ESTIMATOR, 600 * JOULE, "stepped back");
}

static void test_the_rate_of_sampling_does_not_change_a_share(void **state)
{
    (void)state;
    const jb_portion third = { JB_WHOLE_PORTION / 3, "shared" };
    for (uint64_t step_ms = 1; step_ms <= 1000; step_ms *= 10) {
        jb_account account = start(JB_READS_ENERGY, JB_READS_NOTHING, 0);
        for (uint64_t at_ms = step_ms; at_ms <= 3000; at_ms += step_ms)
            jb_account_take(&account, &(uint64_t){ at_ms * 7 }, third, at_ms * MS);
        expect("a third", &account, JB_HW_SHUNT, 7000, "the run's share");
        assert_true(jb_account_report(&account).shared);
    }
}

/* Every run sees the same processes, as its own, as another's, or in a container as unplaced. */
static void test_concurrent_shares_never_exceed_the_reading(void **state)
{
    (void)state;
    uint64_t seed = 7;
    for (int round = 0; round < 5000; round++) {
        size_t runs = 1 + random_below(&seed, 4);
        size_t owners[6];
        bool loads_known = random_below(&seed, 2);
        bool placed = random_below(&seed, 2);
        jb_users users = { .count = random_below(&seed, JB_COUNT(owners) + 1) };
        for (size_t i = 0; i < users.count; i++) {
            owners[i] = random_below(&seed, runs + 1);
            users.items[i].load = loads_known ? (uint32_t)random_below(&seed, 100) : 0;
        }
        uint64_t sum = 0;
        for (size_t run = 0; run < runs; run++) {
            bool alone = runs == 1;
            for (size_t i = 0; i < users.count; i++) {
                users.items[i].kind = owners[i] == runs  ? JB_USER_FOREIGN
                                      : !placed          ? JB_USER_UNPLACED
                                      : owners[i] == run ? JB_USER_OWN
                                                         : JB_USER_FOREIGN;
                alone = alone && users.items[i].kind == JB_USER_OWN;
            }
            jb_portion portion = jb_portion_of(&users, (unsigned)runs - 1);
            assert_int_equal(portion.why == NULL, alone);
            sum += portion.part;
        }
        assert_true(sum <= JB_WHOLE_PORTION);
    }
}

static void test_a_run_with_no_process_on_a_device_lessens_nobodys_part(void **state)
{
    static const struct {
        const char *name;
        jb_user_kind kinds[2];
        size_t count;
        bool partial;
        uint32_t part;
    } rows[] = {
        { "the only one at work", { JB_USER_OWN }, 1, false, JB_WHOLE_PORTION },
        { "one of two at work", { JB_USER_OWN, JB_USER_FOREIGN }, 2, false, JB_WHOLE_PORTION / 2 },
        { "one that waits", { JB_USER_FOREIGN }, 1, false, 0 },
        { "nobody at work", { 0 }, 0, false, JB_WHOLE_PORTION / 4 },
        { "others may be unseen", { JB_USER_OWN }, 1, true, JB_WHOLE_PORTION / 4 },
    };
    (void)state;
    EACH_ROW(row, rows) {
        jb_users users = { { { .kind = row->kinds[0] }, { .kind = row->kinds[1] } },
                           row->count,
                           row->partial };
        check_number(row->name, jb_portion_of(&users, 3).part, row->part);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_s6_3_the_end_of_a_run_waits_for_the_counter),
        cmocka_unit_test(test_s6_3_a_run_shorter_than_the_period_gets_its_part_of_one),
        cmocka_unit_test(test_s6_3_a_short_run_is_charged_alike_wherever_it_falls_among_the_steps),
        cmocka_unit_test(test_s6_3_a_short_run_is_not_charged_for_slow_samples),
        cmocka_unit_test(test_s6_3_a_counter_that_sticks_gives_way_to_power_and_then_to_the_limit),
        cmocka_unit_test(test_s6_3_busy_time_may_rest_but_not_outrun_the_clock_or_fall),
        cmocka_unit_test(test_the_rate_of_sampling_does_not_change_a_share),
        cmocka_unit_test(test_concurrent_shares_never_exceed_the_reading),
        cmocka_unit_test(test_a_run_with_no_process_on_a_device_lessens_nobodys_part),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
