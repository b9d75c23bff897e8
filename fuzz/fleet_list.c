/* A fleet's list of items, the reader of lines beneath it and the journal, and a numbered line. */
#include <fcntl.h>
#include <sys/mman.h>

#include "flow/fleet/files.h"
#include "flow/fleet/roll.h"
#include "flow/fleet/terms.h"
#include "fuzz.h"
#include "host/fd.h"
#include "host/file.h"
#include "host/lines.h"

enum { SHORT_BYTES = 16 };

static void check_lines(int fd, jb_bytes input, bool blanks_long)
{
    JB_AUTO(jb_line_reader_drop)
    jb_line_reader reader = { .fd = fd, .max_bytes = SHORT_BYTES, .blanks_long = blanks_long };
    jb_error err;
    jb_bytes line = { 0 };
    lseek(fd, 0, SEEK_SET);
    for (size_t at = 0; at < input.len;) {
        const uint8_t *newline = memchr(input.data + at, '\n', input.len - at);
        size_t len = newline ? (size_t)(newline - input.data) - at : input.len - at;
        jb_status status = jb_line_next(&reader, &line, &err);
        REQUIRE((status == JB_OK) == (len <= SHORT_BYTES || blanks_long));
        if (status != JB_OK)
            return;
        REQUIRE(jb_bytes_equal(line, jb_bytes_of(input.data + at, len <= SHORT_BYTES ? len : 0)));
        REQUIRE(reader.offset == (newline ? at + len + 1 : at));
        at += len + 1;
    }
    REQUIRE(jb_line_next(&reader, &line, &err) == JB_OK && !line.data);
}

static void check_roll(jb_arena *arena, int fd)
{
    char path[] = "/tmp/joulebox-fuzz-XXXXXX";
    REQUIRE(mkdtemp(path));
    JB_AUTO(jb_fd_drop) int folder = open(path, O_PATH | O_CLOEXEC);
    JB_AUTO(jb_roll_drop) jb_roll roll = { .texts_fd = -1, .rows_fd = -1 };
    jb_error err;
    lseek(fd, 0, SEEK_SET);
    jb_status status = jb_roll_make(folder, fd, &roll, &err);
    REQUIRE(rmdir(path) == 0);
    if (status != JB_OK)
        return;
    jb_buffer all = jb_buffer_in(arena);
    for (jb_fleet_item item = { 0 }; item.number < roll.count;) {
        REQUIRE(jb_roll_next(arena, &roll, item.number, &item, &err) == JB_OK && item.number);
        REQUIRE(*item.text && !strpbrk(item.text, "\r\n"));
        jb_buffer_add_text(&all, item.text);
        jb_buffer_add_byte(&all, '\n');
    }
    REQUIRE(jb_id_equal(roll.id, jb_id_of(jb_buffer_bytes(&all))));
}

static void check_numbered(jb_arena *arena, jb_bytes line)
{
    uint64_t number = 0;
    uint64_t written = 0;
    jb_bytes rest = { 0 };
    jb_bytes again = { 0 };
    jb_error err;
    if (!jb_numbered_read(line, &number, &rest))
        return;
    JB_AUTO(jb_fd_drop) int fd = memfd_create("journal", MFD_CLOEXEC);
    REQUIRE(number && jb_numbered_write(fd, number, rest, &written) && lseek(fd, 0, SEEK_SET) == 0);
    REQUIRE(jb_fd_read(arena, fd, JB_MIB, &again, &err) == JB_OK && again.len == written);
    REQUIRE(written - 1 <= line.len);
    REQUIRE(memcmp(line.data + line.len - (written - 1), again.data, written - 1) == 0);
}

static void fuzz_one(jb_arena *arena, jb_bytes input)
{
    JB_AUTO(jb_fd_drop) int fd = memfd_create("list", MFD_CLOEXEC);
    REQUIRE(jb_fd_write(fd, input));
    check_lines(fd, input, false);
    check_lines(fd, input, true);
    check_roll(arena, fd);
    check_numbered(arena, input);
}
