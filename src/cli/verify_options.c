#include "cli/verify_options.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/append.h"
#include "base/text.h"
#include "cli/tee_options.h"
#include "codec/encoding.h"
#include "host/appraise.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/tree.h"

typedef enum {
    KEY,
    CHALLENGE,
    MIN_TIER,
    REQUIRE_MECHANISM,
    REQUIRE_COMPLETED,
    UNIT_ID,
    GRANTS_ID,
    PROFILE_ID,
    STDOUT,
    STDERR,
    INPUT,
    JOURNAL,
    JSON,
    ANCHOR,
    ALLOW_SOFTWARE,
} option;

static const jb_option options[] = {
    [KEY] = { "--key", "KEY", "Accept only this key: hex, a did:key or a file. May repeat" },
    [CHALLENGE] = { "--challenge", "HEX", "The 32 bytes that you gave to `run --challenge`" },
    [MIN_TIER] = { "--min-tier", "Sn", "Refuse a lower tier" },
    [REQUIRE_MECHANISM] = { "--require-mechanism", NULL,
                            "Refuse a confined run that does not say how it was confined" },
    [REQUIRE_COMPLETED] = { "--require-completed", NULL, "Refuse a run that failed or was ended" },
    [UNIT_ID] = { "--unit-id", "ID", "The program, arguments, inputs and grants must be these" },
    [GRANTS_ID] = { "--grants-id", "ID", "The grants must be these" },
    [PROFILE_ID] = { "--profile-id", "ID", "The profile applied must be this one" },
    [STDOUT] = { "--stdout", "FILE", "The run must have printed exactly this" },
    [STDERR] = { "--stderr", "FILE", "The same, for its stderr" },
    [INPUT] = { "--input", "PATH", "This file or folder must have been an input. May repeat" },
    [JOURNAL] = { "--journal", "FILE", "This must be the run's journal, whole and unchanged" },
    [JSON] = { "--json", NULL, "Print the verdict and the verified claims as JSON" },
    [ANCHOR] = { "--anchor", "KEY", "At S7, count what this anchor observed. May repeat" },
    [ALLOW_SOFTWARE] = { "--allow-software-tee", NULL,
                         "Accept a report that no hardware made, as in a test" },
    JB_TEE_OPTIONS,
};

const jb_syntax jb_verify_syntax = {
    .usage = "verify BUNDLE [OPTIONS]",
    .about = "Checks a run's evidence, offline. BUNDLE is a file, `-` for stdin, `last`, or the\n"
             "start of a logged run's id. Without --key, this host's key and those added with\n"
             "`joulebox key trust` count. The status is 0 if it is valid, 1 if it is not, and 2\n"
             "for a mistake in the options. From S6 up it needs --measurement, and --challenge\n"
             "if the run had one.",
    .example =
        "  joulebox verify last\n"
        "  joulebox verify run.json --key builder.pub --min-tier S2 --require-completed \\\n"
        "      --input data.csv --stdout result.txt\n"
        "  joulebox verify run.json --key host.pub --measurement \"$guest\" --challenge \"$mine\"",
    .options = options,
    .option_count = JB_COUNT(options),
};

static jb_status read_challenge(jb_arena *arena, const char *hex, const uint8_t **out,
                                jb_error *err)
{
    jb_bytes bytes = { 0 };
    if (jb_hex_parse(arena, jb_str(hex), &bytes, err) != JB_OK || bytes.len != JB_CHALLENGE_BYTES)
        return jb_fail(err, JB_E_MALFORMED, "must be 64 hex digits");
    *out = bytes.data;
    return JB_OK;
}

static jb_status read_tier(const char *name, jb_tier *out, jb_error *err)
{
    int tier = jb_name_index(jb_tier_names, JB_TIERS, jb_str(name));
    if (tier < 0)
        return jb_fail(err, JB_E_MALFORMED, "must be one of S0 to S7");
    *out = (jb_tier)tier;
    return JB_OK;
}

static jb_status keep_id(jb_arena *arena, jb_id id, const jb_id **out, jb_error *err)
{
    jb_id *kept = jb_arena_raw(arena, sizeof *kept);
    JB_TRY(jb_arena_check(arena, err));
    *kept = id;
    *out = kept;
    return JB_OK;
}

static jb_status read_id(jb_arena *arena, const char *text, const jb_id **out, jb_error *err)
{
    jb_id id;
    if (!jb_id_parse(jb_str(text), &id))
        return jb_fail(err, JB_E_MALFORMED, "must be a whole id: \"b3:\" and 43 characters");
    return keep_id(arena, id, out, err);
}

static jb_status hash_path(const char *path, jb_id *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) < 0)
        return jb_fail_errno(err, "cannot be opened");
    return S_ISDIR(info.st_mode) ? jb_tree_id(fd, out, err) : jb_fd_id(fd, out, err);
}

static jb_status read_output(jb_arena *arena, const char *path, const jb_id **out, jb_error *err)
{
    jb_id id;
    JB_TRY(hash_path(path, &id, err));
    return keep_id(arena, id, out, err);
}

static jb_status add_input(jb_arena *arena, const char *path, jb_expect *expect, jb_error *err)
{
    jb_input input = { .path = path };
    jb_input *inputs = (jb_input *)expect->inputs;
    JB_TRY(hash_path(path, &input.id, err));
    JB_APPEND(arena, inputs, expect->input_count, input);
    expect->inputs = inputs;
    return jb_arena_check(arena, err);
}

jb_status jb_verify_add_key(jb_arena *arena, const char *word, jb_trust *trust, jb_error *err)
{
    jb_public_key key;
    JB_TRY(jb_trust_read_key(arena, word, &key, err));
    jb_keys_add(arena, &trust->keys, &key);
    trust->named = true;
    return jb_arena_check(arena, err);
}

static jb_status add_anchor(jb_arena *arena, const char *word, jb_expect *expect, jb_error *err)
{
    jb_keys anchors = { (jb_public_key *)expect->anchors, expect->anchor_count };
    jb_public_key key;
    JB_TRY(jb_trust_read_key(arena, word, &key, err));
    jb_keys_add(arena, &anchors, &key);
    expect->anchors = anchors.items;
    expect->anchor_count = anchors.count;
    return jb_arena_check(arena, err);
}

static jb_status apply(jb_arena *arena, option which, const char *value, jb_verify_options *out,
                       jb_error *err)
{
    jb_expect *expect = &out->expect;
    switch (which) {
    case KEY:
        return jb_verify_add_key(arena, value, &out->trust, err);
    case CHALLENGE:
        return read_challenge(arena, value, &expect->challenge, err);
    case MIN_TIER:
        return read_tier(value, &expect->min_tier, err);
    case UNIT_ID:
        return read_id(arena, value, &expect->unit_id, err);
    case GRANTS_ID:
        return read_id(arena, value, &expect->grants_id, err);
    case PROFILE_ID:
        return read_id(arena, value, &expect->profile_id, err);
    case STDOUT:
        return read_output(arena, value, &expect->stdout_id, err);
    case STDERR:
        return read_output(arena, value, &expect->stderr_id, err);
    case INPUT:
        return add_input(arena, value, expect, err);
    case REQUIRE_MECHANISM:
        expect->require_mechanism = true;
        break;
    case REQUIRE_COMPLETED:
        expect->require_completed = true;
        break;
    case ANCHOR:
        return add_anchor(arena, value, expect, err);
    case ALLOW_SOFTWARE:
        expect->tee.allow_software = true;
        break;
    case JOURNAL:
        out->journal = value;
        break;
    case JSON:
        out->json = true;
        break;
    }
    return JB_OK;
}

jb_status jb_verify_options_read(jb_arena *arena, const jb_args *args, jb_verify_options *out,
                                 jb_error *err)
{
    jb_tee_options tee;
    JB_TRY(jb_tee_options_read(arena, &jb_verify_syntax, args, &tee, err));
    jb_verify_options read = {
        .expect.tee = { .policy = tee.policy, .kind = tee.kind, .appraise = jb_tee_appraise },
    };
    bool seen[JB_COUNT(options)] = { 0 };
    for (size_t i = 0; i < args->count; i++) {
        const jb_given *given = &args->given[i];
        const char *value = given->value ? given->value : "";
        const char *name = options[given->option].name;
        if (given->option > ALLOW_SOFTWARE)
            continue;
        /* Were the later value to win, a check that was asked for would be dropped. */
        if (seen[given->option] && given->value && given->option != KEY && given->option != INPUT &&
            given->option != ANCHOR)
            return jb_fail(err, JB_E_MALFORMED, "%s is given twice, and takes one value", name);
        seen[given->option] = true;
        JB_TRY_IN(apply(arena, (option)given->option, value, &read, err), err, "%s %.200s", name,
                  jb_text_shell_word(arena, value));
    }
    *out = read;
    return JB_OK;
}
