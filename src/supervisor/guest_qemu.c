/* Finds QEMU, and the files that it needs in a jail that may not show /usr. */
#include <stdlib.h>

#include "base/path.h"
#include "supervisor/guest_parts.h"

#define QEMU "qemu-system-x86_64"

enum { OWN_MIB = 96 };

/* Shows the first of `folders` that has `name`. */
static bool show_first(jb_arena *arena, const char *const *folders, const char *name,
                       const char *at, jb_guest *guest)
{
    for (; *folders; folders++) {
        struct stat info;
        const char *file = jb_tool_resolve(arena, jb_path_join(arena, *folders, name), &info);
        if (file) {
            jb_links_add(arena, &guest->tools, (jb_link){ jb_path_join(arena, at, name), file });
            return true;
        }
    }
    return false;
}

static jb_status show_files(jb_arena *arena, const char *program, jb_guest *guest, jb_error *err)
{
    static const char *const firmware[] = { "bios-microvm.bin", "linuxboot_dma.bin", "pvh.bin" };
    jb_loader loader;
    JB_TRY(jb_guest_show_monitor(arena, program, "QEMU", guest, &loader, err));
    const char *prefix = jb_path_parent(arena, jb_path_parent(arena, program));
    const char *data[] = { jb_path_join(arena, prefix, "share/qemu"),
                           jb_path_join(arena, prefix, "share/seabios"), NULL };
    for (size_t i = 0; i < JB_COUNT(firmware); i++)
        if (!show_first(arena, data, firmware[i], JB_VM_FIRMWARE, guest))
            return jb_fail(err, JB_E_UNSUPPORTED, "%.300s has no %s: install QEMU's firmware",
                           data[0], firmware[i]);
    /* Some builds have the emulator built in. */
    const char *modules[] = { jb_path_join(arena, prefix, "lib/qemu"),
                              loader.libraries ? jb_path_join(arena, loader.libraries, "qemu")
                                               : NULL,
                              NULL };
    if (guest->machine.emulated)
        show_first(arena, modules, "accel-tcg-x86_64.so", JB_VM_MODULES, guest);
    return JB_OK;
}

jb_status jb_guest_plan_qemu(jb_arena *arena, const jb_vm_config *config, const char *cache,
                             jb_guest *guest, jb_guest_recipe *recipe, jb_error *err)
{
    static const char *const modules[] = { "virtio_mmio", "virtio_console", "fuse", NULL };
    struct stat info;
    const char *program = jb_tool_resolve(
        arena, config->monitor ? config->monitor : jb_guest_system_program(arena, QEMU), &info);
    if (!program && config->monitor)
        return jb_fail(err, JB_E_UNSUPPORTED, "the host file's vm.monitor, %.300s, does not exist",
                       config->monitor);
    if (!program)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "S5 needs " QEMU ": run `scripts/setup guest`, install qemu-system-x86, or "
                       "name a monitor in the host file's vm.monitor");
    const char *version = NULL;
    JB_TRY(
        jb_guest_monitor_version(arena, cache, program, "QEMU emulator version ", &version, err));
    JB_TRY(show_files(arena, program, guest, err));
    bool emulated = guest->machine.emulated;
    guest->machine.kind = JB_VM_QEMU;
    guest->machine.monitor_major = (uint32_t)strtoul(version, NULL, 10);
    guest->spare_bytes = (OWN_MIB + (emulated ? 2U * JB_VM_TRANSLATIONS_MIB : 0U)) * JB_MIB;
    guest->runtime = jb_arena_format(arena, "qemu-%s/%s+joulebox." JB_VERSION,
                                     emulated ? "tcg" : "kvm", version);
    /* It is a bzImage's decompressor that randomises the kernel's addresses. Under emulation that
     * is too slow. */
    *recipe = (jb_guest_recipe){ .modules = modules, .unpacked = emulated };
    return JB_OK;
}
