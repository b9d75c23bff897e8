/* The options that change the grants, but for storage. */
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>

#include "admit/system.h"
#include "base/number.h"
#include "base/text.h"
#include "cli/print.h"
#include "cli/quantity.h"
#include "cli/run_option.h"
#include "core/endpoint.h"
#include "core/kv.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/id_cache.h"
#include "store/store.h"

#define MAX_GRANTS_FILE_BYTES (4 * JB_MIB)

jb_status jb_option_grants_file(jb_run_reading *r)
{
    if (r->applied[JB_OPT_GRANTS])
        return jb_fail(r->err, JB_E_MALFORMED, "a run has one grants file: merge the two");
    const char *path = NULL;
    jb_bytes text = { 0 };
    JB_TRY(jb_option_expand(r, r->value, &path));
    if (jb_file_read(r->arena, AT_FDCWD, path, MAX_GRANTS_FILE_BYTES, &text, r->err) != JB_OK)
        return r->err->status = JB_E_MALFORMED;
    if (text.len == 0)
        return jb_fail(r->err, JB_E_MALFORMED,
                       "the file is empty: {\"extends\": \"default\"} gives the default grants");
    jb_json *file = NULL;
    JB_TRY(jb_json_parse_written(r->arena, text, &file, r->err));
    if (jb_grants_file_extends(file))
        JB_TRY(jb_system_defaults(r->arena, &r->options->request, r->err));
    return jb_grants_read_file(r->arena, file, r->grants, r->err);
}

jb_status jb_option_limit(jb_run_reading *r)
{
    static const struct {
        size_t offset;
        jb_quantity kind;
        bool optional; /* "max" leaves it out */
    } limits[] = {
        [JB_OPT_MEMORY] = { offsetof(jb_grants, compute.memory_bytes), JB_SIZE_BYTES, false },
        [JB_OPT_CPU_TIME] = { offsetof(jb_grants, compute.cpu_time_ms), JB_TIME_MS, false },
        [JB_OPT_TIMEOUT] = { offsetof(jb_grants, compute.wall_time_ms), JB_TIME_MS, true },
        [JB_OPT_ENERGY] = { offsetof(jb_grants, compute.energy_budget_uj), JB_ENERGY_UJ, false },
        [JB_OPT_MAX_PROCESSES] = { offsetof(jb_grants, process.max_processes), JB_PLAIN_COUNT,
                                   false },
        [JB_OPT_MAX_IOPS] = { offsetof(jb_grants, storage.max_iops), JB_PLAIN_COUNT, true },
        [JB_OPT_MAX_READ_BPS] = { offsetof(jb_grants, storage.max_read_bps), JB_SIZE_BYTES, true },
    };
    uint64_t value = 0;
    JB_TRY(jb_quantity_parse(limits[r->option].kind, r->value, &value, r->err));
    bool unbounded = value == JB_INTEGER_MAX;
    if (r->option == JB_OPT_MAX_PROCESSES) {
        if (value > UINT32_MAX && !unbounded)
            return jb_fail(r->err, JB_E_MALFORMED, "more than %u: use max", UINT32_MAX);
        value = jb_min(value, UINT32_MAX);
    } else if (value == 0) {
        return jb_fail(r->err, JB_E_MALFORMED,
                       "that comes to a limit of zero, which allows nothing: max sets none");
    }
    uint64_t *member = (void *)((char *)r->grants + limits[r->option].offset);
    *member = unbounded && limits[r->option].optional ? 0 : value;
    return JB_OK;
}

static int index_in_any_case(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(names[i], name) == 0)
            return (int)i;
    return -1;
}

jb_status jb_option_no_exec(jb_run_reading *r)
{
    r->grants->process.exec = false;
    r->grants->process.programs = r->grants->process.allow_hashes = (jb_strings){ 0 };
    return JB_OK;
}

jb_status jb_option_tier(jb_run_reading *r)
{
    int tier = index_in_any_case(jb_tier_names, JB_TIERS, r->value);
    if (tier < 0)
        return jb_fail(r->err, JB_E_MALFORMED, "expected a tier from S0 to S7");
    /* What the first implied could not be taken back. */
    if (r->applied[JB_OPT_TIER] && r->grants->isolation != jb_isolation_names[tier])
        return jb_fail(r->err, JB_E_MALFORMED, "a run has one tier: give --tier once");
    jb_grants_ask_tier(r->arena, r->grants, (jb_tier)tier);
    return tier == JB_S0 || tier == JB_S1 || tier == JB_S4 ? jb_option_no_exec(r) : JB_OK;
}

jb_status jb_option_net(jb_run_reading *r)
{
    const char *endpoint = NULL;
    JB_TRY(jb_endpoint_canonical(r->arena, r->value, &endpoint, r->err));
    jb_strings_add(r->arena, &r->grants->network.outbound, endpoint);
    return JB_OK;
}

static jb_status read_port(const jb_run_reading *r, uint16_t *out)
{
    uint64_t port = 0;
    if (!jb_decimal(jb_str(r->value), &port) || port == 0 || port > UINT16_MAX)
        return jb_fail(r->err, JB_E_MALFORMED, "expected a port from 1 to 65535");
    *out = (uint16_t)port;
    return JB_OK;
}

jb_status jb_option_listen(jb_run_reading *r)
{
    uint16_t port = 0;
    JB_TRY(read_port(r, &port));
    r->grants->network.inbound = true;
    jb_grants_add_port(r->arena, r->grants, port);
    return JB_OK;
}

static bool is_bare_name(const char *value)
{
    return !strchr(value, '/') && !jb_starts_with(value, "b3:");
}

/* A compiler takes as long to hash as a small file to compile, so what runs have cached is used. */
static jb_status hash_program(int fd, jb_id *out, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_AUTO(jb_fd_drop)
    int file =
        jb_store_find(&arena, &store, err) == JB_OK ? jb_store_id_cache(store, O_RDONLY) : -1;
    jb_id_cache cache = { .arena = &arena, .lasting = file };
    return jb_id_cache_get(&cache, fd, false, out) ? JB_OK : jb_fail_errno(err, "cannot be hashed");
}

/* The value is an id, or the path of a program. */
static jb_status add_hash(const jb_run_reading *r, jb_strings *hashes)
{
    jb_id id;
    if (jb_starts_with(r->value, "b3:")) {
        if (!jb_id_parse(jb_str(r->value), &id))
            return jb_fail(r->err, JB_E_MALFORMED, "expected \"b3:\" and 32 bytes in base64url");
    } else {
        jb_resolved found;
        const char *path = r->value;
        if (r->declared)
            JB_TRY(jb_option_find_in_image(r, &path));
        JB_TRY(jb_option_resolve(r, path, NULL, &found));
        if (!S_ISREG(found.type))
            return jb_fail(r->err, JB_E_MALFORMED, found.type ? "not a file" : "no such file");
        JB_AUTO(jb_fd_drop) int fd = jb_open_exact(AT_FDCWD, found.path, O_RDONLY | O_NONBLOCK);
        if (fd < 0)
            return jb_fail_errno(r->err, "cannot be opened");
        JB_TRY(hash_program(fd, &id, r->err));
    }
    jb_id_text text = jb_id_format(id);
    jb_strings_add(r->arena, hashes, jb_arena_text(r->arena, jb_str(text.text)));
    return JB_OK;
}

jb_status jb_option_allow_exec(jb_run_reading *r)
{
    if (r->applied[JB_OPT_NO_EXEC] ||
        (r->applied[JB_OPT_TIER] && r->grants->isolation == jb_isolation_names[JB_S4]))
        return jb_fail(r->err, JB_E_MALFORMED, "%s allows no exec: drop one of the two",
                       r->applied[JB_OPT_NO_EXEC] ? "--no-exec" : "--tier S4");
    jb_strings *programs = &r->grants->process.programs;
    if (!r->applied[JB_OPT_ALLOW_EXEC] && jb_strings_has(programs, "*"))
        *programs = (jb_strings){ 0 };
    r->grants->process.exec = true;
    if (!is_bare_name(r->value))
        return add_hash(r, &r->grants->process.allow_hashes);
    if (!jb_utf8_valid(jb_str(r->value)))
        return jb_fail(r->err, JB_E_MALFORMED, "the name is not UTF-8: give the program's path");
    jb_strings_add(r->arena, programs, r->value);
    return JB_OK;
}

jb_status jb_option_deny_exec(jb_run_reading *r)
{
    if (is_bare_name(r->value))
        return jb_fail(r->err, JB_E_MALFORMED,
                       "a rename would defeat the denial of a name: give a path or a b3: id");
    return add_hash(r, &r->grants->process.deny_hashes);
}

jb_status jb_option_kv(jb_run_reading *r)
{
    return jb_kv_grant_add(r->arena, &r->grants->kv, r->value, r->option == JB_OPT_KV, r->err);
}

jb_status jb_option_host(jb_run_reading *r)
{
    if (r->option == JB_OPT_INFERENCE)
        r->grants->host.inference = true;
    else if (r->option == JB_OPT_NO_CLOCK)
        r->grants->host.clock = false;
    else
        r->grants->host.random = false;
    return JB_OK;
}

jb_status jb_option_device(jb_run_reading *r)
{
    int class = index_in_any_case(jb_device_class_names, JB_DEVICE_CLASSES, r->value);
    if (class < 0)
        return jb_fail(r->err, JB_E_MALFORMED,
                       "expected Cpu, Simd, Gpu, Npu, Tpu, Lpu, Photonic or Quantum");
    r->grants->compute.devices |= 1U << class;
    return JB_OK;
}

static bool read_pixels(jb_bytes digits, uint64_t *out)
{
    return jb_decimal(digits, out) && *out > 0 && *out <= UINT32_MAX;
}

jb_status jb_option_display(jb_run_reading *r)
{
    jb_bytes height = jb_str(r->value);
    jb_bytes width = { 0 };
    jb_text_split(&height, 'x', &width);
    if (!read_pixels(width, &r->grants->display.max_width) ||
        !read_pixels(height, &r->grants->display.max_height))
        return jb_fail(r->err, JB_E_MALFORMED, "expected a width and a height, such as 1280x720");
    r->grants->display.enabled = true;
    if (r->options->request.grants_program)
        jb_system_display(r->arena, &r->options->request);
    return JB_OK;
}

jb_status jb_option_vnc(jb_run_reading *r)
{
    uint16_t port = 0;
    JB_TRY(read_port(r, &port));
    if (!r->grants->display.enabled)
        return jb_fail(r->err, JB_E_MALFORMED, "there is no display to export: add --display WxH");
    r->grants->display.vnc = true;
    r->options->request.vnc = (jb_vnc_request){ port, jb_say, .on_stderr = true };
    return JB_OK;
}

jb_status jb_option_browser(jb_run_reading *r)
{
    const char *origin = NULL;
    JB_TRY(jb_origin_canonical(r->arena, r->value, &origin, r->err));
    if (!r->grants->browser.enabled)
        r->grants->browser.headless = !r->grants->display.enabled;
    r->grants->browser.enabled = true;
    jb_strings_add(r->arena, &r->grants->browser.origins, origin);
    return JB_OK;
}
