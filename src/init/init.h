/* The jail's init. It is a program of its own, without a C library, so that it starts in a few
 * page faults and holds nothing of the Supervisor's memory or environment. It never reads data
 * that the unit wrote. */
#pragma once

#include "init/protocol.h"
#include "init/sys.h"

/* The most that pid_max can be. */
enum { JB_TIDS = 1 << 22 };

typedef struct {
    uint64_t bits[JB_TIDS / 64];
    int highest;
    uint64_t count;
} jb_tids;

/* Where no cgroup counts for us, or execs are held, init traces every task. The kernel then hands
 * it each exit, even that of a child which nobody waits for. A zeroed tracer is ready. */
typedef struct {
    bool bare;   /* there is no PID namespace, so these are all that we know of the unit */
    bool ending; /* a task that stops is killed */
    uint64_t max_tasks;
    uint64_t ended_ns; /* the CPU time of the processes that have ended */
    jb_tids running;
    jb_tids existing; /* also zombies, and tasks that may have gone since we last looked */
    jb_tids forking;
    jb_tids loaded; /* held between an exec and the new program's first instruction */
    int named;      /* the one that was last put to the Supervisor */
    bool awaits_verdict;
    bool named_gone; /* its number may be another task's by now */
} jb_tracer;

/* Returns 0 or -errno. */
int jb_tracer_seize(jb_tracer *tracer, int pid, bool hold_execs);

/* Call it while the task is still a zombie. */
void jb_tracer_note_exit(jb_tracer *tracer, int tid);

/* Lets a task go on from a stop. True when it is a job-control stop, in which the task stays. */
bool jb_tracer_pass_stop(jb_tracer *tracer, int tid, int status);

/* The next held task to put to the Supervisor. Zero when there is none, or a verdict is due. */
int jb_tracer_next_loaded(jb_tracer *tracer);
void jb_tracer_take_verdict(jb_tracer *tracer, bool runs);

/* Whether a task is init's tracee or child. Its number then stays its own until init reaps it. */
bool jb_tracer_holds(int tid);

/* The lowest traced process above `pid`, or zero. */
int jb_tracer_next_process(const jb_tracer *tracer, int pid);

/* Decides on the call at which the filter has stopped a task. False when that is a fork. */
bool jb_tracer_settle_target(const jb_tracer *tracer, int tid);

/* Kills each traced process, and from now on each new one. */
void jb_tracer_kill_all(jb_tracer *tracer);

void jb_tracer_interrupt_all(const jb_tracer *tracer);
uint64_t jb_tracer_cpu_us(const jb_tracer *tracer);

typedef struct {
    jb_init_start start;
    struct {
        int parent, own;
    } groups[JB_GROUPS_MAX];
    char **argv, **envp;
    int first; /* the unit's first process, and its process group */
    int first_status;
    bool first_stopped, first_ended;
    jb_tracer tracer;
} jb_init;

_Noreturn void jb_init_main(long *stack);

/* Sends news, with `fd` unless that is negative. */
bool jb_init_tell(jb_init_news news, int fd);

/* Waits for a message, and returns its length, zero or -errno. `fds` has room for `fd_count`. */
int jb_init_receive(void *bytes, size_t size, void *fds, size_t fd_count);

typedef struct {
    uint64_t filled;
    jb_init_command command;
} jb_init_parcel;

/* `fds` has those that are filled, which it closes. */
bool jb_init_take_command(jb_init *init, const jb_init_parcel *parcel, const int *fds);

/* Forks the first process, which confines itself and executes the program. False, after news of
 * the failure, when there is no such process. */
bool jb_init_spawn(jb_init *init);

/* A process that waits for throttled I/O cannot die until that is done, which could take days. */
void jb_init_lift_throttle(const jb_init *init);

/* Leaves this process with the capabilities in `mask`. Returns 0 or -errno. */
int jb_init_keep_capabilities(uint32_t mask);
