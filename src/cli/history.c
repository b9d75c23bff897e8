#include "cli/history.h"

#include <time.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/print.h"
#include "codec/encoding.h"
#include "store/reader.h"

/* The digits of an id, without the scheme or the dots that mark a shortened one. Empty when the
 * word is something else. */
static jb_bytes id_digits(const char *word)
{
    static const char base64url[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                    "0123456789-_";
    const char *digits = jb_starts_with(word, "b3:") ? word + strlen("b3:") : word;
    size_t len = strspn(digits, base64url);
    const char *rest = digits + len;
    bool whole = !*rest || strcmp(rest, "…") == 0 || strcmp(rest, "...") == 0;
    return jb_bytes_of(digits, whole ? len : 0);
}

bool jb_history_names_run(const char *word)
{
    return id_digits(word).len > 0;
}

jb_status jb_history_find(jb_arena *arena, const char *word, jb_bytes *line, jb_error *err)
{
    if (!jb_history_names_run(word))
        return jb_fail(err, JB_E_MALFORMED, "\"%.100s\" is not `last`, nor the start of a run's id",
                       word);
    const char *prefix = strcmp(word, "last") == 0 ? NULL : jb_arena_text(arena, id_digits(word));
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_AUTO(jb_log_drop) jb_log log = { .fd = -1 };
    jb_status status = jb_store_find(arena, &store, err);
    if (status == JB_E_NOT_FOUND)
        jb_error_prefix(err, "no run is logged");
    JB_TRY(status);
    JB_TRY(jb_log_open(jb_store_folder(store), false, &log, err));
    if (!prefix && log.torn_bytes)
        jb_say("note: the log ends in an unfinished record; `last` is the run before it");
    return jb_log_find(arena, &log, prefix, line, err);
}

const char *jb_argument_text(jb_arena *arena, const jb_json *argument)
{
    const jb_json *hex = jb_json_get(argument, "hex");
    if (!hex)
        return (const char *)argument->text.data;
    uint8_t *bytes = jb_arena_array(arena, hex->text.len / 2 + 1, 1);
    return bytes && jb_hex_decode(hex->text, bytes, hex->text.len / 2) ? (const char *)bytes : "";
}

const char *jb_claims_command_text(jb_arena *arena, const jb_claims *claims)
{
    jb_buffer text = jb_buffer_in(arena);
    JB_JSON_EACH(argument, claims->unit.argv) {
        jb_buffer_add_text(&text, jb_text_shell_word(arena, jb_argument_text(arena, argument)));
        if (argument->next)
            jb_buffer_add_byte(&text, ' ');
    }
    return jb_buffer_text(&text);
}

const char *jb_claims_start_text(jb_arena *arena, const jb_claims *claims)
{
    time_t seconds = (time_t)(claims->attestation.started_at_us / 1000000);
    struct tm utc;
    char text[32];
    size_t len = gmtime_r(&seconds, &utc) ? strftime(text, sizeof text, "%F %T", &utc) : 0;
    return jb_arena_text(arena, jb_bytes_of(text, len));
}

int jb_say_invalid(bool json, const char *lead, const jb_error *why)
{
    /* Vast evidence may have used up the command's own arena. */
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    jb_error err;
    jb_say("%s%s", lead, why->text);
    jb_json *verdict = jb_json_object(&arena);
    jb_json_put(verdict, "reason", jb_json_printable(&arena, why->text));
    jb_json_put(verdict, "valid", jb_json_bool(&arena, false));
    if (json && jb_print_json(&arena, verdict, &err) != JB_OK)
        jb_say("%s", err.text);
    return JB_EXIT_REFUSED;
}
