/* What a guest from S6 up has beyond one at S5. */
#include <fcntl.h>
#include <inttypes.h>

#include "engine/microvm/order.h"
#include "engine/microvm/qemu_confidential.h"
#include "host/fd.h"
#include "host/file.h"
#include "supervisor/confidential.h"

/* The firmware's own, and the buffers that the guest shares with its devices. */
enum { HARDWARE_MIB = 256, STEP_MIB = 64 };

/* At least what the agent will copy. */
static uint64_t copied_bytes(const jb_admitted *admitted)
{
    uint64_t total = 0;
    for (size_t i = 0; i < admitted->unit.input_count; i++) {
        struct stat info;
        if (stat(admitted->unit.inputs[i].path, &info) == 0 && S_ISREG(info.st_mode))
            total = jb_min(total + (uint64_t)info.st_size, JB_VM_COPIES_MAX_MIB * JB_MIB);
    }
    return total;
}

jb_status jb_confidential_size(const jb_confidential *confidential, const jb_admitted *admitted,
                               jb_machine *machine, jb_error *err)
{
    uint64_t image_bytes = admitted->given_program ? admitted->given_program->contents.len
                                                   : (uint64_t)admitted->image_info.st_size;
    if (image_bytes > JB_VM_IMAGE_MAX_MIB * JB_MIB)
        return jb_fail(err, JB_E_UNSUPPORTED, "from S6 up a program may have at most %d MiB",
                       JB_VM_IMAGE_MAX_MIB);
    uint64_t step = STEP_MIB * JB_MIB;
    uint64_t more = image_bytes + copied_bytes(admitted);
    machine->tee = confidential->expect.kind;
    machine->ram_bytes += (more + step - 1) / step * step;
    machine->ram_bytes += jb_machine_is_encrypted(machine) ? HARDWARE_MIB * JB_MIB : 0;
    if (confidential->ram_bytes && confidential->ram_bytes < machine->ram_bytes)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "this run needs a guest of %" PRIu64 " MiB, and the host file's "
                       "confidential.memory_mib is %" PRIu64 ": lower --memory",
                       machine->ram_bytes / JB_MIB, confidential->ram_bytes / JB_MIB);
    machine->ram_bytes = jb_max(machine->ram_bytes, confidential->ram_bytes);
    return JB_OK;
}

jb_status jb_confidential_equip(jb_arena *arena, const jb_confidential *confidential,
                                jb_guest *guest, jb_guest_recipe *recipe, jb_error *err)
{
    static const struct {
        const char *qemu;
        const char *modules[6];
    } needs[] = {
        [JB_TEE_SEV_SNP] = { "9.1",
                             { "virtio_pci", "virtio_console", "fuse", "configfs", "sev-guest" } },
        [JB_TEE_TDX] = { "10.1",
                         { "virtio_pci", "virtio_console", "fuse", "configfs", "tdx-guest" } },
    };
    if (!jb_machine_is_encrypted(&guest->machine))
        return JB_OK;
    jb_tee_kind kind = guest->machine.tee;
    const char *version = guest->runtime + strcspn(guest->runtime, "0123456789");
    if (strverscmp(version, needs[kind].qemu) < 0)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "%s needs QEMU %s or later, and this is %.*s: name another in the host "
                       "file's vm.monitor",
                       jb_tee_kind_words[kind], needs[kind].qemu, (int)strcspn(version, "+"),
                       version);
    jb_links_add(arena, &guest->tools, (jb_link){ JB_VM_GUEST_FIRMWARE, confidential->firmware });
    jb_strings_add_all(arena, &guest->nodes, &confidential->nodes);
    /* The firmware starts only a bzImage. */
    *recipe = (jb_guest_recipe){ .modules = needs[kind].modules };
    return JB_OK;
}

/* What hardware would measure. An emulator's words for the kernel differ from run to run, and are
 * left out. */
static jb_id software_measurement(const jb_guest_ids *ids, const char *line)
{
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    jb_hash_prefixed(&hasher, jb_str("joulebox.software-measurement/1"));
    jb_hash_prefixed(&hasher, jb_str(jb_id_format(ids->kernel).text));
    jb_hash_prefixed(&hasher, jb_str(jb_id_format(ids->initrd).text));
    jb_hash_prefixed(&hasher, jb_str(line));
    return jb_id_finish(&hasher);
}

static jb_status name_firmware(jb_arena *arena, const char *path, jb_json *tee, jb_error *err)
{
    jb_id id;
    JB_AUTO(jb_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return jb_fail_errno(err, "the firmware %.300s cannot be opened", path);
    JB_TRY_IN(jb_fd_id(fd, &id, err), err, "the firmware %.300s", path);
    jb_json_put(tee, "firmware_id", jb_id_json(arena, id));
    return JB_OK;
}

jb_status jb_confidential_measure(jb_arena *arena, jb_confidential *confidential,
                                  const jb_guest_ids *ids, jb_guest *guest, jb_error *err)
{
    jb_machine *machine = &guest->machine;
    jb_bytes *measurement = &confidential->expect.policy.measurement;
    jb_json *tee = jb_json_put(guest->profile, "tee", jb_json_object(arena));
    const char *line = JB_VM_MEASURED_LINE JB_VM_TSM_PROVIDER;
    if (jb_machine_is_encrypted(machine)) {
        JB_TRY(name_firmware(arena, confidential->firmware, tee, err));
    } else {
        jb_id *id = jb_arena_raw(arena, sizeof *id);
        JB_TRY(jb_arena_check(arena, err));
        line = JB_VM_MEASURED_LINE JB_VM_SOFTWARE_PROVIDER;
        machine->measurement = *id = software_measurement(ids, line);
        *measurement = jb_bytes_of(id->bytes, sizeof id->bytes);
    }
    jb_json_put(tee, "kind", jb_json_text(arena, jb_tee_kind_names[machine->tee]));
    jb_json_put(tee, "kernel_line", jb_json_text(arena, line));
    jb_json_put(tee, "measurement_hex", jb_json_hex(arena, *measurement));
    /* Copies of a saved guest would share its secrets, and hardware measures only a fresh one. */
    guest->savable = false;
    return jb_arena_check(arena, err);
}
