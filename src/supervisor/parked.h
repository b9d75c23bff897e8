/* A process that was stopped with its guest (§13), in one file: the monitor's image, which is the
 * unit's data and is read only in a jail, and then what the Supervisor knew. docs/suspension.md has
 * the bytes. */
#pragma once

#include "codec/json.h"
#include "core/grants.h"

/* In a durable run's folder. The first is there exactly while a process waits that has last seen
 * the workspace as it is. The Supervisor makes it when the jail has ended, and removes it before
 * the process goes on. */
#define JB_PARKED_FILE "memory"
#define JB_PARKED_DRAFT "memory.draft"

/* While a guest runs. A connection asks for it to be parked. The one answer says why it was not,
 * and an end without one means that the run is over, either way. */
#define JB_PARKING_SOCKET "suspend"

typedef struct {
    jb_strings argv;
    const jb_json *needs; /* texts that must be the same where it goes on */
    bool terminal;
    uint64_t cpu_time_ms, wall_time_ms, energy_budget_uj; /* that are left */
} jb_parked;

JB_MUST_USE jb_status jb_parked_append(jb_arena *arena, int fd, const jb_parked *parked,
                                       jb_error *err);
JB_MUST_USE jb_status jb_parked_read(jb_arena *arena, int fd, jb_parked *out, jb_error *err);

/* Lowers each limit to what is left of it. */
void jb_parked_limit(const jb_parked *parked, jb_grants *grants);

/* Binds or connects a socket to JB_PARKING_SOCKET, however long the folder's path. -1 on failure.
 */
int jb_parking_socket(int folder, bool listens);
