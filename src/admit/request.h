/* What a front end asks to have run. All that it points to lives in one arena. */
#pragma once

#include "admit/given.h"
#include "core/grants.h"
#include "core/receipt.h"
#include "core/unit.h"
#include "host/image_tree.h"
#include "host/resolve.h"

/* Where a display is exported, and who tells the user its password. */
typedef struct {
    uint16_t port;
    JB_PRINTF(1) void (*tell)(const char *format, ...);
    bool on_stderr;
} jb_vnc_request;

typedef struct {
    jb_grants grants;
    bool grants_program; /* the grants began as the defaults, which include reading PROGRAM */
    jb_strings
        system; /* the read grants that only the defaults gave, which a module goes without */
    bool program_apart; /* the user did not choose PROGRAM, so other grants must cover it */
    jb_links links;     /* the links by which granted paths were named */
    jb_strings spelt;   /* those paths as they were written, up to any wildcard */
    jb_strings argv;
    jb_unit_mounts mounts;
    const char *cwd;       /* resolved; it may lie in one of `mounts` */
    jb_strings env;        /* NAME=VALUE for each variable that is set */
    jb_strings passed;     /* the names of those that are inherited */
    jb_strings inputs;     /* further files and folders to bind into the unit's id, resolved */
    const char *workspace; /* a build's: one more input, without what the grants deny; or NULL */
    jb_strings hidden;     /* further folders that are kept from it, as the state folder is */
    bool explain;          /* find the accesses that the kernel denies, too */
    bool deterministic;    /* a module's arithmetic gives the same bits on every processor */
    bool journalled;       /* it is recorded or replayed (§8), and so deterministic too */
    bool compiles;         /* the Supervisor's own request, to compile the module and not run it */
    bool allow_emulation;  /* a guest may run without KVM */
    bool allow_software_tee;   /* and vouch for its run without the hardware for that */
    bool cold_boot;            /* it may not start from a saved one */
    const jb_image_tree *tree; /* an environment's, in place of the host's system; or NULL */
    const char *draft; /* the one folder in the state folder that the run which unpacks an image is
                          granted, resolved; else NULL */
    const char *parking;    /* a durable run's folder, in which a guest can be parked; or NULL */
    const jb_id *memory_id; /* that of the guest which is parked there and is to go on; or NULL */
    jb_vnc_request vnc;
    jb_given_inputs given;
    const jb_grants *ceiling;                 /* what `grants` were found to be within, or NULL */
    void (*on_compiling)(const char *module); /* unless NULL, hears of a wait for a large one */
    struct jb_store *store; /* whose key will sign; or NULL, and the plan looks for itself */
    bool challenged;
    uint8_t challenge[JB_CHALLENGE_BYTES];
} jb_request;
