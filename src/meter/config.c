#include "meter/config.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/number.h"
#include "base/text.h"
#include "codec/json_setting.h"
#include "codec/json_shape.h"
#include "host/fd.h"
#include "host/file.h"

enum { MOST_BYTES = 1 << 20, MOST_PERIOD_MS = 60000, MOST_WATTS = 1000000, MOST_NAMES = 64 };

static bool is_channel(const char *name)
{
    const char *number = jb_starts_with(name, "energy")  ? name + strlen("energy")
                         : jb_starts_with(name, "power") ? name + strlen("power")
                                                         : "";
    const char *rest = number + strspn(number, "0123456789");
    return rest > number &&
           (strcmp(rest, "_input") == 0 || (name[0] == 'p' && strcmp(rest, "_average") == 0));
}

static jb_status read_hwmon(const jb_json *object, jb_cpu_config *cpu, jb_error *err)
{
    enum { CHIP, CHANNEL, PERIOD, MEMBERS };
    static const char *const names[] = { "name", "channel", "period_ms" };
    const jb_json *found[MEMBERS];
    JB_TRY(jb_json_members(object, names, MEMBERS, PERIOD, found, err));
    JB_TRY(jb_json_read_text(found[CHIP], &cpu->chip, err));
    JB_TRY(jb_json_read_text(found[CHANNEL], &cpu->channel, err));
    if (!is_channel(cpu->channel))
        return jb_json_refuse(found[CHANNEL], err,
                              "must be energyN_input, powerN_input or powerN_average");
    if (cpu->sensor && strcmp(cpu->sensor, "hwmon") != 0)
        return jb_json_refuse(object, err, "contradicts the sensor \"%s\"", cpu->sensor);
    cpu->sensor = "hwmon";
    return jb_setting_positive(found[PERIOD], MOST_PERIOD_MS, 1000, &cpu->period_us, err);
}

static jb_status read_cpu(const jb_json *object, jb_cpu_config *cpu, jb_error *err)
{
    enum { RESERVED, SENSOR, HWMON, WATTS, MEMBERS };
    static const char *const names[] = { "reserved", "sensor", "hwmon", "max_watts" };
    static const char *const sensors[] = { "powercap", "perf", "hwmon", "none" };
    const jb_json *found[MEMBERS];
    JB_TRY(jb_json_members(object, names, MEMBERS, 0, found, err));
    if (found[RESERVED]) {
        JB_TRY(jb_json_expect(found[RESERVED], JB_JSON_BOOL, err));
        cpu->reserved = found[RESERVED]->boolean;
    }
    if (found[SENSOR]) {
        int sensor = 0;
        JB_TRY(jb_json_read_name(found[SENSOR], sensors, JB_COUNT(sensors), &sensor, err));
        cpu->sensor = sensors[sensor];
    }
    if (found[HWMON])
        JB_TRY(read_hwmon(found[HWMON], cpu, err));
    return jb_setting_positive(found[WATTS], MOST_WATTS, 1000, &cpu->greatest_mw, err);
}

/* Names that start with `prefix`, and have no dot. */
static jb_status read_names(jb_arena *arena, const jb_json *list, const char *prefix,
                            jb_strings *out, jb_error *err)
{
    if (!list)
        return JB_OK;
    JB_TRY(jb_json_expect(list, JB_JSON_ARRAY, err));
    JB_JSON_EACH(item, list) {
        const char *name = NULL;
        JB_TRY(jb_json_read_text(item, &name, err));
        if (!jb_starts_with(name, prefix) || !name[strlen(prefix)] || strchr(name, '.') ||
            strstr(name, "//") || jb_ends_with(name, "/"))
            return jb_json_refuse(list, err, "\"%.200s\" is not of the form %sNAME, with no dot",
                                  name, prefix);
        if (out->count == MOST_NAMES)
            return jb_json_refuse(list, err, "has more than %d names", MOST_NAMES);
        jb_strings_add_once(arena, out, name);
    }
    return jb_arena_check(arena, err);
}

static jb_status read_vm(jb_arena *arena, const jb_json *object, jb_vm_config *vm, jb_error *err)
{
    enum { KERNEL, MODULES, MONITOR, CACHE, ACCELERATOR, DRIVERS, NODES, MEMBERS };
    static const char *const names[] = { "kernel",      "modules",        "monitor",     "cache",
                                         "accelerator", "device_modules", "device_nodes" };
    static const char *const accelerators[] = { "kvm", "emulation" };
    const jb_json *found[MEMBERS];
    JB_TRY(jb_json_members(object, names, MEMBERS, 0, found, err));
    JB_TRY(jb_setting_path(found[KERNEL], &vm->kernel, err));
    JB_TRY(jb_setting_path(found[MODULES], &vm->modules, err));
    JB_TRY(jb_setting_path(found[MONITOR], &vm->monitor, err));
    JB_TRY(jb_setting_path(found[CACHE], &vm->cache, err));
    JB_TRY(read_names(arena, found[DRIVERS], "", &vm->device_modules, err));
    JB_TRY(read_names(arena, found[NODES], "/dev/", &vm->device_nodes, err));
    if (vm->modules && !vm->kernel)
        return jb_json_refuse(found[MODULES], err, "needs the \"kernel\" that they belong to");
    int accelerator = 0;
    if (found[ACCELERATOR])
        JB_TRY(jb_json_read_name(found[ACCELERATOR], accelerators, JB_COUNT(accelerators),
                                 &accelerator, err));
    vm->emulated = accelerator == 1;
    return JB_OK;
}

jb_status jb_config_parse(jb_arena *arena, jb_bytes text, jb_config *out, jb_error *err)
{
    enum { FORMAT, SYSFS, CPU, DEVICES, INFERENCE, VM, LOCALITY, CONFIDENTIAL, MEMBERS };
    static const char *const names[] = { "format",    "sysfs", "cpu",      "devices",
                                         "inference", "vm",    "locality", "confidential" };
    const jb_json *found[MEMBERS];
    jb_json *root = NULL;
    JB_TRY(jb_json_parse_written(arena, text, &root, err));
    JB_TRY(jb_json_expect(root, JB_JSON_OBJECT, err));
    JB_TRY(jb_json_expect_format(root, JB_CONFIG_FORMAT, err));
    JB_TRY(jb_json_members(root, names, MEMBERS, 1, found, err));
    jb_config config = { .devices = found[DEVICES],
                         .inference = found[INFERENCE],
                         .locality = found[LOCALITY],
                         .confidential = found[CONFIDENTIAL] };
    JB_TRY(jb_setting_path(found[SYSFS], &config.sysfs, err));
    if (found[VM])
        JB_TRY(read_vm(arena, found[VM], &config.vm, err));
    if (found[CPU])
        JB_TRY(read_cpu(found[CPU], &config.cpu, err));
    *out = config;
    return JB_OK;
}

/* In a user namespace of their own, anybody's files are uid 0's. The kernel's are then not. */
bool jb_is_operators(const struct stat *file)
{
    struct stat kernels;
    return file->st_uid == 0 && !(file->st_mode & (S_IWGRP | S_IWOTH)) &&
           stat("/proc", &kernels) == 0 && kernels.st_uid == 0;
}

static jb_status read_file(jb_arena *arena, int fd, jb_config *config, jb_error *err)
{
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return jb_fail_errno(err, "cannot be opened");
    if (!S_ISREG(info.st_mode))
        return jb_fail(err, JB_E_MALFORMED, "is not a file");
    jb_bytes text;
    JB_TRY(jb_fd_read(arena, fd, MOST_BYTES, &text, err));
    JB_TRY(jb_config_parse(arena, text, config, err));
    config->by_root = jb_is_operators(&info);
    return JB_OK;
}

jb_status jb_config_load(jb_arena *arena, const jb_config **out, jb_error *err)
{
    jb_config *config = jb_arena_array(arena, 1, sizeof *config);
    JB_TRY(jb_arena_check(arena, err));
    const char *chosen = getenv("JOULEBOX_CONFIG");
    bool is_chosen = chosen && *chosen;
    const char *path = is_chosen ? chosen : JB_CONFIG_PATH;
    JB_AUTO(jb_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd >= 0 || is_chosen || errno != ENOENT) {
        JB_TRY_IN(read_file(arena, fd, config, err), err, "%s%.300s",
                  is_chosen ? "JOULEBOX_CONFIG: " : "", path);
        config->path = jb_text_printable_in(arena, path);
    }
    *out = config;
    return jb_arena_check(arena, err);
}
