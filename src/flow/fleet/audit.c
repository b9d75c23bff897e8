#include "flow/fleet/audit.h"

#include <fcntl.h>
#include <inttypes.h>

#include "core/commitment.h"
#include "flow/fleet/files.h"
#include "flow/fleet/output.h"
#include "host/fd.h"
#include "host/lines.h"

typedef struct walk walk;
typedef jb_status visitor(walk *w, jb_arena *arena, uint64_t number, jb_bytes line,
                          const jb_fleet_entry *entry, jb_error *err);

struct walk {
    jb_arena *arena;
    const jb_fleet_audit *audit;
    int folder_fd, entries_fd, output_fd;
    jb_json *record;
    jb_fleet fleet;
    bool over; /* a visitor has seen enough */

    const jb_expect *expect;
    jb_fleet_tree tree;
    jb_fleet_sums sums;
    bool output_missing;

    const char *item;
    uint64_t number;
    jb_fleet_prover prover;
    jb_fleet_entry chosen;
};

static void walk_drop(walk *w)
{
    jb_fd_drop(&w->folder_fd);
    jb_fd_drop(&w->entries_fd);
    jb_fd_drop(&w->output_fd);
}

static jb_status open_files(walk *w, jb_error *err)
{
    int fd = w->folder_fd = open(w->audit->folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return jb_fail_errno(err, "cannot open the folder %.300s", w->audit->folder);
    jb_status status = jb_document_read(w->arena, fd, JB_FLEET_RECORD_FILE, &w->record, err);
    if (status == JB_E_NOT_FOUND && faccessat(fd, JB_FLEET_JOB_FILE, F_OK, 0) == 0)
        return jb_fail(err, JB_E_DENIED, "the fleet is not finished: repeat its `fleet run`");
    if (status != JB_OK || jb_plain_open(fd, JB_FLEET_ENTRIES_FILE, &w->entries_fd, err) != JB_OK)
        return err->status = JB_E_MALFORMED; /* JB_E_NOT_FOUND is for keys */
    return JB_OK;
}

static jb_status visit_line(walk *w, visitor *visit, uint64_t number, jb_bytes line, jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_GIB);
    jb_fleet_entry entry;
    JB_TRY(jb_fleet_entry_read(&arena, line, &entry, err));
    return visit(w, &arena, number, line, &entry, err);
}

static jb_status visit_all(walk *w, visitor *visit, jb_error *err)
{
    JB_AUTO(jb_line_reader_drop)
    jb_line_reader lines = { .fd = w->entries_fd, .max_bytes = JB_FLEET_ENTRY_MAX_BYTES };
    lseek(w->entries_fd, 0, SEEK_SET);
    for (w->over = false; !w->over;) {
        jb_bytes line = { 0 };
        JB_TRY_IN(jb_line_next(&lines, &line, err), err, JB_FLEET_ENTRIES_FILE);
        if (!line.data && lines.number == w->fleet.count)
            break;
        if (!line.data || lines.number > w->fleet.count)
            return jb_fail(err, JB_E_DENIED,
                           JB_FLEET_ENTRIES_FILE " has %s items than the %" PRIu64
                                                 " that were signed",
                           line.data ? "more" : "fewer", w->fleet.count);
        JB_TRY_IN(visit_line(w, visit, lines.number, line, err), err, "item %" PRIu64,
                  lines.number);
        w->audit->progress(w->audit->context, lines.number, w->fleet.count);
    }
    return JB_OK;
}

static jb_status refuse_root(jb_error *err)
{
    return jb_fail(err, JB_E_DENIED,
                   JB_FLEET_ENTRIES_FILE " does not lead to the signed root: an item was changed, "
                                         "replaced or moved (§16)");
}

static jb_status verify_entry(walk *w, jb_arena *arena, uint64_t number, jb_bytes line,
                              const jb_fleet_entry *entry, jb_error *err)
{
    (void)line;
    const jb_claims *claims = NULL;
    JB_TRY(jb_fleet_entry_verify(arena, &w->fleet, entry, w->expect, &claims, err));
    jb_fleet_tree_add(&w->tree, jb_fleet_leaf(entry->item, claims->attestation_id));
    jb_fleet_sums_add(&w->sums, &claims->attestation.outcome, claims->total.estimated_uj);
    if (w->output_fd >= 0)
        return jb_fleet_output_check(w->output_fd, number, claims, err);
    for (size_t i = 0; i < JB_FLEET_STREAMS; i++)
        w->output_missing |= jb_fleet_stream_attested(claims, i, &(jb_id){ 0 });
    return JB_OK;
}

jb_status jb_fleet_verify_all(jb_arena *arena, const jb_fleet_audit *audit, const jb_expect *expect,
                              jb_fleet *out, bool *output_missing, jb_error *err)
{
    JB_AUTO(walk_drop) walk w = { arena, audit, -1, -1, -1, .expect = expect };
    JB_TRY(open_files(&w, err));
    JB_TRY_IN(jb_fleet_open(arena, w.record, expect, &w.fleet, err), err, JB_FLEET_RECORD_FILE);
    w.output_fd = openat(w.folder_fd, JB_FLEET_OUTPUT_FOLDER, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (w.output_fd < 0 && errno != ENOENT)
        return jb_fail_errno(err, "cannot open the folder " JB_FLEET_OUTPUT_FOLDER);
    JB_TRY(visit_all(&w, verify_entry, err));
    if (!jb_id_equal(jb_fleet_tree_root(&w.tree), w.fleet.root))
        return refuse_root(err);
    if (w.fleet.summed && (w.sums.completed != w.fleet.sums.completed ||
                           w.sums.estimated_uj != w.fleet.sums.estimated_uj))
        return jb_fail(err, JB_E_DENIED, "the record's sums are not those of its items");
    *out = w.fleet;
    out->sums = w.sums;
    *output_missing = w.output_missing;
    return JB_OK;
}

static jb_status find_entry(walk *w, jb_arena *arena, uint64_t number, jb_bytes line,
                            const jb_fleet_entry *entry, jb_error *err)
{
    (void)arena, (void)line, (void)err;
    w->over = jb_bytes_are(entry->item, w->item);
    w->number = w->over ? number : 0;
    return JB_OK;
}

static jb_status prove_entry(walk *w, jb_arena *arena, uint64_t number, jb_bytes line,
                             const jb_fleet_entry *entry, jb_error *err)
{
    jb_id leaf;
    JB_TRY(jb_fleet_entry_leaf(arena, entry, &leaf, err));
    jb_fleet_prover_add(&w->prover, leaf);
    if (number != w->number)
        return JB_OK;
    return jb_fleet_entry_read(w->arena, jb_str(jb_arena_text(w->arena, line)), &w->chosen, err);
}

jb_status jb_fleet_prove(jb_arena *arena, const jb_fleet_audit *audit, const char *item,
                         uint64_t number, jb_json **out, jb_error *err)
{
    JB_AUTO(walk_drop) walk w = { arena, audit, -1, -1, -1, .item = item, .number = number };
    JB_TRY(open_files(&w, err));
    JB_TRY_IN(jb_fleet_peek(arena, w.record, &w.fleet, err), err, JB_FLEET_RECORD_FILE);
    if (item)
        JB_TRY(visit_all(&w, find_entry, err));
    if (item && !w.number)
        return jb_fail(err, JB_E_DENIED, "the fleet has no item \"%.200s\"", item);
    if (!w.number || w.number > w.fleet.count)
        return jb_fail(err, JB_E_DENIED, "the fleet's items are numbered from 1 to %" PRIu64,
                       w.fleet.count);
    jb_fleet_prover_start(&w.prover, w.number - 1, w.fleet.count);
    JB_TRY(visit_all(&w, prove_entry, err));
    jb_id leaf;
    jb_id root;
    JB_TRY(jb_fleet_entry_leaf(arena, &w.chosen, &leaf, err));
    if (!jb_fleet_path_root(&w.prover.path, leaf, &root) || !jb_id_equal(root, w.fleet.root))
        return refuse_root(err);
    *out = jb_fleet_proof_json(arena, w.record, &w.chosen, &w.prover.path);
    return jb_arena_check(arena, err);
}
