/* Optional members of a file of settings. For a NULL `value`, each leaves `out` as it is. */
#pragma once

#include "codec/json_shape.h"

/* An absolute path. */
JB_MUST_USE jb_status jb_setting_path(const jb_json *value, const char **out, jb_error *err);

/* An integer from 1 to `most`, times `scale`. The caller keeps that product from wrapping. */
JB_MUST_USE jb_status jb_setting_positive(const jb_json *value, uint64_t most, uint64_t scale,
                                          uint64_t *out, jb_error *err);
