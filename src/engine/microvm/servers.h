/* The monitor's two threads, which serve the guest's files and its network. */
#pragma once

#include "engine/microvm/files.h"
#include "engine/microvm/session.h"

typedef struct {
    jb_status status;
    jb_error error;
    bool network; /* which of them has ended */
} jb_vm_server_end;

JB_MUST_USE jb_status jb_vm_servers_new_files(jb_arena *arena, const jb_vm_task *task,
                                              jb_files **out, jb_error *err);

typedef struct jb_vm_servers jb_vm_servers;

/* The files come first. `*ends` gives a jb_vm_server_end for each thread that returns. They last as
 * long as the process. */
JB_MUST_USE jb_status jb_vm_servers_start_files(jb_arena *arena, const jb_vm *vm, jb_files *files,
                                                jb_vm_servers **out, int *ends, jb_error *err);
JB_MUST_USE jb_status jb_vm_servers_start_network(jb_arena *arena, const jb_vm_task *task,
                                                  const jb_vm *vm, jb_vm_servers *all,
                                                  jb_error *err);
