/* Messages on the control lane. The monitor and the agent come from one build and share a byte
 * order, so a body is a struct that is copied whole, once its length is right. */
#pragma once

#include "base/arena.h"

typedef enum {
    /* To the agent. */
    JB_SAY_PING = 1, /* answered with the same, which from the order on the agent says unasked */
    JB_SAY_SETTING,
    JB_SAY_ORDER,
    JB_SAY_GO,
    JB_SAY_SIGNAL,
    JB_SAY_RESIZE,
    JB_SAY_FOREGROUND,
    JB_SAY_INPUT_END,
    JB_SAY_OUTPUT_CLOSED,

    /* To the monitor. */
    JB_SAY_READY,
    JB_SAY_REFUSED,
    JB_SAY_STOPPED,
    JB_SAY_DENIAL,
    JB_SAY_ENDED,
    JB_SAY_TAKEN, /* the unit has read so many bytes of its stdin */
    JB_SAY_MISS,

    /* After the end, from S6 up; see vouching.h. */
    JB_SAY_VOUCH,
    JB_SAY_EVIDENCE,
    JB_SAY_QUOTING, /* bytes between QEMU and Intel's quote generation service */

    /* For a guest that is saved with its unit; see parking.h. It is still until JB_SAY_GO. */
    JB_SAY_PARK,  /* to the agent, with a ticket */
    JB_SAY_STILL, /* its answer */
    JB_SAY_WAKE,  /* the monitor is a new one. The agent puts the body on the network's lane */
} jb_say_kind;

typedef struct {
    uint32_t kind, len;
} jb_say_head;

/* These block. */
JB_MUST_USE bool jb_lane_say(int lane, jb_say_kind kind, jb_bytes body);
JB_MUST_USE jb_status jb_lane_hear(jb_arena *arena, int lane, size_t max_bytes, uint32_t *kind,
                                   jb_bytes *body, jb_error *err);

/* Copies a body that has exactly `size` bytes. */
JB_MUST_USE static inline bool jb_say_body(jb_bytes body, void *out, size_t size)
{
    if (body.len == size)
        memcpy(out, body.data, size);
    return body.len == size;
}
