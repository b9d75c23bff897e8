/* What passes between the Supervisor and the jail's PID 1.
 *
 * Init starts as `init PROGRAM ARG0 ARG...` with the unit's environment, folder and streams. Both
 * ends come from one build, and the unit holds neither. The socket is also the lifeline: when it
 * closes, init ends the unit, removes the cgroups and exits. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

enum { JB_INIT_CONTROL_FD = 3, JB_INIT_RULESET_FD, JB_INIT_TERMINAL_FD, JB_INIT_FDS };
enum { JB_FILTER_MAX = 256, JB_GROUPS_MAX = 6, JB_GROUP_NAME_SIZE = 48 };
enum { JB_DISKS_MAX = 16, JB_DEVICE_SIZE = 16, JB_CPUS_MAX = 1024 };

#define JB_V1_READ_BPS "blkio.throttle.read_bps_device"
#define JB_V1_READ_IOPS "blkio.throttle.read_iops_device"
#define JB_V1_WRITE_BPS "blkio.throttle.write_bps_device"
#define JB_V1_WRITE_IOPS "blkio.throttle.write_iops_device"

typedef enum {
    JB_BOUNDARY_JAIL, /* namespaces, Landlock and the filter; init is PID 1 */
    JB_BOUNDARY_BARE, /* Landlock and the filter; init holds the tree as its tracer and subreaper */
    JB_BOUNDARY_NONE, /* the same, but the filter only serves the limits and refuses exec */
} jb_boundary_kind;

typedef struct {
    uint16_t count;
    struct sock_filter code[JB_FILTER_MAX];
} jb_filter;

/* The disks that one of the cgroups throttles. */
typedef struct {
    uint32_t group, disk_count;
    char disks[JB_DISKS_MAX][JB_DEVICE_SIZE];
} jb_init_throttle;

/* The Supervisor's first message. With it come two descriptors for each cgroup: its parent, then
 * the group itself. Last comes the lock on the core, if any, which init only has to keep. */
typedef struct {
    jb_boundary_kind boundary;
    uint64_t image_device, image_inode;
    int64_t image_changed_s, image_changed_ns;
    uint64_t rlimit_tasks; /* unless zero, RLIMIT_NPROC holds the unit to this many */
    uint64_t traced_tasks; /* unless zero, init does */
    bool trace;            /* trace every task, which also counts their CPU time */
    bool hold_execs; /* and keep each from running a program that the Supervisor has not seen */
    bool terminal;
    bool early;   /* init may run before the tree is finished, and must await JB_ORDER_ENTER */
    bool unified; /* the first group is in the v2 hierarchy */
    uint32_t group_count;
    char group_name[JB_GROUP_NAME_SIZE];
    bool partitioned; /* the unit gets `cpus`, and a fixed I/O priority */
    uint64_t cpus[JB_CPUS_MAX / 64];
    jb_init_throttle throttle;
    jb_filter filter;
} jb_init_start;

/* In a jail that was built ahead, this comes before that, as a parcel (host/parcel.h). Its places
 * are the three streams, the terminal, and a file with init's arguments and environment. */
enum { JB_COMMAND_TERMINAL = 3, JB_COMMAND_WORDS, JB_COMMAND_FDS };
typedef struct {
    struct rlimit files;
    uint64_t bytes; /* of that file */
    uint32_t argument_count, variable_count;
    uint32_t umask;
} jb_init_command;

typedef enum {
    JB_ORDER_ENTER,      /* before all, if `early`: the root is changed, and here is the folder */
    JB_ORDER_GO,         /* the next, and only then: run the program, in the foreground if `a` */
    JB_ORDER_SIGNAL,     /* send signal `a` to the unit's process group */
    JB_ORDER_FOREGROUND, /* give that group the terminal */
    JB_ORDER_HOLD,       /* stop every traced task, until the next order */
    JB_ORDER_SAMPLE,     /* answered with the CPU time so far */
    JB_ORDER_COMPARE,    /* answered with whether processes `a` and `b` share their memory */
    JB_ORDER_VERDICT,    /* on the last JB_NEWS_LOADED: it runs if `a`, and is otherwise killed */
    JB_ORDER_SOCKET,     /* answered with a TCP socket of family `a`, or with an errno */
    JB_ORDER_NEXT,       /* answered with the lowest traced process above `a`, or zero */
    JB_ORDER_END,
} jb_order_kind;

typedef struct {
    jb_order_kind kind;
    int a, b;
} jb_init_order;

/* The last steps before the unit's program, any of which may fail. */
typedef enum {
    JB_STEP_ENTER,
    JB_STEP_FORK,
    JB_STEP_TRACE,
    JB_STEP_CGROUP,
    JB_STEP_CGROUP_NAMESPACE,
    JB_STEP_TERMINAL,
    JB_STEP_RLIMITS,
    JB_STEP_PARTITION,
    JB_STEP_PRIVILEGES,
    JB_STEP_LANDLOCK,
    JB_STEP_IMAGE,
    JB_STEP_SECCOMP,
    JB_STEP_EXEC,
} jb_init_step;

typedef enum {
    JB_NEWS_READY,    /* init runs, in memory of its own */
    JB_NEWS_LISTENER, /* the filter's listener comes with it */
    JB_NEWS_FAILED,   /* `step` failed with errno `value`, so the program never ran */
    JB_NEWS_STOPPED,  /* signal `value` stopped the first process */
    JB_NEWS_LOADED,   /* process `value` is held after an exec; no other is named before the verdict
                       */
    JB_NEWS_ANSWER,
    JB_NEWS_ENDED, /* no process is left; `value` is the first one's wait status */
} jb_news_kind;

typedef struct {
    jb_news_kind kind;
    jb_init_step step;
    int value;
    uint64_t cpu_us;
    uint64_t largest_process_bytes;
} jb_init_news;
