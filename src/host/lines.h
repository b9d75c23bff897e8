/* Reads a file of any length a line at a time. */
#pragma once

#include "base/bytes.h"

/* Set the first two, and `offset` if the descriptor is not at its start. */
typedef struct {
    int fd; /* borrowed */
    size_t max_bytes;
    bool blanks_long; /* a longer line is given as an empty one, and is no error */
    uint64_t offset;  /* just past the last line that had its newline */
    uint64_t number;  /* of the last line */
    bool torn;        /* that line ended the file without a newline */
    uint8_t *data;
    size_t start, end, capacity;
} jb_line_reader;

/* The next line, without its newline and with a terminator; it lasts until the next call. At the
 * end `line->data` is NULL. A line of more than `max_bytes` is JB_E_MALFORMED. */
JB_MUST_USE jb_status jb_line_next(jb_line_reader *reader, jb_bytes *line, jb_error *err);

void jb_line_reader_drop(jb_line_reader *reader);
