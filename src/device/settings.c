#include "device/settings.h"

#include "base/number.h"
#include "base/path.h"
#include "codec/json_setting.h"
#include "codec/json_shape.h"

enum { MOST_DEVICES = 256, MOST_NODES = 64, MOST_NAME_BYTES = 128 };
enum { MOST_WATTS = 1000000, MOST_PERIOD_MS = 60000, USUAL_PERIOD_US = 100000 };

static jb_status read_name(const jb_json *value, const char **out, jb_error *err)
{
    JB_TRY(jb_json_read_text(value, out, err));
    if (!**out || strlen(*out) > MOST_NAME_BYTES)
        return jb_json_refuse(value, err, "must have 1 to %d bytes", MOST_NAME_BYTES);
    return JB_OK;
}

static jb_status read_nodes(jb_arena *arena, const jb_json *list, jb_strings *out, jb_error *err)
{
    JB_TRY(jb_json_expect(list, JB_JSON_ARRAY, err));
    JB_JSON_EACH(item, list) {
        const char *path = NULL;
        JB_TRY(jb_json_read_text(item, &path, err));
        if (!jb_path_within(path, "/dev"))
            return jb_json_refuse(list, err, "%.200s is not in /dev", path);
        if (out->count == MOST_NODES)
            break;
        jb_strings_add(arena, out, path);
        if (!item->next)
            return jb_arena_check(arena, err);
    }
    return jb_json_refuse(list, err, "must list 1 to %d nodes", MOST_NODES);
}

/* As sysfs writes it. It becomes part of a path, and of an option of QEMU's. */
static jb_status read_address(const jb_json *value, const char **out, jb_error *err)
{
    static const char form[] = "ffff:ff:1f.7";
    JB_TRY(jb_json_read_text(value, out, err));
    const char *text = *out;
    bool fits = strlen(text) == strlen(form);
    for (size_t i = 0; fits && form[i]; i++)
        fits = strchr(":.", form[i]) ? text[i] == form[i]
                                     : strchr("0123456789abcdef", text[i]) && text[i] <= form[i];
    return fits ? JB_OK
                : jb_json_refuse(value, err,
                                 "must be an address as `lspci -D` prints it, like 0000:4b:00.0");
}

/* A unit reaches a device through the host's driver, or has it assigned. */
static jb_status read_way(jb_arena *arena, const jb_json *object, jb_declaration *out,
                          jb_error *err)
{
    const jb_json *pci = jb_json_get(object, "pci");
    const jb_json *driver = jb_json_get(object, "driver");
    const jb_json *nodes = jb_json_get(object, "nodes");
    if (pci && (driver || nodes))
        return jb_json_refuse(driver ? driver : nodes, err, "is of no use beside pci: drop it");
    if (pci)
        return read_address(pci, &out->pci, err);
    if (!driver || !nodes)
        return jb_json_refuse(object, err, "needs driver and nodes, or else pci");
    JB_TRY(read_name(driver, &out->driver, err));
    return read_nodes(arena, nodes, &out->nodes, err);
}

static jb_status read_declaration(jb_arena *arena, const jb_json *object, jb_declaration *out,
                                  jb_error *err)
{
    enum { CLASS, MODEL, WATTS, ENERGY, POWER, PERIOD, RANGE, RESERVED };
    static const char *const names[] = { "class",      "model",     "watts",       "energy_file",
                                         "power_file", "period_ms", "wraps_at_uj", "reserved",
                                         "driver",     "nodes",     "pci" };
    const jb_json *found[JB_COUNT(names)];
    int class = 0;
    JB_TRY(jb_json_members(object, names, JB_COUNT(names), ENERGY, found, err));
    JB_TRY(jb_json_read_name(found[CLASS], jb_device_class_names + JB_GPU,
                             JB_DEVICE_CLASSES - JB_GPU, &class, err));
    *out = (jb_declaration){ (jb_device_class)(JB_GPU + class), .period_us = USUAL_PERIOD_US };
    JB_TRY(read_name(found[MODEL], &out->model, err));
    JB_TRY(read_way(arena, object, out, err));
    JB_TRY(jb_setting_positive(found[WATTS], MOST_WATTS, 1000, &out->nominal_mw, err));
    JB_TRY(jb_setting_path(found[ENERGY], &out->energy_file, err));
    JB_TRY(jb_setting_path(found[POWER], &out->power_file, err));
    JB_TRY(jb_setting_positive(found[PERIOD], MOST_PERIOD_MS, 1000, &out->period_us, err));
    JB_TRY(jb_setting_positive(found[RANGE], JB_INTEGER_MAX, 1, &out->range_uj, err));
    if (found[ENERGY] && found[POWER])
        return jb_json_refuse(found[POWER], err, "is of no use beside energy_file: drop it");
    if (found[RANGE] && !found[ENERGY])
        return jb_json_refuse(found[RANGE], err, "needs an energy_file");
    if (found[RESERVED])
        JB_TRY(jb_json_expect(found[RESERVED], JB_JSON_BOOL, err));
    out->reserved = found[RESERVED] && found[RESERVED]->boolean;
    return JB_OK;
}

jb_status jb_device_settings_read(jb_arena *arena, const jb_json *devices, jb_device_settings *out,
                                  jb_error *err)
{
    enum { DECLARED, LIBRARIES, NPU_WATTS, MEMBERS };
    static const char *const names[] = { "declared", "libraries", "npu_watts" };
    const jb_json *found[MEMBERS] = { 0 };
    jb_device_settings settings = { 0 };
    if (devices)
        JB_TRY(jb_json_members(devices, names, MEMBERS, 0, found, err));
    JB_TRY(jb_setting_path(found[LIBRARIES], &settings.libraries, err));
    JB_TRY(jb_setting_positive(found[NPU_WATTS], MOST_WATTS, 1000, &settings.npu_mw, err));
    if (found[DECLARED])
        JB_TRY(jb_json_expect(found[DECLARED], JB_JSON_ARRAY, err));
    for (const jb_json *item = found[DECLARED] ? found[DECLARED]->first : NULL; item;
         item = item->next) {
        if (settings.count == MOST_DEVICES)
            return jb_json_refuse(found[DECLARED], err, "has more than %d devices", MOST_DEVICES);
        settings.declared =
            jb_arena_grow(arena, settings.declared, settings.count, sizeof *settings.declared);
        JB_TRY(jb_arena_check(arena, err));
        JB_TRY(read_declaration(arena, item, &settings.declared[settings.count++], err));
    }
    *out = settings;
    return JB_OK;
}
