/* Turns a full journal into the entries, in the order of the items, and the signed record. */
#include <fcntl.h>

#include "core/commitment.h"
#include "flow/fleet/book.h"
#include "flow/fleet/files.h"
#include "host/fd.h"
#include "host/file.h"
#include "store/store.h"

#define DRAFT "draft"

static jb_status open_draft(const jb_book *book, int *fd, jb_error *err)
{
    *fd = openat(book->work_fd, DRAFT, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
    return *fd < 0 ? jb_fail_errno(err, "cannot write in %.300s", book->path) : JB_OK;
}

static bool publish(const jb_book *book, int draft_fd, const char *name)
{
    return fsync(draft_fd) == 0 && renameat(book->work_fd, DRAFT, book->fd, name) == 0 &&
           (fsync(book->fd) == 0 || errno == EINVAL);
}

jb_status jb_book_write(jb_book *book, const char *name, const jb_json *document, jb_error *err)
{
    jb_bytes text = { 0 };
    JB_AUTO(jb_fd_drop) int fd = -1;
    JB_TRY(jb_jcs(book->arena, document, &text, err));
    JB_TRY(open_draft(book, &fd, err));
    if (!jb_fd_write(fd, text) || !jb_fd_write(fd, jb_str("\n")) || !publish(book, fd, name))
        return jb_fail_errno(err, "cannot write %s", name);
    return JB_OK;
}

/* The leaf is made of what was verified, not of what the journal holds by now. */
static jb_status add_entry(const jb_book *book, uint64_t number, FILE *entries, jb_fleet_tree *tree,
                           jb_error *err)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_GIB);
    jb_roll_row row;
    const char *item = NULL;
    JB_TRY(jb_roll_get(&book->roll, number, &row, err));
    if (!row.bundle_bytes)
        return jb_fail(err, JB_E_DENIED, "not every item is finished");
    JB_TRY(jb_roll_text(&arena, &book->roll, &row, &item, err));
    void *bundle = jb_arena_raw(&arena, row.bundle_bytes);
    JB_TRY(jb_arena_check(&arena, err));
    JB_TRY(jb_read_at(book->journal_fd, row.bundle_at, bundle, row.bundle_bytes, err));
    jb_json *entry = jb_json_object(&arena);
    jb_json_put(entry, "bundle", jb_json_raw(&arena, jb_bytes_of(bundle, row.bundle_bytes)));
    jb_json_put(entry, "item", jb_system_text_json(&arena, item));
    jb_bytes line = { 0 };
    JB_TRY(jb_jcs(&arena, entry, &line, err));
    if (!fwrite(line.data, line.len, 1, entries) || putc('\n', entries) == EOF)
        return jb_fail_errno(err, "cannot write " JB_FLEET_ENTRIES_FILE);
    jb_fleet_tree_add(tree, jb_fleet_leaf(jb_str(item), row.attestation_id));
    return JB_OK;
}

static jb_status write_entries(const jb_book *book, jb_id *root, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = -1;
    JB_TRY(open_draft(book, &fd, err));
    JB_AUTO(jb_stream_drop) FILE *entries = jb_stream_on(fd);
    jb_fleet_tree tree = { 0 };
    for (uint64_t number = 1; entries && number <= book->roll.count; number++) {
        if (number % 1024 == 0)
            JB_TRY(jb_fleet_may_go_on(book->front, err));
        JB_TRY(add_entry(book, number, entries, &tree, err));
        book->front->progress(book->front->context, "sealing", number, book->roll.count);
    }
    if (!entries || fflush(entries) != 0 || !publish(book, fd, JB_FLEET_ENTRIES_FILE))
        return jb_fail_errno(err, "cannot write " JB_FLEET_ENTRIES_FILE);
    *root = jb_fleet_tree_root(&tree);
    return JB_OK;
}

/* Once there is a record no item runs again, so output must be on the disk before it. One call does
 * for any number of files. */
static jb_status sync_output(const jb_book *book, jb_error *err)
{
    if (unlinkat(book->fd, JB_FLEET_OUTPUT_FOLDER, AT_REMOVEDIR) < 0 && syncfs(book->output_fd) < 0)
        return jb_fail_errno(err, "cannot write the items' output to the disk");
    return JB_OK;
}

jb_status jb_book_seal(jb_book *book, jb_error *err)
{
    book->fleet = (jb_fleet){ .count = book->roll.count,
                              .command = book->terms.command,
                              .nodes = book->nodes.items,
                              .node_count = book->nodes.count,
                              .summed = true,
                              .sums = book->sums };
    JB_TRY(write_entries(book, &book->fleet.root, err));
    JB_TRY(sync_output(book, err));
    const jb_signer *signer = NULL;
    JB_AUTO(jb_store_drop) jb_store *store = NULL;
    JB_TRY(jb_store_open(book->arena, &store, err));
    JB_TRY(jb_store_signer(store, &signer, err));
    JB_TRY(jb_fleet_seal(book->arena, &book->fleet, signer, &book->record, err));
    JB_TRY(jb_book_write(book, JB_FLEET_RECORD_FILE, book->record, err));
    book->sealed = true;
    jb_book_tidy(book);
    return JB_OK;
}
