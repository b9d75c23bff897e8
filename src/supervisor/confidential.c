#include "supervisor/confidential.h"

#include <sys/un.h>

#include "codec/json_setting.h"
#include "codec/json_shape.h"
#include "core/tee_wire.h"
#include "host/appraise.h"
#include "host/helper.h"
#include "host/tee_policy.h"

enum {
    KIND,
    FIRMWARE,
    MEASUREMENT,
    MIN_TCB,
    COLLATERAL,
    CERTS,
    MEMORY,
    QUOTE_SOCKET,
    MEMBERS,
};

enum { DIGEST_BYTES = 48, MOST_MIB = 1 << 24 };

/* A member means what the verifier's option does. */
static jb_status read_option(jb_arena *arena, const jb_json *value, const char *option, bool path,
                             jb_tee_options *options, jb_error *err)
{
    const char *text = NULL;
    jb_error why;
    JB_TRY(path ? jb_setting_path(value, &text, err) : jb_json_read_text(value, &text, err));
    return jb_tee_options_add(arena, options, option, text, &why) == JB_OK
               ? JB_OK
               : jb_json_refuse(value, err, "%s", why.text + strlen(option) + 1);
}

/* A policy that no report could meet would be found out only after the unit had run. */
static jb_status check_policy(const jb_json *const *found, const jb_tee_expect *expect,
                              jb_error *err)
{
    const jb_tee_policy *policy = &expect->policy;
    bool amd = expect->kind == JB_TEE_SEV_SNP;
    size_t digests = policy->measurement.len / DIGEST_BYTES;
    if (policy->measurement.len % DIGEST_BYTES || (amd ? digests != 1 : digests < 4 || digests > 5))
        return jb_json_refuse(found[MEASUREMENT], err, "must be %s of %d bytes",
                              amd ? "the launch measurement,"
                                  : "MRTD, RTMR 0 to 2 and perhaps RTMR 3, each",
                              DIGEST_BYTES);
    if (policy->min_tcb.len != (amd ? 8U : 16U))
        return jb_json_refuse(found[MIN_TCB], err, "must have %d bytes", amd ? 8 : 16);
    for (size_t i = 0; i < JB_TEE_COLLATERAL_FILES; i++)
        if (!policy->collateral[i].len && amd == (i >= JB_TEE_AMD_CHAIN))
            return jb_json_refuse(found[COLLATERAL], err,
                                  "has no %s: fill it with `joulebox tee fetch`",
                                  jb_tee_collateral_names[i]);
    return JB_OK;
}

static jb_status read_policy(jb_arena *arena, const jb_json *const *found, jb_tee_expect *out,
                             jb_error *err)
{
    static const char *const kinds[JB_TEE_KINDS] = {
        [JB_TEE_SEV_SNP] = "sev-snp", [JB_TEE_TDX] = "tdx"
    };
    jb_tee_options options = { 0 };
    int kind = 0;
    JB_TRY(jb_json_expect(found[KIND], JB_JSON_TEXT, err));
    if ((kind = jb_name_index(kinds, JB_TEE_KINDS, found[KIND]->text)) < 0)
        return jb_json_refuse(found[KIND], err, "must be sev-snp or tdx");
    JB_TRY(read_option(arena, found[MEASUREMENT], "--measurement", false, &options, err));
    JB_TRY(read_option(arena, found[MIN_TCB], "--min-tcb", false, &options, err));
    JB_TRY(read_option(arena, found[COLLATERAL], "--collateral", true, &options, err));
    if (found[CERTS]) {
        JB_TRY(jb_json_expect(found[CERTS], JB_JSON_ARRAY, err));
        JB_JSON_EACH(cert, found[CERTS])
            JB_TRY(read_option(arena, cert, "--cert", true, &options, err));
    }
    *out = (jb_tee_expect){ options.policy, (jb_tee_kind)kind, .appraise = jb_tee_appraise };
    return check_policy(found, out, err);
}

static jb_status read_section(jb_arena *arena, const jb_json *section, jb_confidential *out,
                              jb_error *err)
{
    static const char *const names[] = { "kind",       "firmware", "measurement", "min_tcb",
                                         "collateral", "certs",    "memory_mib",  "quote_socket" };
    const jb_json *found[MEMBERS];
    const char *firmware = NULL;
    struct stat info;
    JB_TRY(jb_json_members(section, names, MEMBERS, CERTS, found, err));
    JB_TRY(read_policy(arena, found, &out->expect, err));
    JB_TRY(jb_setting_path(found[FIRMWARE], &firmware, err));
    out->firmware = jb_tool_resolve(arena, firmware, &info);
    if (!out->firmware || !S_ISREG(info.st_mode))
        return jb_json_refuse(found[FIRMWARE], err, "%.300s is not a file", firmware);
    if (found[MEMORY])
        JB_TRY(jb_json_read_uint(found[MEMORY], MOST_MIB, &out->ram_bytes, err));
    out->ram_bytes *= JB_MIB;
    if (out->expect.kind != JB_TEE_TDX)
        return found[QUOTE_SOCKET] ? jb_json_refuse(found[QUOTE_SOCKET], err, "is only for tdx")
                                   : JB_OK;
    if (!out->ram_bytes || !found[QUOTE_SOCKET])
        return jb_json_refuse(section, err,
                              "tdx needs quote_socket, and memory_mib, which it measures");
    JB_TRY(jb_setting_path(found[QUOTE_SOCKET], &out->quote_socket, err));
    return strlen(out->quote_socket) < sizeof((struct sockaddr_un){ 0 }).sun_path
               ? JB_OK
               : jb_json_refuse(found[QUOTE_SOCKET], err, "is too long for a socket's name");
}

static jb_status find_hardware(jb_arena *arena, const jb_config *config,
                               jb_confidential *confidential, jb_error *err)
{
    const char *verifier = NULL;
    if (!config->confidential)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "on a host that has one, describe it under \"confidential\" in %s",
                       config->path ? config->path : JB_CONFIG_PATH);
    JB_TRY(jb_confidential_check_hardware(arena, config, confidential, err));
    return jb_helper_find(arena, JB_TEE_PROGRAM, "verifying its reports needs", &verifier, err);
}

jb_status jb_confidential_choose(jb_arena *arena, const jb_request *request,
                                 const jb_admitted *admitted, const jb_config *config,
                                 jb_confidential **out, jb_error *err)
{
    const char *why = NULL;
    const char *tier = jb_tier_names[jb_grants_tier(&admitted->grants, &why)];
    if (admitted->grants.compute.passthrough || admitted->grants.compute.devices & ~(1U << JB_CPU))
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "no accelerator's evidence is bound to a run, so a guest at %s (set by %s) "
                       "is given none: drop it, or use --tier S5",
                       tier, why);
    jb_confidential *confidential = jb_arena_array(arena, 1, sizeof *confidential);
    JB_TRY(jb_arena_check(arena, err));
    if (config->confidential)
        JB_TRY_IN(read_section(arena, config->confidential, confidential, err), err, "%s",
                  config->path);
    if (find_hardware(arena, config, confidential, err) != JB_OK) {
        if (!request->allow_software_tee) {
            jb_error_prefix(err,
                            "tier %s (set by %s) needs SEV-SNP or TDX, or for a test "
                            "--allow-software-tee, which shows nothing and is attested",
                            tier, why);
            return err->status = JB_E_UNSUPPORTED;
        }
        *confidential =
            (jb_confidential){ .expect = { .kind = JB_TEE_SOFTWARE, .allow_software = true } };
    }
    *out = confidential;
    return JB_OK;
}
