/* The monitor's part in parking a guest, and in waking one. An image has the shape of the unit's
 * streams, the table of its files and the machine's state, in that order. */
#pragma once

#include "engine/microvm/files.h"
#include "engine/microvm/parking_wire.h"
#include "engine/microvm/session.h"
#include "engine/microvm/streams.h"

/* Each FIFO is -1 for a guest that cannot be parked. */
typedef struct {
    int asks, news, image;
    jb_machine machine;
    uint32_t patience_s;
    jb_vm_shape shape;
    jb_files *files;
    dev_t scratch; /* the jail's, which ends with it */

    enum { JB_AWAKE, JB_STOPPING, JB_STILL } stage;
    uint32_t ticket;
    uint64_t deadline_us;
    jb_guest_still still;
} jb_vm_parking;

/* Call it before the process opens anything else. For a parked guest it sets `files` and `shape`,
 * and tells `machine` where its state is. */
JB_MUST_USE jb_status jb_vm_parking_open(jb_arena *arena, const jb_vm_task *task,
                                         jb_vm_parking *out, jb_error *err);

/* Tells a restored agent to forget what was on its way, and skips what it had sent. */
JB_MUST_USE jb_status jb_vm_parking_wake(jb_vm_parking *parking, const jb_vm *vm, jb_error *err);

/* Asks whether the unit may go on. From a yes on, its image is spent. */
JB_MUST_USE jb_status jb_vm_parking_ask_leave(const jb_vm_parking *parking, jb_error *err);

/* For when `asks` is readable, and the stage is JB_AWAKE. */
JB_MUST_USE jb_status jb_vm_parking_begin(jb_vm_parking *parking, const jb_vm *vm, jb_error *err);

/* Takes a JB_SAY_STILL. */
JB_MUST_USE bool jb_vm_parking_hear(jb_vm_parking *parking, jb_bytes body);

/* Saves the guest once it is still and its output has been delivered, or lets it go on. `*parked`
 * means that the Supervisor has kept the image, and that the machine will never run again. */
JB_MUST_USE jb_status jb_vm_parking_step(jb_vm_parking *parking, jb_vm *vm,
                                         const jb_vm_streams *streams, bool *parked, jb_error *err);
