#include "agent/descriptor.h"

#include "agent/layout.h"
#include "base/append.h"
#include "base/path.h"
#include "base/text.h"
#include "codec/encoding.h"

static jb_status differs(const char *what, jb_error *err)
{
    return jb_fail(err, JB_E_DENIED, "the order and the unit descriptor differ in %s (§7.6)", what);
}

/* Absolute, and without a part that could lead out of the folder that it is put beneath. */
static bool is_plain(const char *path)
{
    return path[0] == '/' && (!path[1] || jb_path_is_plain(path + 1));
}

static jb_status read_path(jb_arena *arena, jb_bytes text, bool hex, const char **out,
                           jb_error *err)
{
    size_t len = hex ? text.len / 2 : text.len;
    uint8_t *path = jb_arena_array(arena, len + 1, 1);
    JB_TRY(jb_arena_check(arena, err));
    if (!hex)
        memcpy(path, text.data, len);
    if ((hex && !jb_hex_decode(text, path, len)) || memchr(path, 0, len) ||
        !is_plain((const char *)path))
        return jb_fail(err, JB_E_MALFORMED, "the unit descriptor has a path that is not plain");
    *out = (const char *)path;
    return JB_OK;
}

static jb_status read_key(jb_arena *arena, const jb_json *member, const char **out, jb_error *err)
{
    jb_bytes key = member->key;
    size_t skip = jb_starts_with((const char *)key.data, "hex:") ? strlen("hex:") : 0;
    return read_path(arena, jb_bytes_of(key.data + skip, key.len - skip), skip > 0, out, err);
}

static jb_status read_inputs(jb_arena *arena, const jb_json *inputs, jb_agent_descriptor *out,
                             jb_error *err)
{
    JB_JSON_EACH(member, inputs) {
        jb_input input;
        JB_TRY(jb_id_read(member, &input.id, err));
        if (jb_bytes_are(member->key, "-")) {
            out->binds_stdin = true;
            out->stdin_id = input.id;
            continue;
        }
        JB_TRY(read_key(arena, member, &input.path, err));
        JB_APPEND(arena, out->inputs, out->input_count, input);
    }
    return jb_arena_check(arena, err);
}

static jb_status read_mounts(jb_arena *arena, const jb_json *mounts, jb_unit_mounts *out,
                             jb_error *err)
{
    JB_JSON_EACH(member, mounts) {
        jb_unit_mount mount;
        const jb_json *hex = jb_json_get(member, "hex");
        JB_TRY(read_key(arena, member, &mount.at, err));
        JB_TRY(read_path(arena, (hex ? hex : member)->text, hex != NULL, &mount.folder, err));
        JB_APPEND(arena, out->items, out->count, mount);
    }
    return jb_arena_check(arena, err);
}

/* Parts the variables into those that `passed` names and the rest. False if a name comes twice. */
static bool sort_variables(jb_arena *arena, const jb_strings *variables, const jb_json *passed,
                           jb_unit *unit)
{
    jb_strings names = { 0 };
    for (size_t i = 0; i < variables->count; i++) {
        const char *variable = variables->items[i];
        jb_bytes name = jb_bytes_of(variable, strcspn(variable, "="));
        if (!variable[name.len])
            return false;
        const jb_json *listed = passed ? passed->first : NULL;
        while (listed && !jb_bytes_equal(listed->text, name))
            listed = listed->next;
        const char *text = jb_arena_text(arena, name);
        jb_strings_add(arena, &names, text);
        jb_strings_add(arena, listed ? &unit->passed : &unit->env, listed ? text : variable);
    }
    jb_strings_make_set(&names);
    jb_strings_make_set(&unit->passed);
    return names.count == variables->count;
}

static bool same_member(const jb_json *ours, const jb_json *theirs, const char *name)
{
    const jb_json *a = jb_json_get(ours, name);
    const jb_json *b = jb_json_get(theirs, name);
    return a && b ? jb_json_equal(a, b) : a == b;
}

/* Describes the order as the Supervisor would have, and compares. */
static jb_status check_start(jb_arena *arena, const jb_agent_order *order, const jb_json *theirs,
                             jb_error *err)
{
    static const char *const members[] = { "argv", "cwd", "env", "passed" };
    const jb_json *entrypoint = jb_json_get(theirs, "entrypoint");
    jb_unit unit = { .argv = order->argv, .cwd = order->outer.cwd, .grants = &order->grants };
    if (!sort_variables(arena, &order->environment, jb_json_get(entrypoint, "passed"), &unit))
        return differs("env", err);
    const jb_json *ours = jb_unit_json(arena, &unit);
    JB_TRY(jb_arena_check(arena, err));
    for (size_t i = 0; i < JB_COUNT(members); i++)
        if (!same_member(jb_json_get(ours, "entrypoint"), entrypoint, members[i]))
            return differs(members[i], err);
    if (!same_member(ours, theirs, "grants"))
        return differs("grants", err);
    return same_member(ours, theirs, "environment") ? JB_OK : differs("environment", err);
}

/* The agent's own tree has the provider of reports, and the guest's memory. */
static bool shows_nothing_of_ours(const jb_place *place)
{
    if (!is_plain(place->path))
        return false;
    if (place->kind == JB_PLACE_HOST)
        return place->text && jb_starts_with(place->text, JB_AGENT_FILES) &&
               strcmp(place->text + strlen(JB_AGENT_FILES), place->path) == 0;
    if (place->kind == JB_PLACE_DEVICE)
        return !place->text && jb_agent_is_basic_device(place);
    return place->kind == JB_PLACE_SCRATCH || place->kind == JB_PLACE_SCAFFOLD ||
           place->kind == JB_PLACE_PROC || place->kind == JB_PLACE_TERMINALS ||
           place->kind == JB_PLACE_MASK;
}

/* It judges the tree that would be built, whatever way the order leads there. */
static jb_status check_tree(jb_arena *arena, const jb_agent_order *order, jb_error *err)
{
    jb_layout tree;
    if (order->nodes.count)
        return differs("devices", err);
    JB_TRY(jb_agent_layout(arena, order, &tree, err));
    for (size_t i = 0; i < tree.count; i++)
        if (!shows_nothing_of_ours(&tree.places[i]))
            return jb_fail(err, JB_E_DENIED, "the order would show the unit the agent's own files");
    return JB_OK;
}

jb_status jb_agent_descriptor_read(jb_arena *arena, const jb_agent_order *order,
                                   jb_agent_descriptor *out, jb_error *err)
{
    jb_agent_descriptor read = { 0 };
    jb_json *json = NULL;
    JB_TRY_IN(jb_json_parse(arena, jb_str(order->descriptor), &json, err), err,
              "the unit descriptor");
    JB_TRY_IN(jb_unit_read(arena, json, &read.facts, err), err, "the unit descriptor");
    JB_TRY(check_start(arena, order, json, err));
    JB_TRY(check_tree(arena, order, err));
    /* What a name means is the host's word, but beside ids no name counts (§5.5). */
    if (order->execs.named.count && order->grants.process.allow_hashes.count)
        return differs("the programs that may run", err);
    const jb_json *mounts = jb_json_get(jb_json_get(json, "entrypoint"), "mounts");
    if (read.facts.inputs)
        JB_TRY(read_inputs(arena, read.facts.inputs, &read, err));
    if (mounts)
        JB_TRY(read_mounts(arena, mounts, &read.mounts, err));
    read.json = json;
    *out = read;
    return JB_OK;
}
