/* The file of a run's setting, and the request that it and the run's unit come to. */
#include "codec/json_shape.h"
#include "flow/durable/parts.h"
#include "host/file.h"
#include "host/manifest_file.h"

#define FILE_NAME "setting.json"
#define FORMAT "joulebox.durable/1"

// clang-format off
enum { KIND, UNIT_ID, PLACE, LINKS, SYSTEM, CREDENTIALS, EMULATION, COLD_BOOT, SOFTWARE_TEE, ENVIRONMENT, MEMBERS };
static const char *const names[MEMBERS] = {
    "format", "unit_id", "place", "links", "system", "credentials",
    "allow_emulation", "cold_boot", "allow_software_tee", "environment",
};
// clang-format on

/* The unit has only the ids of credentials, and the options may offer more than it has. */
static jb_status put_credentials(const jb_durable *run, const jb_credentials *offered,
                                 jb_json *list, jb_error *err)
{
    jb_arena *arena = run->arena;
    for (size_t i = 0; i < offered->ids.count; i++) {
        const jb_credential *c = &offered->items[i];
        jb_grants alone = { 0 };
        JB_TRY(jb_grants_add_credential(arena, &alone, *c, err));
        if (!jb_strings_has(&run->record.unit.grants.network.credentials.ids,
                            alone.network.credentials.ids.items[0]))
            continue;
        const char *parts[] = { c->endpoint, c->secret_ref, c->header, c->prefix };
        for (size_t p = 0; p < JB_COUNT(parts); p++)
            jb_json_append(list, jb_json_text(arena, parts[p]));
    }
    return JB_OK;
}

jb_status jb_durable_setting_write(jb_durable *run, const jb_request *options, jb_error *err)
{
    jb_arena *arena = run->arena;
    jb_json *file = jb_json_object(arena);
    jb_json_put(file, names[KIND], jb_json_text(arena, FORMAT));
    jb_json_put(file, names[UNIT_ID], jb_id_json(arena, run->record.unit_id));
    jb_json_put(file, names[PLACE], jb_json_text(arena, run->setting.place));
    jb_json *links = jb_json_put(file, names[LINKS], jb_json_array(arena));
    for (size_t i = 0; i < options->links.count; i++) {
        jb_json_append(links, jb_json_text(arena, options->links.items[i].path));
        jb_json_append(links, jb_json_text(arena, options->links.items[i].target));
    }
    jb_json_put(file, names[SYSTEM], jb_json_texts(arena, &options->system));
    JB_TRY(put_credentials(run, &options->grants.network.credentials,
                           jb_json_put(file, names[CREDENTIALS], jb_json_array(arena)), err));
    jb_json_put(file, names[EMULATION], jb_json_bool(arena, options->allow_emulation));
    jb_json_put(file, names[COLD_BOOT], jb_json_bool(arena, options->cold_boot));
    jb_json_put(file, names[SOFTWARE_TEE], jb_json_bool(arena, options->allow_software_tee));
    if (options->tree)
        jb_json_put(file, names[ENVIRONMENT], jb_json_text(arena, options->tree->file));
    jb_bytes text = { 0 };
    JB_TRY(jb_jcs(arena, file, &text, err));
    JB_TRY(jb_folder_replace(&run->folder, FILE_NAME, text, err));
    return jb_durable_setting_read(run, err);
}

/* A list of texts that come in groups of `size`. */
static jb_status read_groups(jb_arena *arena, const jb_json *list, size_t size, jb_strings *out,
                             jb_error *err)
{
    JB_TRY(jb_json_read_texts(arena, list, out, err));
    if (out->count % size)
        return jb_json_refuse(list, err, "expected groups of %zu", size);
    return JB_OK;
}

static jb_status read_request(jb_arena *arena, const jb_json *const found[MEMBERS], jb_request *out,
                              jb_error *err)
{
    jb_strings links = { 0 };
    jb_strings parts = { 0 };
    JB_TRY(read_groups(arena, found[LINKS], 2, &links, err));
    JB_TRY(jb_json_read_texts(arena, found[SYSTEM], &out->system, err));
    JB_TRY(read_groups(arena, found[CREDENTIALS], 4, &parts, err));
    for (size_t i = 0; i < links.count; i += 2)
        jb_links_add(arena, &out->links, (jb_link){ links.items[i], links.items[i + 1] });
    for (size_t i = 0; i < parts.count; i += 4) {
        const char **c = parts.items + i;
        JB_TRY(jb_grants_add_credential(arena, &out->grants,
                                        (jb_credential){ c[0], c[1], c[2], c[3] }, err));
    }
    JB_TRY(jb_json_expect(found[EMULATION], JB_JSON_BOOL, err));
    JB_TRY(jb_json_expect(found[COLD_BOOT], JB_JSON_BOOL, err));
    JB_TRY(jb_json_expect(found[SOFTWARE_TEE], JB_JSON_BOOL, err));
    out->allow_software_tee = found[SOFTWARE_TEE]->boolean;
    out->allow_emulation = found[EMULATION]->boolean;
    out->cold_boot = found[COLD_BOOT]->boolean;
    return JB_OK;
}

static jb_status read_setting(jb_durable *run, jb_error *err)
{
    jb_durable_setting setting = { 0 };
    jb_bytes text = { 0 };
    jb_json *file = NULL;
    const jb_json *found[MEMBERS];
    JB_TRY(jb_file_read(run->arena, run->folder.fd, FILE_NAME, 16 * JB_MIB, &text, err));
    JB_TRY(jb_json_parse(run->arena, text, &file, err));
    JB_TRY(jb_json_expect_format(file, FORMAT, err));
    JB_TRY(jb_json_members(file, names, MEMBERS, ENVIRONMENT, found, err));
    JB_TRY(jb_id_read(found[UNIT_ID], &setting.unit_id, err));
    JB_TRY(jb_json_read_text(found[PLACE], &setting.place, err));
    if (!*setting.place || *setting.place == '.' || strchr(setting.place, '/'))
        return jb_json_refuse(found[PLACE], err, "is not the name of a workspace");
    if (found[ENVIRONMENT])
        JB_TRY(jb_json_read_text(found[ENVIRONMENT], &setting.environment, err));
    JB_TRY(read_request(run->arena, found, &setting.request, err));
    run->setting = setting;
    return JB_OK;
}

jb_status jb_durable_setting_read(jb_durable *run, jb_error *err)
{
    JB_TRY_IN(read_setting(run, err), err, "%s/" FILE_NAME, run->folder.path);
    return JB_OK;
}

jb_status jb_durable_request(const jb_durable *run, jb_request *out, jb_error *err)
{
    const jb_run_unit *unit = &run->record.unit;
    jb_request request = run->setting.request;
    request.grants = unit->grants;
    request.grants.network.credentials = run->setting.request.grants.network.credentials;
    request.grants_program = unit->defaults;
    request.program_apart = true; /* or the exec would have a grant that the run has not */
    request.env = unit->env;
    request.passed = unit->passed;
    request.mounts = unit->mounts;
    request.cwd = "/";
    jb_id id;
    JB_TRY_IN(jb_durable_check_manifest(run, err), err, "%s", run->name);
    JB_TRY(jb_grants_settle(&request.grants, err));
    JB_TRY(jb_id_of_json(run->arena, jb_grants_json(run->arena, &request.grants), &id, err));
    if (!jb_id_equal(id, run->record.grants_id))
        return jb_fail(err, JB_E_DENIED, "the credentials in %s/" FILE_NAME " are not the run's",
                       run->folder.path);
    *out = request;
    return JB_OK;
}

jb_status jb_durable_check_manifest(const jb_durable *run, jb_error *err)
{
    const jb_run_unit *unit = &run->record.unit;
    const char *file = run->setting.environment;
    jb_manifest manifest;
    if (!unit->has_manifest)
        return JB_OK;
    if (!file)
        return jb_fail(err, JB_E_DENIED, "%s/" FILE_NAME " names no environment", run->folder.path);
    JB_TRY_IN(jb_manifest_load(run->arena, file, &manifest, NULL, err), err, "its manifest");
    if (!jb_id_equal(manifest.id, unit->manifest))
        return jb_fail(err, JB_E_DENIED,
                       "its manifest has drifted (§14): %.300s was %s and is now %s: undo the "
                       "change, or start another run",
                       file, jb_id_format(unit->manifest).text, jb_id_format(manifest.id).text);
    return JB_OK;
}
