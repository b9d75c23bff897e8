#include <signal.h>
#include <sys/file.h>

#include "cli/commands.h"
#include "cli/key_place.h"
#include "cli/print.h"
#include "cli/trust.h"
#include "cli/usage.h"
#include "host/fd.h"
#include "store/store.h"

static const jb_syntax syntax = {
    .usage = "key show | init [PLACE] | rotate [PLACE] | trust KEY... [--json]",
    .about = "show    Prints the did:key that this host signs with. The key is made on first use.\n"
             "init    Makes the key now, and prints it: in a file, or in the PKCS#11 token or\n"
             "        for the TPM that the options name. A key that exists is kept.\n"
             "rotate  Makes a new key, in the same place unless the options name another. The\n"
             "        old one joins the trusted keys, so what it signed still verifies.\n"
             "trust   Makes `verify` and `log` accept what KEY signed. KEY is hex, a did:key or a\n"
             "        file. To undo it, take its line out of trusted.json in the state folder.",
    .example = "  joulebox key show > builder.pub     # on the host that runs\n"
               "  joulebox key trust builder.pub      # on the host that verifies\n"
               "  joulebox key init --tpm /dev/tpmrm0\n"
               "  joulebox key rotate --module /usr/lib/softhsm/libsofthsm2.so --token ci \\\n"
               "      --pin-file ~/.config/ci.pin",
    .options = jb_key_options,
    .option_count = JB_KEY_OPTIONS,
};

static jb_status open_store(jb_arena *arena, jb_store **out, jb_error *err)
{
    signal(SIGXFSZ, SIG_IGN);
    JB_TRY(jb_store_open(arena, out, err));
    jb_store_on_notice(*out, jb_say);
    return JB_OK;
}

/* The store's trusted keys go into `json`, which is then printed. */
static jb_status print_with_trusted(jb_arena *arena, const jb_store *store, jb_json *json,
                                    jb_error *err)
{
    jb_keys trusted = { 0 };
    JB_TRY(jb_trusted_read(arena, jb_store_folder(store), &trusted, err));
    jb_json_put(json, "trusted", jb_keys_json(arena, &trusted));
    return jb_print_json(arena, json, err);
}

static const char *place_text(jb_arena *arena, jb_store *store)
{
    const jb_held *held = jb_store_custody(store)->held;
    return held ? jb_held_record_place(arena, &held->record)
                : jb_arena_format(arena, "in %s", jb_store_folder(store)->path);
}

static jb_json *custody_json(jb_arena *arena, jb_store *store)
{
    const jb_held *held = jb_store_custody(store)->held;
    jb_held_record record = held ? held->record : (jb_held_record){ 0 };
    const char *const texts[][2] = {
        { "holder", jb_holder_names[record.holder] },
        { "module", record.module },
        { "pin_file", record.pin_file },
        { "tpm", record.tpm },
        { "uri", record.uri },
    };
    jb_json *json = jb_json_object(arena);
    jb_strings hidden = { 0 };
    for (size_t i = 0; i < JB_COUNT(texts); i++)
        if (texts[i][1])
            jb_json_put(json, texts[i][0], jb_json_text(arena, texts[i][1]));
    jb_held_record_paths(arena, &record, &hidden);
    if (held)
        jb_json_put(json, "hidden", jb_json_texts(arena, &hidden));
    return json;
}

/* Only the did:key goes to stdout, so that it can be saved as a key's file. */
static jb_status print_key(jb_arena *arena, jb_store *store, const jb_public_key *key, bool json,
                           jb_error *err)
{
    jb_host_id id = jb_host_id_of(key);
    if (!json) {
        jb_print("%s", id.text);
        return JB_OK;
    }
    jb_json *facts = jb_json_object(arena);
    jb_json_put(facts, "custody", custody_json(arena, store));
    jb_json_put(facts, "host_id", jb_json_text(arena, id.text));
    jb_json_put(facts, "public_key_hex",
                jb_json_hex(arena, jb_bytes_of(key->bytes, sizeof key->bytes)));
    return print_with_trusted(arena, store, facts, err);
}

static jb_status show(jb_arena *arena, bool init, bool json, jb_error *err)
{
    jb_public_key key;
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_TRY(open_store(arena, &store, err));
    bool existed = jb_store_key(store, false, &key, err) == JB_OK;
    JB_TRY(jb_store_key(store, true, &key, err));
    if (init)
        jb_say("%s %s", existed ? "kept the key that is" : "made a key", place_text(arena, store));
    else if (!json && (jb_store_custody(store)->held || isatty(STDOUT_FILENO)))
        jb_say("the key is %s", place_text(arena, store));
    return print_key(arena, store, &key, json, err);
}

static void say_retired(jb_arena *arena, const jb_public_key *key, const jb_held_record *record)
{
    jb_host_id id = jb_host_id_of(key);
    jb_say("%s is retired, and stays trusted here; other verifiers need the new key", id.text);
    if (record && record->holder == JB_HOLDER_PKCS11)
        jb_say(
            "the retired key is still %s: delete it there once the runs that have begun are over",
            jb_held_record_place(arena, record));
}

static jb_status change_key(jb_arena *arena, const jb_args *args, bool rotate, bool *misused,
                            jb_error *err)
{
    jb_public_key old = { 0 };
    jb_public_key key;
    jb_key_change change = { .rotate = rotate, .notice = jb_say };
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_AUTO(jb_fd_drop) int lock = -1;
    JB_TRY(open_store(arena, &store, err));
    JB_TRY(jb_key_lock(jb_store_folder(store), LOCK_EX, jb_say, &lock, err));
    jb_custody *custody = jb_store_custody(store);
    jb_status status = rotate ? jb_store_key(store, false, &old, err) : JB_E_NOT_FOUND;
    JB_TRY(status == JB_E_NOT_FOUND ? JB_OK : status);
    const jb_held_record *current = custody->held ? &custody->held->record : NULL;
    *misused = jb_key_place_read(arena, args, current, &change, err) != JB_OK;
    if (*misused)
        return err->status;
    JB_TRY(jb_key_change_make(arena, jb_store_folder(store), &change, err));
    jb_custody_drop(custody);
    JB_TRY(jb_store_key(store, false, &key, err));
    jb_say("the new key is %s", place_text(arena, store));
    if (rotate)
        say_retired(arena, &old, current);
    return print_key(arena, store, &key, jb_usage_has(args, JB_KEY_JSON), err);
}

static jb_status store_keys(jb_arena *arena, const jb_keys *keys, bool json, jb_error *err)
{
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_TRY(open_store(arena, &store, err));
    JB_TRY(jb_store_trust(store, keys, err));
    if (json)
        return print_with_trusted(arena, store, jb_json_object(arena), err);
    for (size_t i = 0; i < keys->count; i++) {
        jb_host_id id = jb_host_id_of(&keys->items[i]);
        jb_print("trusted: %s", id.text);
    }
    return JB_OK;
}

static int trust(jb_arena *arena, const jb_strings *words, bool json)
{
    jb_error err;
    jb_keys keys = { 0 };
    for (size_t i = 1; i < words->count; i++) {
        jb_public_key key;
        if (jb_trust_read_key(arena, words->items[i], &key, &err) != JB_OK) {
            jb_error_prefix(&err, "%.200s", words->items[i]);
            return jb_say_error(&err, JB_EXIT_USAGE);
        }
        jb_keys_add(arena, &keys, &key);
    }
    return store_keys(arena, &keys, json, &err) == JB_OK ? 0 : jb_say_error(&err, JB_EXIT_REFUSED);
}

int jb_command_key(jb_arena *arena, char *const *argv)
{
    jb_error err;
    jb_args args;
    int exit_status = 0;
    if (!jb_usage_read(arena, &syntax, argv, 1, SIZE_MAX, &args, &exit_status))
        return exit_status;
    const char *verb = args.words.items[0];
    bool json = jb_usage_has(&args, JB_KEY_JSON);
    bool init = strcmp(verb, "init") == 0;
    bool rotate = strcmp(verb, "rotate") == 0;
    bool placed = false;
    bool misused = false;
    for (size_t i = 0; i < args.count; i++)
        placed |= args.given[i].option != JB_KEY_JSON;
    if (strcmp(verb, "trust") == 0 && args.words.count > 1 && !placed)
        return trust(arena, &args.words, json);
    if ((init || strcmp(verb, "show") == 0) && args.words.count == 1 && !placed)
        return show(arena, init, json, &err) == JB_OK ? 0 : jb_say_error(&err, JB_EXIT_REFUSED);
    if ((init || rotate) && args.words.count == 1)
        return change_key(arena, &args, rotate, &misused, &err) == JB_OK
                   ? 0
                   : jb_say_error(&err, misused ? JB_EXIT_USAGE : JB_EXIT_REFUSED);
    jb_say("the usage is `joulebox %s`; --help has an example", syntax.usage);
    return JB_EXIT_USAGE;
}
