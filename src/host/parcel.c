#include "host/parcel.h"

#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include "host/fd.h"

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof(int) * JB_PARCEL_FDS_MAX)];
} descriptors;

/* A bit for each place that is filled goes before the body. */
bool jb_parcel_send(int socket, const void *body, size_t size, const int *fds, size_t count)
{
    descriptors attached = { .space = { 0 } };
    uint64_t filled = 0;
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0) {
            filled |= UINT64_C(1) << i;
            memcpy(CMSG_DATA(&attached.header) + bytes, &fds[i], sizeof(int));
            bytes += sizeof(int);
        }
    attached.header.cmsg_len = CMSG_LEN(bytes);
    attached.header.cmsg_level = SOL_SOCKET;
    attached.header.cmsg_type = SCM_RIGHTS;
    struct iovec parts[] = { { &filled, sizeof filled }, { (void *)body, size } };
    struct msghdr message = { .msg_iov = parts,
                              .msg_iovlen = JB_COUNT(parts),
                              .msg_control = &attached,
                              .msg_controllen = bytes ? CMSG_SPACE(bytes) : 0 };
    while (sendmsg(socket, &message, MSG_NOSIGNAL) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

bool jb_parcel_receive(int socket, void *body, size_t size, int *fds, size_t count)
{
    descriptors attached = { .space = { 0 } };
    uint64_t filled = 0;
    struct iovec parts[] = { { &filled, sizeof filled }, { body, size } };
    struct msghdr message = { .msg_iov = parts,
                              .msg_iovlen = JB_COUNT(parts),
                              .msg_control = &attached,
                              .msg_controllen = sizeof attached };
    for (size_t i = 0; i < count; i++)
        fds[i] = -1;
    ssize_t got = 0;
    while ((got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC)) < 0)
        if (errno != EINTR && errno != ECONNRESET)
            return false;
    int came[JB_PARCEL_FDS_MAX];
    size_t came_count =
        message.msg_controllen ? (attached.header.cmsg_len - CMSG_LEN(0)) / sizeof(int) : 0;
    memcpy(came, CMSG_DATA(&attached.header), came_count * sizeof(int));
    if ((size_t)got != sizeof filled + size || (message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) ||
        filled >> count || (size_t)__builtin_popcountll(filled) != came_count) {
        jb_fds_drop(came, came_count);
        errno = !got ? EPIPE : message.msg_flags & MSG_CTRUNC ? EMFILE : EPROTO;
        return false;
    }
    for (size_t i = 0, next = 0; i < count && next < came_count; i++)
        if (filled >> i & 1)
            fds[i] = came[next++];
    return true;
}

void jb_fds_drop(int *fds, size_t count)
{
    for (size_t i = 0; i < count; i++)
        jb_fd_drop(&fds[i]);
}
