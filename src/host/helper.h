/* The programs that are installed with this one, and that it starts when a run needs them. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"

enum { JB_HELPER_CONTROL_FD = 3, JB_HELPER_FDS_MAX = 2 };

typedef struct {
    pid_t pid;
    int process; /* a pidfd */
    int control; /* our end of a SEQPACKET socket */
} jb_helper;

#define JB_NO_HELPER ((jb_helper){ 0, -1, -1 })

/* The path of `name`: beside the running program, or in ../libexec/joulebox. The error starts with
 * `needed_by`, as in "credentials need". */
JB_MUST_USE jb_status jb_helper_find(jb_arena *arena, const char *name, const char *needed_by,
                                     const char **out, jb_error *err);

/* Runs `program` in a session of its own, with no environment, /dev/null for its streams, and the
 * peer of `control` as its only other descriptor. It dies with the calling thread. Waits on
 * `control` are bounded. The caller reaps `*out` even after a failure. */
JB_MUST_USE jb_status jb_helper_spawn(const char *program, jb_helper *out, jb_error *err);

/* The same with the environment `envp`. It returns once the program has been executed, and so its
 * file can no longer be changed to any effect; it does not wait for the program's libraries. */
JB_MUST_USE jb_status jb_helper_launch(const char *program, char *const *envp, jb_helper *out,
                                       jb_error *err);

/* Sends one message with up to JB_HELPER_FDS_MAX descriptors. Fails with errno set. */
JB_MUST_USE bool jb_helper_post(const jb_helper *helper, const void *message, size_t size,
                                const int *fds, size_t fd_count, int flags);

/* Takes one message of exactly `size` bytes. False with EAGAIN when there is none, and with EPIPE
 * when there will be none. */
JB_MUST_USE bool jb_helper_hear(const jb_helper *helper, void *message, size_t size, int flags);

/* The error for a program whose first message did not come, by errno. */
jb_status jb_helper_blame(const char *program, jb_error *err);

/* Kills it, waits for it and closes both descriptors. Accepts JB_NO_HELPER. */
void jb_helper_reap(jb_helper *helper);

/* In the helper: waits for what jb_helper_post sent, and returns how many descriptors came with it.
 * Otherwise -1, with none kept: errno is EPROTO for a message that is not of `size` bytes, and
 * anything else when no more will come. */
int jb_helper_receive(void *message, size_t size, int fds[JB_HELPER_FDS_MAX]);
