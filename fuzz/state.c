/* The state folder. The first byte picks the file that the rest becomes, and its readers get it. */
#include <fcntl.h>

#include "cli/report_line.h"
#include "flow/durable/parts.h"
#include "fuzz.h"
#include "keys/secret.h"
#include "keys/secret_file.h"
#include "store/audit.h"
#include "store/ledger.h"
#include "store/reader.h"
#include "store/sequence.h"

static char home[] = "/dev/shm/joulebox-fuzz-XXXXXX";
static jb_folder folder = { -1, home };
static jb_public_key signer; /* of the seeds */

static void remove_home(void)
{
    rmdir(home);
}

static void read_key(jb_arena *arena, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = -1;
    JB_AUTO(jb_secret_drop) jb_secret *secret = NULL;
    struct stat info;
    (void)arena;
    REQUIRE(jb_secret_open(&folder, &fd, &info, err) == JB_OK);
    if (jb_secret_read(&folder, fd, &secret, err) == JB_OK)
        signer = jb_secret_signer(secret)->key;
}

static void read_trusted(jb_arena *arena, jb_error *err)
{
    jb_keys keys = { 0 };
    if (jb_trusted_read(arena, &folder, &keys, err) == JB_OK)
        REQUIRE(keys.count <= JB_TRUSTED_KEYS_MAX);
}

static void read_sequence(jb_arena *arena, jb_error *err)
{
    JB_AUTO(jb_sequence_drop) jb_sequence sequence = { .fd = -1 };
    const jb_boot_id boot = { "a" };
    uint64_t first = 0;
    uint64_t second = 0;
    (void)arena;
    if (jb_sequence_open(&folder, JB_SEQUENCE_WRITE, NULL, &sequence, err) == JB_OK &&
        jb_sequence_take(&sequence, &boot, 0, &first, err) == JB_OK &&
        jb_sequence_take(&sequence, &boot, 0, &second, err) == JB_OK)
        REQUIRE(0 < first && first < second);
}

static void read_secret(jb_arena *arena, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int value = -1;
    jb_secret_terms terms;
    if (jb_secret_file_open(arena, &folder, "a", &terms, &value, err) == JB_OK)
        REQUIRE(!strpbrk(terms.header, "\r\n") && !strpbrk(terms.prefix, "\r\n"));
}

/* The quick reading for a report takes whatever a whole verification takes. */
static void read_runs(jb_arena *arena, jb_error *err)
{
    JB_AUTO(jb_log_drop) jb_log log = { .fd = -1 };
    JB_AUTO(jb_log_reader_drop) jb_log_reader reader = { .log = &log };
    const jb_keys keys = { &signer, 1 };
    jb_audit audit;
    jb_log_link link;
    jb_bytes line = { 0 };
    uint64_t lines = 0;
    REQUIRE(jb_log_open(&folder, false, &log, err) == JB_OK);
    REQUIRE(jb_audit_log(&folder, &keys, NULL, &(jb_audit_watcher){ 0 }, &audit, err) == JB_OK);
    for (jb_report_line counted; jb_log_has_next(&reader); lines++) {
        REQUIRE(jb_log_next(&reader, &line, err) == JB_OK);
        REQUIRE(jb_report_line_read(line, &keys, &counted, err) == JB_OK || !audit.valid);
    }
    REQUIRE(lines == audit.lines);
    (void)!jb_log_last_link(&log, &link, err);
    (void)!jb_log_find(arena, &log, "A", &line, err);
}

static void read_builds(jb_arena *arena, jb_error *err)
{
    JB_AUTO(jb_log_drop) jb_log log = { .fd = -1 };
    jb_build_link link;
    jb_bytes line = { 0 };
    (void)!jb_ledger_head(&folder, &link, err);
    REQUIRE(jb_log_open_named(&folder, "builds.jsonl", false, &log, err) == JB_OK);
    if (jb_ledger_find(arena, &log, "A", &line, err) == JB_OK)
        REQUIRE(line.len < log.end);
}

static void read_durable_setting(jb_arena *arena, jb_error *err)
{
    jb_durable run = jb_durable_named(arena, "a", -1, NULL);
    run.folder = folder;
    if (jb_durable_setting_read(&run, err) == JB_OK)
        REQUIRE(*run.setting.place && *run.setting.place != '.' && !strchr(run.setting.place, '/'));
}

static const struct {
    const char *name;
    void (*read)(jb_arena *arena, jb_error *err);
} files[] = {
    { "key.json", read_key },
    { "trusted.json", read_trusted },
    { "sequence.json", read_sequence },
    { "a.secret", read_secret },
    { "runs.jsonl", read_runs },
    { "builds.jsonl", read_builds },
    { "builds-head.json", read_builds },
    { "setting.json", read_durable_setting },
};

static void try_file(jb_arena *arena, size_t index, jb_bytes content)
{
    jb_error err;
    REQUIRE(jb_folder_replace(&folder, files[index].name, content, &err) == JB_OK);
    files[index].read(arena, &err);
    REQUIRE(unlinkat(folder.fd, files[index].name, 0) == 0);
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    if (folder.fd < 0) {
        jb_bytes key = { 0 };
        jb_error err;
        REQUIRE(mkdtemp(home) && atexit(remove_home) == 0);
        folder.fd = open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        REQUIRE(jb_file_read(arena, AT_FDCWD, "tests/fixtures/store-1/key.json", JB_KIB, &key,
                             &err) == JB_OK);
        try_file(arena, 0, key);
    }
    jb_public_key kept = signer;
    if (input.len)
        try_file(arena, input.data[0] % JB_COUNT(files),
                 jb_bytes_of(input.data + 1, input.len - 1));
    signer = kept;
}
