/* The monitor's side of the unit's standard streams and terminal. It only moves bytes. */
#pragma once

#include "engine/microvm/order.h"
#include "host/relay.h"

/* Stdin passes through a pipe of the monitor's, to which it is only lent: see jb_relay_lend. */
enum {
    JB_VM_STDOUT,
    JB_VM_STDERR,
    JB_VM_SCREEN,
    JB_VM_STDIN,
    JB_VM_KEYS,
    JB_VM_LOAN,
    JB_VM_RELAYS
};

typedef struct {
    jb_relay relays[JB_VM_RELAYS];
    int control;
    int terminal; /* or -1 */
    bool foreground;
    uint64_t taken_bytes;      /* of stdin, by the unit */
    bool closed[JB_VM_RELAYS]; /* the agent has been told so */
} jb_vm_streams;

/* What the unit's streams are in the guest. Any bytes make one. */
typedef struct {
    uint8_t streams[3]; /* a jb_stream_via each */
    uint8_t terminal;
} jb_vm_shape;

/* A terminal outside is raw, which suits only what passes through the guest's. */
bool jb_vm_shape_wants_terminal(const jb_vm_shape *shape);

/* For a guest that has its streams already: joins each to the nearest that this process has. */
JB_MUST_USE jb_status jb_vm_streams_rejoin(jb_arena *arena, const jb_vm *vm,
                                           const jb_vm_shape *shape, jb_vm_streams *out,
                                           jb_error *err);

/* Finds what this process's own streams are, and notes it in `shape` and `setting`. */
JB_MUST_USE jb_status jb_vm_streams_open(jb_arena *arena, const jb_vm *vm, jb_vm_streams *out,
                                         jb_vm_shape *shape, jb_guest_setting *setting,
                                         jb_error *err);

void jb_vm_streams_waits(const jb_vm_streams *streams, struct pollfd waits[JB_VM_RELAYS]);
JB_MUST_USE jb_status jb_vm_streams_step(jb_vm_streams *streams,
                                         const struct pollfd waits[JB_VM_RELAYS], jb_error *err);

/* Tells the agent the terminal's size, and that the unit has been given the terminal, if it has. */
JB_MUST_USE bool jb_vm_streams_follow(jb_vm_streams *streams);

/* When the unit has ended: leaves what it did not read of stdin for the next reader. */
void jb_vm_streams_settle(jb_vm_streams *streams);

/* Whether the monitor waits for the caller to take output, and not for the guest. */
bool jb_vm_streams_backed_up(const jb_vm_streams *streams);

bool jb_vm_streams_delivered(const jb_vm_streams *streams, const jb_guest_end *end);
