#include "host/lines.h"

#include <inttypes.h>
#include <stdlib.h>

#include "host/file.h"

enum { FIRST_BYTES = 65536 };

static jb_status read_more(jb_line_reader *r, bool *over, jb_error *err)
{
    if (r->start) {
        memmove(r->data, r->data + r->start, r->end - r->start);
        r->end -= r->start;
        r->start = 0;
    }
    if (r->end + 1 >= r->capacity) {
        size_t capacity = r->capacity ? 2 * r->capacity : FIRST_BYTES;
        uint8_t *data = realloc(r->data, capacity);
        if (!data)
            return jb_fail(err, JB_E_SYSTEM, "out of memory");
        r->data = data;
        r->capacity = capacity;
    }
    ssize_t got = jb_fd_read_some(r->fd, r->data + r->end, r->capacity - r->end - 1);
    if (got < 0)
        return jb_fail_errno(err, "cannot be read");
    r->end += (size_t)got;
    *over = got == 0;
    return JB_OK;
}

jb_status jb_line_next(jb_line_reader *r, jb_bytes *line, jb_error *err)
{
    const uint8_t *newline = NULL;
    size_t len = 0;
    uint64_t dropped = 0;
    for (bool over = r->torn; !over && (len <= r->max_bytes || r->blanks_long);) {
        if (len > r->max_bytes) {
            r->start += len;
            dropped += len;
            len = 0;
        }
        size_t held = r->end - r->start;
        newline = held > len ? memchr(r->data + r->start + len, '\n', held - len) : NULL;
        len = newline ? (size_t)(newline - r->data) - r->start : held;
        if (newline)
            break;
        JB_TRY(read_more(r, &over, err));
    }
    bool too_long = dropped || len > r->max_bytes;
    if (too_long && !r->blanks_long)
        return jb_fail(err, JB_E_MALFORMED, "line %" PRIu64 " is longer than %zu bytes",
                       r->number + 1, r->max_bytes);
    *line = (jb_bytes){ 0 };
    if (!newline && !len)
        return JB_OK;
    *line = too_long ? jb_str("") : jb_bytes_of(r->data + r->start, len);
    r->data[r->start + len] = 0;
    r->number++;
    r->torn = !newline;
    r->start += len + !r->torn;
    r->offset += r->torn ? 0 : dropped + len + 1;
    return JB_OK;
}

void jb_line_reader_drop(jb_line_reader *reader)
{
    free(reader->data);
    reader->data = NULL;
}
