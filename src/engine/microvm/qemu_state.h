/* A QEMU machine's state, as the stream by which it would migrate. */
#pragma once

#include "engine/microvm/driver.h"

/* Writes it to `file`. `vm->orders` is QMP. Gives up at
 * `deadline_us` on the steady clock. */
JB_MUST_USE jb_status jb_qemu_state_save(jb_vm *vm, int file, uint64_t deadline_us, jb_error *err);

JB_MUST_USE jb_status jb_qemu_state_go_on(jb_vm *vm, uint64_t deadline_us, jb_error *err);
