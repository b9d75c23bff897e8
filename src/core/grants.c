#include "core/grants.h"

#include "core/egress.h"
#include "core/grant_fields.h"

const char *const jb_isolation_names[JB_TIERS] = {
    [JB_S0] = "trusted",   [JB_S2] = "untrusted",  [JB_S3] = "multi_tenant",
    [JB_S4] = "unikernel", [JB_S5] = "own_kernel", [JB_S6] = "confidential",
    [JB_S7] = "sovereign",
};

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses): a member designator cannot be parenthesised
#define ALWAYS(section, name, kind) { #name, offsetof(jb_grants, section.name), JB_FIELD_##kind, false }
#define OPTIONAL(section, name, kind) { #name, offsetof(jb_grants, section.name), JB_FIELD_##kind, true }
// NOLINTEND(bugprone-macro-parentheses)

const jb_grant_section jb_grant_sections[] = {
    { "browser", { ALWAYS(browser, enabled, FLAG),
                   ALWAYS(browser, headless, FLAG),
                   ALWAYS(browser, origins, ORIGINS) } },
    { "compute", { OPTIONAL(compute, confidential, FLAG),
                   ALWAYS(compute, cpu_time_ms, U64),
                   ALWAYS(compute, devices, DEVICES),
                   ALWAYS(compute, energy_budget_uj, U64),
                   ALWAYS(compute, memory_bytes, U64),
                   OPTIONAL(compute, passthrough, FLAG),
                   OPTIONAL(compute, wall_time_ms, U64) } },
    { "display", { ALWAYS(display, enabled, FLAG),
                   ALWAYS(display, max_height, U32),
                   ALWAYS(display, max_width, U32),
                   ALWAYS(display, vnc, FLAG) } },
    { "host",    { ALWAYS(host, clock, FLAG),
                   ALWAYS(host, inference, FLAG),
                   ALWAYS(host, logging, FLAG),
                   ALWAYS(host, random, FLAG) } },
    { "kv",      { ALWAYS(kv, prefixes, TEXTS),
                   ALWAYS(kv, read, FLAG),
                   ALWAYS(kv, write, FLAG) } },
    { "network", { OPTIONAL(network, credentials, CREDENTIALS),
                   ALWAYS(network, inbound, FLAG),
                   OPTIONAL(network, inbound_ports, PORTS),
                   ALWAYS(network, outbound, ENDPOINTS) } },
    { "process", { OPTIONAL(process, allow_hashes, IDS),
                   OPTIONAL(process, deny_hashes, IDS),
                   ALWAYS(process, exec, FLAG),
                   ALWAYS(process, max_processes, U32),
                   ALWAYS(process, programs, PROGRAMS) } },
    { "storage", { ALWAYS(storage, delete, GLOBS),
                   OPTIONAL(storage, deny, GLOBS),
                   OPTIONAL(storage, deny_write, GLOBS),
                   OPTIONAL(storage, max_iops, U64),
                   OPTIONAL(storage, max_read_bps, U64),
                   ALWAYS(storage, read, GLOBS),
                   ALWAYS(storage, write, GLOBS) } },
};
// clang-format on

static jb_status credential_id(jb_arena *arena, const jb_credential *credential, jb_id *out,
                               jb_error *err)
{
    jb_json *inject = jb_json_object(arena);
    jb_json_put(inject, "header", jb_json_text(arena, credential->header));
    jb_json_put(inject, "prefix", jb_json_text(arena, credential->prefix));
    jb_bytes canonical = { 0 };
    JB_TRY(jb_jcs(arena, inject, &canonical, err));
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    jb_hash_prefixed(&hasher, jb_str(credential->endpoint));
    jb_hash_prefixed(&hasher, jb_str(credential->secret_ref));
    jb_hash_prefixed(&hasher, canonical);
    *out = jb_id_finish(&hasher);
    return JB_OK;
}

jb_status jb_grants_add_credential(jb_arena *arena, jb_grants *grants, jb_credential credential,
                                   jb_error *err)
{
    jb_credentials *list = &grants->network.credentials;
    /* Each is compared with every outbound endpoint. */
    if (list->ids.count >= JB_GRANT_CREDENTIALS_MAX)
        return jb_fail(err, JB_E_MALFORMED, "more than %d credentials", JB_GRANT_CREDENTIALS_MAX);
    jb_id id;
    JB_TRY(jb_endpoint_canonical(arena, credential.endpoint, &credential.endpoint, err));
    JB_TRY(credential_id(arena, &credential, &id, err));
    jb_credential *items = jb_arena_grow(arena, list->items, list->ids.count, sizeof *items);
    JB_TRY(jb_arena_check(arena, err));
    items[list->ids.count] = credential;
    list->items = items;
    jb_id_text text = jb_id_format(id);
    jb_strings_add(arena, &list->ids, jb_arena_text(arena, jb_str(text.text)));
    return jb_arena_check(arena, err);
}

void jb_grants_add_port(jb_arena *arena, jb_grants *grants, uint16_t port)
{
    jb_ports *ports = &grants->network.inbound_ports;
    size_t at = 0;
    for (size_t end = ports->count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (ports->items[middle] == port)
            return;
        if (ports->items[middle] < port)
            at = middle + 1;
        else
            end = middle;
    }
    uint16_t *items = jb_arena_grow(arena, ports->items, ports->count, sizeof *items);
    if (!items)
        return;
    memmove(items + at + 1, items + at, (ports->count++ - at) * sizeof *items);
    items[at] = port;
    ports->items = items;
}

/* Whether the host "*" leads there. */
static bool is_outward(const jb_endpoint *endpoint)
{
    jb_address address;
    return jb_address_parse(jb_str(endpoint->host), &address)
               ? jb_address_scope(address) == JB_SCOPE_PUBLIC
               : !jb_endpoint_is_localhost(endpoint);
}

bool jb_grants_reach(const jb_grants *grants, const char *endpoint)
{
    jb_error ignored;
    jb_endpoint wanted;
    jb_endpoint granted;
    if (jb_endpoint_parse(endpoint, &wanted, &ignored) != JB_OK)
        return false;
    for (size_t i = 0; i < grants->network.outbound.count; i++)
        if (jb_endpoint_parse(grants->network.outbound.items[i], &granted, &ignored) == JB_OK &&
            jb_endpoint_covers(&granted, &wanted) &&
            (granted.kind != JB_HOST_ANY || is_outward(&wanted)))
            return true;
    return false;
}

/* The handle is not repeated, since it may be a secret given by value. */
void jb_grants_ask_tier(jb_arena *arena, jb_grants *grants, jb_tier tier)
{
    grants->isolation = jb_isolation_names[tier];
    if (tier == JB_S0) {
        jb_strings_add(arena, &grants->storage.read, "/**");
        jb_strings_add(arena, &grants->storage.write, "/**");
        jb_strings_add(arena, &grants->storage.delete, "/**");
        jb_strings_add(arena, &grants->network.outbound, "*:*");
        grants->network.inbound = true;
    }
}

static jb_status check_credential(const jb_grants *grants, const jb_credential *credential,
                                  jb_error *err)
{
    if (jb_grants_reach(grants, credential->endpoint))
        return JB_OK;
    return jb_fail(err, JB_E_DENIED,
                   "a credential is for %s, which is not granted (§5.3): add --net %s",
                   credential->endpoint, credential->endpoint);
}

static jb_status settle_section(jb_grants *grants, const jb_grant_section *section, jb_error *err)
{
    for (const jb_grant_field *field = section->fields; field->name; field++) {
        if (field->kind < JB_FIELD_GLOBS)
            continue;
        jb_strings *list = (void *)((char *)grants + field->offset);
        jb_strings_make_set(list);
        if (list->count > JB_GRANT_LIST_MAX)
            return jb_fail(err, JB_E_MALFORMED, "%s.%s: more than %d entries", section->name,
                           field->name, JB_GRANT_LIST_MAX);
    }
    return JB_OK;
}

jb_status jb_grants_settle(jb_grants *grants, jb_error *err)
{
    for (size_t i = 0; i < JB_GRANT_SECTIONS; i++)
        JB_TRY(settle_section(grants, &jb_grant_sections[i], err));
    const jb_credentials *credentials = &grants->network.credentials;
    for (size_t i = 0; credentials->items && i < credentials->ids.count; i++)
        JB_TRY(check_credential(grants, &credentials->items[i], err));
    return JB_OK;
}

static jb_json *ports_json(jb_arena *arena, const jb_ports *ports)
{
    jb_json *array = jb_json_array(arena);
    for (size_t i = 0; i < ports->count; i++)
        jb_json_append(array, jb_json_uint(arena, ports->items[i]));
    return array;
}

/* NULL for an optional member that is left out. */
static jb_json *field_json(jb_arena *arena, const jb_grant_field *field, const void *value)
{
    bool always = !field->optional;
    if (field->kind == JB_FIELD_FLAG)
        return always || *(const bool *)value ? jb_json_bool(arena, *(const bool *)value) : NULL;
    if (field->kind == JB_FIELD_U64 || field->kind == JB_FIELD_U32) {
        uint64_t number = *(const uint64_t *)value;
        return always || number ? jb_json_uint(arena, number) : NULL;
    }
    if (field->kind == JB_FIELD_DEVICES)
        return jb_json_chosen(arena, jb_device_class_names, JB_DEVICE_CLASSES,
                              *(const unsigned *)value);
    if (field->kind == JB_FIELD_PORTS)
        return ((const jb_ports *)value)->count ? ports_json(arena, value) : NULL;
    const jb_strings *list =
        field->kind == JB_FIELD_CREDENTIALS ? &((const jb_credentials *)value)->ids : value;
    return always || list->count ? jb_json_texts(arena, list) : NULL;
}

jb_json *jb_grants_json(jb_arena *arena, const jb_grants *grants)
{
    jb_json *root = jb_json_object(arena);
    for (size_t i = 0; i < JB_GRANT_SECTIONS; i++) {
        const jb_grant_section *section = &jb_grant_sections[i];
        jb_json *object = jb_json_put(root, section->name, jb_json_object(arena));
        for (const jb_grant_field *field = section->fields; field->name; field++)
            jb_json_put(object, field->name,
                        field_json(arena, field, (const char *)grants + field->offset));
    }
    if (grants->isolation)
        jb_json_put(root, "isolation", jb_json_text(arena, grants->isolation));
    return root;
}

jb_tier jb_grants_tier(const jb_grants *grants, const char **why)
{
    const unsigned on_the_cpu = 1U << JB_CPU | 1U << JB_SIMD;
    int isolation = grants->isolation
                        ? jb_name_index(jb_isolation_names, JB_TIERS, jb_str(grants->isolation))
                        : JB_S1;
    const struct {
        const char *member;
        jb_tier tier;
        bool held;
    } needs[] = {
        { "isolation", (jb_tier)isolation, true },
        { "process.exec", JB_S2, grants->process.exec },
        { "browser.enabled", JB_S2, grants->browser.enabled },
        { "display.enabled", JB_S2, grants->display.enabled },
        { "compute.devices", JB_S2, (grants->compute.devices & ~on_the_cpu) != 0 },
        { "compute.passthrough", JB_S5, grants->compute.passthrough },
        { "compute.confidential", JB_S6, grants->compute.confidential },
    };
    size_t highest = 0;
    for (size_t i = 1; i < JB_COUNT(needs); i++)
        if (needs[i].held && needs[i].tier > needs[highest].tier)
            highest = i;
    if (why)
        *why = needs[highest].member;
    return needs[highest].tier;
}
