/* What the Supervisor tells joulebox-vm and the agent, and what it hears back.
 *
 * It shares one file in the jail's scratch with joulebox-vm, whose only argument names it. The file
 * has a jb_vm_exchange, the agent's order, and then the denials and misses that the agent reported.
 * By the time it is read again a guest may have taken the monitor over. So the monitor says that
 * the unit has started by unlinking the file, which nobody can take back. */
#pragma once

#include <sys/ioctl.h>
#include <sys/resource.h>
#include <termios.h>

#include "core/grants.h"
#include "engine/microvm/driver.h"

#define JB_VM_PROGRAM "joulebox-vm"

enum {
    JB_VM_PROTOCOL = 1,
    JB_VM_ORDER_MAX_MIB = 64,
    JB_VM_MESSAGE_MAX_BYTES = 16384, /* from the agent */
    JB_VM_DENIALS_MAX = 100,
    JB_VM_MISSES_MAX_MIB = 8,
    JB_VM_PORTS_MAX = 256,
    JB_VM_TEXT_BYTES = 512,
    /* What the agent copies into the guest from S6 up: the image, and inputs in all. */
    JB_VM_IMAGE_MAX_MIB = 1024,
    JB_VM_COPIES_MAX_MIB = 256,
    JB_VM_COPIES_MAX = 256,
};

/* The descriptors of the parcel that a warm guest's monitor gets: the streams, and the terminal. */
enum { JB_VM_CLAIM_TERMINAL = 3, JB_VM_CLAIM_FDS };

/* One of the jail's places. Its path and text are among the order's strings. */
typedef struct {
    uint32_t kind, type, modes, sifted, outer;
} jb_order_place;

/* The agent's order starts with this. The places follow, and then terminated strings: the grants in
 * their canonical form, the unit descriptor (empty below S6), the program, the working directory,
 * the arguments, the variables, the two lists of the exec policy, the nodes of assigned devices,
 * and two for each place. */
typedef struct {
    uint32_t protocol;
    uint32_t uid, gid;
    uint32_t argument_count, variable_count, own_count, named_count, node_count, place_count;
    bool egress, explained, scratch_cwd;
    bool ahead; /* only build the jail: the order of the run that claims this guest will follow */
    struct termios modes; /* of the terminal, if there is one */
} jb_order_head;

typedef enum { JB_VIA_NOTHING, JB_VIA_PIPE, JB_VIA_TERMINAL, JB_VIA_STDOUT } jb_stream_via;

/* JB_SAY_SETTING: what only the monitor knows, at the last moment. */
typedef struct {
    uint8_t seed[64];
    struct timespec now;
    struct rlimit files;
    mode_t umask;
    jb_stream_via streams[3];
    bool terminal, foreground;
    struct winsize size;
} jb_guest_setting;

/* JB_SAY_MISS: a jb_miss of a run that is explained. Its path follows. An empty message says that
 * there were too many. */
typedef struct {
    uint8_t kind, modes, of_link, private, shown;
} jb_guest_miss;

typedef enum {
    JB_END_BY_ITSELF,
    JB_END_OUT_OF_MEMORY,
    JB_END_TAMPER,
    JB_END_CUT_SHORT, /* from S6 up: the host signalled the unit, or closed its output */
} jb_end_cause;

/* JB_SAY_ENDED. No process of the unit is left. */
typedef struct {
    int32_t wait_status;
    uint32_t cause;
    uint32_t key_raised; /* the last key that was typed raised a signal */
    uint32_t unused;
    uint64_t peak_memory_bytes;
    uint64_t written_bytes[3]; /* on the lanes of stdout, stderr and the terminal */
    jb_id output_ids[2];       /* from S6 up */
} jb_guest_end;

/* JB_SAY_STILL. The unit is frozen, each file request has had its answer, and the agent sends
 * nothing more of its output. */
typedef struct {
    uint32_t ticket;
    uint32_t reads_input; /* stdin has not ended */
    jb_guest_end so_far;
} jb_guest_still;

enum { JB_VM_FENCE_BYTES = 16 }; /* of JB_SAY_WAKE */

static inline jb_breach jb_guest_breach(const jb_guest_end *end)
{
    return end->cause == JB_END_TAMPER          ? JB_BREACH_TAMPER
           : end->cause == JB_END_OUT_OF_MEMORY ? JB_BREACH_MEMORY
           : end->cause == JB_END_CUT_SHORT     ? JB_BREACH_CANCELLED
                                                : JB_NO_BREACH;
}

typedef struct {
    uint32_t ended; /* as `end` says; or else `text` says why not, unless the monitor was killed */
    jb_guest_end end;
    uint32_t answered; /* the agent did, at the start */
    uint32_t denial_count, miss_count, misses_overflowed;
    uint8_t client_fates[JB_VM_PORTS_MAX]; /* see net.h */
    char text[JB_VM_TEXT_BYTES];
} jb_vm_report;

typedef struct {
    uint32_t protocol;
    jb_machine machine;
    bool awaits_claim;   /* see claim.h */
    struct rlimit files; /* the Supervisor's, which the monitor of a warm guest has not inherited */
    mode_t umask;
    uint32_t patience_s;  /* with a guest that says nothing */
    uint32_t port_count;  /* the published ports come first after this struct */
    uint32_t path_bytes;  /* then two terminated strings: a work folder, and the program */
    uint32_t order_bytes; /* and then the agent's order */
    struct {
        bool known; /* false for a file that only the jail has */
        uint64_t device, inode;
        struct timespec changed;
    } image;
    jb_vm_report report;
} jb_vm_exchange;
