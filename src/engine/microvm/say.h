/* What the monitor tells the agent. These block, for the control lane's patience at most. */
#pragma once

#include "engine/microvm/control.h"
#include "engine/microvm/order.h"

JB_MUST_USE jb_status jb_vm_say(const jb_vm *vm, jb_say_kind kind, jb_bytes body, jb_error *err);

/* Gives `setting` fresh random bytes and the time, and says it. */
JB_MUST_USE jb_status jb_vm_say_setting(const jb_vm *vm, jb_guest_setting *setting, jb_error *err);
