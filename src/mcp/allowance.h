/* What a call gets (§11): the default grants with short limits, and what it names, but never more
 * than the server's options allow. */
#pragma once

#include "admit/request.h"

typedef struct {
    jb_request server;   /* as the options gave it; its grants are the ceiling */
    jb_request usual;    /* the default grants with short limits, before they are held to that */
    const char *durable; /* how the names begin of the durable runs that calls may use, or NULL */
} jb_mcp_allowance;

JB_MUST_USE jb_status jb_mcp_allowance_make(jb_arena *arena, const jb_request *server,
                                            jb_mcp_allowance *out, jb_error *err);

/* A request at S2 or above, yet without a program or a workspace. `asked` is a call's `grants`, or
 * NULL. JB_E_DENIED names what the user would have to add to the server's options. */
JB_MUST_USE jb_status jb_mcp_request(jb_arena *arena, const jb_mcp_allowance *allowance,
                                     const jb_json *asked, jb_request *out, jb_error *err);

/* For a tool's description: the default grants, and what more may be asked for. */
const char *jb_mcp_allowance_text(jb_arena *arena, const jb_mcp_allowance *allowance);
