#include "jail/methods.h"

#include <fcntl.h>

#include "host/file.h"
#include "jail/partition.h"
#include "jail/throttle.h"

const char *const jb_method_names[JB_METHODS] = {
    [JB_BY_CGROUP2] = "cgroup2",   [JB_BY_CGROUP1] = "cgroup1", [JB_BY_TRACING] = "ptrace",
    [JB_BY_CENSUS] = "census",     [JB_BY_RLIMIT] = "rlimit",   [JB_BY_AFFINITY] = "affinity",
    [JB_BY_PRIORITY] = "priority",
};

/* The bound on threads, for a unit that may start no process. */
enum { THREADS_ALONE = 1024 };

/* Whether the kernel certainly does not take us for root, whatever namespace we are in. */
static bool is_ordinary_user(void)
{
    char map[128];
    return getuid() != 0 && geteuid() != 0 &&
           jb_file_peek(AT_FDCWD, "/proc/self/uid_map", map, sizeof map) &&
           strcmp(map, "         0          0 4294967295\n") == 0;
}

jb_method jb_method_of(const jb_cgroups *cgroups, const jb_cgroup *group, jb_method otherwise)
{
    return !group ? otherwise : group == cgroups->unified ? JB_BY_CGROUP2 : JB_BY_CGROUP1;
}

jb_status jb_methods_apply(jb_arena *arena, jb_jail *jail, jb_error *err)
{
    const jb_jail_spec *spec = jail->spec;
    const jb_cgroups *cgroups = &jail->cgroups;
    jb_applied *applied = &jail->applied;
    applied->max_tasks = spec->max_processes ? spec->max_processes : THREADS_ALONE;
    JB_TRY(jb_cgroups_make(arena, &spec->mounts, spec->memory_bytes, applied->max_tasks,
                           &jail->cgroups, err));
    if (spec->partitioned)
        JB_TRY(jb_partition_apply(arena, jail, err));
    bool ordinary = is_ordinary_user(); /* RLIMIT_NPROC does not bind root */
    applied->cpu_time = jb_method_of(cgroups, cgroups->unified, JB_BY_TRACING);
    applied->memory = jb_method_of(cgroups, cgroups->memory, JB_BY_CENSUS);
    /* Outside a user namespace, RLIMIT_NPROC would count all of the user's processes. */
    bool bare = jail->setup.boundary != JB_BOUNDARY_JAIL;
    applied->processes =
        jb_method_of(cgroups, cgroups->tasks, ordinary && !bare ? JB_BY_RLIMIT : JB_BY_TRACING);
    applied->needs = (jb_filter_needs){
        .boundary = jail->setup.boundary,
        .partitioned = spec->partitioned,
        .fixed_io_priority = applied->io_share == JB_BY_PRIORITY,
        .exec = spec->exec,
        .vetted_code = spec->vetted_code,
        .private_storage = spec->private_storage,
        .processes = spec->max_processes > 0,
        .counted_forks = applied->processes == JB_BY_TRACING,
        .served_memfd = applied->memory == JB_BY_CENSUS,
        .privileged = !ordinary || getegid() == 0,
        .served = bare ? 0 : spec->layout.served,
        .served_status = !bare && spec->layout.serves_status,
        .served_opens = !bare && spec->layout.serves_opens,
        .served_peers = spec->egress,
        .sifted = spec->layout.sifted,
        .ungoverned_sockets =
            !bare && jb_landlock_leaves_sockets(applied->landlock_abi, &spec->layout),
    };
    jail->start = (jb_init_start){
        .boundary = jail->setup.boundary,
        .rlimit_tasks = applied->processes == JB_BY_RLIMIT ? applied->max_tasks : 0,
        .traced_tasks = applied->processes == JB_BY_TRACING ? applied->max_tasks : 0,
        .trace = applied->cpu_time == JB_BY_TRACING || applied->processes == JB_BY_TRACING ||
                 spec->hold_execs || bare,
        .hold_execs = spec->hold_execs,
        .terminal = jail->setup.plan.terminal,
        .early = jail->setup.plan.helped,
        .unified = cgroups->unified != NULL,
        .partitioned = spec->partitioned,
    };
    jb_jail_expect_image(jail, &spec->image);
    if (spec->max_iops || spec->max_read_bps)
        JB_TRY(jb_throttle_apply(arena, jail, err));
    jail->start.group_count = cgroups->count;
    memcpy(jail->start.cpus, &jail->claim.cpus, sizeof jail->start.cpus);
    memcpy(jail->start.group_name, cgroups->name, sizeof cgroups->name);
    if (spec->explained && !spec->explained_inside) {
        jail->unexplained = jb_arena_raw(arena, sizeof *jail->unexplained);
        JB_TRY(jb_arena_check(arena, err));
        JB_TRY(jb_filter_build(&applied->needs, jail->unexplained, err));
        applied->needs.explained = true;
    }
    return jb_filter_build(&applied->needs, &jail->start.filter, err);
}

jb_tier jb_methods_tier(const jb_jail *jail)
{
    if (jail->start.boundary == JB_BOUNDARY_NONE)
        return JB_S0;
    /* The whole jail contains S1, as long as it refuses exec. */
    if (jail->start.boundary == JB_BOUNDARY_BARE ||
        (jail->spec->jailed_for && !jail->applied.needs.exec))
        return JB_S1;
    bool partitioned = jail->claim.lock >= 0 && jail->start.partitioned;
    if (!partitioned || !jail->applied.needs.partitioned)
        return JB_S2;
    /* The unit's program is then not executed in the jail at all, but by that engine. */
    return jail->spec->engine_tier ? jail->spec->engine_tier : JB_S3;
}
