/* QEMU's microvm machine, with no device but a serial console and the lanes, which are the ports of
 * one virtio-serial controller. */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/number.h"
#include "engine/microvm/monitor.h"
#include "engine/microvm/qemu_confidential.h"
#include "engine/microvm/qemu_state.h"
#include "host/fd.h"

/* QEMU's ends of the lanes, of the console, of QMP or a quote's socket, and of a saved guest. */
enum { CONSOLE = JB_LANES, STATE, SAVED, ENDS };
typedef struct {
    int fds[ENDS];
} far_ends;

static void drop_ends(far_ends *ends)
{
    jb_fds_drop(ends->fds, ENDS);
}

static bool pair_ends(jb_vm *vm, far_ends *ends)
{
    for (int i = 0; i < STATE; i++) {
        int pair[2];
        if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
            return false;
        *(i == CONSOLE ? &vm->console : &vm->lanes[i]) = pair[0];
        ends->fds[i] = pair[1];
    }
    return true;
}

static const char *kernel_line(jb_arena *arena, const jb_machine *machine)
{
    if (jb_machine_is_encrypted(machine))
        return JB_VM_MEASURED_LINE JB_VM_TSM_PROVIDER;
    const char *line =
        machine->tee ? jb_arena_format(arena, JB_VM_MEASURED_LINE JB_VM_SOFTWARE_PROVIDER "%s",
                                       jb_id_format(machine->measurement).text)
                     : JB_VM_KERNEL_LINE " " JB_VM_LANES_VARIABLE "=serial";
    if (!machine->emulated)
        return line;
    /* Left to calibrate its clock, an emulated guest hangs on a busy host. It executes nothing
     * speculatively, so there is nothing to mitigate; and it is slow to clear huge pages and bounce
     * buffers. */
    return jb_arena_format(arena,
                           "%s tsc=reliable tsc_early_khz=%" PRIu64 " mitigations=off "
                           "transparent_hugepage=madvise swiotlb=noforce",
                           line, jb_vm_emulated_khz());
}

static void add_machine(jb_arena *arena, const jb_machine *machine, const far_ends *ends,
                        jb_strings *argv)
{
    if (jb_machine_is_encrypted(machine)) {
        jb_strings_add_words(arena, argv,
                             jb_qemu_confidential_machine(arena, machine->tee, ends->fds[STATE]));
        return;
    }
    jb_strings_add_words(arena, argv, "-M microvm,rtc=on -global virtio-mmio.force-legacy=false");
    /* Emulated, string moves and a fifth level of page tables are slower than what they replace. */
    jb_strings_add_words(arena, argv,
                         machine->emulated
                             ? jb_arena_format(arena,
                                               "-accel tcg,tb-size=%d -cpu max,erms=off,la57=off",
                                               JB_VM_TRANSLATIONS_MIB)
                             : "-accel kvm -cpu host,vmx=off,svm=off");
}

static void add_program(jb_arena *arena, const jb_machine *machine, jb_strings *argv)
{
    /* The jail shows a loader only for a build that is not static. */
    if (access(JB_VM_LOADER, F_OK) == 0)
        jb_strings_add_words(arena, argv,
                             JB_VM_LOADER " --inhibit-cache --library-path " JB_VM_LIBRARIES);
    jb_strings_add_words(arena, argv,
                         JB_VM_MONITOR
                         " -L " JB_VM_FIRMWARE " -nodefaults -no-user-config -display none "
                         "-no-reboot -sandbox "
                         "on,obsolete=deny,elevateprivileges=deny,spawn=deny,resourcecontrol=deny");
    jb_strings_add_words(arena, argv,
                         jb_arena_format(arena, "-smp %" PRIu32 " -m %" PRIu64 "M", machine->vcpus,
                                         machine->ram_bytes / JB_MIB));
}

/* Since version 9 a descriptor of a plain file is deprecated, and before 8.2 it is the only way. */
static bool add_saved(jb_arena *arena, const jb_machine *machine, far_ends *ends, jb_strings *argv)
{
    if (machine->monitor_major >= 9) {
        jb_strings_add_words(arena, argv,
                             jb_arena_format(arena,
                                             "-incoming file:" JB_VM_SAVED ",offset=%" PRIu64,
                                             machine->saved_at));
        return true;
    }
    ends->fds[SAVED] = open(JB_VM_SAVED, O_RDONLY | O_CLOEXEC);
    jb_strings_add_words(arena, argv, jb_arena_format(arena, "-incoming fd:%d", ends->fds[SAVED]));
    return ends->fds[SAVED] >= 0 &&
           lseek(ends->fds[SAVED], (off_t)machine->saved_at, SEEK_SET) >= 0;
}

/* Only a machine that may be saved has QMP. Its state does not say that it was stopped, so a
 * restored one runs without being told to. */
static bool add_start(jb_arena *arena, const jb_machine *machine, jb_vm *vm, far_ends *ends,
                      jb_strings *argv)
{
    if (machine->start != JB_VM_RESTORED) {
        jb_strings_add_words(arena, argv,
                             "-kernel " JB_VM_KERNEL " -initrd " JB_VM_INITRD " -append");
        jb_strings_add(arena, argv, kernel_line(arena, machine));
    } else if (!add_saved(arena, machine, ends, argv)) {
        return false;
    }
    bool has_qmp = machine->start == JB_VM_TO_SAVE || machine->parks;
    if (!has_qmp && machine->tee != JB_TEE_TDX)
        return true;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return false;
    ends->fds[STATE] = pair[0];
    vm->orders = pair[1];
    if (has_qmp)
        jb_strings_add_words(arena, argv,
                             jb_arena_format(arena,
                                             "-chardev socket,id=qmp,fd=%d -mon qmp,mode=control "
                                             "-global migration.store-global-state=off",
                                             pair[0]));
    return true;
}

static void add_streams(jb_arena *arena, const jb_machine *machine, const far_ends *ends,
                        jb_strings *argv)
{
    jb_strings_add_words(arena, argv,
                         jb_arena_format(arena,
                                         "-chardev socket,id=console,fd=%d -serial chardev:console "
                                         "-device %s,max_ports=%d",
                                         ends->fds[CONSOLE],
                                         jb_machine_is_encrypted(machine)
                                             ? JB_QEMU_CONFIDENTIAL_LANES
                                             : "virtio-serial-device",
                                         JB_LANES + 1));
    for (int lane = 0; lane < JB_LANES; lane++) /* port 0 is kept for a console */
        jb_strings_add_words(arena, argv,
                             jb_arena_format(arena,
                                             "-chardev socket,id=lane%d,fd=%d "
                                             "-device virtserialport,chardev=lane%d,nr=%d",
                                             lane, ends->fds[lane], lane, lane + 1));
}

/* VFIO pins the guest's memory, and counts it against the soft limit. */
static void add_assigned(jb_arena *arena, const jb_machine *machine, jb_strings *argv)
{
    size_t before = argv->count;
    for (size_t i = 0; i < JB_DEVICE_CLASSES; i++)
        if (*machine->assigned[i])
            jb_strings_add_words(
                arena, argv,
                jb_arena_format(arena, "-device vfio-pci,host=%s", machine->assigned[i]));
    struct rlimit locked;
    if (argv->count == before || getrlimit(RLIMIT_MEMLOCK, &locked) < 0)
        return;
    jb_strings_add_words(arena, argv, "-M pcie=on");
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ locked.rlim_max, locked.rlim_max });
}

/* A lane's socket holds what is written to it until the guest has opened the port. */
static jb_status start(jb_arena *arena, const jb_machine *machine, const char *work,
                       uint64_t deadline_us, jb_vm *vm, jb_error *err)
{
    (void)work;
    (void)deadline_us;
    static const char *const environment[] = { "QEMU_MODULE_DIR=" JB_VM_MODULES, NULL };
    *vm = jb_vm_none();
    JB_AUTO(drop_ends) far_ends ends;
    memset(&ends, -1, sizeof ends);
    jb_strings argv = { 0 };
    add_program(arena, machine, &argv);
    if (!pair_ends(vm, &ends) || !add_start(arena, machine, vm, &ends, &argv))
        return jb_fail_errno(err, "cannot connect the virtual machine's monitor");
    add_machine(arena, machine, &ends, &argv);
    add_streams(arena, machine, &ends, &argv);
    add_assigned(arena, machine, &argv);
    int kept[ENDS];
    size_t count = 0;
    for (int i = 0; i < ENDS; i++)
        if (ends.fds[i] >= 0)
            kept[count++] = ends.fds[i];
    return jb_vm_spawn(arena, &argv, environment, ends.fds[CONSOLE], kept, count, vm, err);
}

const jb_vm_driver jb_qemu_driver = { .start = start,
                                      .save = jb_qemu_state_save,
                                      .go_on = jb_qemu_state_go_on };
