/* Moves one stream between the caller and the unit, a block at a time and without blocking, so that
 * limits are still watched while a reader is slow. */
#pragma once

#include <poll.h>

#include "core/id.h"

/* The caller's descriptors are shared with other processes, so their flags are not ours to set. */
typedef enum {
    JB_PORT_DIRECT,   /* it never blocks for long, or it is ours and does not block */
    JB_PORT_SOCKET,   /* each call can ask not to block */
    JB_PORT_CAUTIOUS, /* it is polled first, and given little at a time */
} jb_port_kind;

typedef struct {
    int fd;
    jb_port_kind kind;
    bool owned; /* closed when the relay is done with it */
} jb_port;

/* One of the caller's descriptors, opened anew where that lets it be non-blocking. */
jb_port jb_port_borrow(int fd, int access);

enum { JB_RELAY_BLOCK_BYTES = 65536 };

/* A zeroed relay is finished. */
typedef struct {
    jb_port from, to;
    bool reading, writing;
    uint8_t *block;
    size_t len, sent;
    blake3_hasher *hasher; /* of all that was read, or NULL */
    uint64_t read_bytes;
    int read_errno, write_errno;
    size_t lent, lend_more; /* see jb_relay_lend */
} jb_relay;

/* Takes the ports that are owned. After a failure of the arena the relay is finished. */
void jb_relay_open(jb_arena *arena, jb_relay *relay, jb_port from, jb_port to, bool hashed);

/* For a relay from a pipe to a pipe: shows the reader a page at a time, and takes it from the
 * source only once that is read. So a unit that reads little or nothing leaves the rest for the
 * caller's next command. One that reads on is relayed in bulk. */
void jb_relay_lend(jb_relay *relay);

/* Takes from the source what was read of the last page. `unread` is what the reader has left. */
void jb_relay_settle(jb_relay *relay, size_t unread);

/* What it waits for; a negative descriptor when it is finished. */
struct pollfd jb_relay_wait(const jb_relay *relay);

/* Call it when that wait is over. Returns the bytes that it read, if any. */
jb_bytes jb_relay_step(jb_relay *relay);

/* For a source that nobody writes to any more: takes its next block, or finishes. */
void jb_relay_take_rest(jb_relay *relay);

/* Stops delivering. What is read from now on is still hashed. */
void jb_relay_abandon(jb_relay *relay);

void jb_relay_close(jb_relay *relay);
