#include "flow/pool/terms.h"

#define PROFILE "sandbox.pool-terms/1"

enum { VALUE_SHOWN_BYTES = 120 };

static void put_flag(jb_arena *arena, jb_json *terms, const char *name, bool set)
{
    if (set)
        jb_json_put(terms, name, jb_json_bool(arena, true));
}

jb_status jb_pool_terms_of(jb_arena *arena, const jb_request *request, const jb_plan *plan,
                           jb_pool_terms *out, jb_error *err)
{
    const jb_admitted *admitted = plan->admitted;
    const jb_unit *unit = &admitted->unit;
    /* The Supervisor alone holds these three, so each run brings its own. */
    jb_grants grants = admitted->grants;
    grants.compute.energy_budget_uj = grants.compute.cpu_time_ms = grants.compute.wall_time_ms = 0;
    jb_json *terms = jb_json_object(arena);
    jb_json_put(terms, "profile", jb_json_text(arena, PROFILE));
    jb_json_put(terms, "grants", jb_grants_json(arena, &grants));
    jb_json_put(terms, "cwd", jb_system_text_json(arena, unit->cwd));
    jb_json *mounts =
        unit->mounts.count ? jb_json_put(terms, "mounts", jb_json_object(arena)) : NULL;
    for (size_t i = 0; i < unit->mounts.count; i++)
        jb_json_put(mounts, jb_system_text_key(arena, unit->mounts.items[i].at),
                    jb_system_text_json(arena, unit->mounts.items[i].folder));
    if (admitted->tree) {
        jb_json_put(terms, "environment", jb_id_json(arena, admitted->tree->manifest_id));
        jb_json_put(terms, "image", jb_json_text(arena, admitted->tree->digest));
    }
    if (admitted->module)
        jb_json_put(terms, "module", jb_id_json(arena, unit->image_id));
    put_flag(arena, terms, "explain", request->explain);
    put_flag(arena, terms, "journal", request->journalled);
    put_flag(arena, terms, "cold_boot", request->cold_boot && admitted->tier >= JB_S5);
    jb_id id;
    JB_TRY(jb_id_of_json(arena, terms, &id, err));
    *out = (jb_pool_terms){ terms, id, admitted->tree ? admitted->tree->manifest_id : id };
    return JB_OK;
}

static const char *shown(jb_arena *arena, const jb_json *value)
{
    jb_bytes text = { 0 };
    jb_error ignored;
    if (!value || jb_jcs(arena, value, &text, &ignored) != JB_OK)
        return "none";
    return jb_arena_format(arena, "%.*s%s", VALUE_SHOWN_BYTES, jb_arena_text(arena, text),
                           text.len > VALUE_SHOWN_BYTES ? "..." : "");
}

static const jb_json *first_lacking(const jb_json *list, const jb_json *from)
{
    JB_JSON_EACH(wanted, from) {
        const jb_json *item = list->first;
        while (item && !jb_json_equal(item, wanted))
            item = item->next;
        if (!item)
            return wanted;
    }
    return NULL;
}

static void compare(jb_arena *arena, const char *path, const jb_json *pools, const jb_json *runs,
                    jb_strings *out)
{
    if (pools && runs && jb_json_equal(pools, runs))
        return;
    bool alike = pools && runs && pools->kind == runs->kind;
    if (alike && runs->kind == JB_JSON_OBJECT) {
        for (int i = 0; i < 2; i++)
            JB_JSON_EACH(member, i ? runs : pools) {
                const char *name = (const char *)member->key.data;
                if (i == 0 || !jb_json_get(pools, name))
                    compare(arena, jb_arena_format(arena, "%s%s%s", path, *path ? "." : "", name),
                            jb_json_get(pools, name), jb_json_get(runs, name), out);
            }
        return;
    }
    bool lists = alike && runs->kind == JB_JSON_ARRAY;
    const jb_json *more = lists ? first_lacking(pools, runs) : NULL;
    const jb_json *less = lists && !more ? first_lacking(runs, pools) : NULL;
    jb_strings_add(arena, out,
                   more || less
                       ? jb_arena_format(arena, "%s has %s only in the %s", path,
                                         shown(arena, more ? more : less), more ? "run" : "pool")
                       : jb_arena_format(arena, "%s is %s in the pool and %s in the run", path,
                                         shown(arena, pools), shown(arena, runs)));
}

void jb_pool_terms_compare(jb_arena *arena, const jb_json *pools, const jb_json *runs,
                           jb_strings *differences)
{
    compare(arena, "", pools, runs, differences);
}
