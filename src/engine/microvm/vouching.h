/* From S6 up the guest outlives its unit, to vouch for the run (§7.6). These are the messages for
 * that, and the monitor's part, which is only to pass them on.
 *
 * The Supervisor and the monitor have a FIFO each way, beside the exchange, on which they speak as
 * on the control lane. The monitor's first word, JB_SAY_ENDED, says that the report in the exchange
 * is complete, and that it serves no more files or connections. */
#pragma once

#include <signal.h>

#include "core/receipt.h"
#include "engine/microvm/session.h"

/* After the exchange's name. */
#define JB_VM_ASKS ".asks"
#define JB_VM_ANSWERS ".answers"

enum {
    JB_VM_END_SIGNAL = SIGALRM, /* the agent is to kill every process of the unit */
    JB_VM_EVIDENCE_MAX_BYTES = 256 * 1024,
    JB_VM_QUOTING_MAX_BYTES = 2048, /* in one JB_SAY_QUOTING */
};

/* JB_SAY_VOUCH. The receipt's payload follows. The answer is JB_SAY_REFUSED, or JB_SAY_EVIDENCE in
 * the form of core/tee_wire.h. */
typedef struct {
    uint32_t outcome_kind, number, breach;
    uint32_t challenged;
    uint8_t challenge[JB_CHALLENGE_BYTES];
} jb_guest_request;

typedef struct {
    int asks, answers;
} jb_vm_fifos;

/* Opens them and removes their names, so that no guest meets one. */
JB_MUST_USE jb_status jb_vm_fifos_open(jb_arena *arena, const jb_vm_task *task, jb_vm_fifos *out,
                                       jb_error *err);

/* For a session that has ended well. Returns when the guest or the Supervisor has gone. */
void jb_vm_vouching_relay(const jb_vm *vm, jb_vm_fifos fifos);

/* Opens and unlinks the FIFO that has the exchange's name and `ending`, or returns -1. */
int jb_vm_fifo_open(jb_arena *arena, const jb_vm_task *task, const char *ending);
