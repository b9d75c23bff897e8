/* An accelerator as joulebox-devices knows it, and the places where it looks for one. */
#pragma once

#include <sys/types.h>

#include "base/append.h"
#include "device/account.h"
#include "device/portion.h"
#include "device/settings.h"
#include "device/view.h"

typedef struct jb_device jb_device;

/* All that one run may be given: a board, or one instance of a partitioned board. */
struct jb_device {
    const char *model, *driver;
    jb_strings nodes;     /* the first belongs to no other device, and names its lock */
    const char *pci;      /* its address, where no node leads to it in sysfs; or NULL */
    bool stand_in;        /* something on the way to it is not the kernel's or root's */
    const char *shared;   /* why it can never be reserved, or NULL */
    uint32_t part, whole; /* how much of what its sensor covers it is; both zero for all */
    jb_device_sensor sensor;

    /* False when the read fails. */
    bool (*sample)(const jb_device *device, jb_device_sensor_kind kind, uint64_t *raw);
    /* Lists the processes on it. False, or NULL, when that cannot be known. */
    bool (*list)(const jb_device *device, jb_users *out);
    /* What its driver needs to see beyond the nodes. May be NULL. */
    void (*show)(const jb_device *device, jb_view *view);
    void *state;
};

typedef struct {
    jb_arena *arena;
    const jb_config *config;
    jb_device_settings settings;
    jb_device_class class;
    bool assigning; /* it goes to a guest, whole */
    pid_t server;   /* a model server, whose device the run must get; or zero */
    jb_device *devices;
    size_t count;
} jb_finder;

static inline void jb_finder_add(jb_finder *finder, jb_device device)
{
    JB_APPEND(finder->arena, finder->devices, finder->count, device);
}

/* Each adds what it finds. JB_E_NOT_FOUND means that the host has no such device, and any other
 * failure that it has one which cannot be used. */
JB_MUST_USE jb_status jb_find_declared(jb_finder *finder, jb_error *err);
JB_MUST_USE jb_status jb_find_nvml(jb_finder *finder, jb_error *err);
JB_MUST_USE jb_status jb_find_rocm(jb_finder *finder, jb_error *err);
JB_MUST_USE jb_status jb_find_level_zero(jb_finder *finder, jb_error *err);
JB_MUST_USE jb_status jb_find_npu(jb_finder *finder, jb_error *err);

/* Completes a declared device that is to be assigned, or refuses it with the remedy. */
JB_MUST_USE jb_status jb_device_assign(const jb_finder *finder, const char *address,
                                       jb_device *device, jb_error *err);
