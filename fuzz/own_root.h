/* For a fuzzer whose subject changes files: namespaces in which it may make a root of its own. */
#pragma once

#include <fcntl.h>
#include <linux/mount.h>
#include <sched.h>
#include <sys/syscall.h>

#include "fuzz.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    char user[32];
    char group[32];
    snprintf(user, sizeof user, "0 %u 1", geteuid());
    snprintf(group, sizeof group, "0 %u 1", getegid());
    REQUIRE(unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0);
    REQUIRE(jb_file_poke(AT_FDCWD, "/proc/self/setgroups", "deny") &&
            jb_file_poke(AT_FDCWD, "/proc/self/uid_map", user) &&
            jb_file_poke(AT_FDCWD, "/proc/self/gid_map", group));
    return 0;
}

/* A small tmpfs with a/file, and own/secret, whose times are 1 until it is read or changed. */
static int make_root(void)
{
    int context = (int)syscall(SYS_fsopen, "tmpfs", 0);
    REQUIRE(syscall(SYS_fsconfig, context, FSCONFIG_SET_STRING, "size", "4m", 0) == 0 &&
            syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0);
    int root = (int)syscall(SYS_fsmount, context, 0, MOUNT_ATTR_NODEV | MOUNT_ATTR_STRICTATIME);
    close(context);
    REQUIRE(mkdirat(root, "a", 0700) == 0 && mknodat(root, "a/file", 0600, 0) == 0 &&
            mkdirat(root, "own", 0700) == 0 && mknodat(root, "own/secret", 0600, 0) == 0 &&
            utimensat(root, "own/secret", (struct timespec[]){ { 1, 0 }, { 1, 0 } }, 0) == 0);
    return root;
}
