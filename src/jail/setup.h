/* What the first process in new namespaces does before it becomes init.
 *
 * It shares the Supervisor's memory and descriptors, and runs beside it. So it follows a plan that
 * was prepared beforehand, with raw system calls: no allocation, lock, stdio or errno. */
#pragma once

#include <stdatomic.h>

#include "init/protocol.h"
#include "jail/landlock.h"

/* In place of a descriptor, for one of the unit's standard streams. */
enum { JB_STREAM_NULL = -1, JB_STREAM_TERMINAL = -2 };

/* What set-up opens for the Supervisor, which owns them afterwards, even after a failure. */
typedef enum {
    JB_HANDLE_SUPERVISOR, /* its pidfd */
    JB_HANDLE_STAGE,      /* the file system behind scratch and scaffolding */
    JB_HANDLE_ROOT,       /* the unit's "/" */
    JB_HANDLE_OURS,       /* the stage's copy of the tree */
    JB_HANDLE_CWD,        /* the unit's folder, if the plan is `helped`, for JB_ORDER_ENTER */
    JB_HANDLE_RULESET,
    JB_HANDLE_SEGMENTS, /* the jail's /proc/sysvipc/shm */
    JB_HANDLE_QUEUES,   /* and msg */
    JB_HANDLE_NAMES,    /* the socket of the jail's name server */
    JB_HANDLE_KV,       /* the listeners of its services */
    JB_HANDLE_INFERENCE,
    JB_HANDLE_TERMINAL, /* the master side */
    JB_HANDLE_NULL,     /* our own /dev/null, for a hostile layout */
    JB_HANDLE_PORCH,    /* the Supervisor's own, to an engine that waits for its command */
    JB_HANDLE_SETUP,    /* set-up's own, while it works on a place */
    JB_HANDLE_SETUP_2,
    JB_HANDLES,
} jb_handle;

/* From init_image.S. */
extern const uint8_t jb_init_image[];
extern const uint64_t jb_init_image_bytes;

/* Folders of the stage. */
#define JB_STAGE_ROOT "root"
#define JB_STAGE_MEMFD "memfd"

typedef struct {
    const jb_layout *layout;
    jb_landlock_ruleset landlock;
    const char *uid_map, *gid_map;
    const char *clock_offsets; /* or NULL */
    const char *scratch_bytes, *scratch_files;
    const char **argv, **envp; /* init's */
    int streams[3];
    bool terminal;
    bool egress, low_ports, kv, inference;
    bool helped; /* the Supervisor has a core to lend: see setup_help.c */
} jb_setup_plan;

typedef struct {
    const char *action; /* NULL unless a step failed */
    const char *path;
    int os_errno;
} jb_setup_failure;

typedef struct {
    jb_setup_plan plan;  /* complete once a byte arrives on `control` */
    atomic_bool planned; /* a hint that it has */
    jb_boundary_kind boundary;
    int control;
    int handles[JB_HANDLES];
    atomic_size_t next_branch; /* the first place that nobody has begun */
    atomic_bool finisher_chosen;
    jb_setup_failure failure, helpers_failure;
} jb_setup;

/* The function to clone. It returns only after a failure. */
int jb_setup_run(void *setup);

/* The steps that build the layout and the Landlock ruleset. The trunk is the stage and an empty
 * "/". Set-up's own branches are /proc, which no helper can mount from outside the PID namespace,
 * and /dev, which has the unit's streams. */
bool jb_setup_trunk(jb_setup *setup);
bool jb_setup_own_branches(jb_setup *setup);

/* Takes other branches from `next` and builds them, until none is left. */
bool jb_setup_branches(jb_setup *setup, atomic_size_t *next);

/* Once all branches are built: makes the layout the root of every process in the mount namespace,
 * and enters the unit's folder. */
bool jb_setup_finish(jb_setup *setup);

bool jb_setup_enter(jb_setup *setup);

/* Waits for a byte on `socket`. False when `process`, a pidfd, has ended without sending one. */
bool jb_setup_await(int socket, int process);

/* Once the trunk is made. It does nothing unless the plan is `helped`. */
bool jb_setup_ask_help(jb_setup *setup);

/* Builds the rest of the tree, or set-up's share of it: a helper may still be at work afterwards.
 */
bool jb_setup_crown(jb_setup *setup);

/* For the Supervisor, when set-up has asked on `socket`. `process` is set-up's pidfd. Returns the
 * helper, which has left our memory and is to be reaped as a clone child; or -1. The tree is then
 * finished once init is ready, unless there is a `helpers_failure`. */
int jb_setup_help(jb_setup *setup, int process, int socket);

/* Brings up the loopback and binds the name server's socket; later, does what the plan adds. */
bool jb_setup_loopback(jb_setup *setup);
bool jb_setup_network(jb_setup *setup);

/* Before the trunk, which covers the host's /proc. */
bool jb_setup_low_ports(jb_setup *setup);

/* Whether a raw call succeeded. If not, records what it was for. */
static inline bool jb_setup_did(jb_setup *setup, int result, const char *action, const char *path)
{
    if (result < 0 && !setup->failure.action) {
        setup->failure.action = action;
        setup->failure.path = path;
        setup->failure.os_errno = -result;
    }
    return result >= 0;
}

/* Closes what `slot` held, and puts `result` there. Returns `result`. */
int jb_setup_hold(jb_setup *setup, jb_handle slot, int result);

/* Opens a file with `flags` and writes all of `bytes`. Returns 0 or -errno. The file stays open in
 * JB_HANDLE_SETUP. */
int jb_setup_write(jb_setup *setup, int dir_fd, const char *path, int flags, mode_t mode,
                   jb_bytes bytes);
