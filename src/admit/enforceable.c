/* The line between what this build enforces and what it refuses. */
#include "admit/steps.h"
#include "core/exec.h"

static jb_status check_simd(const jb_grants *grants, jb_error *err)
{
    if (grants->compute.devices & 1U << JB_SIMD)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "this build cannot meter Simd apart from Cpu (§5.1): drop --device Simd (in "
                       "a grants file, Simd in compute.devices)");
    return JB_OK;
}

/* What no native program can run without. */
static jb_status check_needs(const jb_grants *grants, jb_error *err)
{
    const struct {
        bool lacking;
        const char *refusal;
    } rows[] = {
        { !(grants->compute.devices & 1U << JB_CPU),
          "the grants name no Cpu to run on: add --device Cpu, or set compute.devices" },
        { !grants->compute.memory_bytes,
          "the memory limit is zero: add --memory SIZE, or set compute.memory_bytes" },
        { !grants->compute.cpu_time_ms,
          "the CPU time limit is zero: add --cpu-time TIME, or set compute.cpu_time_ms" },
        { !grants->compute.energy_budget_uj,
          "the energy budget is zero: add --energy ENERGY, or set compute.energy_budget_uj" },
        { !grants->host.clock, "the clock cannot be withheld from a native program: drop "
                               "--no-clock, or set host.clock" },
        { !grants->host.random, "randomness cannot be withheld from a native program: drop "
                                "--no-random, or set host.random" },
    };
    for (size_t i = 0; i < JB_COUNT(rows); i++)
        if (rows[i].lacking)
            return jb_fail(err, JB_E_DENIED, "%s", rows[i].refusal);
    return JB_OK;
}

static jb_status check_inbound(const jb_grants *grants, jb_error *err)
{
    if (grants->network.inbound && !grants->network.inbound_ports.count)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "network.inbound names no port to publish: add --listen PORT, or set "
                       "network.inbound_ports");
    if (!grants->network.inbound && grants->network.inbound_ports.count)
        return jb_fail(err, JB_E_DENIED,
                       "network.inbound_ports is set, but inbound is false: set that to true, or "
                       "drop the ports");
    return JB_OK;
}

/* Only the lack of a display keeps a browser from opening a window. */
static jb_status check_browser(const jb_grants *grants, jb_error *err)
{
    if (grants->browser.enabled && grants->browser.headless && grants->display.enabled)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a browser cannot be kept headless beside a display: set browser.headless "
                       "to false, or drop the display");
    return JB_OK;
}

/* S0 confines neither storage nor the network, so its grants must not say that it does. */
static jb_status check_unconfined(const jb_grants *grants, jb_error *err)
{
    if (!jb_strings_has(&grants->storage.read, "/**") ||
        !jb_strings_has(&grants->storage.write, "/**") ||
        !jb_strings_has(&grants->storage.delete, "/**") ||
        !jb_strings_has(&grants->network.outbound, "*:*") || !grants->network.inbound)
        return jb_fail(err, JB_E_DENIED,
                       "tier S0 confines neither storage nor the network, so the grants must name "
                       "all of both: "
                       "add --tier S0, which does that, or use --tier S1");
    if (grants->storage.deny.count || grants->storage.deny_write.count ||
        grants->network.inbound_ports.count || grants->network.credentials.ids.count ||
        jb_exec_has_lists(grants))
        return jb_fail(err, JB_E_DENIED,
                       "tier S0 has no boundary at which to hold --deny, --deny-write, --listen, "
                       "--credential or a list of programs: drop it, or use --tier S1");
    return JB_OK;
}

jb_status jb_admit_enforceable(const jb_grants *grants, jb_error *err)
{
    JB_TRY(check_simd(grants, err));
    JB_TRY(check_browser(grants, err));
    JB_TRY(jb_grants_tier(grants, NULL) == JB_S0 ? check_unconfined(grants, err)
                                                 : check_inbound(grants, err));
    return check_needs(grants, err);
}
