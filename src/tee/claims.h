/* Members of vendors' JSON, in which any others may stand beside them. Refusals name the member. */
#pragma once

#include "codec/json.h"

JB_MUST_USE jb_status jb_claim(const jb_json *object, const char *key, jb_json_kind kind,
                               const jb_json **out, jb_error *err);
JB_MUST_USE jb_status jb_claim_text(const jb_json *object, const char *key, const char **out,
                                    jb_error *err);
JB_MUST_USE jb_status jb_claim_uint(const jb_json *object, const char *key, uint64_t *out,
                                    jb_error *err);

/* In either case. */
JB_MUST_USE jb_status jb_claim_hex(jb_arena *arena, const jb_json *object, const char *key,
                                   jb_bytes *out, jb_error *err);

/* Refuses any text but `wanted`. */
JB_MUST_USE jb_status jb_claim_expect(const jb_json *object, const char *key, const char *wanted,
                                      jb_error *err);

/* False for NULL. */
bool jb_claim_is_text(const jb_json *value, const char *text);
