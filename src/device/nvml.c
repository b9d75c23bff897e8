/* NVIDIA's GPUs, through NVML. */
#include "device/nvml.h"

#include <unistd.h>

#include "base/path.h"
#include "base/text.h"
#include "device/library.h"
#include "device/survey.h"
#include "host/clock.h"
#include "host/file.h"
#include "meter/sysfs.h"

#define PROC "/proc/driver/nvidia"

enum { NVIDIA_MAJOR = 195, PERIOD_US = 100000, ASSUMED_MW = 700000, LOAD_WINDOW_US = 1000000 };

#define AT(member) offsetof(jb_nvml, member)
static const jb_symbol symbols[] = {
    { "nvmlInit_v2", AT(init), true },
    { "nvmlErrorString", AT(error_text), true },
    { "nvmlSystemGetDriverVersion", AT(driver_version), true },
    { "nvmlDeviceGetCount_v2", AT(count), true },
    { "nvmlDeviceGetHandleByIndex_v2", AT(device), true },
    { "nvmlDeviceGetName", AT(name), true },
    { "nvmlDeviceGetMinorNumber", AT(minor_number), true },
    { "nvmlDeviceGetPciInfo_v3", AT(pci), true },
    { "nvmlDeviceGetTotalEnergyConsumption", AT(energy_mj), true },
    { "nvmlDeviceGetPowerUsage", AT(power_mw), true },
    { "nvmlDeviceGetEnforcedPowerLimit", AT(limit_mw), true },
    { "nvmlDeviceGetComputeRunningProcesses_v3 nvmlDeviceGetComputeRunningProcesses_v2",
      AT(computing), true },
    { "nvmlDeviceGetGraphicsRunningProcesses_v3 nvmlDeviceGetGraphicsRunningProcesses_v2",
      AT(drawing), true },
    { "nvmlDeviceGetProcessUtilization", AT(loads), true },
    { "nvmlDeviceGetMigMode", AT(mig_mode), true },
    { "nvmlDeviceGetMaxMigDeviceCount", AT(mig_count), true },
    { "nvmlDeviceGetMigDeviceHandleByIndex", AT(mig_device), true },
    { "nvmlDeviceGetGpuInstanceId", AT(gpu_instance), true },
    { "nvmlDeviceGetComputeInstanceId", AT(compute_instance), true },
    { "nvmlDeviceGetAttributes_v2", AT(attributes), true },
};

typedef struct {
    const jb_nvml *nvml;
    jb_nvml_device board, instance; /* the same without MIG */
} gpu;

static bool sample(const jb_device *device, jb_device_sensor_kind kind, uint64_t *raw)
{
    const gpu *it = device->state;
    unsigned long long energy_mj = 0;
    unsigned power_mw = 0;
    if (kind == JB_READS_ENERGY)
        return it->nvml->energy_mj(it->board, &energy_mj) == 0 &&
               !__builtin_mul_overflow(energy_mj, 1000, raw);
    return it->nvml->power_mw(it->board, &power_mw) == 0 &&
           !__builtin_mul_overflow(power_mw, 1000, raw);
}

static void add_loads(const gpu *it, jb_users *out)
{
    jb_nvml_load loads[JB_USERS_MAX];
    unsigned count = JB_USERS_MAX;
    if (it->nvml->loads(it->instance, loads, &count, jb_now_us() - LOAD_WINDOW_US) != 0)
        return;
    for (unsigned i = 0; i < count && i < JB_USERS_MAX; i++)
        if (jb_users_find(out, loads[i].pid) && loads[i].cores <= 100)
            jb_users_add(out, loads[i].pid, loads[i].cores);
}

static bool list(const jb_device *device, jb_users *out)
{
    const gpu *it = device->state;
    for (int drawing = 0; drawing < 2; drawing++) {
        jb_nvml_process found[JB_USERS_MAX];
        unsigned count = JB_USERS_MAX;
        unsigned result =
            (drawing ? it->nvml->drawing : it->nvml->computing)(it->instance, &count, found);
        if (drawing && result == JB_NVML_NOT_SUPPORTED)
            break;
        if (result != 0 || count > JB_USERS_MAX)
            return false;
        for (unsigned i = 0; i < count; i++)
            if (!jb_users_add(out, found[i].pid, 0))
                return false;
    }
    if (out->count > 1)
        add_loads(it, out);
    return true;
}

/* Told that it may, the library tries to give the nodes their owners, and fails. */
static void show_parameters(jb_view *view)
{
    static const char setting[] = "ModifyDeviceFiles: ";
    const char *text = jb_survey_text(view->arena, PROC "/params");
    const char *at = text ? strstr(text, setting) : NULL;
    if (at)
        jb_view_add(view, JB_DEVICE_TEXT, PROC "/params",
                    jb_arena_format(view->arena, "%.*s%s0%s", (int)(at - text), text, setting,
                                    at + strcspn(at, "\n")));
}

static void show(const jb_device *device, jb_view *view)
{
    view->access.thread_names = true;
    show_parameters(view);
    jb_strings boards = jb_sysfs_names(view->arena, PROC "/gpus", "");
    for (size_t i = 0; i < boards.count; i++)
        if (strcmp(boards.items[i], device->pci) != 0)
            jb_view_add(view, JB_DEVICE_HIDDEN,
                        jb_path_join(view->arena, PROC "/gpus", boards.items[i]), NULL);
    /* Unless one of these says that the modules are loaded, the library tries to load them. */
    jb_view_copy(view, "module/nvidia/initstate");
    jb_view_copy(view, "module/nvidia_uvm/initstate");
    jb_view_add(view, JB_DEVICE_TEXT, "/proc/modules",
                "nvidia_uvm 0 0 - Live 0x0\nnvidia 0 0 - Live 0x0\n");
}

static jb_device_sensor sensor_of(jb_arena *arena, const jb_nvml *nvml, jb_nvml_device board)
{
    unsigned long long energy_mj = 0;
    unsigned power_mw = 0;
    unsigned limit_mw = 0;
    unsigned no_power = nvml->power_mw(board, &power_mw);
    bool limited = nvml->limit_mw(board, &limit_mw) == 0 && limit_mw;
    jb_device_sensor sensor = { .period_us = PERIOD_US,
                                .nominal_mw = limited ? limit_mw : ASSUMED_MW };
    if (nvml->energy_mj(board, &energy_mj) == 0) {
        sensor.kind = JB_READS_ENERGY;
        sensor.spare = no_power ? JB_READS_NOTHING : JB_READS_POWER;
        sensor.name = "NVML's energy counter";
    } else if (!no_power) {
        sensor.kind = JB_READS_POWER;
        sensor.name = "NVML's power readings";
    } else {
        sensor.name = jb_arena_format(arena, "NVML gives neither energy nor power (%.50s)",
                                      nvml->error_text(no_power));
        sensor.nominal_mw = limited ? limit_mw : 0;
    }
    return sensor;
}

static void add(jb_finder *finder, jb_device device, gpu state, const char *board_node)
{
    jb_arena *arena = finder->arena;
    char name[JB_NVML_TEXT_BYTES + 1] = "";
    state.nvml->name(state.instance, name, JB_NVML_TEXT_BYTES);
    device.model = jb_arena_text(arena, jb_str(name));
    jb_strings_add(arena, &device.nodes, board_node);
    jb_strings_add(arena, &device.nodes, "/dev/nvidiactl");
    jb_strings_add(arena, &device.nodes, "/dev/nvidia-uvm");
    if (access("/dev/nvidia-uvm-tools", R_OK | W_OK) == 0)
        jb_strings_add(arena, &device.nodes, "/dev/nvidia-uvm-tools");
    gpu *kept = device.state = jb_arena_raw(arena, sizeof *kept);
    if (!kept)
        return;
    *kept = state;
    jb_finder_add(finder, device);
}

static bool add_capability(jb_arena *arena, const char *minors, const char *name, jb_strings *nodes)
{
    uint64_t number = 0;
    if (!minors || !jb_field_number(minors, jb_arena_format(arena, "%s/access", name), &number))
        return false;
    jb_strings_add(arena, nodes,
                   jb_arena_format(arena, "/dev/nvidia-caps/nvidia-cap%u", (unsigned)number));
    return true;
}

/* Power is known only for the whole board, so an instance gets its part of the multiprocessors. */
static void add_instances(jb_finder *finder, jb_device board, gpu state, unsigned minor_number,
                          const char *node)
{
    jb_arena *arena = finder->arena;
    const jb_nvml *nvml = state.nvml;
    const char *minors = jb_survey_text(arena, PROC "-caps/mig-minors");
    size_t first = finder->count;
    unsigned count = 0;
    uint32_t whole = 0;
    nvml->mig_count(state.board, &count);
    for (unsigned i = 0; i < count; i++) {
        unsigned outer = 0;
        unsigned inner = 0;
        jb_nvml_attributes size = { 0 };
        if (nvml->mig_device(state.board, i, &state.instance) != 0 ||
            nvml->gpu_instance(state.instance, &outer) != 0 ||
            nvml->compute_instance(state.instance, &inner) != 0 ||
            nvml->attributes(state.instance, &size) != 0)
            continue;
        whole += size.multiprocessors;
        jb_device device = board;
        device.part = size.multiprocessors;
        device.shared = "MIG instances have one sensor between them";
        const char *name = jb_arena_format(arena, "gpu%u/gi%u", minor_number, outer);
        if (add_capability(arena, minors, jb_arena_format(arena, "%s/ci%u", name, inner),
                           &device.nodes) &&
            add_capability(arena, minors, name, &device.nodes))
            add(finder, device, state, node);
    }
    for (size_t i = first; i < finder->count; i++)
        finder->devices[i].whole = whole;
}

static jb_status add_board(jb_finder *finder, const jb_nvml *nvml, unsigned index, jb_device device,
                           jb_error *err)
{
    jb_arena *arena = finder->arena;
    gpu state = { .nvml = nvml };
    unsigned minor_number = 0;
    jb_nvml_pci pci = { 0 };
    unsigned result = nvml->device(index, &state.board);
    result = result ? result : nvml->minor_number(state.board, &minor_number);
    result = result ? result : nvml->pci(state.board, &pci);
    if (result)
        return jb_fail(err, JB_E_UNSUPPORTED, "NVML cannot use GPU %u (%.100s): see nvidia-smi",
                       index, nvml->error_text(result));
    const char *node = jb_arena_format(arena, "/dev/nvidia%u", minor_number);
    state.instance = state.board;
    device.pci = jb_arena_format(arena, "%04x:%02x:%02x.0", pci.domain, pci.bus, pci.device);
    device.stand_in |= !jb_survey_has_major(node, NVIDIA_MAJOR);
    device.sensor = sensor_of(arena, nvml, state.board);
    if (!device.sensor.nominal_mw)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "%s, nor a limit: declare the GPU and its watts in " JB_CONFIG_PATH,
                       device.sensor.name);
    unsigned mode = 0;
    unsigned pending = 0;
    size_t before = finder->count;
    if (nvml->mig_mode(state.board, &mode, &pending) == 0 && mode == JB_NVML_MIG_ENABLED)
        add_instances(finder, device, state, minor_number, node);
    else
        add(finder, device, state, node);
    if (finder->count == before)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "GPU %u is in MIG mode, and has no instance that this user may have: make "
                       "one with `nvidia-smi mig -cgi PROFILE -C`",
                       index);
    return JB_OK;
}

jb_status jb_find_nvml(jb_finder *finder, jb_error *err)
{
    /* Some hosts mount the driver there, and leave it out of the loader's cache. */
    static const jb_library library = {
        "libnvidia-ml.so.1 /usr/local/nvidia/lib64/libnvidia-ml.so.1",
        symbols,
        JB_COUNT(symbols),
    };
    jb_nvml *nvml = jb_arena_array(finder->arena, 1, sizeof *nvml);
    jb_device device = { .sample = sample, .list = list, .show = show };
    JB_TRY(jb_arena_check(finder->arena, err));
    JB_TRY(jb_library_load(finder, &library, nvml, &device.stand_in, err));
    char version[JB_NVML_TEXT_BYTES + 1] = "";
    unsigned count = 0;
    unsigned result = nvml->init();
    result = result ? result : nvml->driver_version(version, JB_NVML_TEXT_BYTES);
    result = result ? result : nvml->count(&count);
    if (result == JB_NVML_DRIVER_NOT_LOADED || (!result && !count))
        return jb_fail(err, JB_E_NOT_FOUND, "NVML finds no GPU");
    if (result)
        return jb_fail(err, JB_E_UNSUPPORTED, "NVML does not start (%.100s): %s",
                       nvml->error_text(result),
                       result == JB_NVML_NO_PERMISSION ? "join the group that owns /dev/nvidiactl"
                                                       : "see nvidia-smi");
    if (access("/dev/nvidia-uvm", F_OK) < 0)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "CUDA needs /dev/nvidia-uvm, and a unit cannot make it: run "
                       "`nvidia-modprobe -u -c 0` once after each boot");
    device.driver = jb_arena_format(finder->arena, "nvidia/%s", version);
    jb_status status = JB_OK;
    for (unsigned i = 0; i < count; i++) {
        jb_status added = add_board(finder, nvml, i, device, err);
        status = added == JB_OK ? status : added;
    }
    return finder->count ? JB_OK : status;
}
