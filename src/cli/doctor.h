/* The checks that `joulebox doctor` makes. Each tries the thing that it reports on. */
#pragma once

#include "supervisor/run.h"

typedef enum {
    JB_CHECK_FAILED, /* `run` would not work */
    JB_CHECK_WORKS,
    JB_CHECK_LIMITED, /* it works, at the cost that the detail names */
    JB_CHECK_ABSENT,  /* only the runs that need it are refused */
    JB_CHECK_UNTRIED, /* it rests on a check that failed */
} jb_check_status;

typedef struct {
    jb_check_status status;
    const char *detail;
    const char *method, *remedy; /* or NULL */
} jb_finding;

/* What one check leaves for the later ones. */
typedef struct {
    jb_arena *arena;
    bool jail_works;
    jb_reading reading; /* of the unit that showed it */
} jb_doctor;

/* doctor_host.c */

jb_finding jb_check_state(jb_doctor *doctor);
jb_finding jb_check_landlock(jb_doctor *doctor);
jb_finding jb_check_names(jb_doctor *doctor);
jb_finding jb_check_injector(jb_doctor *doctor);

/* doctor_services.c */

jb_finding jb_check_kv(jb_doctor *doctor);
jb_finding jb_check_inference(jb_doctor *doctor);

/* doctor_wasm.c */

jb_finding jb_check_wasm(jb_doctor *doctor);

/* doctor_images.c */

jb_finding jb_check_environments(jb_doctor *doctor);

/* doctor_tiers.c. From S3 up they need the first to have worked. */

jb_finding jb_check_jail(jb_doctor *doctor);
jb_finding jb_check_plain(jb_doctor *doctor);
jb_finding jb_check_bare(jb_doctor *doctor);
jb_finding jb_check_partition(jb_doctor *doctor);
jb_finding jb_check_unikernel(jb_doctor *doctor);
jb_finding jb_check_guest(jb_doctor *doctor);
jb_finding jb_check_confidential(jb_doctor *doctor);
jb_finding jb_check_sovereign(jb_doctor *doctor);

/* doctor_limits.c */

jb_finding jb_check_throttle(jb_doctor *doctor);
jb_finding jb_check_cpu_time(jb_doctor *doctor);
jb_finding jb_check_wall_time(jb_doctor *doctor);
jb_finding jb_check_memory(jb_doctor *doctor);
jb_finding jb_check_processes(jb_doctor *doctor);
jb_finding jb_check_energy(jb_doctor *doctor);

/* doctor_display.c */

jb_finding jb_check_browser(jb_doctor *doctor);
jb_finding jb_check_display(jb_doctor *doctor);
jb_finding jb_check_vnc(jb_doctor *doctor);

/* doctor_energy.c */

jb_finding jb_check_meter(jb_doctor *doctor);
jb_finding jb_check_calibration(jb_doctor *doctor);

/* doctor_devices.c */

jb_finding jb_check_gpu(jb_doctor *doctor);
jb_finding jb_check_npu(jb_doctor *doctor);
jb_finding jb_check_tpu(jb_doctor *doctor);
jb_finding jb_check_lpu(jb_doctor *doctor);
jb_finding jb_check_photonic(jb_doctor *doctor);
jb_finding jb_check_quantum(jb_doctor *doctor);

/* A finding that repeats an error, whose text has its own remedy. */
static inline jb_finding jb_finding_of(jb_arena *arena, jb_check_status status, const jb_error *err)
{
    return (jb_finding){ status, .detail = jb_arena_text(arena, jb_str(err->text)) };
}
