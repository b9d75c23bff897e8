/* Where the live checks work: a scratch folder, two servers, and the program under test. */
#pragma once

#include "base/list.h"

/* Set for each command, as something that a unit must not inherit. */
#define JB_RIG_VARIABLE "CONFORMANCE_CANARY"

/* The state folder of the runs is in `folder`, so the user's log and key are never opened. */
typedef struct {
    jb_arena *arena;
    const char *joulebox, *subject, *folder;
    bool allow_emulation, allow_software_tee;
    int listeners[2]; /* on the loopback; each answers a byte with a byte while a trial runs */
    const char *ports[2];
    unsigned calls[2]; /* the connections that each has had in the last trial */
    int interrupts;    /* a signalfd */
    int interrupted;   /* by this signal, after which nothing more is started */
} jb_rig;

/* Sets JOULEBOX_HOME. Close it after a failure too; that raises the signal which interrupted it. */
JB_MUST_USE jb_status jb_rig_open(jb_rig *rig, jb_error *err);
void jb_rig_close(jb_rig *rig);

bool jb_rig_interrupted(jb_rig *rig);

/* Files in the folder. */
const char *jb_rig_path(const jb_rig *rig, const char *name);
JB_MUST_USE jb_status jb_rig_write(const jb_rig *rig, const char *name, jb_bytes bytes,
                                   jb_error *err);
JB_MUST_USE jb_status jb_rig_read(const jb_rig *rig, const char *name, jb_bytes *out,
                                  jb_error *err);

/* Both end with NULL. */
#define JB_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define JB_NO_WORDS ((const char *const[]){ NULL })

typedef struct {
    int status;
    jb_bytes out;
    const char *said; /* the last line of stderr */
} jb_ended;

/* Any command of joulebox, in the folder, to its end. */
JB_MUST_USE jb_status jb_rig_command(jb_rig *rig, const jb_strings *words, jb_ended *out,
                                     jb_error *err);

void jb_words_add(jb_arena *arena, jb_strings *list, const char *const *words);
