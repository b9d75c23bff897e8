/* The two halves of the `run` tool, which other tools that start a unit may use too. */
#pragma once

#include "mcp/tool.h"
#include "supervisor/job.h"

/* From the call's arguments to a request, and the unit's stdin. */
JB_MUST_USE jb_status jb_mcp_run_request(const jb_mcp_call *call, jb_request *request,
                                         jb_bytes *input, jb_error *err);

/* Its `argv`; and its `stdin`, a string or {"base64": …} for what is not text. */
JB_MUST_USE jb_status jb_mcp_read_argv(jb_arena *arena, const jb_json *list, jb_strings *argv,
                                       jb_error *err);
JB_MUST_USE jb_status jb_mcp_read_contents(jb_arena *arena, const jb_json *value, jb_bytes *out,
                                           jb_error *err);

/* Adds an object of names and contents to the files of a private workspace. */
JB_MUST_USE jb_status jb_mcp_read_files(jb_arena *arena, const jb_json *files,
                                        jb_given_inputs *given, jb_error *err);

/* A sealed run in one line. */
const char *jb_mcp_run_headline(jb_arena *arena, const jb_job_result *result);

/* Fills the call's result from a job that is over, whether it ran or was refused. */
void jb_mcp_run_result(jb_mcp_call *call, const jb_request *request, const jb_job_result *result);
