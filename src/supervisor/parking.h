/* The Supervisor's part in parking the guest of a durable run, and in waking one (§13). It copies
 * the image and never reads it. engine/microvm/parking_wire.h has what passes to the monitor. */
#pragma once

#include <poll.h>

#include "supervisor/guest.h"
#include "supervisor/limits.h"
#include "supervisor/run.h"

/* Sets the plan's `parking` if the request has a folder for it. For a request that has a memory
 * image, it has `guest` start from that, or says how this host differs. */
JB_MUST_USE jb_status jb_parking_plan(jb_arena *arena, const jb_request *request, jb_plan *plan,
                                      jb_guest *guest, jb_error *err);

/* The rest take NULL, for a run that has no such folder. */

/* False for a restored guest whose streams would not suit a raw terminal. */
bool jb_parking_suits_terminal(const jb_parking *parking);

JB_MUST_USE jb_status jb_parking_open(jb_parking *parking, const jb_jail *jail,
                                      const char *exchange_path, jb_error *err);

/* `ending` means that the run has been cancelled, or has passed a limit. */
enum { JB_PARKING_WAITS = 3 };
void jb_parking_waits(const jb_parking *parking, struct pollfd waits[JB_PARKING_WAITS]);
void jb_parking_step(jb_parking *parking, const struct pollfd waits[JB_PARKING_WAITS],
                     jb_limits *limits, bool ending);

/* Once the jail has ended. A run that was parked is one that the host cancelled, and its image is
 * kept. Any other breach ends the process for good, also one that had yet to wake. */
void jb_parking_conclude(jb_parking *parking, jb_run *run);

void jb_parking_close(jb_parking *parking);
