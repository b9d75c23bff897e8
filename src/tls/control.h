/* This program's end of the socket in protocol.h. */
#pragma once

#include "tls/protocol.h"

enum { JB_NOTICES_MAX = 32, JB_NOTICE_SIZE = 640 };

/* The notices sent so far. A zeroed list is empty. */
typedef struct {
    char texts[JB_NOTICES_MAX][JB_NOTICE_SIZE];
    size_t count;
} jb_notices;

/* Waits for a message of exactly `size` bytes with `fd_count` descriptors, which become the
 * caller's. JB_E_NOT_FOUND means that the Supervisor has gone. */
JB_MUST_USE jb_status jb_control_receive(void *message, size_t size, int *fds, size_t fd_count,
                                         jb_error *err);

/* Never waits: news for which the socket has no room is lost, and it returns false. */
bool jb_control_send(jb_tls_news_kind kind, const char *text);

/* Tells the Supervisor of an origin that was denied, within the same bounds as the next. */
void jb_notice_denial(jb_notices *notices, const char *origin);

/* Tells the user of something at a destination, unless it is old news or too much has been told. */
void jb_notice_text(jb_notices *notices, const jb_endpoint *destination, const char *text);
