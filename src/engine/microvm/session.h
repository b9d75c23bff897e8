/* One run in a guest, as the monitor sees it: from the first word to the agent to its last.
 *
 * Until it has been told to go, the agent has run nothing but our code. After that nothing that it
 * says is trusted, beyond being the unit's own account of how it ended. One that was parked is
 * never trusted. */
#pragma once

#include "engine/microvm/order.h"

/* What the Supervisor asked for. */
typedef struct {
    jb_vm_exchange *shared; /* mapped, so that the report outlives a kill */
    int file;               /* the same, positioned at its end */
    jb_ports inbound;
    const char *path, *work, *program;
    jb_bytes order;
} jb_vm_task;

JB_MUST_USE bool jb_vm_task_read(const char *path, jb_vm_task *task);

/* Starts the machine, and leaves it running in `vm`. The error says what became of a guest that
 * never reported the unit's end. */
JB_MUST_USE jb_status jb_vm_session(jb_arena *arena, jb_vm_task *task, jb_vm *vm, jb_error *err);
