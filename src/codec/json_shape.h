/* Reads parsed JSON against the shape that a format gives it. Every refusal names the member, and
 * its line when a person wrote it. */
#pragma once

#include "codec/json.h"

/* Refuses `value` with "line N: KEY: " before the message. */
JB_PRINTF(3) void jb_json_blame(const jb_json *value, jb_error *err, const char *format, ...);
#define jb_json_refuse(value, err, ...) (jb_json_blame((value), (err), __VA_ARGS__), JB_E_MALFORMED)

JB_MUST_USE jb_status jb_json_expect(const jb_json *value, jb_json_kind kind, jb_error *err);

/* Sets found[i] to the member called names[i], or NULL. Refuses any other member, and the absence
 * of one of the first `required`. */
JB_MUST_USE jb_status jb_json_members(const jb_json *object, const char *const *names, size_t count,
                                      size_t required, const jb_json **found, jb_error *err);

/* Refuses a member that a format leaves out when it is empty, false or null, and that is so. */
JB_MUST_USE jb_status jb_json_expect_substance(const jb_json *value, jb_error *err);

/* Refuses anything but a list of strings in ascending byte order, without repeats. */
JB_MUST_USE jb_status jb_json_expect_set(const jb_json *value, jb_error *err);

JB_MUST_USE jb_status jb_json_read_uint(const jb_json *value, uint64_t max, uint64_t *out,
                                        jb_error *err);

/* Text without a zero character, as a C string. */
JB_MUST_USE jb_status jb_json_read_text(const jb_json *value, const char **out, jb_error *err);

/* Adds each item of a list of such texts to `out`. */
JB_MUST_USE jb_status jb_json_read_texts(jb_arena *arena, const jb_json *list, jb_strings *out,
                                         jb_error *err);

/* The index of the value in a table of names. */
JB_MUST_USE jb_status jb_json_read_name(const jb_json *value, const char *const *names,
                                        size_t count, int *out, jb_error *err);

JB_MUST_USE jb_status jb_json_read_hex(const jb_json *value, uint8_t *out, size_t len,
                                       jb_error *err);

/* Refuses a document whose `format` member is not `format`. Call it before reading the rest, so
 * that a later version is refused as such. */
JB_MUST_USE jb_status jb_json_expect_format(const jb_json *document, const char *format,
                                            jb_error *err);
