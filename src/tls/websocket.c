#include "tls/websocket.h"

#include "base/endian.h"
#include "base/number.h"

/* The bits of a frame's first byte, and of its second. */
enum { FINAL = 0x80, EXTENSIONS = 0x70, CONTROL = 0x08 };
enum { MASKED = 0x80, LENGTH_16 = 126, LENGTH_64 = 127 };

jb_websocket jb_websocket_for(const jb_route *route)
{
    jb_masker masker = jb_masker_for(route);
    return (jb_websocket){ .data = masker, .control = masker };
}

void jb_websocket_drop(jb_websocket *socket)
{
    jb_masker_drop(&socket->data);
    jb_masker_drop(&socket->control);
}

static size_t header_size(uint8_t second)
{
    return second == LENGTH_64 ? 10 : second == LENGTH_16 ? 4 : 2;
}

static bool has_header(const jb_websocket *socket)
{
    return socket->header_len >= 2 && socket->header_len == header_size(socket->header[1]);
}

static jb_masker *masker_of(jb_websocket *socket)
{
    return socket->header[0] & CONTROL ? &socket->control : &socket->data;
}

static void write_header(uint8_t first, uint64_t length, jb_queue *out)
{
    uint8_t header[JB_FRAME_HEADER_MAX] = { first };
    header[1] = length < LENGTH_16 ? (uint8_t)length : length <= UINT16_MAX ? LENGTH_16 : LENGTH_64;
    size_t size = header_size(header[1]);
    for (size_t i = size; i > 2; i--, length >>= 8)
        header[i - 1] = (uint8_t)length;
    jb_queue_add(out, jb_bytes_of(header, size));
}

static jb_status begin_frame(jb_websocket *socket, jb_queue *out, jb_error *err)
{
    const jb_masker *masker = masker_of(socket);
    jb_bytes extended = jb_bytes_of(socket->header + 2, socket->header_len - 2);
    uint64_t length = extended.len ? jb_big_endian(extended) : socket->header[1];
    if (socket->header[0] & EXTENSIONS || socket->header[1] & MASKED || length > INT64_MAX)
        return jb_fail(err, JB_E_MALFORMED, "a WebSocket frame is compressed, masked or too long");
    socket->to_read = length;
    socket->to_write =
        jb_left(jb_masker_held(masker) + length, socket->header[0] & FINAL ? 0 : masker->reach);
    write_header(socket->header[0], socket->to_write, out);
    return JB_OK;
}

static void relay_payload(jb_websocket *socket, jb_bytes payload, jb_queue *out)
{
    jb_masker *masker = masker_of(socket);
    jb_masker_add(masker, payload);
    socket->to_read -= payload.len;
    size_t count =
        socket->to_read > 0 ? jb_min(socket->to_write, jb_masker_ready(masker)) : socket->to_write;
    jb_masker_take(masker, count, out);
    socket->to_write -= count;
    if (socket->to_read > 0)
        return;
    if (socket->header[0] & FINAL)
        jb_masker_drop(masker);
    socket->header_len = 0;
}

jb_status jb_websocket_relay(jb_websocket *socket, jb_bytes input, jb_queue *out, jb_error *err)
{
    for (size_t at = 0; at < input.len;) {
        if (!has_header(socket)) {
            socket->header[socket->header_len++] = input.data[at++];
            if (!has_header(socket))
                continue;
            JB_TRY(begin_frame(socket, out, err));
        }
        size_t len = jb_min(socket->to_read, input.len - at);
        relay_payload(socket, jb_bytes_of(input.data + at, len), out);
        at += len;
    }
    return JB_OK;
}
