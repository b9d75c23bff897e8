#include "core/fleet.h"

#include "base/append.h"
#include "base/text.h"
#include "codec/json_shape.h"
#include "core/commitment.h"
#include "core/signed.h"

jb_json *jb_fleet_command_json(jb_arena *arena, const jb_strings *argv)
{
    jb_json *command = jb_json_array(arena);
    for (size_t i = 0; i < argv->count; i++)
        jb_json_append(command, jb_system_text_json(arena, argv->items[i]));
    return command;
}

bool jb_fleet_command_matches(jb_arena *arena, const jb_json *command, const char *item,
                              const jb_json *argv)
{
    const jb_json *filler = jb_system_text_json(arena, item);
    const jb_json *word = argv->first;
    JB_JSON_EACH(wanted, command) {
        bool marked = wanted->kind == JB_JSON_TEXT && jb_bytes_are(wanted->text, JB_FLEET_MARK);
        if (!word || arena->failed || !jb_json_equal(word, marked ? filler : wanted))
            return false;
        word = word->next;
    }
    return !word;
}

void jb_fleet_sums_add(jb_fleet_sums *sums, const jb_outcome *outcome, uint64_t estimated_uj)
{
    sums->completed += outcome->kind == JB_COMPLETED;
    sums->estimated_uj += jb_min(estimated_uj, JB_INTEGER_MAX - sums->estimated_uj);
}

jb_status jb_fleet_seal(jb_arena *arena, const jb_fleet *fleet, const jb_signer *signer,
                        jb_json **out, jb_error *err)
{
    jb_strings nodes = { 0 };
    for (size_t i = 0; i < fleet->node_count; i++)
        jb_strings_add(arena, &nodes,
                       jb_arena_text(arena, jb_str(jb_host_id_of(&fleet->nodes[i]).text)));
    jb_strings_make_set(&nodes);
    jb_json *core = jb_json_object(arena);
    jb_json_put(core, "profile", jb_json_text(arena, JB_FLEET_PROFILE));
    jb_json_put(core, "root", jb_id_json(arena, fleet->root));
    jb_json_put(core, "count", jb_json_uint(arena, fleet->count));
    jb_json_put(core, "command", fleet->command ? jb_json_alias(arena, fleet->command) : NULL);
    jb_json_put(core, "nodes", nodes.count ? jb_json_texts(arena, &nodes) : NULL);
    jb_json *sums = fleet->summed ? jb_json_put(core, "sums", jb_json_object(arena)) : NULL;
    jb_json_put(sums, "completed", jb_json_uint(arena, fleet->sums.completed));
    jb_json_put(sums, "estimated_uj", jb_json_uint(arena, fleet->sums.estimated_uj));
    jb_id id;
    return jb_signed_seal(arena, core, signer, out, &id, err);
}

static jb_status read_nodes(jb_arena *arena, const jb_json *list, jb_fleet *fleet, jb_error *err)
{
    JB_TRY(jb_json_expect_set(list, err));
    JB_JSON_EACH(name, list) {
        if (fleet->node_count == JB_FLEET_MAX_NODES)
            return jb_json_refuse(list, err, "more than %d keys", JB_FLEET_MAX_NODES);
        jb_public_key key;
        JB_TRY_IN(jb_public_key_parse(name->text, &key, err), err, "nodes");
        if (!jb_bytes_are(name->text, jb_host_id_of(&key).text))
            return jb_json_refuse(list, err, "expected each key as a did:key");
        JB_APPEND(arena, fleet->nodes, fleet->node_count, key);
        JB_TRY(jb_arena_check(arena, err));
    }
    return JB_OK;
}

static jb_status read_sums(const jb_json *value, jb_fleet *fleet, jb_error *err)
{
    static const char *const names[] = { "completed", "estimated_uj" };
    const jb_json *found[JB_COUNT(names)];
    JB_TRY(jb_json_members(value, names, JB_COUNT(names), JB_COUNT(names), found, err));
    JB_TRY(jb_json_read_uint(found[0], fleet->count, &fleet->sums.completed, err));
    fleet->summed = true;
    return jb_json_read_uint(found[1], JB_INTEGER_MAX, &fleet->sums.estimated_uj, err);
}

jb_status jb_fleet_peek(jb_arena *arena, const jb_json *record, jb_fleet *out, jb_error *err)
{
    enum { PROFILE, ROOT, COUNT, COMMAND, NODES, SUMS, MEMBERS };
    static const char *const names[] = { "profile", "root", "count", "command", "nodes", "sums" };
    const jb_json *core = jb_json_get(record, "core");
    const jb_json *profile = jb_json_get(core, "profile");
    if (!profile || profile->kind != JB_JSON_TEXT || !jb_bytes_are(profile->text, JB_FLEET_PROFILE))
        return jb_fail(err, JB_E_MALFORMED, "expected a record of profile " JB_FLEET_PROFILE);
    const jb_json *found[MEMBERS];
    JB_TRY(jb_json_members(core, names, MEMBERS, COMMAND, found, err));
    for (size_t i = COMMAND; i < MEMBERS; i++)
        JB_TRY(jb_json_expect_substance(found[i], err));
    jb_fleet fleet = { .command = found[COMMAND] };
    JB_TRY(jb_id_read(found[ROOT], &fleet.root, err));
    JB_TRY(jb_json_read_uint(found[COUNT], JB_INTEGER_MAX, &fleet.count, err));
    if (!fleet.count)
        return jb_json_refuse(found[COUNT], err, "a fleet has at least one item");
    if (fleet.command)
        JB_TRY(jb_json_expect(fleet.command, JB_JSON_ARRAY, err));
    if (found[NODES])
        JB_TRY(read_nodes(arena, found[NODES], &fleet, err));
    if (found[SUMS])
        JB_TRY(read_sums(found[SUMS], &fleet, err));
    *out = fleet;
    return JB_OK;
}

jb_status jb_fleet_open(jb_arena *arena, const jb_json *record, const jb_expect *expect,
                        jb_fleet *out, jb_error *err)
{
    jb_signed opened;
    JB_TRY(jb_signed_open(arena, record, expect->keys, expect->key_count, &opened, err));
    JB_TRY(jb_fleet_peek(arena, record, out, err));
    out->key = opened.key;
    return JB_OK;
}

/* The inverse of jb_system_text_json, so that an item has one spelling. */
static jb_status read_item(jb_arena *arena, const jb_json *value, jb_bytes *out, jb_error *err)
{
    const jb_json *hex = jb_json_get(value, "hex");
    const char *text = NULL;
    if (hex && hex->kind == JB_JSON_TEXT) {
        char *bytes = jb_arena_array(arena, hex->text.len / 2 + 1, 1);
        JB_TRY(jb_arena_check(arena, err));
        JB_TRY(jb_json_read_hex(hex, (uint8_t *)bytes, hex->text.len / 2, err));
        text = bytes;
    } else {
        JB_TRY(jb_json_read_text(value, &text, err));
    }
    const jb_json *spelt = jb_system_text_json(arena, text);
    JB_TRY(jb_arena_check(arena, err));
    if (!jb_json_equal(spelt, value))
        return jb_json_refuse(value, err, "expected a string, or in hex what is not UTF-8 (§4)");
    *out = jb_str(text);
    return JB_OK;
}

jb_status jb_fleet_entry_read(jb_arena *arena, jb_bytes line, jb_fleet_entry *out, jb_error *err)
{
    static const char *const names[] = { "bundle", "item" };
    const jb_json *found[JB_COUNT(names)];
    jb_json *entry = NULL;
    JB_TRY(jb_json_parse(arena, line, &entry, err));
    JB_TRY(jb_json_members(entry, names, JB_COUNT(names), JB_COUNT(names), found, err));
    JB_TRY(read_item(arena, found[1], &out->item, err));
    out->bundle = found[0];
    return JB_OK;
}

jb_status jb_fleet_entry_leaf(jb_arena *arena, const jb_fleet_entry *entry, jb_id *out,
                              jb_error *err)
{
    const jb_json *core = jb_json_get(jb_json_get(entry->bundle, "attestation"), "core");
    jb_id attestation_id;
    if (!core)
        return jb_fail(err, JB_E_MALFORMED, "its bundle has no attestation");
    JB_TRY(jb_id_of_json(arena, core, &attestation_id, err));
    *out = jb_fleet_leaf(entry->item, attestation_id);
    return JB_OK;
}

jb_status jb_fleet_entry_verify(jb_arena *arena, const jb_fleet *fleet, const jb_fleet_entry *entry,
                                const jb_expect *expect, const jb_claims **out, jb_error *err)
{
    jb_expect ours = *expect;
    if (fleet->node_count) {
        ours.keys = fleet->nodes;
        ours.key_count = fleet->node_count;
    }
    const jb_verified *verified = NULL;
    jb_status status = jb_verify_json(arena, entry->bundle, &ours, &verified, err);
    if (status == JB_E_NOT_FOUND && fleet->node_count)
        return jb_fail(err, JB_E_DENIED, "its bundle is signed by none of the fleet's nodes");
    JB_TRY(status);
    const jb_claims *claims = jb_verified_claims(verified);
    if (fleet->command &&
        !jb_fleet_command_matches(arena, fleet->command, (const char *)entry->item.data,
                                  claims->unit.argv))
        return jb_fail(err, JB_E_DENIED, "its bundle is not of the fleet's command on this item");
    *out = claims;
    return JB_OK;
}

jb_json *jb_fleet_proof_json(jb_arena *arena, const jb_json *record, const jb_fleet_entry *entry,
                             const jb_fleet_path *path)
{
    jb_json *proof = jb_json_object(arena);
    jb_json_put(proof, "format", jb_json_text(arena, JB_FLEET_PROOF_FORMAT));
    jb_json_put(proof, "fleet", jb_json_alias(arena, record));
    jb_json_put(proof, "number", jb_json_uint(arena, path->index + 1));
    jb_json_put(proof, "item", jb_system_text_json(arena, (const char *)entry->item.data));
    jb_json_put(proof, "bundle", jb_json_alias(arena, entry->bundle));
    jb_json *siblings = jb_json_put(proof, "path", jb_json_array(arena));
    for (size_t i = 0; i < path->length; i++)
        jb_json_append(siblings, jb_id_json(arena, path->siblings[i]));
    return proof;
}

static jb_status read_path(const jb_json *list, jb_fleet_path *path, jb_error *err)
{
    JB_TRY(jb_json_expect(list, JB_JSON_ARRAY, err));
    JB_JSON_EACH(sibling, list) {
        if (path->length == JB_TREE_LEVELS)
            return jb_json_refuse(list, err, "more than %d hashes", JB_TREE_LEVELS);
        JB_TRY(jb_id_read(sibling, &path->siblings[path->length++], err));
    }
    return JB_OK;
}

jb_status jb_fleet_proof_verify(jb_arena *arena, const jb_json *proof, const jb_expect *expect,
                                jb_fleet_proven *out, jb_error *err)
{
    enum { FORMAT, FLEET, NUMBER, ITEM, BUNDLE, PATH, MEMBERS };
    static const char *const names[] = { "format", "fleet", "number", "item", "bundle", "path" };
    const jb_json *found[MEMBERS];
    JB_TRY(jb_json_expect_format(proof, JB_FLEET_PROOF_FORMAT, err));
    JB_TRY(jb_json_members(proof, names, MEMBERS, MEMBERS, found, err));
    jb_fleet_proven proven = { .entry.bundle = found[BUNDLE] };
    JB_TRY_IN(jb_fleet_open(arena, found[FLEET], expect, &proven.fleet, err), err, "fleet");
    JB_TRY(jb_json_read_uint(found[NUMBER], proven.fleet.count, &proven.number, err));
    JB_TRY(read_item(arena, found[ITEM], &proven.entry.item, err));
    jb_fleet_path path = { .index = proven.number - 1, .count = proven.fleet.count };
    JB_TRY(read_path(found[PATH], &path, err));
    jb_id leaf;
    jb_id root;
    JB_TRY(jb_fleet_entry_leaf(arena, &proven.entry, &leaf, err));
    if (!jb_fleet_path_root(&path, leaf, &root) || !jb_id_equal(root, proven.fleet.root))
        return jb_fail(
            err, JB_E_DENIED,
            "the item, its attestation and the path do not lead to the fleet's root (§16)");
    JB_TRY(jb_fleet_entry_verify(arena, &proven.fleet, &proven.entry, expect, &proven.claims, err));
    *out = proven;
    return JB_OK;
}
