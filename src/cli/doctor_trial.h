/* The small units that `joulebox doctor` runs. They leave no record. */
#pragma once

#include "cli/doctor.h"

/* The wall time of a trial that names none. */
enum { JB_DOCTOR_BACKSTOP_MS = 5000 };

/* Zero leaves the default. */
typedef struct {
    const char *script;
    uint64_t cpu_time_ms, wall_time_ms, memory_bytes, max_processes, energy_uj, max_iops;
    const jb_tier *tier;
    bool browser;
    unsigned devices;
    uint64_t display_side;
    uint16_t vnc_port;
    const char *program; /* in place of the shell, with `script` as its one argument */
} jb_doctor_trial;

JB_MUST_USE jb_status jb_doctor_try(jb_arena *arena, jb_doctor_trial wanted, jb_run *run,
                                    jb_error *err);

/* Runs a unit that must be terminated for `breach`, or must complete when that is none. */
JB_MUST_USE jb_status jb_doctor_expect(jb_arena *arena, jb_doctor_trial wanted, jb_breach breach,
                                       jb_run *run, jb_error *err);
