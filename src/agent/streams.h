/* The guest's side of the unit's standard streams and terminal. */
#pragma once

#include "agent/voice.h"
#include "engine/microvm/streams.h"

/* The relays are those of the monitor's side, by the same numbers. */
typedef struct {
    int unit[3]; /* descriptors, or JB_STREAM_ values */
    jb_relay relays[JB_VM_RELAYS];
    int master;          /* of the terminal, borrowed; or -1 */
    uint64_t input_ends; /* after this many bytes */
    bool lending;        /* the monitor takes no more of stdin until it hears that this was read */
    uint64_t told_bytes;
    bool key_raised;
} jb_agent_streams;

JB_MUST_USE jb_status jb_agent_streams_open(jb_arena *arena, const int lanes[JB_LANES],
                                            const jb_guest_setting *setting, jb_agent_streams *out,
                                            jb_error *err);

/* Call it once the jail has its copies. `master` is its terminal, or -1. */
JB_MUST_USE jb_status jb_agent_streams_connect(jb_arena *arena, jb_agent_streams *streams, int lane,
                                               int master, jb_error *err);

void jb_agent_streams_waits(const jb_agent_streams *streams, struct pollfd waits[JB_VM_RELAYS]);
void jb_agent_streams_step(jb_agent_streams *streams, const struct pollfd waits[JB_VM_RELAYS]);

/* Call it when the wait of JB_VM_LOAN is over, and at the end. */
void jb_agent_streams_tell_taken(jb_agent_streams *streams, jb_voice *voice);

/* Nobody reads this output any more, so the unit meets a closed pipe. */
void jb_agent_streams_break(jb_agent_streams *streams, size_t relay);

/* When no process is left: passes on the rest of the output, and says how much there was. */
void jb_agent_streams_drain(jb_agent_streams *streams, jb_guest_end *end);

/* Reads and drops all that has come. */
void jb_agent_discard(int fd);

/* What has been put on the lanes, and whether more input may come. */
void jb_agent_streams_describe(const jb_agent_streams *streams, jb_guest_still *still);

/* For a guest that wakes under a new monitor, which counts from zero. The input that the unit has
 * not read was left to the old one's caller. */
void jb_agent_streams_renew(jb_agent_streams *streams);
