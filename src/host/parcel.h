/* One message on a SEQPACKET socket, with a row of descriptors in which any may be negative. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum { JB_PARCEL_FDS_MAX = 48 };

/* Both fail with errno set. The second wants exactly `size` bytes and `count` places, and gives
 * EPIPE at the socket's end and EPROTO for another shape. After a failure every place is -1. */
JB_MUST_USE bool jb_parcel_send(int socket, const void *body, size_t size, const int *fds,
                                size_t count);
JB_MUST_USE bool jb_parcel_receive(int socket, void *body, size_t size, int *fds, size_t count);
