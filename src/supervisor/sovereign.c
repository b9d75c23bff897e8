#include "supervisor/sovereign.h"

#include "codec/json_shape.h"
#include "net/anchor.h"
#include "net/spec.h"

static jb_status read_anchor(const jb_json *value, jb_anchor *out, jb_error *err)
{
    static const char *const names[] = { "address", "key" };
    const jb_json *found[JB_COUNT(names)];
    jb_error why;
    JB_TRY(jb_json_members(value, names, JB_COUNT(names), JB_COUNT(names), found, err));
    JB_TRY(jb_json_read_text(found[0], &out->address, err));
    if (jb_endpoint_parse(out->address, &out->endpoint, &why) != JB_OK)
        return jb_json_refuse(found[0], err, "%s", why.text);
    if (!out->endpoint.port || out->endpoint.kind == JB_HOST_ANY ||
        out->endpoint.kind == JB_HOST_SUFFIX)
        return jb_json_refuse(found[0], err, "must be one host and one port");
    JB_TRY(jb_json_expect(found[1], JB_JSON_TEXT, err));
    if (jb_public_key_parse(found[1]->text, &out->key, &why) != JB_OK)
        return jb_json_refuse(found[1], err, "%s", why.text);
    return JB_OK;
}

static jb_status read_anchors(const jb_json *list, jb_sovereign *sovereign, jb_error *err)
{
    JB_TRY(jb_json_expect(list, JB_JSON_ARRAY, err));
    JB_JSON_EACH(value, list) {
        if (!sovereign->locality.positioned)
            return jb_json_refuse(list, err, "have nothing to test without a `position`");
        if (sovereign->anchor_count == JB_ANCHORS_MAX)
            return jb_json_refuse(list, err, "there may be at most %d", JB_ANCHORS_MAX);
        jb_anchor *anchor = &sovereign->anchors[sovereign->anchor_count++];
        JB_TRY(read_anchor(value, anchor, err));
        for (const jb_anchor *other = sovereign->anchors; other < anchor; other++)
            if (jb_public_key_equal(&other->key, &anchor->key))
                return jb_json_refuse(value, err, "two anchors have the same key");
    }
    return JB_OK;
}

static jb_status read_locality(const jb_json *value, jb_sovereign *out, jb_error *err)
{
    enum { REGION, JURISDICTION, POSITION, ANCHORS, MEMBERS };
    static const char *const names[] = { "region", "jurisdiction", "position", "anchors" };
    const jb_json *found[MEMBERS];
    JB_TRY(jb_json_members(value, names, MEMBERS, POSITION, found, err));
    JB_TRY(
        jb_locality_of(found[REGION], found[JURISDICTION], found[POSITION], &out->locality, err));
    return found[ANCHORS] ? read_anchors(found[ANCHORS], out, err) : JB_OK;
}

jb_status jb_sovereign_read(jb_arena *arena, const jb_config *config, const jb_sovereign **out,
                            jb_error *err)
{
    if (!config->locality)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "S7 needs to know where this host is: add \"locality\": {\"region\": …, "
                       "\"jurisdiction\": …} to %s (§7.7)",
                       config->path ? config->path : JB_CONFIG_PATH);
    jb_sovereign *sovereign = jb_arena_array(arena, 1, sizeof *sovereign);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY_IN(read_locality(config->locality, sovereign, err), err, "%s", config->path);
    for (size_t i = 0; i < sovereign->anchor_count && !sovereign->lookup; i++)
        if (jb_endpoint_needs_lookup(&sovereign->anchors[i].endpoint))
            JB_TRY(jb_lookup_find(arena, "an anchor with a name needs", &sovereign->lookup, err));
    *out = sovereign;
    return JB_OK;
}

const jb_json *jb_sovereign_ask(jb_arena *arena, const jb_sovereign *sovereign,
                                const jb_signer *host, jb_id challenge, jb_strings *notes)
{
    jb_json *evidence = jb_json_array(arena);
    for (size_t i = 0; i < sovereign->anchor_count; i++) {
        const jb_anchor *anchor = &sovereign->anchors[i];
        jb_anchor_visit visit = { host, anchor->key, challenge };
        jb_json *observation = NULL;
        jb_error why;
        if (jb_anchor_ask(arena, sovereign->lookup, &anchor->endpoint, &visit, &observation,
                          &why) == JB_OK)
            jb_json_append(evidence, observation);
        else
            jb_strings_add(arena, notes,
                           jb_arena_format(arena, "the anchor %s gave no observation: %s",
                                           anchor->address, why.text));
    }
    return evidence && evidence->first ? evidence : NULL;
}
