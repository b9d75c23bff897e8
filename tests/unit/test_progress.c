#include "cli/progress.h"
#include "support/check.h"

/* As for an empty journal on a slow disk, or one that grows while it is read. */
static void test_progress_stops_at_all(void **state)
{
    static const struct {
        uint64_t done, all;
    } rows[] = { { 0, 0 }, { 5, 0 }, { 1000, 1 } };
    (void)state;
    for (size_t i = 0; i < JB_COUNT(rows); i++) {
        jb_progress progress = { .work = "x" };
        jb_progress_show(&progress, rows[i].done, rows[i].all);
        assert_int_equal(progress.columns, sizeof "\rjoulebox: x, 100%" - 1);
        jb_progress_drop(&progress);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(test_progress_stops_at_all) };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
