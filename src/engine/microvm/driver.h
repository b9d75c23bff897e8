/* A virtual machine monitor, as joulebox-vm starts it inside the jail. */
#pragma once

#include <sys/types.h>

#include "base/arena.h"
#include "core/id.h"
#include "core/tee.h"
#include "core/terms.h"
#include "engine/microvm/lanes.h"

#define JB_VM_MONITOR JB_VM_FOLDER "/monitor"
#define JB_VM_KERNEL JB_VM_FOLDER "/kernel"
#define JB_VM_INITRD JB_VM_FOLDER "/initrd"
#define JB_VM_SAVED JB_VM_FOLDER "/saved"
/* What QEMU needs beside those. */
#define JB_VM_LOADER JB_VM_FOLDER "/loader"
#define JB_VM_LIBRARIES JB_VM_FOLDER "/lib"
#define JB_VM_MODULES JB_VM_FOLDER "/modules"
#define JB_VM_FIRMWARE JB_VM_FOLDER "/firmware"

enum { JB_VM_TRANSLATIONS_MIB = 128 }; /* the most code that an emulator keeps */

typedef enum { JB_VM_QEMU, JB_VM_FIRECRACKER } jb_vm_kind;

/* Only a driver that has `save` gets the last two. */
typedef enum { JB_VM_BOOTED, JB_VM_TO_SAVE, JB_VM_RESTORED } jb_vm_start;

/* It holds no pointer, since it travels in the order. Its files have fixed names in JB_VM_FOLDER.
 */
typedef struct {
    jb_vm_kind kind;
    uint32_t monitor_major; /* of QEMU's version */
    jb_vm_start start;
    bool emulated;
    bool beside_image; /* the jail has an environment's files in place of the system's */
    bool parks;        /* it can be saved while its unit runs */
    bool wakes;        /* it is restored with one */
    uint64_t saved_at; /* where in JB_VM_SAVED its state begins */
    uint32_t vcpus;
    uint64_t ram_bytes;
    char assigned[JB_DEVICE_CLASSES][sizeof "0000:00:00.0"]; /* a PCI address each, or "" */
    jb_tee_kind tee;                                         /* none below S6 */
    jb_id measurement;                                       /* for the software provider */
} jb_machine;

static inline bool jb_machine_is_encrypted(const jb_machine *machine)
{
    return machine->tee == JB_TEE_SEV_SNP || machine->tee == JB_TEE_TDX;
}

typedef struct {
    pid_t pid;    /* of the monitor, which leads a process group of its own */
    int process;  /* a pidfd */
    int console;  /* what the monitor and the guest's kernel print; untrusted */
    int orders;   /* the driver's own way to the monitor, or a trust domain's to its quote; or -1 */
    bool greeted; /* on `orders` */
    int lanes[JB_LANES]; /* blocking stream sockets */
} jb_vm;

typedef struct {
    /* Starts the machine, and returns once the lanes can be written, which may be before the guest
     * reads them. Gives up at `deadline_us` on the steady clock. `work` is an empty folder for its
     * sockets, which no guest sees. Drop `vm` even after a failure. */
    jb_status (*start)(jb_arena *arena, const jb_machine *machine, const char *work,
                       uint64_t deadline_us, jb_vm *vm, jb_error *err);

    /* Writes the state of an idle machine to `file`, or is NULL. JB_E_UNSUPPORTED means that trying
     * again would not help. */
    jb_status (*save)(jb_vm *vm, int file, uint64_t deadline_us, jb_error *err);

    /* Lets a machine run on after that, whether or not it succeeded. */
    jb_status (*go_on)(jb_vm *vm, uint64_t deadline_us, jb_error *err);
} jb_vm_driver;

const jb_vm_driver *jb_vm_driver_of(jb_vm_kind kind);

/* Kills the monitor, waits for it and closes every descriptor. */
void jb_vm_drop(jb_vm *vm);
