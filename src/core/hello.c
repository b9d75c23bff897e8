#include "core/hello.h"

#include "base/endian.h"

enum { ALERT = 21, HANDSHAKE = 22, CLIENT_HELLO = 1, SERVER_NAME = 0, HOST_NAME = 0 };
enum { RECORD_HEADER = 5, MESSAGE_HEADER = 4, VERSION_AND_RANDOM = 34 };

static bool take(jb_reader *reader, size_t count, jb_bytes *out)
{
    jb_error ignored;
    return jb_read(reader, count, out, &ignored) == JB_OK;
}

/* A field that follows its length, which has `width` bytes. */
static bool take_field(jb_reader *reader, size_t width, jb_reader *field)
{
    jb_bytes length;
    return take(reader, width, &length) && take(reader, jb_big_endian(length), &field->rest);
}

static bool take_last_field(jb_reader *reader, jb_reader *field)
{
    return take_field(reader, 2, field) && reader->rest.len == 0;
}

static bool read_server_name(jb_reader extension, jb_endpoint *server)
{
    jb_reader list;
    jb_reader name;
    jb_bytes type;
    return take_last_field(&extension, &list) && take(&list, 1, &type) &&
           type.data[0] == HOST_NAME && take_last_field(&list, &name) &&
           jb_endpoint_of(name.rest, 0, server);
}

static jb_hello read_body(jb_reader body, jb_endpoint *server)
{
    jb_bytes fixed;
    jb_reader session;
    jb_reader ciphers;
    jb_reader compressions;
    jb_reader extensions = { { 0 } };
    if (!take(&body, VERSION_AND_RANDOM, &fixed) || !take_field(&body, 1, &session) ||
        !take_field(&body, 2, &ciphers) || !take_field(&body, 1, &compressions) ||
        (body.rest.len && !take_last_field(&body, &extensions)))
        return JB_HELLO_MALFORMED;
    jb_hello verdict = JB_HELLO_NAMELESS;
    while (extensions.rest.len) {
        jb_bytes type;
        jb_reader extension;
        if (!take(&extensions, 2, &type) || !take_field(&extensions, 2, &extension))
            return JB_HELLO_MALFORMED;
        if (jb_big_endian(type) != SERVER_NAME)
            continue;
        /* Of two names, servers differ in which they take. */
        if (verdict == JB_HELLO_NAMED || !read_server_name(extension, server))
            return JB_HELLO_MALFORMED;
        verdict = JB_HELLO_NAMED;
    }
    return verdict;
}

/* Joins records until they hold the first message, which must end where a record does. */
static jb_hello read_records(jb_reader stream, jb_endpoint *server)
{
    uint8_t message[JB_HELLO_MAX];
    size_t len = 0;
    size_t whole = sizeof message;
    while (len < whole) {
        jb_bytes header;
        jb_bytes fragment;
        if (!take(&stream, RECORD_HEADER, &header))
            return JB_HELLO_INCOMPLETE;
        size_t size = jb_big_endian(jb_bytes_of(header.data + 3, 2));
        if (header.data[0] != HANDSHAKE || header.data[1] != 3 || size == 0 || size > whole - len)
            return JB_HELLO_MALFORMED;
        if (!take(&stream, size, &fragment))
            return JB_HELLO_INCOMPLETE;
        memcpy(message + len, fragment.data, size);
        len += size;
        if (len >= MESSAGE_HEADER)
            whole = MESSAGE_HEADER + jb_big_endian(jb_bytes_of(message + 1, 3));
        if (message[0] != CLIENT_HELLO || whole > sizeof message || len > whole)
            return JB_HELLO_MALFORMED;
    }
    return read_body((jb_reader){ { message + MESSAGE_HEADER, len - MESSAGE_HEADER } }, server);
}

/* Some servers skip a warning before the hello, and some take any record version below 16. Neither
 * may pass for another protocol, but one that merely starts with a length of 21 or 22 should. */
jb_hello jb_hello_read(jb_bytes stream, jb_endpoint *server)
{
    const uint8_t *head = stream.data;
    if ((stream.len > 0 && head[0] != HANDSHAKE && head[0] != ALERT) ||
        (stream.len > 1 && head[1] >= 16))
        return JB_HELLO_NOT_TLS;
    if (stream.len <= RECORD_HEADER)
        return JB_HELLO_INCOMPLETE;
    bool fits = head[0] == HANDSHAKE ? head[RECORD_HEADER] == CLIENT_HELLO
                                     : jb_big_endian(jb_bytes_of(head + 3, 2)) == 2;
    return head[1] == 3 || fits ? read_records((jb_reader){ stream }, server) : JB_HELLO_NOT_TLS;
}
