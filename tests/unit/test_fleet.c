#include "core/commitment.h"
#include "core/fleet_tree.h"
#include "support/check.h"

enum { MOST = 70 };

/* RFC 9162, 2.1.1, word for word. */
static jb_id recursive_root(const jb_id *leaves, size_t count)
{
    size_t left = 1;
    while (left * 2 < count)
        left *= 2;
    return count == 1 ? leaves[0]
                      : jb_fleet_node(recursive_root(leaves, left),
                                      recursive_root(leaves + left, count - left));
}

static bool leads_to(const jb_fleet_path *path, jb_id leaf, jb_id root)
{
    jb_id found;
    return jb_fleet_path_root(path, leaf, &found) && jb_id_equal(found, root);
}

static void check_path(const jb_id *leaves, size_t index, size_t count, jb_id root)
{
    jb_fleet_prover prover;
    jb_fleet_prover_start(&prover, index, count);
    for (size_t i = 0; i < count; i++)
        jb_fleet_prover_add(&prover, leaves[i]);
    jb_fleet_path path = prover.path;
    assert_true(leads_to(&path, leaves[index], root));
    assert_true(UINT64_C(1) << path.length < 2 * count);
    assert_false(leads_to(&path, leaves[count], root));
    for (path.index = 0; path.index <= count; path.index++)
        assert_int_equal(leads_to(&path, leaves[index], root), path.index == index);
    path.index = index;
    for (size_t i = 0; i < path.length; i++) {
        path.siblings[i].bytes[0] ^= 1;
        assert_false(leads_to(&path, leaves[index], root));
        path.siblings[i].bytes[0] ^= 1;
    }
    path.length++;
    assert_false(leads_to(&path, leaves[index], root));
}

static void test_s16_each_leaf_of_each_tree_is_proved_in_its_place_alone(void **state)
{
    (void)state;
    jb_id leaves[MOST + 1];
    for (size_t i = 0; i <= MOST; i++)
        leaves[i] = jb_fleet_leaf(jb_bytes_of(&i, sizeof i), (jb_id){ 0 });
    jb_fleet_tree tree = { 0 };
    for (size_t count = 1; count <= MOST; count++) {
        jb_fleet_tree_add(&tree, leaves[count - 1]);
        jb_id root = jb_fleet_tree_root(&tree);
        assert_true(jb_id_equal(root, recursive_root(leaves, count)));
        for (size_t index = 0; index < count; index++)
            check_path(leaves, index, count, root);
    }
}

static void test_s16_the_largest_count_does_not_wrap(void **state)
{
    (void)state;
    jb_fleet_prover prover;
    jb_fleet_prover_start(&prover, 0, UINT64_MAX);
    assert_int_equal(prover.path.length, 64);
    assert_int_equal(prover.ends[63], UINT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_s16_each_leaf_of_each_tree_is_proved_in_its_place_alone),
        cmocka_unit_test(test_s16_the_largest_count_does_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
