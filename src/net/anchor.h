/* The exchange of core/anchor.h over TCP, from both ends. */
#pragma once

#include "core/anchor.h"
#include "host/lookup.h"
#include "host/socket.h"

/* How long either end gives a whole exchange, not counting the lookup of a name. */
enum { JB_ANCHOR_PATIENCE_S = 5 };

/* Gives the signed observation, which lives in `arena`. Uses no proxy, and `lookup` only for a
 * name. */
JB_MUST_USE jb_status jb_anchor_ask(jb_arena *arena, const jb_lookup *lookup,
                                    const jb_endpoint *endpoint, const jb_anchor_visit *visit,
                                    jb_json **out, jb_error *err);

typedef struct {
    int listener; /* which does not block */
    const jb_signer *signer;
    jb_position position;
    void (*observed)(const jb_observation *seen);
} jb_anchor_server;

/* Returns only when it fails. */
JB_MUST_USE jb_status jb_anchor_serve(const jb_anchor_server *server, jb_error *err);

/* One end of a connection that does not block. */
typedef struct {
    int fd;
    size_t len;
    uint8_t held[JB_ANCHOR_LINE_BYTES];
} jb_anchor_wire;

/* Reads what has come. `line` is empty until one is whole, and lasts until the next call. */
JB_MUST_USE jb_status jb_anchor_receive(jb_anchor_wire *wire, jb_bytes *line, jb_error *err);
JB_MUST_USE jb_status jb_anchor_send(jb_arena *arena, const jb_anchor_wire *wire,
                                     const jb_json *message, jb_error *err);
