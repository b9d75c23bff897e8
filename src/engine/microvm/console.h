/* The end of what a machine's monitor and kernel have printed, which is not trusted. A guest whose
 * console nobody reads comes to a halt. */
#pragma once

#include "engine/microvm/driver.h"

enum { JB_VM_CONSOLE_BYTES = 2048 };

/* Zeroed, it is empty. */
typedef struct {
    char text[JB_VM_CONSOLE_BYTES];
} jb_vm_console;

/* For when `vm->console` is readable. It closes that at its end. */
void jb_vm_console_read(jb_vm_console *console, jb_vm *vm);

/* Adds to `err` the line that most likely says why a machine failed: a panic's, or else the last.
 */
JB_MUST_USE jb_status jb_vm_console_explain(jb_vm_console *console, jb_vm *vm, jb_error *err);
