/* What a tool is. To add one, define it in a file of its own, and list it here and in tool.c.
 *
 * A call is a plain function that may block, since it runs in a worker: a process apart from the
 * server. Its stdin and stdout are /dev/null, and it starts runs as jobs (supervisor/job.h). */
#pragma once

#include "mcp/allowance.h"
#include "mcp/message.h"

/* JSON that is written in a source file as it is. */
#define JB_JSON_SOURCE(...) #__VA_ARGS__

enum { JB_MCP_HOLDS_MAX = 4, JB_MCP_HANDLE_BYTES = 17 };

/* What a worker holds between calls. */
typedef struct {
    char handle[JB_MCP_HANDLE_BYTES]; /* empty: nothing */
    uint64_t until_us;                /* on the steady clock; it ends then, unless it is called */
} jb_mcp_hold;

typedef struct {
    jb_arena *arena; /* lasts for the call */
    const jb_mcp_allowance *allowance;
    const jb_json *arguments; /* an object, without the members that were null */
    jb_mcp_revision revision;
    int cancel_fd; /* becomes readable when the call is cancelled or the server ends; never read it
                    */
    void **state;  /* the worker's own, and NULL at first */
    jb_mcp_hold *hold; /* likewise, and empty at first */
    const char *crowd; /* the handles that leave no room for another hold; or empty */

    /* The result. */
    jb_json *content, *structured; /* a list and an object, empty at first */
    bool failed;
} jb_mcp_call;

typedef struct {
    const char *name, *title;
    const char *input_schema;
    const char *output_schema; /* it must allow {"error": TEXT}, which a failure of `call` gives */
    bool read_only;
    bool (*is_offered)(const jb_mcp_allowance *allowance); /* NULL: always */
    const char *(*describe)(jb_arena *arena, const jb_mcp_allowance *allowance);
    jb_status (*call)(jb_mcp_call *call, jb_error *err);

    /* Without a crew, each call has a new worker that ends with it, and so may load the key. The
     * workers of a crew go on to later calls of its tools, and must never load one. */
    const char *crew;
    const char *held_by; /* in place of a crew: the argument with a hold's handle; see holders.h */
    void (*close)(void *state); /* at the end of a worker that has set `state`; or NULL */
} jb_mcp_tool;

extern const jb_mcp_tool jb_mcp_tool_run;
extern const jb_mcp_tool jb_mcp_tool_verify;
extern const jb_mcp_tool jb_mcp_tool_verify_eat;
extern const jb_mcp_tool jb_mcp_tool_build;
extern const jb_mcp_tool jb_mcp_tool_browser_navigate;
extern const jb_mcp_tool jb_mcp_tool_browser_read;
extern const jb_mcp_tool jb_mcp_tool_browser_click;
extern const jb_mcp_tool jb_mcp_tool_browser_type;
extern const jb_mcp_tool jb_mcp_tool_browser_screenshot;
extern const jb_mcp_tool jb_mcp_tool_browser_end;
extern const jb_mcp_tool jb_mcp_tool_durable_start;
extern const jb_mcp_tool jb_mcp_tool_durable_exec;
extern const jb_mcp_tool jb_mcp_tool_durable_suspend;
extern const jb_mcp_tool jb_mcp_tool_durable_resume;
extern const jb_mcp_tool jb_mcp_tool_durable_show;
extern const jb_mcp_tool jb_mcp_tool_durable_verify;
extern const jb_mcp_tool jb_mcp_tool_durable_remove;

/* For tools. `text` is UTF-8, and is not copied. */
void jb_mcp_add_text(jb_mcp_call *call, const char *text);
void jb_mcp_add_image(jb_mcp_call *call, const char *mime_type, jb_bytes image);

/* What the progress notifications say from now on. */
void jb_mcp_progress(const jb_mcp_call *call, const char *text);

/* Reads 32 bytes as hex of either case. */
JB_MUST_USE jb_status jb_mcp_read_hex32(const jb_json *value, uint8_t out[32], jb_error *err);

/* Gives a run the challenge in `value`, or with NULL none. */
JB_MUST_USE jb_status jb_mcp_read_challenge(const jb_json *value, jb_request *request,
                                            jb_error *err);

/* Takes either alphabet, with or without padding and line breaks. */
JB_MUST_USE jb_status jb_mcp_read_base64(jb_arena *arena, const jb_json *value, jb_bytes *out,
                                         jb_error *err);

/* For the server. The tool of that name, if it is offered; else NULL. */
const jb_mcp_tool *jb_mcp_tool_named(const jb_mcp_allowance *allowance, const char *name);
jb_json *jb_mcp_tools_json(jb_arena *arena, const jb_mcp_allowance *allowance);
