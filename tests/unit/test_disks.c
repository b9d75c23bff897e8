#include <fcntl.h>

#include "host/fd.h"
#include "jail/disks.h"
#include "support/workspace.h"

static jb_mount table[] = {
    { "8:1", "/", "/", "ext4", "rw", "rw" },
    { "0:5", "/", "/proc", "proc", "rw", "rw" },
    { "8:2", "/", "/home", "xfs", "rw", "rw" },
    { "0:30", "/", "/run", "tmpfs", "rw", "rw" },
    { "8:16", "/", "/srv/usb", "vfat", "rw", "rw" },
    { "0:40", "/", "/mnt/nfs", "nfs4", "rw", "rw" },
    { "8:16", "/", "/media/ntfs", "fuseblk", "rw", "rw" },
    { "0:41", "/", "/opt/over", "overlay", "rw", "rw" },
    { "0:42", "/", "/data", "nfs4", "rw", "rw" },
    { "8:16", "/", "/data", "ext4", "rw,data=journal", "rw" },
};

/* A /sys/dev/block with sda, two partitions of it, and sdb. */
static int fake_block(jb_arena *arena)
{
    put_file(arena, "sda/dev", "8:0\n", 0644);
    put_file(arena, "sda/sda1/partition", "1\n", 0644);
    put_file(arena, "sda/sda2/partition", "2\n", 0644);
    put_file(arena, "sdb/dev", "8:16\n", 0644);
    put_link(arena, "block/8:1", "../sda/sda1");
    put_link(arena, "block/8:2", "../sda/sda2");
    put_link(arena, "block/8:16", "../sdb");
    return open("block", O_PATH | O_CLOEXEC);
}

static void test_s5_2_each_disk_behind_a_grant_is_found(void **state)
{
    static const struct {
        const char *read, *write, *disks, *refusal;
    } rows[] = {
        { "/usr/**", "/run/**", "8:0", NULL },
        { "/usr/**", "/home/**", "8:0 written", NULL },
        { "/srv/**", "/run/**", "8:0 8:16", NULL },
        { "/usr/**", "/srv/usb/**", "8:16 written uncharged 8:0", NULL },
        { "/run/**", "/data/**", "8:16 written uncharged", NULL },
        { "/mnt/**", "/run/**", "", "/mnt/nfs is on nfs4" },
        { "/mnt/nfs/file", "/run/**", "", "/mnt/nfs/file is on nfs4" },
        { "/media/**", "/run/**", "", "on fuseblk" },
        { "/opt/**", "/run/**", "", "on overlay" },
    };
    jb_arena *arena = *state;
    JB_AUTO(jb_fd_drop) int block = fake_block(arena);
    EACH_ROW(row, rows) {
        jb_grants grants = { 0 };
        jb_strings_add(arena, &grants.storage.read, row->read);
        jb_strings_add(arena, &grants.storage.write, row->write);
        jb_storage storage;
        jb_disks disks = { 0 };
        jb_error err;
        check_ok(row->read, jb_storage_compile(arena, &grants, &storage, &err), &err);
        jb_mounts mounts = { table, JB_COUNT(table) };
        check_refusal(row->read, jb_disks_find(arena, block, &mounts, &storage, &disks, &err), &err,
                      row->refusal);
        const char *text = "";
        for (const jb_disk *disk = disks.items; disk < disks.items + disks.count; disk++)
            text = jb_arena_format(arena, "%s%s%s%s%s", text, *text ? " " : "", disk->device,
                                   disk->written ? " written" : "",
                                   disk->uncharged ? " uncharged" : "");
        check_text(row->read, text, row->disks);
    }
}

static void test_s5_2_the_parts_never_pass_the_ceiling(void **state)
{
    (void)state;
    uint64_t seed = 5;
    for (int round = 0; round < 5000; round++) {
        jb_disks disks = { .count = 1 + random_below(&seed, JB_DISKS_MAX) };
        for (size_t i = 0; i < disks.count; i++)
            disks.items[i].written = random_below(&seed, 2) ? "/" : NULL;
        uint64_t max_iops = 1 + random_below(&seed, 300);
        uint64_t max_bps = 1 + random_below(&seed, 300);
        jb_error err;
        bool divisible = max_iops >= 4 * disks.count && max_bps >= 2 * disks.count;
        check_refusal("divide", jb_disks_divide(&disks, max_iops, max_bps, &err), &err,
                      divisible ? NULL : "raise --max-");
        if (!divisible)
            continue;
        uint64_t iops = 0;
        uint64_t bps = 0;
        for (const jb_disk *disk = disks.items; disk < disks.items + disks.count; disk++) {
            assert_true(disk->read_iops >= 2 && disk->write_iops >= 2 && disk->read_bps >= 2);
            iops += disk->read_iops + disk->write_iops;
            bps += disk->read_bps;
        }
        assert_in_range(max_iops - iops, 0, 2 * disks.count);
        assert_in_range(max_bps - bps, 0, disks.count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WORKSPACE_TEST(test_s5_2_each_disk_behind_a_grant_is_found),
        cmocka_unit_test(test_s5_2_the_parts_never_pass_the_ceiling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
