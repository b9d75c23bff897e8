#include "core/within.h"

#include <inttypes.h>

#include "base/number.h"
#include "base/text.h"
#include "core/egress.h"
#include "core/exec.h"
#include "core/grant_fields.h"
#include "core/within_files.h"

#define AT(member) offsetof(jb_grants, member)

typedef struct {
    jb_arena *arena;
    const jb_grants *wanted, *ceiling;
    jb_egress egress; /* the ceiling's */
    jb_excess *excess;
} comparison;

static bool exceeds(const comparison *c, const char *member, const char *value)
{
    *c->excess = (jb_excess){ .member = member, .value = value };
    return false;
}

static bool lacks(const comparison *c, const char *member, const char *value)
{
    *c->excess = (jb_excess){ .member = member, .value = value, .lacking = true };
    return false;
}

static const void *member_of(const jb_grants *grants, size_t offset)
{
    return (const char *)grants + offset;
}

static bool reaches(const comparison *c, const char *text)
{
    jb_error ignored;
    jb_endpoint wanted;
    jb_endpoint destination;
    jb_address address;
    if (jb_egress_endpoint(text, &wanted, &ignored) != JB_OK)
        return false;
    if (jb_address_parse(jb_str(wanted.host), &address))
        return jb_egress_allows_address(&c->egress, address, wanted.port, &destination);
    for (size_t i = 0; i < c->egress.outbound.count; i++) {
        const jb_endpoint *granted = &c->egress.outbound.items[i];
        if (jb_endpoint_covers(granted, &wanted) &&
            (granted->kind == JB_HOST_NAME || !jb_endpoint_is_localhost(&wanted)))
            return true;
    }
    return false;
}

static bool has_prefix_of(const jb_strings *prefixes, const char *text)
{
    for (size_t i = 0; i < prefixes->count; i++)
        if (jb_starts_with(text, prefixes->items[i]))
            return true;
    return false;
}

static bool holds_entry(const comparison *c, size_t offset, const char *entry)
{
    const jb_strings *most = member_of(c->ceiling, offset);
    if (offset == AT(network.outbound))
        return reaches(c, entry);
    return offset == AT(kv.prefixes) ? has_prefix_of(most, entry) : jb_strings_has(most, entry);
}

static bool list_within(const comparison *c, const char *member, size_t offset)
{
    const jb_strings *list = member_of(c->wanted, offset);
    for (size_t i = 0; i < list->count; i++)
        if (!holds_entry(c, offset, list->items[i]))
            return exceeds(c, member, list->items[i]);
    return true;
}

/* Beside ids, names allow nothing; and which file a name means is not known here. */
static bool programs_within(const comparison *c)
{
    const jb_strings *denied = &c->ceiling->process.deny_hashes;
    for (size_t i = 0; i < denied->count; i++)
        if (!jb_strings_has(&c->wanted->process.deny_hashes, denied->items[i]))
            return lacks(c, "process.deny_hashes", denied->items[i]);
    if (!jb_exec_any(c->wanted))
        return true;
    if (!jb_exec_any(c->ceiling))
        return exceeds(c, "process.exec", NULL);
    if (!jb_exec_has_allowlist(c->ceiling))
        return true;
    if (c->wanted->process.allow_hashes.count)
        return list_within(c, "process.allow_hashes", AT(process.allow_hashes));
    if (c->ceiling->process.allow_hashes.count)
        return exceeds(c, "process.programs", c->wanted->process.programs.items[0]);
    return list_within(c, "process.programs", AT(process.programs));
}

static const char *number_text(const comparison *c, uint64_t number)
{
    return jb_arena_format(c->arena, "%" PRIu64, number);
}

/* An optional number that is absent sets no limit. */
static bool number_within(const comparison *c, const char *member, const jb_grant_field *field)
{
    uint64_t wanted = *(const uint64_t *)member_of(c->wanted, field->offset);
    uint64_t most = *(const uint64_t *)member_of(c->ceiling, field->offset);
    bool unbounded = field->optional && !wanted;
    if ((field->optional && !most) || (!unbounded && wanted <= most))
        return true;
    *c->excess = (jb_excess){ member, unbounded ? NULL : number_text(c, wanted),
                              number_text(c, most), false };
    return false;
}

static bool devices_within(const comparison *c, const char *member)
{
    unsigned more = c->wanted->compute.devices & ~c->ceiling->compute.devices;
    return !more || exceeds(c, member, jb_device_class_names[__builtin_ctz(more)]);
}

static bool ports_within(const comparison *c, const char *member)
{
    const jb_ports *wanted = &c->wanted->network.inbound_ports;
    const jb_ports *most = &c->ceiling->network.inbound_ports;
    for (size_t i = 0, m = 0; i < wanted->count; i++) {
        while (m < most->count && most->items[m] < wanted->items[i])
            m++;
        if (m == most->count || most->items[m] != wanted->items[i])
            return exceeds(c, member, number_text(c, wanted->items[i]));
    }
    return true;
}

/* Members that take access away, or whose meaning depends on others. */
static bool is_compared_apart(size_t offset)
{
    return offset == AT(storage.read) || offset == AT(storage.write) ||
           offset == AT(storage.delete) || offset == AT(storage.deny) ||
           offset == AT(storage.deny_write) || offset == AT(process.deny_hashes) ||
           offset == AT(process.allow_hashes) || offset == AT(process.programs) ||
           offset == AT(browser.headless);
}

/* A member that is added to the grants one day is compared as a flag, a limit or a set. */
static bool field_within(const comparison *c, const char *section, const jb_grant_field *field)
{
    const char *member = jb_arena_format(c->arena, "%s.%s", section, field->name);
    if (field->kind == JB_FIELD_FLAG)
        return !*(const bool *)member_of(c->wanted, field->offset) ||
               *(const bool *)member_of(c->ceiling, field->offset) || exceeds(c, member, NULL);
    if (field->kind == JB_FIELD_U64 || field->kind == JB_FIELD_U32)
        return number_within(c, member, field);
    if (field->kind == JB_FIELD_DEVICES)
        return devices_within(c, member);
    if (field->kind == JB_FIELD_PORTS)
        return ports_within(c, member);
    return list_within(
        c, member,
        field->offset + (field->kind == JB_FIELD_CREDENTIALS ? offsetof(jb_credentials, ids) : 0));
}

/* Flags come last, since the entry that a flag comes with says more. */
static bool fields_within(const comparison *c, bool flags)
{
    for (size_t i = 0; i < JB_GRANT_SECTIONS; i++)
        for (const jb_grant_field *field = jb_grant_sections[i].fields; field->name; field++)
            if ((field->kind == JB_FIELD_FLAG) == flags && !is_compared_apart(field->offset) &&
                !field_within(c, jb_grant_sections[i].name, field))
                return false;
    return true;
}

bool jb_grants_within(jb_arena *arena, const jb_grants *wanted, const jb_grants *ceiling,
                      jb_excess *excess)
{
    comparison c = { .arena = arena, .wanted = wanted, .ceiling = ceiling, .excess = excess };
    jb_error ignored;
    *excess = (jb_excess){ .member = "grants" };
    if (!jb_files_within(arena, wanted, ceiling, excess) ||
        jb_egress_of(arena, ceiling, &c.egress, &ignored) != JB_OK)
        return false;
    if (!fields_within(&c, false) || !programs_within(&c) || !fields_within(&c, true))
        return false;
    if (wanted->browser.enabled && !wanted->browser.headless && ceiling->browser.headless)
        return lacks(&c, "browser.headless", "true");
    jb_tier least = jb_grants_tier(ceiling, NULL);
    if (jb_grants_tier(wanted, NULL) < least)
        return lacks(&c, "isolation", jb_isolation_names[jb_max(least, JB_S2)]);
    return !arena->failed;
}

static jb_strings copy_of(jb_arena *arena, const jb_strings *list)
{
    jb_strings copy = { 0 };
    jb_strings_add_all(arena, &copy, list);
    return copy;
}

static uint64_t tighter(uint64_t a, uint64_t b)
{
    return a && b ? jb_min(a, b) : a | b;
}

jb_grants jb_grants_under(jb_arena *arena, const jb_grants *wanted, const jb_grants *ceiling)
{
    return (jb_grants){
        .compute = {
            .devices = wanted->compute.devices & ceiling->compute.devices,
            .energy_budget_uj = jb_min(wanted->compute.energy_budget_uj, ceiling->compute.energy_budget_uj),
            .cpu_time_ms = jb_min(wanted->compute.cpu_time_ms, ceiling->compute.cpu_time_ms),
            .memory_bytes = jb_min(wanted->compute.memory_bytes, ceiling->compute.memory_bytes),
            .wall_time_ms = tighter(wanted->compute.wall_time_ms, ceiling->compute.wall_time_ms),
        },
        .storage = {
            .read = jb_reads_under(arena, wanted, ceiling),
            .deny = copy_of(arena, &ceiling->storage.deny),
            .deny_write = copy_of(arena, &ceiling->storage.deny_write),
            .max_iops = ceiling->storage.max_iops,
            .max_read_bps = ceiling->storage.max_read_bps,
        },
        .host = {
            .logging = wanted->host.logging && ceiling->host.logging,
            .clock = wanted->host.clock && ceiling->host.clock,
            .random = wanted->host.random && ceiling->host.random,
        },
        .process = {
            .exec = wanted->process.exec && ceiling->process.exec,
            .programs = copy_of(arena, wanted->process.exec ? &ceiling->process.programs : &(jb_strings){ 0 }),
            .allow_hashes = copy_of(arena, wanted->process.exec ? &ceiling->process.allow_hashes : &(jb_strings){ 0 }),
            .deny_hashes = copy_of(arena, &ceiling->process.deny_hashes),
            .max_processes = jb_min(wanted->process.max_processes, ceiling->process.max_processes),
        },
        .isolation = jb_isolation_names[jb_max(jb_grants_tier(ceiling, NULL), JB_S2)],
    };
}
