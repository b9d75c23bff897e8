#include "supervisor/job_child.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "admit/hints.h"
#include "base/append.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "codec/json_shape.h"
#include "core/glob.h"
#include "host/child.h"
#include "host/file.h"
#include "supervisor/core.h"
#include "supervisor/evidence.h"

#define ARENA_CAP_BYTES JB_GIB

/* The answer is this, then JSON with the rest. Both ends are one program. */
typedef struct {
    jb_error error;
    jb_id attestation_id;
    jb_tier tier;
    uint8_t started;
    int output_errno;
    uint64_t wall_us, charged_uj;
} answer_head;

static jb_status add_workspace(jb_arena *arena, jb_request *request, const jb_job_spec *spec,
                               jb_error *err)
{
    const char *folder = spec->workspace;
    jb_resolved found;
    JB_TRY(jb_resolve(arena, request->cwd ? request->cwd : "/", folder, NULL, &found, err));
    if (!S_ISDIR(found.type) || (spec->workspace_resolved && strcmp(found.path, folder) != 0))
        return jb_fail(err, JB_E_DENIED, "the workspace %.300s is not a folder", folder);
    const char *glob = jb_glob_join(arena, found.path, "**");
    JB_TRY(jb_glob_check(glob, err));
    jb_strings *lists[] = { &request->grants.storage.read, &request->grants.storage.write,
                            &request->grants.storage.delete };
    for (size_t i = 0; i < JB_COUNT(lists); i++)
        jb_strings_add(arena, lists[i], glob);
    /* A folder beneath the host's own /workspace stays where it is: the mount would cover it. */
    bool in_place = jb_path_within(found.path, JB_WORKSPACE);
    request->cwd = in_place ? found.path : JB_WORKSPACE;
    if (in_place)
        return jb_arena_check(arena, err);
    jb_unit_mounts *mounts = &request->mounts;
    jb_unit_mount *items = jb_arena_array(arena, mounts->count + 1, sizeof *items);
    JB_TRY(jb_arena_check(arena, err));
    for (size_t i = 0; i < mounts->count; i++)
        items[i] = mounts->items[i];
    items[mounts->count++] = (jb_unit_mount){ JB_WORKSPACE, found.path };
    mounts->items = items;
    return JB_OK;
}

/* The wait for a core is bounded, and the caller may cancel it. */
JB_PRINTF(1) static void wait_in_silence(const char *format, ...)
{
    (void)format;
}

static jb_status supervise(jb_arena *arena, const jb_job_spec *spec, jb_request *request,
                           jb_plan *plan, jb_run *run, jb_error *err)
{
    if (spec->workspace)
        JB_TRY(add_workspace(arena, request, spec, err));
    if (!spec->input_fd && spec->input.len) {
        jb_id *id = jb_arena_raw(arena, sizeof *id);
        JB_TRY(jb_arena_check(arena, err));
        *id = jb_id_of(spec->input);
        request->given.stdin_id = id;
    }
    JB_TRY(jb_grants_settle(&request->grants, err));
    JB_AUTO(jb_jail_drop)
    jb_jail *jail =
        jb_jail_begin_among(arena, jb_grants_tier(&request->grants, NULL), spec->crowded);
    if (spec->hurried)
        jb_jail_is_last(jail);
    /* The state folder is made first, so that the plan finds it and hides it. */
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    if (jb_store_open(arena, &store, err) != JB_OK)
        return err->status = JB_E_SYSTEM;
    request->store = store;
    JB_TRY(jb_plan_make(arena, request, plan, err));
    JB_TRY(jb_core_await(arena, plan, jail, wait_in_silence, err));
    return jb_run_attested(arena, plan, &jail, request->challenged ? request->challenge : NULL,
                           store, run, err);
}

static void append_texts(jb_arena *arena, jb_json *array, const jb_strings *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        jb_json_append(array, jb_json_printable(arena, texts->items[i]));
}

static jb_json *denials_json(jb_arena *arena, const jb_denials *denials)
{
    jb_json *list = jb_json_array(arena);
    for (const jb_denial *d = denials->items; d < denials->items + denials->count; d++) {
        jb_json *item = jb_json_append(list, jb_json_object(arena));
        jb_json_put(item, "resource", jb_json_printable(arena, d->resource));
        jb_json_put(item, "target", jb_json_printable(arena, d->target));
        jb_json_put(item, "allow_with", jb_json_printable(arena, d->allow_with));
        jb_json_put(item, "value", d->value ? jb_json_printable(arena, d->value) : NULL);
        jb_json_put(item, "id", d->id ? jb_json_printable(arena, d->id) : NULL);
    }
    return list;
}

static jb_json *answer_body(jb_arena *arena, const jb_plan *plan, const jb_run *run)
{
    jb_json *body = jb_json_object(arena);
    jb_json *notes = jb_json_put(body, "notes", jb_json_array(arena));
    jb_json *hints = jb_json_put(body, "hints", jb_json_array(arena));
    if (plan->admitted)
        append_texts(arena, notes, &plan->admitted->notes);
    append_texts(arena, notes, &run->notes);
    append_texts(arena, notes, &run->injection_notes);
    if (run->tamper)
        jb_json_append(
            notes,
            jb_json_printable(arena, jb_arena_format(arena, "no verifier will accept this run: %s",
                                                     run->tamper)));
    if (run->output_errno)
        jb_json_append(notes,
                       jb_json_printable(
                           arena, jb_arena_format(
                                      arena, "some of the unit's output could not be delivered: %s",
                                      strerror(run->output_errno))));
    if (!plan->admitted || !run->bundle.len)
        return body;
    if ((run->outcome.kind == JB_FAILED_EXIT || run->outcome.kind == JB_FAILED_TRAP) &&
        !run->needs.count) {
        jb_strings guesses = jb_hints(arena, plan->admitted);
        append_texts(arena, hints, &guesses);
    }
    jb_json_put(body, "basis", jb_json_text(arena, jb_reading_basis(&run->reading)));
    jb_json_put(body, "denials", denials_json(arena, &run->denials));
    jb_json_put(body, "report", jb_report_json(arena, plan, run));
    return body;
}

static jb_status hold_bundle_file(const char *path, int *fd, jb_error *err)
{
    if (path && ((*fd = open(path, O_WRONLY | O_APPEND | O_NOFOLLOW | O_CLOEXEC)) < 0 ||
                 flock(*fd, LOCK_EX | LOCK_NB) < 0))
        return jb_fail_errno(err, "cannot hold %.300s", path);
    return JB_OK;
}

int jb_job_child(void *spec)
{
    jb_arena arena = jb_arena_capped(ARENA_CAP_BYTES);
    jb_request request = *((const jb_job_spec *)spec)->request;
    jb_plan plan = { 0 };
    jb_run run = { 0 };
    jb_error err = { 0 };
    int kept = -1;
    jb_status status = hold_bundle_file(((const jb_job_spec *)spec)->bundle_file, &kept, &err);
    if (status == JB_OK)
        status = supervise(&arena, spec, &request, &plan, &run, &err);
    if (kept >= 0)
        (void)!jb_fd_write(kept, run.bundle);

    answer_head head;
    memset(&head, 0, sizeof head); /* the padding too */
    head.error.status = status;
    if (status != JB_OK) {
        head.error.os_errno = err.os_errno;
        jb_text_printable(head.error.text, sizeof head.error.text, err.text);
    }
    head.attestation_id = run.attestation_id;
    head.tier = run.applied.tier;
    head.started = run.started;
    head.output_errno = run.output_errno;
    head.wall_us = run.usage.wall_us;
    head.charged_uj = run.reading.charged_uj;
    jb_arena own = jb_arena_capped(ARENA_CAP_BYTES); /* the run's may be what failed */
    jb_buffer answer = jb_buffer_in(&own);
    jb_buffer_add(&answer, jb_bytes_of(&head, sizeof head));
    return jb_jcs_append(&answer, answer_body(&own, &plan, &run), &err) != JB_OK ||
           !jb_fd_write(JB_CHILD_CHANNEL, jb_buffer_bytes(&answer));
}

static const char *text_of(const jb_json *object, const char *key)
{
    const jb_json *value = jb_json_get(object, key);
    return value && value->kind == JB_JSON_TEXT ? (const char *)value->text.data : NULL;
}

static jb_status list_of(const jb_json *object, const char *key, const jb_json **out, jb_error *err)
{
    *out = jb_json_get(object, key);
    if (!*out)
        return jb_fail(err, JB_E_MALFORMED, "the answer has no %s", key);
    return jb_json_expect(*out, JB_JSON_ARRAY, err);
}

static jb_status read_texts(jb_arena *arena, const jb_json *object, const char *key,
                            jb_strings *out, jb_error *err)
{
    const jb_json *list = NULL;
    JB_TRY(list_of(object, key, &list, err));
    return jb_json_read_texts(arena, list, out, err);
}

static jb_status read_sealed(jb_arena *arena, const jb_json *body, jb_job_result *result,
                             jb_error *err)
{
    jb_denial *denials = NULL;
    result->energy_basis = text_of(body, "basis");
    const jb_json *outcome = jb_json_get(result->report, "outcome");
    const jb_json *bundle = jb_json_get(result->report, "bundle");
    if (!result->energy_basis || !outcome || !bundle)
        return jb_fail(err, JB_E_MALFORMED, "the answer's report is not whole");
    const jb_json *list = NULL;
    JB_TRY(list_of(body, "denials", &list, err));
    JB_JSON_EACH(item, list) {
        jb_denial denial = {
            .resource = text_of(item, "resource"),
            .target = text_of(item, "target"),
            .allow_with = text_of(item, "allow_with"),
            .value = text_of(item, "value"),
            .id = text_of(item, "id"),
        };
        if (!denial.resource || !denial.target || !denial.allow_with)
            return jb_fail(err, JB_E_MALFORMED, "a denial in the answer is not whole");
        JB_APPEND(arena, denials, result->denial_count, denial);
        result->denials = denials;
    }
    JB_TRY(jb_outcome_read(outcome, &result->outcome, err));
    return jb_jcs(arena, bundle, &result->bundle, err);
}

jb_status jb_job_answer_read(jb_arena *arena, jb_bytes answer, jb_job_result *result, jb_error *err)
{
    jb_reader reader = { answer };
    jb_bytes first = { 0 };
    jb_json *body = NULL;
    answer_head head;
    JB_TRY(jb_read(&reader, sizeof head, &first, err));
    JB_TRY(jb_json_parse(arena, reader.rest, &body, err));
    memcpy(&head, first.data, sizeof head);
    if (head.error.status > JB_E_NOT_RUNNABLE || head.tier > JB_S7 ||
        !memchr(head.error.text, '\0', sizeof head.error.text))
        return jb_fail(err, JB_E_MALFORMED, "the answer's head is damaged");
    result->status = head.error.status;
    result->error = head.error;
    result->started = head.started;
    result->output_errno = head.output_errno;
    result->attestation_id = head.attestation_id;
    result->tier = head.tier;
    result->wall_us = head.wall_us;
    result->charged_uj = head.charged_uj;
    JB_TRY(read_texts(arena, body, "notes", &result->notes, err));
    JB_TRY(read_texts(arena, body, "hints", &result->hints, err));
    result->report = jb_json_get(body, "report");
    return result->report ? read_sealed(arena, body, result, err) : jb_arena_check(arena, err);
}
