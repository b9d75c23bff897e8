/* Enters finished items: those that ran here, those of the journal, and those of nodes. */
#include <fcntl.h>
#include <inttypes.h>

#include "base/path.h"
#include "base/text.h"
#include "codec/json_shape.h"
#include "flow/fleet/book.h"
#include "flow/fleet/crew.h"
#include "flow/fleet/files.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/lines.h"

enum { COMPLAINTS_SHOWN = 5 };

typedef struct {
    jb_fleet_item item;
    jb_roll_row row;
    jb_bytes bundle;
    jb_public_key key;
    jb_outcome outcome;
    uint64_t estimated_uj;
} finding;

/* The bundle stands in the journal, just before the newline that ends at `end`. */
static jb_status enter(jb_book *book, finding *f, uint64_t end, const jb_job_result *result,
                       jb_error *err)
{
    f->row.bundle_bytes = f->bundle.len;
    f->row.bundle_at = end - 1 - f->bundle.len;
    JB_TRY(jb_roll_put(&book->roll, f->item.number, &f->row, err));
    jb_keys_add(book->arena, &book->nodes, &f->key);
    jb_fleet_sums_add(&book->sums, &f->outcome, f->estimated_uj);
    book->finished++;
    if (f->outcome.kind != JB_COMPLETED)
        book->front->failed(book->front->context, f->item, &f->outcome, result);
    return jb_arena_check(book->arena, err);
}

static void show_running(const jb_book *book)
{
    book->front->progress(book->front->context, "running", book->finished, book->roll.count);
}

static jb_status append(jb_book *book, finding *f, const jb_job_result *result, jb_error *err)
{
    if (!jb_numbered_write(book->journal_fd, f->item.number, f->bundle, &book->journal_bytes)) {
        jb_error_set_errno(err, "cannot write to the journal in %.300s", book->path);
        /* Part of a line would spoil the next, and the place of every later one. */
        if (ftruncate(book->journal_fd, (off_t)book->journal_bytes) < 0)
            jb_fd_drop(&book->journal_fd);
        return JB_E_SYSTEM;
    }
    JB_TRY(enter(book, f, book->journal_bytes, result, err));
    show_running(book);
    return JB_OK;
}

typedef struct {
    jb_book *book;
    uint64_t last;
} cursor;

static jb_status next_here(void *context, jb_arena *arena, jb_fleet_item *out, jb_error *err)
{
    cursor *at = context;
    JB_TRY(jb_roll_next(arena, &at->book->roll, at->last, out, err));
    at->last = out->number;
    return JB_OK;
}

/* Our own child sealed it a moment ago, so its signatures are not checked. */
static jb_status finished_here(void *context, jb_fleet_item item, const jb_job_result *result,
                               jb_error *err)
{
    jb_book *book = ((cursor *)context)->book;
    finding f = { item, .bundle = result->bundle, .outcome = result->outcome };
    const jb_json *attestation = jb_json_get(jb_json_get(result->report, "bundle"), "attestation");
    JB_TRY(jb_json_read_hex(jb_json_get(attestation, "public_key_hex"), f.key.bytes,
                            sizeof f.key.bytes, err));
    JB_JSON_EACH(device, jb_json_get(result->report, "energy"))
        f.estimated_uj += (uint64_t)jb_json_get(device, "estimated_uj")->integer;
    JB_TRY(jb_roll_get(&book->roll, item.number, &f.row, err));
    f.row.attestation_id = result->attestation_id;
    return append(book, &f, result, err);
}

static void idle_here(void *context)
{
    show_running(((cursor *)context)->book);
}

jb_status jb_book_run_here(jb_book *book, size_t jobs, jb_error *err)
{
    jb_crew crew = {
        .terms = &book->terms,
        .front = book->front,
        .jobs = jobs,
        .scratch_fd = book->work_fd,
        .output_fd = book->output_fd,
        .name = "here",
        .context = &(cursor){ book, 0 },
        .next = next_here,
        .finished = finished_here,
        .idle = idle_here,
    };
    return jb_crew_run(&crew, err);
}

/* Whoever can write to the state folder could as well add to its trusted keys. True for a new key.
 */
static bool trust_own_nodes(jb_book *book)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(64 * JB_MIB);
    JB_AUTO(jb_fd_drop)
    int fd = open(jb_path_join(&arena, book->state, JB_FLEET_NODES_FOLDER),
                  O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    jb_strings names = { 0 };
    jb_error ignored;
    bool grew = false;
    if (fd < 0 || jb_subfolder_list(&arena, fd, "", &names, &ignored) != JB_OK)
        return false;
    for (size_t i = 0; i < names.count; i++) {
        char text[sizeof(jb_host_id)];
        jb_public_key key;
        if (jb_ends_with(names.items[i], ".pub") &&
            jb_file_peek(fd, names.items[i], text, sizeof text) &&
            jb_public_key_parse(jb_bytes_of(text, strcspn(text, "\n")), &key, &ignored) == JB_OK)
            grew |= jb_keys_add(book->arena, &book->trusted, &key);
    }
    return grew;
}

/* The move can be repeated, so a kill between it and the journal's line loses nothing. */
static jb_status take_output(const jb_book *book, int from_fd, uint64_t number,
                             const jb_claims *claims, jb_error *err)
{
    for (size_t i = 0; i < JB_FLEET_STREAMS; i++) {
        jb_stream_name name = jb_fleet_stream_name(number, i);
        if (!jb_fleet_stream_attested(claims, i, &(jb_id){ 0 }))
            unlinkat(book->output_fd, name.text, 0);
        else if (from_fd >= 0 && renameat(from_fd, name.text, book->output_fd, name.text) < 0 &&
                 errno != ENOENT)
            return jb_fail_errno(err, "cannot move %s", name.text);
    }
    return jb_fleet_output_check(book->output_fd, number, claims, err);
}

/* A run that tampering ended is finished too, and it is for a verifier to refuse it. */
static jb_status check_bundle(jb_arena *arena, jb_book *book, int from_fd, finding *f,
                              jb_error *err)
{
    uint8_t challenge[JB_CHALLENGE_BYTES];
    bool challenged = jb_fleet_challenge(&book->terms, f->item.number, challenge);
    jb_expect expect = { .challenge = challenged ? challenge : NULL,
                         .grants_id = &book->terms.grants_id,
                         .history = true };
    const jb_verified *verified = NULL;
    jb_status status = JB_OK;
    do {
        expect.keys = book->trusted.items;
        expect.key_count = book->trusted.count;
        status = jb_verify(arena, f->bundle, &expect, &verified, err);
    } while (status == JB_E_NOT_FOUND && trust_own_nodes(book));
    JB_TRY(status);
    const jb_claims *claims = jb_verified_claims(verified);
    if (!jb_fleet_command_matches(arena, book->terms.command, f->item.text, claims->unit.argv))
        return jb_fail(err, JB_E_DENIED, "it is not of the fleet's command on this item");
    f->outcome = claims->attestation.outcome;
    if (f->outcome.kind == JB_TERMINATED && f->outcome.breach == JB_BREACH_CANCELLED)
        return jb_fail(err, JB_E_DENIED, "its run was cancelled");
    JB_TRY(take_output(book, from_fd, f->item.number, claims, err));
    f->key = *claims->key;
    f->row.attestation_id = claims->attestation_id;
    f->estimated_uj = claims->total.estimated_uj;
    return JB_OK;
}

/* `f->item.number` stays zero for an item that is finished already. */
static jb_status check_line(jb_arena *arena, jb_book *book, jb_bytes line, int from_fd, finding *f,
                            jb_error *err)
{
    uint64_t number = 0;
    if (!jb_numbered_read(line, &number, &f->bundle) || number > book->roll.count ||
        f->bundle.data[0] != '{')
        return jb_fail(err, JB_E_MALFORMED, "it is damaged");
    JB_TRY(jb_roll_get(&book->roll, number, &f->row, err));
    if (f->row.bundle_bytes)
        return JB_OK;
    f->item.number = number;
    JB_TRY(jb_roll_text(arena, &book->roll, &f->row, &f->item.text, err));
    JB_TRY_IN(check_bundle(arena, book, from_fd, f, err), err, "item %" PRIu64, number);
    return JB_OK;
}

/* The line is the journal's own, and ends at `end` there, when `from_fd` is -1. */
static jb_status take_line(jb_book *book, jb_bytes line, uint64_t end, int from_fd, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_GIB);
    finding f = { 0 };
    jb_status status = check_line(&arena, book, line, from_fd, &f, err);
    if (status == JB_E_NOT_FOUND)
        return jb_error_append(err,
                               "if it is one of your hosts', add it with `joulebox key trust`");
    if (status == JB_E_SYSTEM)
        return status;
    if (status != JB_OK && book->complaints++ < COMPLAINTS_SHOWN)
        book->front->say(book->front->context,
                         jb_arena_format(&arena, "a result is not accepted: %s", err->text));
    if (status != JB_OK || !f.item.number)
        return JB_OK;
    return from_fd < 0 ? enter(book, &f, end, NULL, err) : append(book, &f, NULL, err);
}

jb_status jb_book_collect(jb_book *book, int fd, uint64_t *offset, int folder_fd, jb_error *err)
{
    if (lseek(fd, (off_t)*offset, SEEK_SET) < 0)
        return jb_fail_errno(err, "cannot read results");
    JB_AUTO(jb_line_reader_drop)
    jb_line_reader lines = {
        .fd = fd, .max_bytes = JB_FLEET_ENTRY_MAX_BYTES, .blanks_long = true, .offset = *offset
    };
    for (;;) {
        jb_bytes line = { 0 };
        JB_TRY(jb_line_next(&lines, &line, err));
        if (!line.data || lines.torn)
            return JB_OK;
        JB_TRY(take_line(book, line, lines.offset, folder_fd, err));
        *offset = lines.offset;
        if (folder_fd < 0) {
            JB_TRY(jb_fleet_may_go_on(book->front, err));
            book->front->progress(book->front->context, "resuming", book->finished,
                                  book->roll.count);
        }
    }
}

jb_status jb_book_resume(jb_book *book, jb_error *err)
{
    JB_TRY(jb_book_collect(book, book->journal_fd, &book->journal_bytes, -1, err));
    if (ftruncate(book->journal_fd, (off_t)book->journal_bytes) < 0)
        return jb_fail_errno(err, "cannot repair the journal in %.300s", book->path);
    return JB_OK;
}
