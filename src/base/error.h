/* Errors that gather context as they rise, without allocating. */
#pragma once

#define JB_MUST_USE __attribute__((warn_unused_result))
#define JB_COLD __attribute__((cold))
#define JB_PRINTF(n) __attribute__((format(printf, n, (n) + 1)))
#define JB_AUTO(drop) __attribute__((cleanup(drop)))
#define JB_COUNT(array) (sizeof(array) / sizeof((array)[0]))

typedef enum {
    JB_OK,
    JB_E_MALFORMED,   /* the input breaks its format */
    JB_E_DENIED,      /* well formed, but a rule forbids it */
    JB_E_UNSUPPORTED, /* this build or this host cannot do it */
    JB_E_SYSTEM,
    JB_E_NOT_FOUND,
    JB_E_NOT_RUNNABLE, /* the unit's program exists but cannot be run */
} jb_status;

typedef struct {
    jb_status status;
    int os_errno;
    char text[1016];
} jb_error;

/* Use these through the macros below. Being cold, they move each path of failure out of line, and a
 * run that succeeds touches fewer pages. */
JB_COLD JB_PRINTF(3) void jb_error_set(jb_error *err, jb_status status, const char *format, ...);
JB_COLD JB_PRINTF(2) void jb_error_set_errno(jb_error *err, const char *format, ...);

/* Puts "CONTEXT: " before the text, or ": MORE" after it. Both return the error's status. */
JB_COLD JB_PRINTF(2) jb_status jb_error_prefix(jb_error *err, const char *format, ...);
JB_PRINTF(2) jb_status jb_error_append(jb_error *err, const char *format, ...);

/* Expressions that fill `err` and yield its status. As macros they show the compiler and the
 * analyser that the result is never JB_OK. The second appends the meaning of errno. */
#define jb_fail(err, status, ...) (jb_error_set((err), (status), __VA_ARGS__), (status))
#define jb_fail_errno(err, ...) (jb_error_set_errno((err), __VA_ARGS__), JB_E_SYSTEM)

/* The only macros that return. The second adds context on the way up. */
#define JB_TRY(call)               \
    do {                           \
        jb_status tried_ = (call); \
        if (tried_ != JB_OK)       \
            return tried_;         \
    } while (0)

#define JB_TRY_IN(call, err, ...)                \
    do {                                         \
        jb_status tried_ = (call);               \
        if (tried_ != JB_OK) {                   \
            jb_error_prefix((err), __VA_ARGS__); \
            return tried_;                       \
        }                                        \
    } while (0)
