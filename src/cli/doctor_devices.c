/* Each class of accelerator, tried with a unit that holds one and does nothing with it. */
#include "cli/doctor_trial.h"

static jb_finding check(jb_doctor *doctor, jb_device_class class)
{
    jb_error err;
    jb_run run;
    /* For long enough that a sensor which takes ten values a second is believed. */
    jb_doctor_trial wanted = { .script = "PATH=/usr/bin:/bin sleep 0.25", .devices = 1U << class };
    if (jb_doctor_expect(doctor->arena, wanted, JB_NO_BREACH, &run, &err) != JB_OK)
        return jb_finding_of(doctor->arena, JB_CHECK_ABSENT, &err);
    const jb_reading *reading = &run.reading;
    size_t last = reading->count - 1;
    jb_provenance provenance = reading->energy[last].provenance;
    return (jb_finding){
        provenance == JB_HW_SHUNT ? JB_CHECK_WORKS : JB_CHECK_LIMITED,
        jb_arena_format(doctor->arena, "%s, %s: %s", reading->identity[last].model,
                        reading->identity[last].driver, reading->method[last]),
        .method = jb_provenance_names[provenance],
    };
}

#define CHECK(name, class)                        \
    jb_finding jb_check_##name(jb_doctor *doctor) \
    {                                             \
        return check(doctor, class);              \
    }

CHECK(gpu, JB_GPU)
CHECK(npu, JB_NPU)
CHECK(tpu, JB_TPU)
CHECK(lpu, JB_LPU)
CHECK(photonic, JB_PHOTONIC)
CHECK(quantum, JB_QUANTUM)
