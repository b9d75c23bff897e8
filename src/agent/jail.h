/* The jail inside the guest. */
#pragma once

#include "agent/order.h"
#include "jail/jail.h"

JB_MUST_USE jb_status jb_agent_jail_plan(jb_arena *arena, const jb_agent_order *order,
                                         jb_jail_spec *spec, jb_error *err);

/* For a guest in a pool: builds the jail of an order that has no command yet. It reads the files
 * that the order has in place of arguments, but runs nothing of the host's. */
JB_MUST_USE jb_status jb_agent_jail_ahead(jb_arena *arena, const jb_agent_order *order,
                                          jb_jail **out, jb_error *err);

/* The spec with which jb_jail_build gives that jail the command of `order`. */
jb_jail_spec jb_agent_jail_claim(jb_jail *jail, const jb_agent_order *order);
