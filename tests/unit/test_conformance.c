/* The vectors of conformance/, as `joulebox conformance` runs them, and that they can fail. */
#include "conformance/pack.h"
#include "support/check.h"
#include "support/vectors.h"

static void check_class(jb_arena *arena, unsigned number)
{
    jb_tally tally = jb_pack_run(arena, &jb_pack_built_in, number);
    for (size_t i = 0; i < tally.failures.count; i++)
        print_error("%s\n", tally.failures.items[i]);
    assert_true(jb_tally_passes(&tally));
}

static void test_s3_s4_c1_canonical_forms(void **state)
{
    check_class(*state, 1);
}

static void test_s1_2_c2_deny_by_default(void **state)
{
    check_class(*state, 2);
}

static void test_s6_c3_receipts(void **state)
{
    check_class(*state, 3);
}

static void test_s7_c4_attestations(void **state)
{
    check_class(*state, 4);
}

static void test_s1_1_c5_the_lowest_tier(void **state)
{
    check_class(*state, 5);
}

static void test_s13_c6_run_records(void **state)
{
    check_class(*state, 6);
}

static void test_s14_c7_manifests(void **state)
{
    check_class(*state, 7);
}

static void test_s5_5_c8_programs_by_hash(void **state)
{
    check_class(*state, 8);
}

static void test_s15_c9_pool_accounts(void **state)
{
    check_class(*state, 9);
}

static void test_s16_c10_fleets(void **state)
{
    check_class(*state, 10);
}

static void test_s10_every_file_of_the_folder_is_built_in(void **state)
{
    jb_pack folder;
    jb_error err;
    check_ok("conformance", jb_pack_read(*state, "conformance", &folder, &err), &err);
    assert_int_equal(folder.count, jb_pack_built_in.count);
    for (size_t i = 0; i < jb_pack_built_in.count; i++) {
        const jb_pack_file *file = &jb_pack_built_in.files[i];
        const char *path = jb_arena_format(*state, "conformance/%s", file->name);
        assert_true(jb_bytes_equal(file->text, load_bytes(*state, path)));
    }
}

/* The failures that name `file`, in a pack of nothing else: other files are missing, which is
 * quick. */
static size_t failures_of(const char *name, jb_bytes text)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(64 << 20);
    jb_pack pack = { &(jb_pack_file){ name, text }, text.data != NULL };
    size_t count = 0;
    for (unsigned number = 1; number <= JB_CLASSES; number++) {
        jb_tally tally = jb_pack_run(&arena, &pack, number);
        for (size_t i = 0; i < tally.failures.count; i++)
            count += strncmp(tally.failures.items[i], name, strlen(name)) == 0;
    }
    return count;
}

static size_t failures_with(jb_arena *arena, const char *name, const json_t *file)
{
    return failures_of(name, jb_str(dump(arena, file)));
}

/* The same value, but for a small change in its first leaf. */
static json_t *changed(jb_arena *arena, json_t *value) /* NOLINT(misc-no-recursion) */
{
    if (json_is_boolean(value))
        return json_boolean(json_is_false(value));
    if (json_is_integer(value))
        return json_integer(json_integer_value(value) + 1);
    if (json_is_string(value)) {
        char *text = (char *)jb_arena_format(arena, "%s", json_string_value(value));
        char *middle = text + strlen(text) / 2;
        *middle = *middle == '0' ? '1' : '0';
        return json_string(text);
    }
    json_t *copy = json_copy(value);
    void *first = json_object_iter(copy);
    if (first)
        json_object_iter_set_new(copy, first, changed(arena, json_object_iter_value(first)));
    else
        json_array_set_new(copy, 0, changed(arena, json_array_get(copy, 0)));
    return copy;
}

/* Changes, and then removes, each member of `object` that is an answer. Returns their number. */
static size_t spoil_answers(jb_arena *arena, const char *name, const json_t *file, json_t *object)
{
    static const char *const answers[] = {
        "account",
        "allowed",
        "attestation_id",
        "canonical",
        "claimed_uj",
        "devices",
        "drawn_uj",
        "entry",
        "grants_id",
        "heads",
        "id",
        "journal_root",
        "overhead_uj",
        "pending_uj",
        "pinned",
        "profile_id",
        "proof",
        "reason",
        "reasons",
        "receipt",
        "receipt_id",
        "report_data_hex",
        "root_of_first",
        "tier",
        "total",
        "genesis",
        "head",
        "suspended",
        "executed_uj",
        "idle_uj",
        "snapshot",
    };
    size_t count = 0;
    EACH_ROW(key, answers) {
        json_auto_t *sound = json_incref(json_object_get(object, *key));
        bool refused = json_object_get(object, "reason") && strcmp(*key, "reason") != 0;
        if (!sound || (refused && strcmp(*key, "entry") != 0))
            continue;
        json_object_set_new(object, *key, changed(arena, sound));
        if (failures_with(arena, name, file) == 0)
            fail_msg("%s: a changed %s passes", name, *key);
        json_object_del(object, *key);
        if (failures_with(arena, name, file) == 0)
            fail_msg("%s: a missing %s passes", name, *key);
        json_object_set(object, *key, sound);
        count++;
    }
    return count;
}

static bool is_setting(const char *key, const json_t *member)
{
    return json_is_string(member) || strcmp(key, "host_ids") == 0;
}

static json_t *parsed(const jb_pack_file *file)
{
    return json_loadb((const char *)file->text.data, file->text.len, JSON_ALLOW_NUL, NULL);
}

static json_t *first_of_each_list(const jb_pack_file *whole)
{
    json_t *file = parsed(whole);
    const char *key = NULL;
    json_t *set = NULL;
    json_object_foreach(file, key, set)
    {
        while (!is_setting(key, set) && json_array_size(set) > 1)
            json_array_remove(set, 1);
    }
    return file;
}

static void test_s10_a_changed_answer_in_any_list_of_any_file_fails(void **state)
{
    for (size_t i = 0; i < jb_pack_built_in.count; i++) {
        const char *name = jb_pack_built_in.files[i].name;
        json_auto_t *file = first_of_each_list(&jb_pack_built_in.files[i]);
        const char *key = NULL;
        json_t *set = NULL;
        check_number(name, failures_with(*state, name, file), 0);
        json_object_foreach(file, key, set)
        {
            json_t *vector = json_is_array(set) ? json_array_get(set, 0) : set;
            size_t count = spoil_answers(*state, name, file, vector);
            count += spoil_answers(*state, name, file,
                                   json_array_get(json_object_get(vector, "cases"), 0));
            count += spoil_answers(*state, name, file,
                                   json_array_get(json_object_get(vector, "steps"), 0));
            if (count == 0 && !is_setting(key, set))
                fail_msg("%s: nothing in \"%s\" is known as an answer", name, key);
        }
    }
}

static void garble_members(jb_arena *arena, const char *name, const json_t *file, json_t *object)
{
    static const char *const wrong[] = { "null", "-1", "1.5", "[]", "[[7]]", "{\"?\":1}" };
    const char *key = NULL;
    json_t *member = NULL;
    json_object_foreach(object, key, member)
    {
        json_auto_t *sound = json_incref(member);
        for (size_t i = 0; strcmp(key, "name") != 0 && i < JB_COUNT(wrong); i++) {
            json_object_set_new(object, key, json_loads(wrong[i], JSON_DECODE_ANY, NULL));
            if (!json_equal(sound, json_object_get(object, key)) &&
                failures_with(arena, name, file) == 0)
                fail_msg("%s: %s passes as %s", name, wrong[i], key);
        }
        json_object_set(object, key, sound);
    }
}

static void test_a_member_of_the_wrong_kind_fails_its_vector(void **state)
{
    for (size_t i = 0; i < jb_pack_built_in.count; i++) {
        const char *name = jb_pack_built_in.files[i].name;
        json_auto_t *file = first_of_each_list(&jb_pack_built_in.files[i]);
        const char *key = NULL;
        json_t *set = NULL;
        garble_members(*state, name, file, file);
        json_object_foreach(file, key, set)
            garble_members(*state, name, file, json_is_array(set) ? json_array_get(set, 0) : set);
    }
}

static void test_s10_nothing_is_skipped_for_being_missing_empty_or_unknown(void **state)
{
    static const char *const empty[] = { "", "{}", "[]", "null" };
    for (size_t i = 0; i < jb_pack_built_in.count; i++) {
        const char *name = jb_pack_built_in.files[i].name;
        assert_int_not_equal(failures_of(name, (jb_bytes){ 0 }), 0);
        EACH_ROW(text, empty)
            assert_int_not_equal(failures_of(name, jb_str(*text)), 0);

        json_auto_t *file = parsed(&jb_pack_built_in.files[i]);
        json_auto_t *hollow = json_object();
        const char *key = NULL;
        json_t *set = NULL;
        size_t sets = 0;
        json_object_foreach(file, key, set)
        {
            sets += !is_setting(key, set);
            json_object_set_new(hollow, key,
                                is_setting(key, set) ? json_incref(set) : json_array());
        }
        check_number(name, failures_with(*state, name, hollow), sets);
        json_object_foreach(hollow, key, set)
        {
            if (!is_setting(key, set))
                json_array_append_new(set, json_object());
        }
        check_number(name, failures_with(*state, name, hollow), sets);
        json_object_set_new(file, "more", json_pack("[{}]"));
        assert_int_not_equal(failures_with(*state, name, file), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ARENA_TEST(test_s3_s4_c1_canonical_forms),
        ARENA_TEST(test_s1_2_c2_deny_by_default),
        ARENA_TEST(test_s6_c3_receipts),
        ARENA_TEST(test_s7_c4_attestations),
        ARENA_TEST(test_s1_1_c5_the_lowest_tier),
        ARENA_TEST(test_s13_c6_run_records),
        ARENA_TEST(test_s14_c7_manifests),
        ARENA_TEST(test_s5_5_c8_programs_by_hash),
        ARENA_TEST(test_s15_c9_pool_accounts),
        ARENA_TEST(test_s16_c10_fleets),
        ARENA_TEST(test_s10_every_file_of_the_folder_is_built_in),
        ARENA_TEST(test_s10_a_changed_answer_in_any_list_of_any_file_fails),
        ARENA_TEST(test_a_member_of_the_wrong_kind_fails_its_vector),
        ARENA_TEST(test_s10_nothing_is_skipped_for_being_missing_empty_or_unknown),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
