#include "flow/fleet/roll.h"

#include <fcntl.h>
#include <inttypes.h>

#include "base/text.h"
#include "flow/fleet/files.h"
#include "host/fd.h"
#include "host/lines.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static jb_status open_nameless(int folder_fd, int *fd, jb_error *err)
{
    static const char name[] = "roll";
    *fd = openat(folder_fd, name, O_RDWR | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (*fd < 0 || unlinkat(folder_fd, name, 0) < 0)
        return jb_fail_errno(err, "cannot be copied");
    return JB_OK;
}

static jb_status item_of(jb_bytes line, uint64_t number, jb_bytes *out, jb_error *err)
{
    const char *text = (const char *)line.data;
    if (number == 1 && (jb_starts_with(text, "\xff\xfe") || jb_starts_with(text, "\xfe\xff")))
        return jb_fail(err, JB_E_MALFORMED, "it is UTF-16: save it as UTF-8");
    if (strlen(text) != line.len)
        return jb_fail(err, JB_E_MALFORMED,
                       "line %" PRIu64 " has a zero byte, which no argument can hold: expected "
                       "text with one item a line",
                       number);
    size_t mark =
        number == 1 && jb_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    jb_bytes item = jb_bytes_of(line.data + mark, line.len - mark);
    item.len -= item.len && item.data[item.len - 1] == '\r';
    if (memchr(item.data, '\r', item.len))
        return jb_fail(
            err, JB_E_MALFORMED,
            "line %" PRIu64 " has a carriage return within it: end lines with LF or CRLF", number);
    bool blank = strspn(text + mark, " \t") >= item.len;
    *out = jb_bytes_of(item.data, blank ? 0 : item.len);
    return JB_OK;
}

jb_status jb_roll_make(int folder_fd, int list_fd, jb_roll *roll, jb_error *err)
{
    JB_TRY(open_nameless(folder_fd, &roll->texts_fd, err));
    JB_TRY(open_nameless(folder_fd, &roll->rows_fd, err));
    JB_AUTO(jb_line_reader_drop)
    jb_line_reader list = { .fd = list_fd, .max_bytes = JB_FLEET_ITEM_MAX_BYTES };
    JB_AUTO(jb_stream_drop) FILE *texts = jb_stream_on(roll->texts_fd);
    JB_AUTO(jb_stream_drop) FILE *rows = jb_stream_on(roll->rows_fd);
    if (!texts || !rows)
        return jb_fail_errno(err, "cannot be copied");
    blake3_hasher hasher;
    blake3_hasher_init(&hasher);
    for (jb_roll_row row = { 0 };; row.text_at += row.text_bytes) {
        jb_bytes item = { 0 };
        JB_TRY(jb_line_next(&list, &item, err));
        if (!item.data)
            break;
        JB_TRY(item_of(item, list.number, &item, err));
        row.text_bytes = item.len;
        if (!item.len)
            continue;
        if (!roll->padded_line && strchr(" \t", item.data[item.len - 1]))
            roll->padded_line = list.number;
        if (++roll->count > JB_FLEET_MAX_ITEMS)
            return jb_fail(err, JB_E_MALFORMED, "it has more than %d items: split it",
                           JB_FLEET_MAX_ITEMS);
        if (!fwrite(item.data, item.len, 1, texts) || !fwrite(&row, sizeof row, 1, rows))
            return jb_fail_errno(err, "cannot be copied");
        jb_hash(&hasher, item);
        jb_hash(&hasher, jb_str("\n"));
    }
    if (fflush(texts) != 0 || fflush(rows) != 0)
        return jb_fail_errno(err, "cannot be copied");
    roll->id = jb_id_finish(&hasher);
    return roll->count ? JB_OK : jb_fail(err, JB_E_MALFORMED, "it has no items: write one a line");
}

jb_status jb_roll_get(const jb_roll *roll, uint64_t number, jb_roll_row *out, jb_error *err)
{
    return jb_read_at(roll->rows_fd, (number - 1) * sizeof *out, out, sizeof *out, err);
}

jb_status jb_roll_put(const jb_roll *roll, uint64_t number, const jb_roll_row *row, jb_error *err)
{
    errno = ENOSPC;
    if (pwrite(roll->rows_fd, row, sizeof *row, (off_t)((number - 1) * sizeof *row)) != sizeof *row)
        return jb_fail_errno(err, "cannot note a finished item");
    return JB_OK;
}

jb_status jb_roll_text(jb_arena *arena, const jb_roll *roll, const jb_roll_row *row,
                       const char **out, jb_error *err)
{
    char *text = jb_arena_array(arena, row->text_bytes + 1, 1);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_read_at(roll->texts_fd, row->text_at, text, row->text_bytes, err));
    *out = text;
    return JB_OK;
}

jb_status jb_roll_next(jb_arena *arena, const jb_roll *roll, uint64_t after, jb_fleet_item *out,
                       jb_error *err)
{
    *out = (jb_fleet_item){ 0 };
    for (uint64_t number = after + 1; number <= roll->count; number++) {
        jb_roll_row row;
        JB_TRY(jb_roll_get(roll, number, &row, err));
        if (row.bundle_bytes)
            continue;
        out->number = number;
        return jb_roll_text(arena, roll, &row, &out->text, err);
    }
    return JB_OK;
}

void jb_roll_drop(jb_roll *roll)
{
    jb_fd_drop(&roll->texts_fd);
    jb_fd_drop(&roll->rows_fd);
}
