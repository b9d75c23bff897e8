/* Spreads a fleet's unfinished items over a Slurm cluster, in rounds.
 *
 * A round is one job array and one folder of the same name, on a file system that the nodes share.
 * Task T reads T.items and appends to T.done, both of numbered lines. Whatever a round leaves
 * unfinished, for any reason, goes into the next. The folder is made before the array is submitted,
 * so a coordinator that was killed finds its array again. */
#pragma once

#include "flow/fleet/book.h"

#define JB_FLEET_TASK_COMMAND "task"

typedef struct {
    uint64_t at_once;     /* the most tasks that run together, or zero */
    uint64_t batch;       /* items for each task, or zero */
    jb_strings sbatch;    /* further options */
    const char *nodes;    /* the folder in which each node has its state folder, or NULL */
    jb_strings run_words; /* the options of `run`, "--" and the command, for each task to read */
} jb_slurm_spec;

/* Waits for the arrays of earlier commands, and takes their results. */
JB_MUST_USE jb_status jb_slurm_adopt(jb_book *book, jb_error *err);

/* Fails unless every item was finished. An interruption cancels the array. */
JB_MUST_USE jb_status jb_slurm_run(jb_book *book, const jb_slurm_spec *spec, jb_error *err);

/* What follows "fleet task" on a node's command line, before the run words. */
enum {
    JB_TASK_FLEET, /* the fleet's folder */
    JB_TASK_ROUND,
    JB_TASK_TERMS_ID,
    JB_TASK_SALT,
    JB_TASK_STATE, /* the coordinator's state folder */
    JB_TASK_NODES,
    JB_TASK_WORDS,
};

/* Gives this process the node's own state folder. It comes before the run words are read. */
JB_MUST_USE jb_status jb_task_settle(jb_arena *arena, char *const words[JB_TASK_WORDS],
                                     jb_error *err);

/* Runs the items of the task that Slurm's variables name. */
JB_MUST_USE jb_status jb_task_run(jb_arena *arena, char *const words[JB_TASK_WORDS],
                                  jb_request *request, int cancel_fd, jb_error *err);
