#include "host/parcel.h"

#include <stdint.h>

#include "host/channel.h"
#include "host/fd.h"

_Static_assert((int)JB_PARCEL_FDS_MAX <= JB_CHANNEL_FDS_MAX, "a parcel is one message");

/* A bit for each place that is filled goes before the body. */
bool jb_parcel_send(int socket, const void *body, size_t size, const int *fds, size_t count)
{
    uint64_t filled = 0;
    int sent[JB_PARCEL_FDS_MAX];
    struct iovec parts[] = { { &filled, sizeof filled }, { (void *)body, size } };
    jb_channel_message message = { parts, JB_COUNT(parts), sent, 0 };
    for (size_t i = 0; i < count; i++)
        if (fds[i] >= 0) {
            filled |= UINT64_C(1) << i;
            sent[message.fd_count++] = fds[i];
        }
    return jb_channel_send(socket, message, 0);
}

bool jb_parcel_receive(int socket, void *body, size_t size, int *fds, size_t count)
{
    uint64_t filled = 0;
    int came[JB_PARCEL_FDS_MAX];
    bool cut = false;
    struct iovec parts[] = { { &filled, sizeof filled }, { body, size } };
    jb_channel_message message = { parts, JB_COUNT(parts), came, JB_COUNT(came) };
    for (size_t i = 0; i < count; i++)
        fds[i] = -1;
    while (!jb_channel_receive(socket, &message, &cut))
        if (errno != ECONNRESET)
            return false;
    if (cut || filled >> count || (size_t)__builtin_popcountll(filled) != message.fd_count) {
        jb_fds_drop(came, message.fd_count);
        errno = cut ? EMFILE : EPROTO;
        return false;
    }
    for (size_t i = 0, next = 0; i < count && next < message.fd_count; i++)
        if (filled >> i & 1)
            fds[i] = came[next++];
    return true;
}
