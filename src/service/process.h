/* The life of a service's process, and its end of the socket in broker/service_protocol.h. */
#pragma once

#include "broker/service_protocol.h"

typedef struct {
    jb_service_start start;
    int listener;
    jb_strings terms;
} jb_service_orders;

/* Whether the Supervisor started this process, and not a user. */
bool jb_service_is_supervised(void);

/* Takes its orders, calls `serve`, tells of a failure, and exits. */
typedef jb_status jb_service_body(jb_arena *arena, const jb_service_orders *orders, jb_error *err);
_Noreturn void jb_service_main(const char *name, jb_service_body *serve);

/* Gives up all but the descriptors that it holds, and says that it is ready. With `files` it can go
 * on using a database that is open. */
JB_MUST_USE jb_status jb_service_confine(bool files, jb_error *err);

/* Waits for room, so that no news is lost, and ends the program if it cannot be sent. */
void jb_service_tell(jb_service_news_kind kind, const char *text);
