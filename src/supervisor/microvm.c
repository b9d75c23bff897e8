#include "supervisor/microvm.h"

#include "base/path.h"
#include "host/fd.h"
#include "host/helper.h"
#include "supervisor/confidential.h"
#include "supervisor/parking.h"
#include "supervisor/parley.h"
#include "supervisor/passthrough.h"

static jb_status check_grants(const jb_grants *grants, jb_error *err)
{
    if ((grants->compute.devices & ~(1U << JB_CPU)) && !grants->compute.passthrough)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a guest cannot share an accelerator with the host: use --tier S3, or "
                       "assign one with compute.passthrough");
    return JB_OK;
}

/* A guest's kernel would take either for one of its own, with nobody at the other end. */
static jb_status check_storage(const jb_storage *storage, jb_error *err)
{
    for (const jb_storage_rule *rule = storage->rules; rule < storage->rules + storage->count;
         rule++) {
        struct stat info;
        if (!rule->tree && !rule->pattern && lstat(rule->path, &info) == 0 &&
            (S_ISSOCK(info.st_mode) || S_ISFIFO(info.st_mode)))
            return jb_fail(err, JB_E_UNSUPPORTED,
                           "%.300s is a %s, which does not reach into a guest: use --tier S3, or "
                           "a TCP port or stdin",
                           rule->path, S_ISSOCK(info.st_mode) ? "Unix socket" : "FIFO");
    }
    return JB_OK;
}

static jb_status plan_parley(jb_arena *arena, const jb_request *request, jb_plan *plan,
                             jb_confidential **out, jb_error *err)
{
    JB_TRY(jb_confidential_choose(arena, request, plan->admitted, plan->config, out, err));
    plan->parley = jb_arena_raw(arena, sizeof *plan->parley);
    JB_TRY(jb_arena_check(arena, err));
    *plan->parley = (jb_parley){ .confidential = *out, .asks = -1, .answers = -1 };
    return JB_OK;
}

static jb_status find_monitor(jb_arena *arena, const jb_grants *grants, jb_microvm *vm,
                              jb_error *err)
{
    const char *why = NULL;
    const char *tier = jb_tier_names[jb_grants_tier(grants, &why)];
    const char *needed_by = jb_arena_format(arena, "tier %s (set by %s) needs", tier, why);
    JB_TRY(jb_arena_check(arena, err));
    const char *program = NULL;
    if (jb_helper_find(arena, JB_VM_PROGRAM, needed_by, &program, err) != JB_OK)
        return jb_error_append(err, "it is built only on x86-64, with libc.a and libsodium.a");
    jb_resolved found;
    JB_TRY(jb_resolve(arena, "/", program, NULL, &found, err));
    if (stat(vm->program = found.path, &vm->program_info) < 0)
        return jb_fail_errno(err, "cannot find %.300s", program);
    return JB_OK;
}

static jb_status plan_guest(jb_arena *arena, const jb_request *request, jb_plan *plan,
                            jb_error *err)
{
    jb_confidential *confidential = NULL;
    if (plan->admitted->tier >= JB_S6)
        JB_TRY(plan_parley(arena, request, plan, &confidential, err));
    JB_TRY(check_grants(&plan->admitted->grants, err));
    JB_TRY(check_storage(&plan->admitted->storage, err));
    jb_microvm *vm = plan->monitor = jb_arena_array(arena, 1, sizeof *vm);
    jb_grants *anything = jb_arena_array(arena, 1, sizeof *anything);
    jb_exec_policy *execs = jb_arena_array(arena, 1, sizeof *execs);
    JB_TRY(jb_arena_check(arena, err));
    vm->exchange = -1;
    /* The unit's lists bind what runs in the guest. Out here only the monitors are executed. */
    anything->process.exec = true;
    jb_strings_add(arena, &anything->process.programs, "*");
    execs->grants = anything;
    plan->execs = execs;
    JB_TRY(find_monitor(arena, &plan->admitted->grants, vm, err));
    JB_TRY(
        jb_guest_plan(arena, request, plan->admitted, plan->config, confidential, &vm->guest, err));
    jb_error why;
    if (vm->guest.savable && !request->cold_boot && !request->memory_id &&
        jb_guest_use_saved(arena, vm->program, &vm->guest, &why) != JB_OK)
        vm->unsaved = jb_arena_text(arena, jb_str(why.text));
    JB_TRY(jb_parking_plan(arena, request, plan, &vm->guest, err));
    return jb_arena_check(arena, err);
}

static void plan_jail(jb_arena *arena, jb_plan *plan, jb_layout_request *layout)
{
    jb_microvm *vm = plan->monitor;
    const jb_guest *guest = &vm->guest;
    jb_jail_spec *jail = &plan->jail;
    jail->program = JB_VM_FOLDER "/" JB_VM_PROGRAM;
    jb_links_add(arena, &layout->tools, (jb_link){ jail->program, vm->program });
    for (size_t i = 0; i < guest->tools.count; i++)
        jb_links_add(arena, &layout->tools, guest->tools.items[i]);
    layout->nodes = guest->nodes;
    jb_passthrough_plan_jail(arena, &vm->guest, layout);
    vm->exchange_path = jb_path_join(arena, layout->home, "exchange");
    vm->work = jb_path_join(arena, layout->home, ".monitor");

    jail->image = vm->program_info;
    jail->argv = jail->environment = (jb_strings){ 0 };
    jb_strings_add(arena, &jail->argv, JB_VM_PROGRAM);
    jb_strings_add(arena, &jail->argv, vm->exchange_path);
    jail->exec = jail->explained_inside = true;
    jail->vetted_code = jail->hold_execs = false;
    jail->max_processes = JB_MONITOR_TASKS;
    /* For each file that the guest keeps in its memory, the file server needs a fifth as much. */
    uint64_t ram_bytes = guest->machine.ram_bytes;
    jail->memory_bytes = ram_bytes + ram_bytes / 5 + guest->spare_bytes;
    jail->runtime = guest->runtime;
    jail->engine = guest->profile;
    /* Nothing is sealed at a higher tier without a report that the host has verified. */
    if (plan->parley)
        jail->engine_tier = plan->admitted->tier;
}

static void close_exchange(const jb_plan *plan)
{
    jb_microvm *vm = plan->monitor;
    jb_fd_drop(&vm->exchange);
    jb_parley_close(plan->parley);
    jb_parking_close(plan->parking);
}

const jb_engine jb_microvm_engine = {
    .tier = JB_S5,
    .plan = plan_guest,
    .plan_jail = plan_jail,
    .hand_over = jb_microvm_hand_over,
    .conclude = jb_microvm_conclude,
    .explain = jb_microvm_explain,
    .close = close_exchange,
};
