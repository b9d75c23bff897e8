#include "flow/own_folder.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/number.h"
#include "host/channel.h"
#include "host/child.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/resolve.h"

static bool become_own_user(jb_arena *arena)
{
    const char *user = jb_arena_format(arena, "%u %u 1", geteuid(), geteuid());
    const char *group = jb_arena_format(arena, "%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           jb_file_poke(AT_FDCWD, "/proc/self/setgroups", "deny") &&
           jb_file_poke(AT_FDCWD, "/proc/self/uid_map", user) &&
           jb_file_poke(AT_FDCWD, "/proc/self/gid_map", group);
}

/* With them we would pass over the modes of the user's own files, which the user may not. */
static bool drop_capabilities(void)
{
    struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };
    return syscall(SYS_capset, &header, none) == 0;
}

static bool mount_privately(jb_arena *arena, const char *path, uint64_t size_bytes)
{
    /* A file costs the kernel about a kibibyte, which `size` does not count. */
    const char *options = jb_arena_format(arena, "mode=0700,size=%" PRIu64 ",nr_inodes=%" PRIu64,
                                          size_bytes, size_bytes / (4 * JB_KIB) + 1);
    bool privileged = unshare(CLONE_NEWNS) == 0;
    return !arena->failed && (privileged || become_own_user(arena)) &&
           mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) == 0 &&
           mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV, options) == 0 &&
           (privileged || drop_capabilities());
}

/* Stays in the host's namespaces, where the folder is empty and nothing is mounted on it. */
static int clear_away(void *path)
{
    char byte = 0;
    signal(SIGTERM, SIG_IGN);
    (void)!jb_fd_write(JB_CHILD_CHANNEL, jb_str("."));
    while (read(JB_CHILD_CHANNEL, &byte, 1) < 0 && errno == EINTR)
        continue;
    return rmdir(path) < 0;
}

static jb_status start_janitor(char *path, jb_own_folder *folder, jb_error *err)
{
    char ready = 0;
    JB_AUTO(jb_fd_drop) int theirs = -1;
    JB_TRY(jb_channel_pair(SOCK_STREAM, &folder->lifeline, &theirs, err));
    JB_TRY(jb_child_start((const int[]){ -1, -1, -1, theirs }, clear_away, path, &folder->janitor,
                          err));
    jb_fd_drop(&theirs);
    if (read(folder->lifeline, &ready, 1) != 1)
        return jb_fail(err, JB_E_SYSTEM, "the process that clears the workspace away has ended");
    return JB_OK;
}

jb_status jb_own_folder_make(jb_arena *arena, uint64_t size_bytes, jb_own_folder *folder,
                             jb_error *err)
{
    char name[] = "/tmp/joulebox-build-XXXXXX";
    jb_resolved found;
    if (!mkdtemp(name))
        return jb_fail_errno(err, "cannot make a folder in /tmp");
    if (start_janitor(name, folder, err) != JB_OK) {
        rmdir(name);
        return JB_E_SYSTEM;
    }
    JB_TRY(jb_resolve(arena, "/", name, NULL, &found, err));
    if (!mount_privately(arena, found.path, size_bytes))
        return jb_fail_errno(err, "cannot mount a private workspace, which needs user namespaces");
    folder->path = found.path;
    return JB_OK;
}

void jb_own_folder_drop(jb_own_folder *folder)
{
    jb_fd_drop(&folder->lifeline);
    jb_child_reap(&folder->janitor);
}
