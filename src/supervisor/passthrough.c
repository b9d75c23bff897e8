#include "supervisor/passthrough.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/number.h"
#include "base/path.h"

/* Firmware, and the devices' ROMs. */
enum { LOCKED_SPARE_MIB = 64 };

/* VFIO pins all of the guest's memory. The jail holds no capability, so the limit binds root too.
 */
static jb_status check_memlock(const jb_machine *machine, jb_error *err)
{
    struct rlimit limit = { 0 };
    uint64_t needed = machine->ram_bytes + LOCKED_SPARE_MIB * JB_MIB;
    if (getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_max >= needed)
        return JB_OK;
    return jb_fail(err, JB_E_UNSUPPORTED,
                   "compute.passthrough locks %" PRIu64 " MiB of memory, and the hard limit is "
                   "%" PRIu64 " MiB: raise memlock in /etc/security/limits.conf, or a service's "
                   "LimitMEMLOCK",
                   needed / JB_MIB, (uint64_t)limit.rlim_max / JB_MIB);
}

static jb_status check_machine(const jb_grants *grants, const jb_machine *machine, jb_error *err)
{
    if (!(grants->compute.devices >> JB_GPU))
        return jb_fail(err, JB_E_DENIED,
                       "compute.passthrough names no device to assign: add --device CLASS");
    if (machine->emulated)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "compute.passthrough assigns no device to an emulated guest: use a host "
                       "with KVM");
    if (machine->kind != JB_VM_QEMU)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "compute.passthrough needs QEMU, since Firecracker has no VFIO: drop the "
                       "host file's vm.monitor");
    return check_memlock(machine, err);
}

static jb_status check_node(const char *path, jb_error *err)
{
    static const char *const taken[] = { JB_VM_FOLDER,  "/dev/fd",   "/dev/full",    "/dev/home",
                                         "/dev/kvm",    "/dev/null", "/dev/ptmx",    "/dev/pts",
                                         "/dev/random", "/dev/shm",  "/dev/stderr",  "/dev/stdin",
                                         "/dev/stdout", "/dev/tty",  "/dev/urandom", "/dev/vfio",
                                         "/dev/zero" };
    for (size_t i = 0; i < JB_COUNT(taken); i++)
        if (jb_path_within(path, taken[i]))
            return jb_fail(
                err, JB_E_UNSUPPORTED,
                "the jail has a %s of its own: drop %.200s from the host file's vm.device_nodes",
                taken[i], path);
    return JB_OK;
}

jb_status jb_passthrough_plan(jb_arena *arena, const jb_grants *grants, const jb_vm_config *config,
                              jb_guest *guest, jb_guest_recipe *recipe, jb_error *err)
{
    JB_TRY(check_machine(grants, &guest->machine, err));
    for (size_t i = 0; i < config->device_nodes.count; i++)
        JB_TRY(check_node(config->device_nodes.items[i], err));
    jb_strings modules = { 0 };
    for (const char *const *name = recipe->modules; *name; name++)
        jb_strings_add(arena, &modules, *name);
    jb_strings_add_all(arena, &modules, &config->device_modules);
    jb_strings_add(arena, &modules, NULL);
    recipe->modules = modules.items;
    guest->own_nodes = config->device_nodes;
    return jb_arena_check(arena, err);
}

void jb_passthrough_plan_jail(jb_arena *arena, jb_guest *guest, jb_layout_request *layout)
{
    const char *const *addresses = layout->devices->assigned;
    jb_machine *machine = &guest->machine;
    for (size_t i = 0; i < JB_DEVICE_CLASSES; i++)
        if (addresses[i])
            snprintf(machine->assigned[i], sizeof machine->assigned[i], "%s", addresses[i]);
    jb_blanks had = layout->blanks;
    size_t count = had.count + guest->own_nodes.count;
    jb_blank *all = count > had.count ? jb_arena_array(arena, count, sizeof *all) : NULL;
    if (!all)
        return;
    for (size_t i = 0; i < count; i++)
        all[i] = i < had.count ? had.items[i]
                               : (jb_blank){ .path = guest->own_nodes.items[i - had.count] };
    layout->blanks = (jb_blanks){ all, count };
}
