#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/text.h"
#include "flow/pool/terms.h"
#include "host/file.h"
#include "jail/topology.h"
#include "jail/warm.h"

static void add(jb_buffer *facts, const char *what, const char *value)
{
    jb_buffer_add_text(facts, what);
    jb_buffer_add_byte(facts, '\n');
    jb_buffer_add(facts, jb_bytes_of(value, strlen(value) + 1));
}

static void add_file(jb_buffer *facts, const char *what, const char *path)
{
    struct stat info = { 0 };
    (void)stat(path, &info);
    add(facts, what,
        jb_arena_format(facts->arena, "%ju %ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino));
}

static void add_limits(jb_buffer *facts)
{
    static const struct {
        unsigned resource;
        const char *what;
    } limits[] = {
        { RLIMIT_AS, "ulimit -v" },         { RLIMIT_CPU, "ulimit -t" },
        { RLIMIT_DATA, "ulimit -d" },       { RLIMIT_FSIZE, "ulimit -f" },
        { RLIMIT_MEMLOCK, "ulimit -l" },    { RLIMIT_MSGQUEUE, "ulimit -q" },
        { RLIMIT_NICE, "ulimit -e" },       { RLIMIT_NOFILE, "ulimit -Hn" },
        { RLIMIT_NPROC, "ulimit -u" },      { RLIMIT_RTPRIO, "ulimit -r" },
        { RLIMIT_SIGPENDING, "ulimit -i" }, { RLIMIT_STACK, "ulimit -s" },
        { RLIMIT_RTTIME, "ulimit -R" },
    };
    for (size_t i = 0; i < JB_COUNT(limits); i++) {
        struct rlimit limit = { 0 };
        syscall(SYS_prlimit64, 0, limits[i].resource, NULL, &limit);
        if (limits[i].resource == RLIMIT_NOFILE) /* the soft one comes with the command */
            limit.rlim_cur = 0;
        add(facts, limits[i].what,
            jb_arena_format(facts->arena, "%ju %ju", (uintmax_t)limit.rlim_cur,
                            (uintmax_t)limit.rlim_max));
    }
}

static void add_groups(jb_buffer *facts)
{
    int count = getgroups(0, NULL);
    gid_t *groups = jb_arena_array(facts->arena, (size_t)count + 1, sizeof *groups);
    if (!groups || getgroups(count, groups + 1) < 0)
        return;
    groups[0] = getegid();
    jb_id id = jb_id_of(jb_bytes_of(groups, ((size_t)count + 1) * sizeof *groups));
    add(facts, "the user's groups", jb_id_format(id).text);
}

static void add_setting(jb_buffer *facts, const char *what, const char *path)
{
    char text[256];
    add(facts, what, jb_file_peek(AT_FDCWD, path, text, sizeof text) ? text : "");
}

static void add_process(jb_buffer *facts)
{
    enum { OF_PROCESS = 1 }; /* IOPRIO_WHO_PROCESS */
    cpu_set_t cpus = { 0 };
    sched_getaffinity(0, sizeof cpus, &cpus);
    const char *cgroup = getenv("JOULEBOX_CGROUP");
    add_file(facts, "the build of joulebox", "/proc/self/exe");
    add_file(facts, "the mount namespace", "/proc/self/ns/mnt");
    add_file(facts, "the PID namespace", "/proc/self/ns/pid");
    add_file(facts, "the time namespace", "/proc/self/ns/time");
    add_groups(facts);
    add_limits(facts);
    add_setting(facts, "the security label", "/proc/self/attr/current");
    add_setting(facts, "the OOM score (choom)", "/proc/self/oom_score_adj");
    add(facts, "the personality (setarch)",
        jb_arena_format(facts->arena, "%x", (unsigned)personality(0xffffffff)));
    add(facts, "the priority (nice, ionice, chrt)",
        jb_arena_format(facts->arena, "%d %ld %d", getpriority(PRIO_PROCESS, 0),
                        syscall(SYS_ioprio_get, OF_PROCESS, 0), sched_getscheduler(0)));
    add(facts, "the CPU affinity", jb_topology_list(facts->arena, &cpus));
    add(facts, "JOULEBOX_CGROUP", cgroup ? cgroup : "");
}

static void add_place(jb_buffer *facts, const jb_jail_spec *spec, const jb_place *place)
{
    const jb_mount *source =
        jb_place_is_from_host(place)
            ? jb_mounts_holding(&spec->mounts, place->text ? place->text : place->path)
            : NULL;
    bool drawn = place->text == spec->disguise.boot_id;
    add(facts, place->path,
        jb_arena_format(facts->arena, "%d %o %x %x %x %x %d %d %u %s %s", place->kind, place->type,
                        place->modes, place->sifted, place->rule, place->native, place->made,
                        place->mounted, place->probe, source ? source->flags : "",
                        place->text && !drawn ? place->text : ""));
}

/* A jail's mounts are private: it sees nothing of what the host mounts, remounts or unmounts later.
 */
static jb_status add_jail(jb_buffer *facts, const jb_plan *plan, jb_error *err)
{
    const jb_jail_spec *spec = &plan->jail;
    for (size_t i = 0; i < spec->layout.count; i++)
        add_place(facts, spec, &spec->layout.places[i]);
    for (const jb_mount *mount = spec->mounts.items;
         mount < spec->mounts.items + spec->mounts.count; mount++)
        if (jb_place_is_granted(jb_layout_find(&spec->layout, mount->point)))
            add(facts, mount->point,
                jb_arena_format(facts->arena, "%s %s %s %s", mount->device, mount->flags,
                                mount->options, mount->root));
    add_file(facts, "the working directory", plan->admitted->cwd); /* init is in it already */
    jb_bytes engine = jb_str("");
    if (spec->engine_tier >= JB_S5)
        JB_TRY(jb_jcs(facts->arena, spec->engine, &engine, err));
    add(facts, "the engine",
        jb_arena_format(facts->arena, "%s %" PRIu64 " %s", spec->runtime ? spec->runtime : "",
                        spec->memory_bytes, jb_arena_text(facts->arena, engine)));
    return JB_OK;
}

jb_status jb_pool_facts_of(jb_arena *arena, const jb_plan *plan, jb_bytes out[JB_POOL_FACTS],
                           jb_error *err)
{
    jb_buffer process = jb_buffer_in(arena);
    jb_buffer jail = jb_buffer_in(arena);
    add_process(&process);
    JB_TRY(add_jail(&jail, plan, err));
    JB_TRY(jb_buffer_finish(&process, &out[JB_POOL_PROCESS], err));
    return jb_buffer_finish(&jail, &out[JB_POOL_JAIL], err);
}

const char *jb_pool_facts_compare(jb_arena *arena, jb_bytes pools, jb_bytes runs)
{
    jb_bytes theirs = { 0 };
    jb_bytes ours = { 0 };
    bool more = false;
    do {
        theirs = ours = (jb_bytes){ 0 };
        more = jb_text_split(&pools, '\0', &theirs);
        more = jb_text_split(&runs, '\0', &ours) || more;
    } while (more && jb_bytes_equal(theirs, ours));
    /* Where the pool has one more, ours comes later in its list. */
    bool later = ours.len && pools.len && memmem(pools.data, pools.len, ours.data, ours.len);
    jb_bytes fact = later || !ours.len ? theirs : ours;
    jb_bytes what = { 0 };
    jb_text_split(&fact, '\n', &what);
    return what.len ? jb_arena_text(arena, what) : "files that changed while the slot was warmed";
}
