#include "cli/log_verify.h"

#include <inttypes.h>

#include "cli/commands.h"
#include "cli/history.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "store/audit.h"

static jb_status audit_watched(const jb_folder *folder, const jb_keys *keys, const jb_id *kept_head,
                               jb_audit *out, jb_error *err)
{
    JB_AUTO(jb_progress_drop) jb_progress progress = jb_progress_start("checking the log");
    jb_audit_watcher watcher = { jb_say, jb_progress_show, &progress };
    return jb_audit_log(folder, keys, kept_head, &watcher, out, err);
}

static void say_findings(const jb_audit *audit)
{
    if (audit->torn_bytes)
        jb_say("note: the log ends in an unfinished record, which the next run sets aside");
    if (audit->losses)
        jb_say("note: when line %" PRIu64 " was written, the runs just before it were gone: the "
               "log had been cut or moved, or the power had failed (such places: %" PRIu64 ")",
               audit->first_loss_line, audit->losses);
    if (!audit->valid)
        jb_say("invalid: %s", audit->fault.text);
    if (audit->bad_lines)
        jb_say("bad lines: %" PRIu64 " of %" PRIu64, audit->bad_lines, audit->lines);
}

static jb_json *audit_json(jb_arena *arena, const jb_audit *audit)
{
    jb_json *json = jb_json_object(arena);
    jb_json_put(json, "valid", jb_json_bool(arena, audit->valid));
    jb_json_put(json, "lines", jb_json_uint(arena, audit->lines));
    jb_json_put(json, "losses", jb_json_uint(arena, audit->losses));
    jb_json_put(json, "torn_bytes", jb_json_uint(arena, audit->torn_bytes));
    if (audit->valid)
        jb_json_put(json, "head", jb_id_json(arena, audit->head));
    else
        jb_json_put(json, "reason", jb_json_printable(arena, audit->fault.text));
    if (audit->bad_lines) {
        jb_json_put(json, "bad_lines", jb_json_uint(arena, audit->bad_lines));
        jb_json_put(json, "first_bad_line", jb_json_uint(arena, audit->first_bad_line));
    }
    return json;
}

int jb_log_verify(jb_arena *arena, const jb_folder *folder, const jb_trust *trust,
                  const jb_id *kept_head, bool json)
{
    jb_error err;
    jb_audit audit = { 0 };
    if (audit_watched(folder, &trust->keys, kept_head, &audit, &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    jb_trust_add_remedy(trust, &audit.fault);
    say_findings(&audit);
    if (json && jb_print_json(arena, audit_json(arena, &audit), &err) != JB_OK)
        return jb_say_error(&err, JB_EXIT_REFUSED);
    jb_id_text head = jb_id_format(audit.head);
    if (!json && audit.valid)
        jb_print("valid: %" PRIu64 " run%s, head %s", audit.lines, audit.lines == 1 ? "" : "s",
                 head.text);
    return audit.valid ? 0 : JB_EXIT_REFUSED;
}
