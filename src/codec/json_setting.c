#include "codec/json_setting.h"

jb_status jb_setting_path(const jb_json *value, const char **out, jb_error *err)
{
    if (!value)
        return JB_OK;
    JB_TRY(jb_json_read_text(value, out, err));
    return **out == '/' ? JB_OK : jb_json_refuse(value, err, "must be an absolute path");
}

jb_status jb_setting_positive(const jb_json *value, uint64_t most, uint64_t scale, uint64_t *out,
                              jb_error *err)
{
    if (!value)
        return JB_OK;
    JB_TRY(jb_json_expect(value, JB_JSON_INTEGER, err));
    if (value->integer < 1 || (uint64_t)value->integer > most)
        return jb_json_refuse(value, err, "must be between 1 and %llu", (unsigned long long)most);
    *out = (uint64_t)value->integer * scale;
    return JB_OK;
}
