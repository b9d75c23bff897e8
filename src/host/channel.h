/* Pipes and socket pairs, and messages that carry descriptors. Every descriptor is close-on-exec.
 */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

#include "base/error.h"

enum { JB_CHANNEL_FDS_MAX = 48 };

/* Both write their outputs only on success. `type` is SOCK_STREAM or SOCK_SEQPACKET. */
JB_MUST_USE jb_status jb_channel_pipe(int *reader, int *writer, jb_error *err);
JB_MUST_USE jb_status jb_channel_pair(int type, int *ours, int *theirs, jb_error *err);

typedef struct {
    struct iovec *parts;
    size_t part_count;
    int *fds;
    size_t fd_count; /* at most JB_CHANNEL_FDS_MAX */
} jb_channel_message;

/* Raises no SIGPIPE. Fails with errno set. */
JB_MUST_USE bool jb_channel_send(int socket, jb_channel_message message, int flags);

/* Waits for one message that fills the parts exactly. `fd_count` is the room for descriptors, and
 * then how many came; `cut`, unless NULL, says that others were lost. After a failure none is kept,
 * and errno is EPIPE at the socket's end and EPROTO for another size. A peer that left our messages
 * unread causes one ECONNRESET, before its own can be read. */
JB_MUST_USE bool jb_channel_receive(int socket, jb_channel_message *message, bool *cut);
