#include "tee/gather.h"

#include "tee/download.h"
#include "tee/served.h"
#include "tee/snp.h"
#include "tee/tdx_quote.h"

#define AMD_URL "https://kdsintf.amd.com"
#define INTEL_URL "https://api.trustedservices.intel.com"
#define INTEL_ROOT_CRL_URL "https://certificates.trustedservices.intel.com/IntelSGXRootCA.der"
#define NVIDIA_URL "https://nras.attestation.nvidia.com"

static void keep(jb_gathered *out, const char *name, jb_bytes content)
{
    out->files[out->count].name = name;
    out->files[out->count++].content = content;
}

/* The body is left as `reader` gives it. */
static jb_status get(jb_arena *arena, const char *url, jb_served_reader *reader, jb_download *out,
                     jb_error *err)
{
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY_IN(jb_download_get(arena, url, out, err), err, "%.500s", url);
    JB_TRY_IN(reader(arena, out->body, &out->body, err), err, "%.500s: the answer", url);
    return JB_OK;
}

static jb_status get_file(jb_arena *arena, const char *url, jb_served_reader *reader,
                          const char *name, jb_gathered *out, jb_error *err)
{
    jb_download got;
    JB_TRY(get(arena, url, reader, &got, err));
    keep(out, name, got.body);
    return JB_OK;
}

static const char *vcek_url(jb_arena *arena, const char *service, const jb_snp_report *report,
                            jb_root product)
{
    const char *url = jb_arena_format(arena, "%s/%s", service,
                                      jb_hex(arena, jb_snp_hardware_id(report, product)));
    char separator = '?';
    for (const jb_snp_component *part = jb_snp_components(product); part->name; part++) {
        url = jb_arena_format(arena, "%s%c%s=%u", url, separator, part->parameter,
                              report->tcb.data[part->byte]);
        separator = '&';
    }
    return url;
}

static jb_status gather_amd(jb_arena *arena, const jb_gather_request *request, jb_gathered *out,
                            jb_error *err)
{
    jb_snp_report report;
    jb_root product = JB_ROOT_MILAN;
    JB_TRY(jb_snp_report_read(request->report, &report, err));
    if (request->product)
        product = *request->product;
    else if (!jb_snp_report_product(&report, &product))
        return jb_fail(err, JB_E_MALFORMED,
                       "the report names no known processor: give --product Milan, Genoa or Turin");
    const char *service = jb_arena_format(arena, "%s/%s/v1/%s", request->url ?: AMD_URL,
                                          report.vlek ? "vlek" : "vcek", jb_root_names[product]);
    jb_download leaf = { 0 };
    jb_download rest;
    if (report.vlek)
        out->note = "only the cloud provider has the VLEK's certificate: give it with --cert";
    else if (jb_all_zero(report.chip_id))
        out->note = "the report masks its chip's id: get the VCEK's certificate from the host, and "
                    "give it with --cert";
    else
        JB_TRY(get(arena, vcek_url(arena, service, &report, product), jb_served_certificates, &leaf,
                   err));
    JB_TRY(get(arena, jb_arena_format(arena, "%s/cert_chain", service), jb_served_certificates,
               &rest, err));
    jb_buffer chain = jb_buffer_in(arena);
    jb_buffer_add(&chain, leaf.body);
    jb_buffer_add(&chain, rest.body);
    keep(out, jb_tee_collateral_names[JB_TEE_AMD_CHAIN], jb_buffer_bytes(&chain));
    return get_file(arena, jb_arena_format(arena, "%s/crl", service), jb_served_crl,
                    jb_tee_collateral_names[JB_TEE_AMD_CRL], out, err);
}

static jb_status gather_intel(jb_arena *arena, const jb_gather_request *request, jb_gathered *out,
                              jb_error *err)
{
    const char *const *names = jb_tee_collateral_names;
    const char *base = request->url ?: INTEL_URL;
    jb_tdx_quote quote;
    JB_AUTO(jb_cert_pool_drop) jb_cert_pool pool = { 0 };
    jb_tdx_platform platform;
    JB_TRY(jb_tdx_quote_read(request->report, &quote, err));
    JB_TRY_IN(jb_cert_pool_add(arena, &pool, quote.pck_chain, err), err, "the quote's PCK chain");
    JB_TRY(jb_tdx_platform_read(jb_cert_extension(&pool.items[0], JB_TDX_PLATFORM_OID), &platform,
                                err));
    bool by_processor = pool.count > 1 && strstr(jb_cert_name(arena, &pool.items[1]), "Processor");

    jb_download tcb;
    jb_bytes chain;
    const char *url = jb_arena_format(arena, "%s/tdx/certification/v4/tcb?fmspc=%s", base,
                                      jb_hex(arena, platform.fmspc));
    JB_TRY(get(arena, url, jb_served_json, &tcb, err));
    JB_TRY_IN(jb_served_issuer_chain(arena, tcb.headers, &chain, err), err, "%.500s", url);
    keep(out, names[JB_TEE_TCB_INFO], tcb.body);
    keep(out, names[JB_TEE_TCB_SIGNING_CHAIN], chain);
    url = jb_arena_format(arena, "%s/tdx/certification/v4/qe/identity", base);
    JB_TRY(get_file(arena, url, jb_served_json, names[JB_TEE_QE_IDENTITY], out, err));
    url = jb_arena_format(arena, "%s/sgx/certification/v4/pckcrl?ca=%s&encoding=der", base,
                          by_processor ? "processor" : "platform");
    JB_TRY(get_file(arena, url, jb_served_crl, names[JB_TEE_PCK_CRL], out, err));
    /* Intel keeps the root's list on another host. A caching service has it with the rest. */
    url = strcmp(base, INTEL_URL) == 0
              ? INTEL_ROOT_CRL_URL
              : jb_arena_format(arena, "%s/sgx/certification/v4/rootcacrl", base);
    return get_file(arena, url, jb_served_crl, names[JB_TEE_ROOT_CRL], out, err);
}

static jb_status gather_nvidia(jb_arena *arena, const jb_gather_request *request, jb_gathered *out,
                               jb_error *err)
{
    const char *url =
        jb_arena_format(arena, "%s/.well-known/jwks.json", request->url ?: NVIDIA_URL);
    if (strncmp(url, "https:", strlen("https:")) != 0)
        out->note = "these keys came without TLS, and nothing else vouches for them";
    return get_file(arena, url, jb_served_json, "jwks.json", out, err);
}

jb_status jb_gather(jb_arena *arena, const jb_gather_request *request, jb_gathered *out,
                    jb_error *err)
{
    jb_gathered gathered = { 0 };
    if (request->kind == JB_TEE_SEV_SNP)
        JB_TRY(gather_amd(arena, request, &gathered, err));
    else if (request->kind == JB_TEE_TDX)
        JB_TRY(gather_intel(arena, request, &gathered, err));
    else
        JB_TRY(gather_nvidia(arena, request, &gathered, err));
    JB_TRY(jb_arena_check(arena, err));
    *out = gathered;
    return JB_OK;
}
