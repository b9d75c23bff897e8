/* Finds Firecracker, and decides whether a guest is for it. */
#include <string.h>

#include "base/path.h"
#include "base/text.h"
#include "supervisor/guest_parts.h"

#define FIRECRACKER "firecracker"
/* The first with ACPI, without which a distribution's kernel finds none of its devices. */
#define OLDEST "1.8"

enum { OWN_MIB = 32 };

const char *jb_guest_firecracker(jb_arena *arena, const jb_vm_config *config,
                                 const jb_grants *grants, const jb_machine *machine)
{
    if (config->monitor)
        return jb_starts_with(jb_path_name(config->monitor), FIRECRACKER) ? config->monitor : NULL;
    return machine->emulated || grants->compute.passthrough
               ? NULL
               : jb_guest_system_program(arena, FIRECRACKER);
}

jb_status jb_guest_plan_firecracker(jb_arena *arena, const char *named, const char *cache,
                                    jb_guest *guest, jb_guest_recipe *recipe, jb_error *err)
{
    static const char *const modules[] = { "virtio_mmio", "vmw_vsock_virtio_transport", "fuse",
                                           NULL };
    if (guest->machine.emulated)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "Firecracker needs KVM, and only QEMU emulates: drop the host file's "
                       "vm.monitor");
    struct stat info;
    const char *program = jb_tool_resolve(arena, named, &info);
    if (!program)
        return jb_fail(err, JB_E_UNSUPPORTED, "the host file's vm.monitor, %.300s, does not exist",
                       named);
    jb_loader loader;
    JB_TRY(jb_guest_show_monitor(arena, program, "Firecracker", guest, &loader, err));
    const char *version = NULL;
    JB_TRY(jb_guest_monitor_version(arena, cache, program, "Firecracker v", &version, err));
    if (strverscmp(version, OLDEST) < 0)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "%.300s is Firecracker %s: install " OLDEST " or later, or name QEMU in "
                       "the host file's vm.monitor",
                       named, version);
    guest->machine.kind = JB_VM_FIRECRACKER;
    guest->spare_bytes = OWN_MIB * JB_MIB;
    guest->runtime = jb_arena_format(arena, FIRECRACKER "/%s+joulebox." JB_VERSION, version);
    *recipe = (jb_guest_recipe){ .modules = modules, .unpacked = true };
    return JB_OK;
}
