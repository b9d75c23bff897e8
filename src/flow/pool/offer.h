/* A slot as it travels: from the process that warmed it to the pool, and from there to a run. */
#pragma once

#include "flow/pool/terms.h"
#include "host/parcel.h"
#include "jail/warm.h"
#include "store/store.h"

/* After the jail's come files with the facts, which are read only to say what differs. */
enum { JB_OFFER_FDS = JB_JAIL_FDS + JB_POOL_FACTS };
_Static_assert((int)JB_OFFER_FDS <= (int)JB_PARCEL_FDS_MAX, "a slot is one parcel");

typedef struct {
    jb_id facts[JB_POOL_FACTS]; /* first, since they tell whether the rest can be read */
    jb_error failure;           /* why there is no slot, unless its status is JB_OK */
    jb_id environment;
    uint64_t begun_us; /* by the steady clock, before the warming looked at the host */
    uint64_t work_uj, power_uw;
    jb_packed_jail jail;
} jb_offer;

/* Plans `request` anew, warms a slot for it and sends the offer, or one with the failure, on
 * `socket`. It is for a process that exits next, and leaves the slot's descriptors open. `notice`,
 * unless NULL, hears of a wait for a core. */
void jb_pool_warm(const jb_request *request, jb_id terms_id, jb_notice *notice, int socket);

/* Ends a slot that was received and never unpacked, and closes `fds`. */
void jb_offer_destroy(const jb_offer *offer, int fds[JB_OFFER_FDS]);

/* CPU time at the processor's nominal power, rounded up. */
uint64_t jb_pool_work_uj(uint32_t busy_mw, uint64_t cpu_us);

/* Of this process, and with `children` of those that it has reaped. */
uint64_t jb_pool_cpu_us(bool children);
