/* A run as `--json` and the MCP server show it. */
#include "base/path.h"
#include "flow/durable/parts.h"
#include "host/clock.h"

jb_json *jb_durable_record_json(jb_arena *arena, const jb_run_record *record)
{
    uint64_t parked_uj = jb_run_record_parked_uj(record, jb_now_us());
    uint64_t idle_uj = record->idle_uj + parked_uj;
    jb_json *facts = jb_json_object(arena);
    jb_json_put(facts, "state", jb_json_text(arena, record->suspended ? "suspended" : "active"));
    jb_json_put(facts, "unit_id", jb_id_json(arena, record->unit_id));
    jb_json_put(facts, "grants_id", jb_id_json(arena, record->grants_id));
    jb_json_put(facts, "head", jb_id_json(arena, record->head));
    jb_json_put(facts, "tier",
                jb_json_text(arena, jb_tier_names[jb_grants_tier(&record->unit.grants, NULL)]));
    jb_json_put(facts, "executions", jb_json_uint(arena, record->executions));
    jb_json_put(facts, "interruptions", jb_json_uint(arena, record->interruptions));
    jb_json_put(facts, "suspensions", jb_json_uint(arena, record->suspensions));
    if (record->suspended)
        jb_json_put(facts, "snapshot", jb_snapshot_json(arena, &record->snapshot));
    if (record->unit.has_manifest)
        jb_json_put(facts, "manifest", jb_id_json(arena, record->unit.manifest));
    jb_json *energy = jb_json_put(facts, "energy", jb_json_object(arena));
    jb_json_put(energy, "executed_uj", jb_json_uint(arena, record->executed_uj));
    jb_json_put(energy, "idle_uj", jb_json_uint(arena, idle_uj));
    jb_json_put(energy, "parked_uj", jb_json_uint(arena, parked_uj));
    jb_json_put(energy, "total_uj", jb_json_uint(arena, record->executed_uj + idle_uj));
    return facts;
}

jb_json *jb_durable_json(const jb_durable *run)
{
    jb_arena *arena = run->arena;
    jb_json *facts = jb_durable_record_json(arena, &run->record);
    const char *all = NULL;
    jb_error ignored;
    jb_json_put(facts, "name", jb_json_text(arena, run->name));
    jb_json_put(facts, "state", jb_json_text(arena, jb_durable_state(run)));
    if (!run->record.suspended && jb_workspaces_path(run, &all, &ignored) == JB_OK)
        jb_json_put(facts, "workspace",
                    jb_json_text(arena, jb_path_join(arena, all, run->setting.place)));
    return facts;
}
