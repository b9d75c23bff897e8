/* joulebox fleet, and its subcommands. Each takes the words after its name. */
#pragma once

#include "cli/run_options.h"
#include "flow/fleet/slurm.h"

int jb_command_fleet(jb_arena *arena, char *const *argv);
int jb_command_fleet_run(jb_arena *arena, char *const *argv);
int jb_command_fleet_task(jb_arena *arena, char *const *argv);
int jb_command_fleet_prove(jb_arena *arena, char *const *argv);
int jb_command_fleet_verify(jb_arena *arena, char *const *argv);

extern const jb_syntax jb_fleet_run_syntax;

typedef struct {
    const char *items, *out;
    uint64_t jobs; /* or zero */
    bool on_slurm, json, help;
    jb_slurm_spec slurm;
    jb_run_options run;
} jb_fleet_options;

JB_MUST_USE jb_status jb_fleet_options_read(jb_arena *arena, char *const *argv,
                                            jb_fleet_options *out, jb_error *err);

/* "12 items, all completed, 3.1 J (estimated), root b3:…" */
const char *jb_fleet_summary(jb_arena *arena, const jb_fleet *fleet);
