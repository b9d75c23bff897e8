#include "state.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/path.h"
#include "core/commitment.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"

static char scratch[32];
static char notices[4096];

int open_state(void **state)
{
    snprintf(scratch, sizeof scratch, "/tmp/joulebox-state-XXXXXX");
    notices[0] = '\0';
    if (open_arena(state) != 0 || !mkdtemp(scratch))
        return -1;
    return setenv("JOULEBOX_HOME", jb_path_join(*state, scratch, "state/joulebox"), 1);
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)type, (void)place;
    return remove(path);
}

int close_state(void **state)
{
    return nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS) | close_arena(state);
}

const char *state_path(jb_arena *arena, const char *name)
{
    return jb_path_join(arena, jb_path_join(arena, scratch, "state/joulebox"), name);
}

const char *state_read(jb_arena *arena, const char *name)
{
    jb_error err;
    jb_bytes bytes = { 0 };
    check_ok(name, jb_file_read(arena, AT_FDCWD, state_path(arena, name), JB_GIB, &bytes, &err),
             &err);
    return (const char *)bytes.data;
}

static void put(jb_arena *arena, const char *name, int flags, jb_bytes bytes)
{
    JB_AUTO(jb_fd_drop) int fd = open(state_path(arena, name), O_WRONLY | O_CREAT | flags, 0600);
    assert_true(fd >= 0 && jb_fd_write(fd, bytes));
}

void state_write(jb_arena *arena, const char *name, const char *text)
{
    put(arena, name, O_TRUNC, jb_str(text));
}

void state_append(jb_arena *arena, const char *name, jb_bytes bytes)
{
    put(arena, name, O_APPEND, bytes);
}

void state_edit(jb_arena *arena, const char *name, const char *old, const char *new)
{
    const char *text = state_read(arena, name);
    check_mentions(text, old);
    const char *at = strstr(text, old);
    state_write(arena, name,
                jb_arena_format(arena, "%.*s%s%s", (int)(at - text), text, new, at + strlen(old)));
}

void note(const char *format, ...)
{
    char line[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof line, format, args);
    va_end(args);
    size_t used = strlen(notices);
    snprintf(notices + used, sizeof notices - used, "%s\n", line);
}

const char *take_notices(jb_arena *arena)
{
    const char *taken = jb_arena_text(arena, jb_str(notices));
    notices[0] = '\0';
    return taken;
}

typedef struct {
    jb_arena *arena;
    test_run *run;
    jb_run_details details;
} sealing;

static jb_status describe_unit(const sealing *s, const jb_json **out, jb_error *err)
{
    jb_grants *grants = jb_arena_array(s->arena, 1, sizeof *grants);
    char *argument = jb_arena_array(s->arena, s->run->argument_bytes + 1, 1);
    JB_TRY(jb_arena_check(s->arena, err));
    memset(argument, 'x', s->run->argument_bytes);
    grants->compute.devices = 1U << JB_CPU;
    grants->compute.energy_budget_uj = grants->compute.memory_bytes = JB_GIB;
    grants->compute.cpu_time_ms = 1000;
    grants->isolation = jb_isolation_names[JB_S2];
    JB_TRY(jb_grants_settle(grants, err));
    jb_unit unit = { .image_id = jb_id_of(jb_str("image")), .cwd = "/", .grants = grants };
    jb_strings_add(s->arena, &unit.argv, "/bin/echo");
    jb_strings_add(s->arena, &unit.argv, argument);
    *out = jb_unit_json(s->arena, &unit);
    return JB_OK;
}

static jb_status seal(void *context, const jb_signer *signer, jb_log_place place, jb_bytes *bundle,
                      jb_id *id, jb_error *err)
{
    const sealing *s = context;
    jb_attestation attestation = {
        .tier = JB_S2,
        .devices = { { JB_CPU, "Test Cpu", "test/1", false } },
        .device_count = 1,
        .outcome = { s->run->breach ? JB_TERMINATED : JB_COMPLETED, .breach = s->run->breach },
        .started_at_us = jb_now_us() - 1500,
        .finished_at_us = jb_now_us(),
        .mechanism.runtime = "test/1",
    };
    jb_receipt receipt = {
        .tier = JB_S2,
        .sequence = place.sequence,
        .nonce.len = JB_NONCE_BYTES,
        .devices = { { JB_CPU, JB_ESTIMATOR, { .estimated_uj = 4200 } } },
        .device_count = 1,
    };
    const jb_json *unit = NULL;
    JB_TRY(describe_unit(s, &unit, err));
    JB_TRY(jb_profile_id(s->arena, attestation.mechanism.runtime, s->details.profile,
                         s->details.egress, &attestation.mechanism.profile_id, err));
    JB_TRY(jb_bundle_seal(s->arena, unit, attestation, receipt, signer, bundle, id, err));
    s->run->sequence = place.sequence;
    s->run->id = *id;
    if (s->run->after_seal)
        s->run->after_seal(s->run);
    return JB_OK;
}

jb_status try_run(test_run *run, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(64 * JB_MIB);
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    sealing s = { &arena, run, { 0 } };
    s.details.profile = jb_json_raw(&arena, jb_str("{\"seccomp\":\"strict\"}"));
    s.details.egress = jb_json_array(&arena);
    s.details.usage = jb_json_raw(
        &arena, jb_str("{\"cpu_us\":1200,\"peak_memory_bytes\":4096,\"wall_us\":1500}"));
    s.details.energy =
        jb_json_raw(&arena, jb_str("[{\"class\":\"Cpu\",\"estimated_uj\":4200,"
                                   "\"method\":\"a constant\",\"provenance\":\"Estimator\"}]"));
    s.details.denials =
        jb_json_raw(&arena, jb_str("[{\"allow_with\":\"--read /srv\","
                                   "\"resource\":\"storage\",\"target\":\"/srv\"}]"));
    JB_TRY(jb_store_open(&arena, &store, err));
    jb_store_on_notice(store, note);
    JB_TRY(jb_store_prepare(store, err));
    return jb_store_record(store, 0, seal, &s, &s.details, err);
}

uint64_t log_runs(size_t count)
{
    jb_error err;
    test_run run = { 0 };
    while (count--)
        check_ok("run", try_run(&run, &err), &err);
    return run.sequence;
}

jb_audit audit_state(jb_arena *arena)
{
    jb_error err;
    jb_public_key own;
    jb_keys keys = { 0 };
    jb_audit audit = { 0 };
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    check_ok("open", jb_store_find(arena, &store, &err), &err);
    check_ok("key", jb_store_key(store, false, &own, &err), &err);
    jb_keys_add(arena, &keys, &own);
    const jb_folder *folder = jb_store_folder(store);
    check_ok("trusted", jb_trusted_read(arena, folder, &keys, &err), &err);
    check_ok("audit", jb_audit_log(folder, &keys, NULL, &(jb_audit_watcher){ 0 }, &audit, &err),
             &err);
    return audit;
}

void check_log(jb_arena *arena, uint64_t lines)
{
    jb_audit audit = audit_state(arena);
    if (!audit.valid)
        fail_msg("the log is invalid: %s", audit.fault.text);
    check_number("lines", audit.lines, lines);
}

void check_mentions(const char *text, const char *words)
{
    if (!strstr(text, words))
        fail_msg("\"%s\" is not in: %.600s", words, text);
}
