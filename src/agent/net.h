/* The guest's side of the network. The unit has only a loopback, as at S2, and what would leave it
 * goes to the monitor. This decides nothing: the grants are enforced outside the guest. */
#pragma once

#include <poll.h>

#include "broker/trap.h"
#include "core/grants.h"
#include "jail/jail.h"

typedef struct jb_agent_net jb_agent_net;

/* `jail` is the guest's own, and is built. `grants` tell which ports of the loopback lead out. */
JB_MUST_USE jb_status jb_agent_net_open(jb_arena *arena, int lane, jb_jail *jail,
                                        const jb_grants *grants, jb_agent_net **out, jb_error *err);

/* A jb_socket_broker's `serve`. */
void jb_agent_net_serve(void *context, const jb_trap *trap);

/* Step when the wait is over. Neither blocks. */
struct pollfd jb_agent_net_wait(const jb_agent_net *net);
void jb_agent_net_step(jb_agent_net *net);

/* For a guest that wakes under a new monitor: resets each connection, drops what the old one had
 * sent, and marks with `fence` where the lane begins anew. */
JB_MUST_USE jb_status jb_agent_net_renew(jb_agent_net *net, jb_bytes fence, jb_error *err);

/* When the unit has ended: passes on what it wrote last, for a bounded time, and tells the monitor
 * that no more will come. */
void jb_agent_net_finish(jb_agent_net *net);
