/* The mark that a killed exec leaves in a durable run, through a real recovery. The mark goes, and
 * the record still verifies. It gains nothing, an interruption, or the one exec that really ran.
 *
 * The run is the fixture's, cut back to its start. */
#include "base/text.h"
#include "flow/durable/parts.h"
#include "fuzz.h"
#include "state_folder.h"

#define FIXTURE "tests/fixtures/durable-1/work/"

static jb_bytes read_fixture(jb_arena *arena, const char *path)
{
    jb_bytes text = { 0 };
    REQUIRE(jb_file_read(arena, AT_FDCWD, path, JB_MIB, &text, &(jb_error){ 0 }) == JB_OK);
    return text;
}

/* Gives the core of the exec that was cut off. */
static const jb_json *lay_out(jb_arena *arena, jb_bytes mark)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    jb_bytes record = read_fixture(arena, FIXTURE "record.jsonl");
    jb_bytes start = { 0 };
    jb_bytes exec = { 0 };
    jb_error err;
    REQUIRE(jb_text_split(&record, '\n', &start) && jb_text_split(&record, '\n', &exec));
    const jb_json *core = jb_json_get(parse(arena, exec), "core");
    const jb_json *signed_by = jb_json_get(jb_json_get(core, "bundle"), "attestation");
    const char *trusted =
        jb_arena_format(arena, "{\"format\":\"joulebox.trusted/1\",\"keys\":[\"%s\"]}",
                        jb_json_get(jb_json_get(signed_by, "core"), "host_id")->text.data);
    REQUIRE(jb_store_open(arena, &store, &err) == JB_OK);
    const jb_folder *state = jb_store_folder(store);
    mkdirat(state->fd, "durable", 0700);
    mkdirat(state->fd, "durable/work", 0700);
    JB_AUTO(jb_folder_drop)
    jb_folder run = { openat(state->fd, "durable/work", O_RDONLY | O_CLOEXEC), "work" };
    const struct {
        const jb_folder *folder;
        const char *name;
        jb_bytes content;
    } files[] = {
        { state, "trusted.json", jb_str(trusted) },
        { &run, "setting.json", read_fixture(arena, FIXTURE "setting.json") },
        { &run, JB_DURABLE_RECORD, jb_bytes_of(start.data, start.len + 1) },
        { &run, "head", jb_json_get(core, "prev")->text },
        { &run, JB_DURABLE_RUNNING, mark },
    };
    for (size_t i = 0; i < JB_COUNT(files); i++)
        REQUIRE(jb_folder_replace(files[i].folder, files[i].name, files[i].content, &err) == JB_OK);
    return core;
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    const jb_json *exec = lay_out(arena, input);
    JB_AUTO(jb_durable_drop) jb_durable run = jb_durable_named(arena, "work", -1, NULL);
    jb_error err;
    REQUIRE(jb_durable_open(&run, JB_DURABLE_LOOK, NULL, &err) == JB_OK);
    bool stale = input.len >= JB_ID_TEXT_LEN &&
                 memcmp(input.data, jb_id_format(run.record.head).text, JB_ID_TEXT_LEN) != 0;
    REQUIRE(jb_durable_recover(&run, &err) == JB_OK);
    REQUIRE(faccessat(run.folder.fd, JB_DURABLE_RUNNING, F_OK, 0) < 0);
    REQUIRE(jb_durable_load(&run, NULL, &err) == JB_OK);
    REQUIRE(jb_durable_authenticate(&run, (jb_run_expect){ 0 }, &err) == JB_OK);
    REQUIRE(run.record.executions + run.record.interruptions == !stale);
    jb_json *bundle = NULL;
    bool whole =
        !stale && input.len > JB_ID_TEXT_LEN &&
        jb_json_parse(arena, jb_bytes_of(input.data + JB_ID_TEXT_LEN, input.len - JB_ID_TEXT_LEN),
                      &bundle, &err) == JB_OK &&
        jb_json_equal(bundle, jb_json_get(exec, "bundle"));
    REQUIRE(run.record.executions == whole);
}
