#include "supervisor/plan.h"

#include <fcntl.h>

#include "base/path.h"
#include "core/commitment.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/listing.h"
#include "jail/bare.h"
#include "jail/profile.h"
#include "jail/scratch.h"
#include "store/store.h"
#include "supervisor/engine.h"
#include "supervisor/guest.h"
#include "supervisor/injector.h"
#include "supervisor/key_paths.h"
#include "supervisor/root_files.h"
#include "supervisor/wasm.h"

static jb_status hide(jb_arena *arena, const char *path, jb_strings *folders, jb_links *links,
                      jb_error *err)
{
    jb_resolved found;
    JB_TRY(jb_resolve(arena, "/", path, links, &found, err));
    jb_strings_add_once(arena, folders, found.path);
    return JB_OK;
}

static jb_status find_hidden(jb_arena *arena, jb_strings *folders, jb_links *links, jb_error *err)
{
    jb_strings named = { 0 };
    JB_TRY(jb_store_folders(arena, &named, err));
    for (size_t i = 0; i < named.count; i++)
        JB_TRY_IN(hide(arena, named.items[i], folders, links, err), err, "state folder %.300s",
                  named.items[i]);
    return jb_arena_check(arena, err);
}

/* A unit that wrote there would choose the kernel of later runs at S5, and see all that they do. A
 * path that cannot be followed leads to no kernel. */
static jb_status hide_guest_kernel(jb_arena *arena, const jb_grants *grants, jb_strings *folders,
                                   jb_links *links, jb_error *err)
{
    bool writes = grants->storage.write.count || grants->storage.delete.count;
    const char *folder = writes ? jb_guest_kernel_folder(arena) : NULL;
    if (!folder || (access(folder, F_OK) < 0 && jb_errno_is_absence(errno)))
        return JB_OK;
    return hide(arena, folder, folders, links, err) == JB_E_SYSTEM ? JB_E_SYSTEM : JB_OK;
}

/* In place of a folder that holds the draft, hides all else that is in it. */
static jb_status spare_draft(jb_arena *arena, const char *draft, jb_strings *hidden, jb_error *err)
{
    jb_strings kept = { 0 };
    for (size_t i = 0; hidden->items && i < hidden->count; i++) {
        const char *folder = hidden->items[i];
        if (!jb_path_within(draft, folder))
            jb_strings_add(arena, &kept, folder);
        if (!jb_path_within(draft, folder) || strcmp(draft, folder) == 0)
            continue;
        JB_AUTO(jb_fd_drop) int fd = jb_open_exact(AT_FDCWD, folder, O_RDONLY | O_DIRECTORY);
        jb_listing listing = { .fd = fd };
        for (const struct dirent64 *entry; fd >= 0 && (entry = jb_listing_next(&listing));)
            jb_strings_add(arena, hidden, jb_path_join(arena, folder, entry->d_name));
        if (errno)
            return jb_fail_errno(err, "cannot list %.300s", folder);
    }
    *hidden = kept;
    return jb_arena_check(arena, err);
}

static void choose_boundary(jb_arena *arena, const jb_admitted *admitted, jb_jail_spec *spec)
{
    if (admitted->tier == JB_S0)
        spec->boundary = JB_BOUNDARY_NONE;
    if (admitted->tier != JB_S1)
        return;
    spec->jailed_for =
        admitted->module ? "WebAssembly" : jb_bare_obstacle(arena, &admitted->grants, spec);
    spec->boundary = spec->jailed_for ? JB_BOUNDARY_JAIL : JB_BOUNDARY_BARE;
}

jb_status jb_plan_make(jb_arena *arena, const jb_request *request, jb_plan *out, jb_error *err)
{
    return jb_plan_make_for(arena, request, NULL, NULL, out, err);
}

jb_status jb_plan_make_for(jb_arena *arena, const jb_request *request, const jb_engine *engine,
                           void *monitor, jb_plan *out, jb_error *err)
{
    jb_plan plan = { .monitor = monitor };
    jb_strings hidden = { 0 };
    jb_links hidden_links = { 0 };
    jb_strings key_nodes = { 0 };
    JB_TRY(find_hidden(arena, &hidden, &hidden_links, err));
    const char *state_folder = hidden.items ? hidden.items[0] : NULL;
    if (request->draft)
        JB_TRY(spare_draft(arena, request->draft, &hidden, err));
    JB_TRY(jb_key_paths_hide(arena, request->store, &hidden, &hidden_links, &key_nodes, err));
    JB_TRY(jb_config_load(arena, &plan.config, err));
    if (plan.config->vm.cache)
        JB_TRY(hide(arena, plan.config->vm.cache, &hidden, &hidden_links, err));
    for (size_t i = 0; i < request->hidden.count; i++)
        JB_TRY(hide(arena, request->hidden.items[i], &hidden, &hidden_links, err));
    JB_TRY(jb_admit(arena, request, &hidden, &plan.admitted, err));
    plan.engine = engine ? engine : jb_engine_for(plan.admitted);
    if (plan.engine && !engine)
        JB_TRY(plan.engine->plan(arena, request, &plan, err));
    if (plan.admitted->tier == JB_S7)
        JB_TRY(jb_sovereign_read(arena, plan.config, &plan.sovereign, err));
    if (request->journalled)
        JB_TRY(jb_recorder_admits(&plan, err));
    const jb_admitted *admitted = plan.admitted;
    const jb_grants *grants = &admitted->grants;
    JB_TRY(jb_display_plan_make(arena, request, admitted, &plan.display, err));
    if (admitted->tier != JB_S0)
        JB_TRY(jb_net_spec_of(arena, grants, &plan.net, err));
    if (plan.sovereign && plan.sovereign->lookup)
        plan.net.lookup = plan.sovereign->lookup; /* one process serves both */
    if (request->ceiling)
        JB_TRY(jb_egress_bound(arena, &plan.net.egress, request->ceiling, err));
    plan.jail = (jb_jail_spec){
        .partitioned = admitted->tier >= JB_S3,
        .engine_tier = plan.engine ? plan.engine->tier : JB_S0,
        .max_iops = grants->storage.max_iops,
        .max_read_bps = grants->storage.max_read_bps,
        .program = admitted->program,
        .image = admitted->image_info,
        .argv = admitted->unit.argv,
        .environment = admitted->environment,
        .memory_bytes = grants->compute.memory_bytes,
        .max_processes = grants->process.max_processes,
        .exec = jb_exec_any(grants) && !jb_exec_has_lists(grants),
        .vetted_code = jb_exec_has_lists(grants),
        .private_storage = request->draft != NULL,
        .explained = request->explain,
        .hold_execs = jb_exec_has_lists(grants),
        .egress = plan.net.egress.outbound.count > 0 || plan.net.egress.browses,
        .browser = plan.net.egress.browses,
        .inbound = plan.net.inbound,
        .injects = grants->network.credentials.ids.count > 0,
        .kv = jb_kv_granted(&grants->kv),
        .inference = grants->host.inference,
    };
    /* Or a call could have the model for nothing, by not asking for it. */
    if (request->ceiling && request->ceiling->host.inference && !grants->host.inference)
        JB_TRY(jb_model_server_shun(arena, plan.config, grants, err));
    JB_TRY(jb_services_find(arena, grants, plan.config, &plan.services, err));
    if (plan.jail.injects || jb_origins_have_plain(&plan.net.egress.origins))
        JB_TRY(jb_injector_find(arena, &plan.injector, err));
    JB_TRY(jb_mounts_read(arena, &plan.jail.mounts, err));
    JB_TRY(jb_disguise_draw(arena, &plan.jail.disguise, err));
    jb_meter_spec metering = {
        .devices = grants->compute.devices & ~(plan.wasm ? 1U << JB_SIMD : 0), /* meter/simd.h */
        .assigning = grants->compute.passthrough,
        .tier = admitted->tier,
        .config = plan.config,
        .state_folder = state_folder,
        .server = plan.services.model.pid,
        .server_class = plan.services.model.class,
    };
    JB_TRY(jb_meter_open(arena, &metering, &plan.meter, err));
    jb_device_access devices = jb_meter_access(arena, plan.meter);
    jb_layout_request wanted = {
        .storage = &admitted->storage,
        .image = admitted->tree,
        .blanks = jb_root_files_plan(arena, &admitted->roots),
        .links = &admitted->links,
        .cwd = admitted->unit.cwd,
        .home = jb_scratch_home(&admitted->storage, admitted->unit.cwd),
        .scratch_cwd = admitted->given.workspace,
        .hidden = &hidden,
        .hidden_links = &hidden_links,
        .aliases = &admitted->unit.mounts,
        .mounts = &plan.jail.mounts,
        .disguise = &plan.jail.disguise,
        .devices = &devices,
        .egress = plan.jail.egress,
        .browser = plan.jail.browser,
    };
    if (plan.engine)
        plan.engine->plan_jail(arena, &plan, &wanted);
    JB_TRY(hide_guest_kernel(arena, grants, &hidden, &hidden_links, err));
    const char *sensor = jb_meter_private_folder(plan.meter);
    if ((sensor && hide(arena, sensor, &hidden, &hidden_links, err) != JB_OK) ||
        jb_key_paths_check_devices(&key_nodes, &devices, err) != JB_OK ||
        jb_layout_plan(arena, &wanted, &plan.jail.layout, err) != JB_OK) {
        jb_meter_close(plan.meter);
        return err->status;
    }
    plan.jail.hold_execs |= (plan.jail.layout.sifted & JB_READ) != 0;
    choose_boundary(arena, admitted, &plan.jail);
    *out = plan;
    return JB_OK;
}

jb_status jb_enforcement_of(jb_arena *arena, const jb_jail *jail, const jb_net *net,
                            const jb_display *display, jb_enforcement *out, jb_error *err)
{
    *out = (jb_enforcement){ 0 };
    if (jail->applied.tier == JB_S0)
        return JB_OK;
    jb_json *profile = jb_profile_json(arena, jail);
    jb_display_add_profile(arena, display, profile);
    jb_enforcement enforcement = {
        .profile = profile,
        .egress = jb_net_egress_json(arena, net),
        .mechanism.runtime = jail->spec->runtime ? jail->spec->runtime : JB_RUNTIME,
    };
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_profile_id(arena, enforcement.mechanism.runtime, enforcement.profile,
                         enforcement.egress, &enforcement.mechanism.profile_id, err));
    *out = enforcement;
    return JB_OK;
}

jb_status jb_plan_try(jb_arena *arena, const jb_plan *plan, jb_enforcement *out, jb_error *err)
{
    static const int streams[3] = { JB_STREAM_NULL, JB_STREAM_NULL, JB_STREAM_NULL };
    jb_meter_close(plan->meter);
    JB_AUTO(jb_jail_drop) jb_jail *jail = jb_jail_begin(arena, plan->admitted->tier);
    JB_TRY(jb_jail_build(arena, jail, &plan->jail, streams, false, err));
    jb_denials denials = { .arena = arena };
    jb_strings notes = { 0 };
    JB_AUTO(jb_net_drop) jb_net *net = NULL;
    JB_TRY(jb_net_open(arena, &plan->net, jail, &denials, &notes, &net, err));
    JB_AUTO(jb_display_drop) jb_display *display = NULL;
    JB_TRY(jb_display_build(arena, plan->display, jail, &notes, &display, err));
    return jb_enforcement_of(arena, jail, net, display, out, err);
}
