/* The jail: one live boundary, from its namespaces to the end of its last process. */
#pragma once

#include <sys/stat.h>

#include "core/grants.h"
#include "host/fd.h"
#include "jail/cgroup.h"
#include "jail/claim.h"
#include "jail/decoys.h"
#include "jail/filter.h"
#include "jail/setup.h"

typedef struct {
    jb_boundary_kind boundary;
    const char *jailed_for; /* the grant for which a unit at S1 has the whole jail, or NULL */
    bool partitioned;
    uint64_t max_iops, max_read_bps; /* or zero */
    jb_layout layout;
    jb_mounts mounts;
    jb_disguise disguise;
    const char *program;
    struct stat image; /* the file that `program` must still be when it is executed */
    jb_strings argv, environment;
    uint64_t memory_bytes;
    uint64_t max_processes; /* with threads; zero allows threads alone */
    bool exec;              /* else the Supervisor decides on each exec but the first */
    bool vetted_code;       /* and on each mapping of a file as code */
    bool private_storage;  /* no other user can reach what it writes, so set-id bits are harmless */
    bool explained;        /* the Supervisor sees every call that takes a path */
    bool explained_inside; /* or rather an engine does, whose own calls are not the unit's */
    bool hold_execs;     /* no program runs until the Supervisor has seen what the kernel loaded */
    bool egress;         /* some destination outside is granted */
    jb_ports inbound;    /* the ports on which the host reaches the unit */
    bool injects;        /* credentials are added to some of its connections */
    bool browser;        /* its connections are held to origins, and its files suit Chromium */
    bool kv, inference;  /* these services listen in its network */
    const char *runtime; /* of the engine that is the program (§7.9), or NULL */
    jb_tier engine_tier; /* what that engine makes of a partition, or JB_S0 */
    jb_json *engine;     /* what that engine is told to enforce, for the profile */
} jb_jail_spec;

/* How a limit is held. */
typedef enum {
    JB_BY_CGROUP2,
    JB_BY_CGROUP1,
    JB_BY_TRACING,
    JB_BY_CENSUS,
    JB_BY_AFFINITY,
    JB_BY_PRIORITY,
    JB_BY_RLIMIT,
} jb_method;
enum { JB_METHODS = JB_BY_RLIMIT + 1 };
extern const char *const jb_method_names[JB_METHODS];

/* The version of the cgroups that `group` is one of, or `otherwise` for NULL. */
jb_method jb_method_of(const jb_cgroups *cgroups, const jb_cgroup *group, jb_method otherwise);

/* What was really put in place (§7.9). */
typedef struct {
    jb_tier tier; /* the only one that a run may be sealed at (§7.5) */
    int landlock_abi;
    jb_method cpu_time, memory, processes;
    jb_method cores, cpu_quota, io_share; /* of a partition */
    bool throttled;
    jb_method throttle;
    uint64_t max_tasks;
    jb_filter_needs needs;
} jb_applied;

/* It points into itself, and lives in an arena. Only this module writes to it. */
typedef struct {
    const jb_jail_spec *spec;
    jb_applied applied;
    jb_setup setup;
    jb_init_start start;
    jb_filter *unexplained; /* the filter that the run would have without `explained`; or NULL */
    jb_cgroups cgroups;
    jb_decoys decoys;
    jb_claim claim;
    uint8_t *stack; /* for set-up; NULL once that has been started */
    bool aside;     /* set-up has a core other than ours */
    bool crowded;   /* see jb_jail_begin_among */
    bool prompt, primed;
    bool last;   /* see jb_jail_is_last */
    int init;    /* a pidfd */
    int control; /* readable when there is news */

    /* See warm.h. */
    bool warm;               /* another process built it, and init is not our child */
    bool running;            /* and started its engine, which is held */
    uint64_t warming_cpu_us; /* what that had used by then, which is not the unit's */

    /* The news so far. */
    int listener;       /* of the seccomp filter, or -1 */
    int socket;         /* that came with an answer, until jb_jail_socket returns it */
    int stop_signal;    /* what stopped the first process, until jb_jail_take_stop */
    int loaded;         /* a process that is held after an exec, until jb_jail_judge; or zero */
    bool failed, ended; /* after `failed` the program never ran */
    jb_init_news failure, end;
    uint64_t started_us;
} jb_jail;

/* Starts on the namespaces, which are the slowest part and need no plan, so that the caller can
 * make one meanwhile. Until jb_jail_build returns, the caller's memory must hold no secret. That
 * call reports any failure. Below S2 only the plan tells whether namespaces are needed, so nothing
 * starts yet. NULL when the arena has failed. */
jb_jail *jb_jail_begin(jb_arena *arena, jb_tier tier);

/* The same. A `crowded` jail follows others of the caller's, which keep every core busy. So it
 * borrows no second core, which would only add work, and leaves stale cgroups to the first. */
jb_jail *jb_jail_begin_among(jb_arena *arena, jb_tier tier, bool crowded);

/* Takes one of `cores`, as jb_claim_core does, and keeps it until the unit's last process has gone.
 * Only a jail that did so before it was built is at S3. */
JB_MUST_USE jb_status jb_jail_claim(jb_jail *jail, const jb_cores *cores, uint64_t patience_ms,
                                    jb_error *err);

/* Puts a jail on the core that `owner` has claimed, if it has one. */
JB_MUST_USE jb_status jb_jail_share_claim(jb_jail *jail, const jb_jail *owner, jb_error *err);

/* Makes the file tree and the cgroups, and starts init. Nothing untrusted runs yet.
 * On return the jail shares no memory with the caller. `streams` are the unit's, as descriptors or
 * JB_STREAM_ values; they and `spec` are borrowed. */
JB_MUST_USE jb_status jb_jail_build(jb_arena *arena, jb_jail *jail, const jb_jail_spec *spec,
                                    const int streams[3], bool terminal, jb_error *err);

/* Gives one of the layout's blanks its contents, before the start. */
JB_MUST_USE jb_status jb_jail_fill(const jb_jail *jail, const char *path, jb_bytes contents,
                                   jb_error *err);

/* Replaces the spec's `image`, for a program that is known only once the jail is built. */
void jb_jail_expect_image(jb_jail *jail, const struct stat *image);

/* Says that the program is in place as soon as the tree is. jb_jail_build then primes the jail
 * itself, as it goes. Accepts NULL. */
void jb_jail_hasten(jb_jail *jail);

/* Lets the first process do all that comes before Landlock and its exec, while the caller does
 * other work. Optional. */
JB_MUST_USE jb_status jb_jail_prime(jb_jail *jail, jb_error *err);

/* For jb_jail_build: the part of that which needs no tree. */
JB_MUST_USE jb_status jb_jail_send_start(jb_jail *jail, jb_error *err);

/* Lets the program start, with the terminal its own if `foreground`. */
JB_MUST_USE jb_status jb_jail_start(jb_jail *jail, bool foreground, jb_error *err);

/* Waits for one piece of news. */
void jb_jail_hear(jb_jail *jail);

int jb_jail_take_stop(jb_jail *jail);

/* Lets the `loaded` process run, or kills it. */
void jb_jail_judge(jb_jail *jail, bool runs);

/* Why the program never ran, with the remedy. */
JB_MUST_USE jb_status jb_jail_failure(const jb_jail *jail, jb_error *err);

void jb_jail_signal(jb_jail *jail, int signal);
void jb_jail_give_terminal(jb_jail *jail);

/* A new, non-blocking TCP socket in the jail's network, or -1 with errno set. Like measuring, it
 * may hear other news first. */
int jb_jail_socket(jb_jail *jail, int family);

/* JB_HANDLE_KV or JB_HANDLE_INFERENCE, for the caller to keep. */
static inline int jb_jail_take_listener(jb_jail *jail, jb_handle service)
{
    return jb_fd_take(&jail->setup.handles[service]);
}

/* Stops every process, whatever it does with signals, or lets them go on. */
JB_MUST_USE bool jb_jail_hold(jb_jail *jail, bool held);

/* Kills every process. The news of the end follows. */
void jb_jail_end(jb_jail *jail);

typedef struct {
    uint64_t cpu_us, memory_bytes;
    bool out_of_memory;
} jb_jail_usage;

/* Of the whole tree. After the end it is final, and the memory is that of the largest process. */
JB_MUST_USE jb_status jb_jail_measure(jb_jail *jail, jb_jail_usage *out, jb_error *err);

/* A bit for each of jb_probe_names that the unit has set off. Not after jb_jail_dismiss. */
unsigned jb_jail_probes(const jb_jail *jail);

/* Lets init begin to take the jail down, while the caller does other work. */
void jb_jail_dismiss(jb_jail *jail);

/* Says that this process ends with the run. Dropping a jail whose unit was brief then removes the
 * cgroups, but need not wait while the kernel takes init and the empty namespaces down. */
void jb_jail_is_last(jb_jail *jail);

/* Leaves no process, mount or cgroup. Accepts a pointer to NULL. */
void jb_jail_drop(jb_jail **jail);
