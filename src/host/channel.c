#include "host/channel.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>

#include "host/fd.h"

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * JB_CHANNEL_FDS_MAX)];
} descriptors;

jb_status jb_channel_pipe(int *reader, int *writer, jb_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return jb_fail_errno(err, "cannot make a pipe");
    *reader = ends[0];
    *writer = ends[1];
    return JB_OK;
}

jb_status jb_channel_pair(int type, int *ours, int *theirs, jb_error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return jb_fail_errno(err, "cannot make a socket");
    *ours = ends[0];
    *theirs = ends[1];
    return JB_OK;
}

bool jb_channel_send(int socket, jb_channel_message message, int flags)
{
    size_t bytes = message.fd_count * sizeof(int);
    descriptors attached = { .space = { 0 } };
    attached.header.cmsg_len = CMSG_LEN(bytes);
    attached.header.cmsg_level = SOL_SOCKET;
    attached.header.cmsg_type = SCM_RIGHTS;
    if (bytes)
        memcpy(CMSG_DATA(&attached.header), message.fds, bytes);
    struct msghdr header = { .msg_iov = message.parts,
                             .msg_iovlen = message.part_count,
                             .msg_control = &attached,
                             .msg_controllen = bytes ? CMSG_SPACE(bytes) : 0 };
    while (sendmsg(socket, &header, flags | MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool jb_channel_receive(int socket, jb_channel_message *message, bool *cut)
{
    descriptors attached = { .space = { 0 } };
    /* CMSG_SPACE would round up, and let in one more than there is room for. */
    struct msghdr header = { .msg_iov = message->parts,
                             .msg_iovlen = message->part_count,
                             .msg_control = &attached,
                             .msg_controllen = CMSG_LEN(message->fd_count * sizeof(int)) };
    ssize_t got = 0;
    while ((got = recvmsg(socket, &header, MSG_CMSG_CLOEXEC)) < 0)
        if (errno != EINTR)
            return false;
    bool came = header.msg_controllen && attached.header.cmsg_type == SCM_RIGHTS;
    size_t count = came ? (attached.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    memcpy(message->fds, CMSG_DATA(&attached.header), count * sizeof(int));
    size_t size = 0;
    for (size_t i = 0; i < message->part_count; i++)
        size += message->parts[i].iov_len;
    if ((size_t)got != size || (header.msg_flags & MSG_TRUNC)) {
        while (count)
            jb_fd_drop(&message->fds[--count]);
        errno = got ? EPROTO : EPIPE;
        return false;
    }
    message->fd_count = count;
    if (cut)
        *cut = header.msg_flags & MSG_CTRUNC;
    return true;
}
