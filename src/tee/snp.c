#include "tee/snp.h"

#include "base/text.h"
#include "tee/check.h"
#include "tee/ecdsa.h"
#include "tee/fields.h"
#include "tee/x509.h"

#define AMD_OID "1.3.6.1.4.1.3704.1"

enum {
    REPORT_BYTES = 0x4A0,
    ECDSA_P384_SHA384 = 1,
    SCALAR_BYTES = 48,
    KEY_VCEK = 0,
    KEY_VLEK = 1,
    POLICY_MIGRATION_AGENT = 1 << 18,
    POLICY_DEBUG = 1 << 19,
    LAST_VMPL = 3,
    CHAIN_LENGTH = 3,
};

static const jb_field VERSION = { 0x000, 4 }, GUEST_SVN = { 0x004, 4 }, POLICY = { 0x008, 8 },
                      VMPL = { 0x030, 4 }, ALGORITHM = { 0x034, 4 }, CURRENT_TCB = { 0x038, 8 },
                      PLATFORM_INFO = { 0x040, 8 }, KEY_INFO = { 0x048, 4 },
                      REPORT_DATA = { 0x050, 64 }, MEASUREMENT = { 0x090, 48 },
                      HOST_DATA = { 0x0C0, 32 }, REPORTED_TCB = { 0x180, 8 },
                      CPU_FAMILY = { 0x188, 1 }, CPU_MODEL = { 0x189, 1 }, CHIP_ID = { 0x1A0, 64 },
                      LAUNCH_TCB = { 0x1F0, 8 }, SIGNED = { 0, 0x2A0 },
                      SIGNATURE_R = { 0x2A0, SCALAR_BYTES }, AFTER_R = { 0x2D0, 24 },
                      SIGNATURE_S = { 0x2E8, SCALAR_BYTES }, AFTER_S = { 0x318, 392 };

const jb_snp_component *jb_snp_components(jb_root product)
{
    static const jb_snp_component before_turin[] = {
        { "boot loader", "blSPL", 1, 0 },
        { "TEE", "teeSPL", 2, 1 },
        { "SNP", "snpSPL", 3, 6 },
        { "microcode", "ucodeSPL", 8, 7 },
        { 0 },
    };
    static const jb_snp_component turin[] = {
        { "FMC", "fmcSPL", 9, 0 }, { "boot loader", "blSPL", 1, 1 },  { "TEE", "teeSPL", 2, 2 },
        { "SNP", "snpSPL", 3, 3 }, { "microcode", "ucodeSPL", 8, 7 }, { 0 },
    };
    return product == JB_ROOT_TURIN ? turin : before_turin;
}

jb_bytes jb_snp_hardware_id(const jb_snp_report *report, jb_root product)
{
    return jb_bytes_of(report->chip_id.data, product == JB_ROOT_TURIN ? 8 : report->chip_id.len);
}

jb_status jb_snp_report_read(jb_bytes bytes, jb_snp_report *out, jb_error *err)
{
    if (bytes.len != REPORT_BYTES)
        return jb_fail(err, JB_E_MALFORMED, "an SEV-SNP report has %d bytes, and this has %zu",
                       REPORT_BYTES, bytes.len);
    unsigned version = (unsigned)jb_field_uint(bytes, VERSION);
    if (version < 2 || version > 5)
        return jb_fail(err, JB_E_MALFORMED, "the report's version is %u, not one of 2 to 5",
                       version);
    if (jb_field_uint(bytes, ALGORITHM) != ECDSA_P384_SHA384)
        return jb_fail(err, JB_E_MALFORMED, "the report's signature is not ECDSA P-384");
    if (!jb_all_zero(jb_field_bytes(bytes, AFTER_R)) ||
        !jb_all_zero(jb_field_bytes(bytes, AFTER_S)))
        return jb_fail(err, JB_E_MALFORMED, "the padding of the report's signature is not zero");
    uint64_t key = jb_field_uint(bytes, KEY_INFO) >> 2 & 7;
    if (key != KEY_VCEK && key != KEY_VLEK)
        return jb_fail(err, JB_E_MALFORMED, "the report's signature is by neither VCEK nor VLEK");
    *out = (jb_snp_report){
        .whole = bytes,
        .tcb = jb_field_bytes(bytes, REPORTED_TCB),
        .chip_id = jb_field_bytes(bytes, CHIP_ID),
        .vlek = key == KEY_VLEK,
    };
    return JB_OK;
}

bool jb_snp_report_product(const jb_snp_report *report, jb_root *out)
{
    static const struct {
        uint8_t family, first_model, last_model;
        jb_root product;
    } processors[] = {
        { 0x19, 0x00, 0x0F, JB_ROOT_MILAN },
        { 0x19, 0x10, 0x1F, JB_ROOT_GENOA },
        { 0x19, 0xA0, 0xAF, JB_ROOT_GENOA },
        { 0x1A, 0x00, 0x11, JB_ROOT_TURIN },
    };
    uint64_t model = jb_field_uint(report->whole, CPU_MODEL);
    for (size_t i = 0; i < JB_COUNT(processors); i++)
        if (jb_field_uint(report->whole, CPU_FAMILY) == processors[i].family &&
            model >= processors[i].first_model && model <= processors[i].last_model) {
            *out = processors[i].product;
            return true;
        }
    return false;
}

static const char *key_name(const jb_snp_report *report)
{
    return report->vlek ? "VLEK" : "VCEK";
}

/* The verifier's come first, so a renewed certificate wins over an expired one for the same key. */
static jb_status gather(jb_arena *arena, const jb_tee_evidence *evidence,
                        const jb_tee_policy *policy, jb_cert_pool *pool, jb_error *err)
{
    for (size_t i = 0; i < policy->certs.count; i++)
        JB_TRY_IN(jb_cert_pool_add(arena, pool, policy->certs.items[i], err), err,
                  "--cert number %zu", i + 1);
    if (policy->collateral[JB_TEE_AMD_CHAIN].len)
        JB_TRY_IN(jb_cert_pool_add(arena, pool, policy->collateral[JB_TEE_AMD_CHAIN], err), err,
                  "%s", jb_tee_collateral_names[JB_TEE_AMD_CHAIN]);
    for (size_t i = 0; i < evidence->certs.count; i++)
        JB_TRY_IN(jb_cert_pool_add(arena, pool, evidence->certs.items[i], err), err,
                  "certificate %zu of the evidence", i + 1);
    return JB_OK;
}

/* Only a VCEK names a chip, and only a VLEK a cloud provider. */
static jb_status find_signer(const jb_snp_report *report, const jb_cert_pool *pool,
                             const jb_cert **out, jb_error *err)
{
    uint8_t signature[2 * SCALAR_BYTES];
    for (size_t i = 0; i < SCALAR_BYTES; i++) {
        signature[SCALAR_BYTES - 1 - i] = jb_field_bytes(report->whole, SIGNATURE_R).data[i];
        signature[2 * SCALAR_BYTES - 1 - i] = jb_field_bytes(report->whole, SIGNATURE_S).data[i];
    }
    bool tried = false;
    for (const jb_cert *cert = pool->items; cert < pool->items + pool->count; cert++) {
        if (jb_cert_extension(cert, report->vlek ? AMD_OID ".5" : AMD_OID ".4").len == 0)
            continue;
        tried = true;
        if (jb_ecdsa_verify(X509_get0_pubkey(cert->x509), JB_P384,
                            jb_field_bytes(report->whole, SIGNED),
                            jb_bytes_of(signature, sizeof signature))) {
            *out = cert;
            return JB_OK;
        }
    }
    if (tried)
        return jb_fail(err, JB_E_DENIED,
                       "the report's signature does not verify: the report was changed, or the %s "
                       "is for another chip or TCB",
                       key_name(report));
    return jb_fail(err, JB_E_DENIED,
                   "the report's signature needs the certificate of its %s: give it and AMD's "
                   "chain with --cert, or get them with `joulebox tee fetch`",
                   key_name(report));
}

/* Old firmware that is broken into knows only the keys of old TCBs, so the version that counts is
 * the one in the certificate. */
static jb_status check_endorsement(jb_arena *arena, const jb_snp_report *report,
                                   const jb_chain *chain, jb_error *err)
{
    const jb_cert *leaf = &chain->items[0];
    if (chain->root == JB_ROOT_INTEL)
        return jb_fail(err, JB_E_DENIED, "the chain ends at Intel's root, not at AMD's");
    const char *issuer = jb_cert_name(arena, &chain->items[1]);
    if (jb_starts_with(issuer, "SEV-VLEK") != report->vlek)
        return jb_fail(err, JB_E_DENIED, "\"%s\" does not issue a %s", issuer, key_name(report));
    uint8_t certified[8] = { 0 };
    for (const jb_snp_component *part = jb_snp_components(chain->root); part->name; part++) {
        jb_bytes value =
            jb_cert_extension(leaf, jb_arena_format(arena, AMD_OID ".3.%u", part->extension));
        uint16_t version = 0;
        if (!jb_der_take_uint16(&value, &version) || version > UINT8_MAX)
            return jb_fail(err, JB_E_MALFORMED, "the %s has no %s version", key_name(report),
                           part->name);
        certified[part->byte] = (uint8_t)version;
    }
    if (!jb_bytes_equal(report->tcb, jb_bytes_of(certified, sizeof certified)))
        return jb_fail(err, JB_E_DENIED, "the reported TCB is %s, but the %s is for %s",
                       jb_hex(arena, report->tcb), key_name(report),
                       jb_hex(arena, jb_bytes_of(certified, sizeof certified)));
    /* A host may have the firmware mask the id with zeros. */
    if (!report->vlek && !jb_all_zero(report->chip_id) &&
        !jb_bytes_equal(jb_cert_extension(leaf, AMD_OID ".4"),
                        jb_snp_hardware_id(report, chain->root)))
        return jb_fail(err, JB_E_DENIED, "the VCEK is for another chip than the report names");
    return JB_OK;
}

static jb_status check_guest(const jb_snp_report *report, jb_error *err)
{
    uint64_t policy = jb_field_uint(report->whole, POLICY);
    if (policy & POLICY_DEBUG)
        return jb_fail(err, JB_E_DENIED,
                       "the guest's policy allows debugging, so its host can read and change it");
    if (policy & POLICY_MIGRATION_AGENT)
        return jb_fail(err, JB_E_DENIED,
                       "the guest's policy allows a migration agent, which could export it");
    if (jb_field_uint(report->whole, VMPL) > LAST_VMPL)
        return jb_fail(err, JB_E_DENIED, "the report was asked for by the host, not by the guest");
    return JB_OK;
}

/* Firmware can be replaced under a running guest, which the old one may have exposed by then. A
 * minimum that the reported TCB misses too is left for the common policy to refuse. */
static jb_status check_launch(jb_arena *arena, const jb_snp_report *report, jb_bytes least,
                              jb_error *err)
{
    jb_bytes launch = jb_field_bytes(report->whole, LAUNCH_TCB);
    for (size_t i = 0; least.len == launch.len && i < least.len; i++)
        if (launch.data[i] < least.data[i] && report->tcb.data[i] >= least.data[i])
            return jb_fail(err, JB_E_DENIED,
                           "the guest was launched under the TCB %s, below the minimum %s in byte "
                           "%zu",
                           jb_hex(arena, launch), jb_hex(arena, least), i);
    return JB_OK;
}

static jb_json *describe(jb_arena *arena, const jb_snp_report *report, jb_root product)
{
    jb_bytes whole = report->whole;
    jb_json *details = jb_json_object(arena);
    jb_json_put(details, "version", jb_json_uint(arena, jb_field_uint(whole, VERSION)));
    jb_json_put(details, "product", jb_json_text(arena, jb_root_names[product]));
    jb_json_put(details, "signing_key", jb_json_text(arena, key_name(report)));
    jb_json_put(details, "vmpl", jb_json_uint(arena, jb_field_uint(whole, VMPL)));
    jb_json_put(details, "guest_svn", jb_json_uint(arena, jb_field_uint(whole, GUEST_SVN)));
    jb_put_hex(arena, details, "policy_hex", jb_field_bytes(whole, POLICY));
    jb_put_hex(arena, details, "platform_info_hex", jb_field_bytes(whole, PLATFORM_INFO));
    jb_put_hex(arena, details, "host_data_hex", jb_field_bytes(whole, HOST_DATA));
    jb_put_hex(arena, details, "chip_id_hex", report->chip_id);
    jb_put_hex(arena, details, "current_tcb_hex", jb_field_bytes(whole, CURRENT_TCB));
    jb_put_hex(arena, details, "launch_tcb_hex", jb_field_bytes(whole, LAUNCH_TCB));
    return details;
}

jb_status jb_snp_authenticate(jb_arena *arena, const jb_tee_evidence *evidence,
                              const jb_tee_policy *policy, jb_tee_facts *out, jb_error *err)
{
    jb_snp_report report;
    JB_AUTO(jb_cert_pool_drop) jb_cert_pool pool = { 0 };
    const jb_cert *signer = NULL;
    jb_chain chain;
    JB_TRY(jb_snp_report_read(evidence->report, &report, err));
    JB_TRY(gather(arena, evidence, policy, &pool, err));
    JB_TRY(find_signer(&report, &pool, &signer, err));
    JB_TRY(jb_chain_verify(arena, &pool, signer, CHAIN_LENGTH, policy->at_s, &chain, err));
    JB_TRY(check_endorsement(arena, &report, &chain, err));
    JB_TRY(check_guest(&report, err));
    JB_TRY(check_launch(arena, &report, policy->min_tcb, err));
    if (policy->has_collateral) {
        /* The root's list names intermediates. Leaves all have the serial number 0. */
        jb_bytes list;
        JB_TRY(jb_tee_collateral(policy, JB_TEE_AMD_CRL, &list, err));
        JB_TRY_IN(jb_crl_check(arena, list, &chain.items[2], &chain.items[1], policy->at_s, err),
                  err, "%s", jb_tee_collateral_names[JB_TEE_AMD_CRL]);
        out->status = "NotRevoked";
    }
    out->measurement = jb_field_bytes(report.whole, MEASUREMENT);
    out->tcb = report.tcb;
    out->report_data = jb_field_bytes(report.whole, REPORT_DATA);
    out->details = describe(arena, &report, chain.root);
    for (size_t i = 0; i < CHAIN_LENGTH; i++)
        out->chain.items[out->chain.count++] = chain.items[i].der;
    return JB_OK;
}
