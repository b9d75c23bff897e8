/* joulebox-vm: runs one unit in a Linux guest, from inside the jail. */
#include <stdio.h>
#include <unistd.h>

#include "base/number.h"
#include "engine/microvm/save.h"
#include "engine/microvm/session.h"
#include "engine/microvm/vouching.h"

int main(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], JB_VM_SAVE_OPTION) == 0)
        return jb_vm_save(argv[2]) ? 0 : 1;
    jb_vm_task task;
    if (argc != 2 || !jb_vm_task_read(argv[1], &task)) {
        fputs(JB_VM_PROGRAM " is started by joulebox, and only by one of the same build\n", stderr);
        return 2;
    }
    jb_arena arena = jb_arena_capped(64 * JB_MIB);
    jb_vm vm;
    jb_error err;
    jb_vm_fifos fifos = { -1, -1 };
    bool vouches = task.shared->machine.tee != JB_TEE_NONE;
    jb_status status = vouches ? jb_vm_fifos_open(&arena, &task, &fifos, &err) : JB_OK;
    if (status == JB_OK)
        status = jb_vm_session(&arena, &task, &vm, &err);
    jb_vm_report *report = &task.shared->report;
    if (status != JB_OK)
        snprintf(report->text, sizeof report->text, "%.*s", JB_VM_TEXT_BYTES - 1, err.text);
    report->ended = status == JB_OK;
    if (vouches && status == JB_OK)
        jb_vm_vouching_relay(&vm, fifos);
    /* The jail's init now kills the machine. Our threads may still be serving it. */
    _exit(0);
}
