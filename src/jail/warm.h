/* A jail that one process builds before anyone knows its command, and another runs. */
#pragma once

#include "jail/jail.h"

/* Its descriptors in a row: the handles, the lifeline, three more, and the cgroups. */
enum { JB_JAIL_CONTROL = JB_HANDLES, JB_JAIL_FDS = JB_JAIL_CONTROL + 4 + 2 * JB_GROUPS_MAX };

/* A jail without its pointers and descriptors. Only the same build can read it. */
typedef struct {
    jb_applied applied;
    jb_init_start start;
    jb_decoys decoys;
    time_t booted_s;
    cpu_set_t cpus;
    int unified, memory, tasks; /* among the groups, or -1 */
    uint64_t memory_bytes, warming_cpu_us;
    bool running;
} jb_packed_jail;

/* `fds` borrows from the jail. */
void jb_jail_pack(jb_jail *jail, jb_packed_jail *out, int fds[JB_JAIL_FDS]);

/* Takes `fds`. The result is as from jb_jail_begin and jb_jail_claim: jb_jail_build then only gives
 * it its command. NULL when the arena has failed. */
jb_jail *jb_jail_unpack(jb_arena *arena, const jb_packed_jail *packed, int fds[JB_JAIL_FDS]);

/* Whether a place is a copy of the host's mount at its `text`, or else at its path. */
bool jb_place_is_from_host(const jb_place *place);

/* A place at which the jail no longer shows or hides what the host has there now, or NULL. */
const jb_place *jb_jail_find_stale(const int fds[JB_JAIL_FDS], const jb_layout *layout);

/* For jb_jail_build and jb_jail_start. An engine that is running already gets only the streams and
 * the terminal, on JB_HANDLE_PORCH, which was its stdin, and then a byte to go on. */
JB_MUST_USE jb_status jb_jail_give_command(jb_arena *arena, jb_jail *jail, jb_error *err);
JB_MUST_USE jb_status jb_jail_wake(jb_jail *jail, bool foreground, jb_error *err);
