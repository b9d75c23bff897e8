/* The files that hold what a fleet's items printed. An empty stream has none. */
#pragma once

#include "core/verify.h"

enum { JB_FLEET_STREAMS = 2 };

/* "NUMBER.stdout" for stream 0, and "NUMBER.stderr" for 1. */
typedef struct {
    char text[32];
} jb_stream_name;
jb_stream_name jb_fleet_stream_name(uint64_t number, size_t stream);

/* Whether the run attests that it printed something there, and what. */
bool jb_fleet_stream_attested(const jb_claims *claims, size_t stream, jb_id *out);

/* JB_E_DENIED unless the folder's files of this item are exactly what its run attests. */
JB_MUST_USE jb_status jb_fleet_output_check(int folder_fd, uint64_t number, const jb_claims *claims,
                                            jb_error *err);
