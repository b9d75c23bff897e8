#include <unistd.h>

#include "admit/system.h"
#include "base/path.h"
#include "jail/scratch.h"
#include "supervisor/sidecar.h"

/* With threads, of which a software renderer starts two for each core, up to 64. */
enum { MAX_TASKS = 128 };

/* Not the caller's PATH, which may lead through folders that a unit has written. */
const char *jb_sidecar_find(jb_arena *arena, const char *const *names)
{
    static const char *const folders[] = { "/usr/local/bin", "/usr/bin" };
    for (; *names; names++) {
        for (size_t i = 0; i < JB_COUNT(folders); i++) {
            const char *path = jb_path_join(arena, folders[i], *names);
            if (access(path, X_OK) == 0)
                return path;
        }
    }
    return NULL;
}

static jb_status admit(jb_arena *arena, const jb_sidecar_request *wanted, const jb_admitted *unit,
                       const jb_admitted **out, jb_error *err)
{
    jb_request *request = jb_arena_array(arena, 1, sizeof *request);
    jb_ports ports = { jb_arena_array(arena, 1, sizeof *ports.items), wanted->port != 0 };
    JB_TRY(jb_arena_check(arena, err));
    *request = (jb_request){ .cwd = "/", .argv = wanted->argv };
    JB_TRY(jb_system_defaults(arena, request, err));
    ports.items[0] = wanted->port;
    request->grants.network.inbound = ports.count > 0;
    request->grants.network.inbound_ports = ports;
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_grants_settle(&request->grants, err));
    return jb_admit(arena, request, &unit->hidden, out, err);
}

static jb_status plan_jail(jb_arena *arena, jb_sidecar_plan *plan, jb_error *err)
{
    const jb_admitted *admitted = plan->admitted;
    JB_TRY(jb_mounts_read(arena, &plan->jail.mounts, err));
    JB_TRY(jb_disguise_draw(arena, &plan->jail.disguise, err));
    jb_layout_request wanted = {
        .storage = &admitted->storage,
        .links = &admitted->links,
        .cwd = "/",
        .home = jb_scratch_home(&admitted->storage, "/"),
        .hidden = &admitted->hidden,
        .hidden_links = &(jb_links){ 0 }, /* it can replace no link */
        .aliases = &admitted->unit.mounts,
        .mounts = &plan->jail.mounts,
        .disguise = &plan->jail.disguise,
    };
    return jb_layout_plan(arena, &wanted, &plan->jail.layout, err);
}

jb_status jb_sidecar_plan_make(jb_arena *arena, const jb_sidecar_request *wanted,
                               const jb_admitted *unit, const jb_sidecar_plan **out, jb_error *err)
{
    jb_sidecar_plan *plan = jb_arena_array(arena, 1, sizeof *plan);
    JB_TRY(jb_arena_check(arena, err));
    plan->name = wanted->name;
    /* The statuses for a program that is missing or cannot be run are for the unit's alone. */
    if (admit(arena, wanted, unit, &plan->admitted, err) != JB_OK) {
        jb_error_prefix(err, "%s", wanted->name);
        return err->status = JB_E_UNSUPPORTED;
    }
    JB_TRY(jb_net_spec_of(arena, &plan->admitted->grants, &plan->net, err));
    plan->jail = (jb_jail_spec){
        .partitioned = unit->tier >= JB_S3,
        .program = plan->admitted->program,
        .image = plan->admitted->image_info,
        .argv = wanted->argv,
        .environment = wanted->environment,
        .memory_bytes = unit->grants.compute.memory_bytes,
        .max_processes = MAX_TASKS,
        .exec = true,
        .inbound = plan->net.inbound,
    };
    JB_TRY(plan_jail(arena, plan, err));
    *out = plan;
    return JB_OK;
}
