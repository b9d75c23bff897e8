#include "flow/pool/offer.h"

#include <sys/resource.h>

#include "base/number.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/memory_file.h"
#include "meter/cpu.h"
#include "meter/estimator.h"
#include "supervisor/core.h"
#include "supervisor/slot.h"

/* The kernel's memory for a jail's namespaces, mounts and cgroups, and init, which nothing counts.
 */
#define JAIL_BYTES JB_MIB

uint64_t jb_pool_work_uj(uint32_t busy_mw, uint64_t cpu_us)
{
    return (cpu_us * busy_mw + 999) / 1000;
}

uint64_t jb_pool_cpu_us(bool children)
{
    struct rusage used = { 0 };
    if (children)
        getrusage(RUSAGE_CHILDREN, &used);
    return jb_clock_us(CLOCK_PROCESS_CPUTIME_ID) +
           (uint64_t)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 +
           (uint64_t)(used.ru_utime.tv_usec + used.ru_stime.tv_usec);
}

/* Its memory as a run's is priced, and the idle draw of a core that it keeps from all others. */
static jb_status model_power(uint32_t busy_mw, const jb_jail *jail, uint64_t memory_bytes,
                             uint64_t *power_uw, jb_error *err)
{
    jb_usage second = { .wall_us = 1000000, .peak_memory_bytes = JAIL_BYTES + memory_bytes };
    second.cpu_us =
        (uint64_t)CPU_COUNT(&jail->claim.cpus) * second.wall_us * JB_CPU_IDLE_PERCENT / 100;
    return jb_estimate_uj(busy_mw, &second, power_uw, err);
}

static jb_status write_facts(jb_arena *arena, const jb_plan *plan, jb_offer *offer, int *files,
                             jb_error *err)
{
    jb_bytes facts[JB_POOL_FACTS];
    JB_TRY(jb_pool_facts_of(arena, plan, facts, err));
    for (size_t i = 0; i < JB_POOL_FACTS; i++) {
        offer->facts[i] = jb_id_of(facts[i]);
        files[i] = jb_memory_file("facts", facts[i]);
        if (files[i] < 0)
            return jb_fail_errno(err, "cannot describe the slot");
    }
    return JB_OK;
}

static jb_status check_terms(jb_arena *arena, const jb_request *request, const jb_plan *plan,
                             jb_id terms_id, jb_offer *offer, jb_error *err)
{
    jb_pool_terms terms;
    JB_TRY(jb_pool_terms_of(arena, request, plan, &terms, err));
    offer->environment = terms.environment;
    if (!jb_id_equal(terms.id, terms_id))
        return jb_fail(err, JB_E_DENIED,
                       "%.300s is not what it was when the pool started: start the pool again",
                       plan->admitted->program);
    return JB_OK;
}

JB_PRINTF(1) static void keep_quiet(const char *format, ...)
{
    (void)format;
}

/* A jail copies the host's mounts when it begins, so the facts are taken before that and after. */
static jb_status build(jb_arena *arena, jb_plan *plan, jb_notice *notice, jb_jail **jail,
                       jb_slot_usage *usage, jb_error *err)
{
    *jail = jb_jail_begin(arena, plan->admitted->tier);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_core_await(arena, plan, *jail, notice ? notice : keep_quiet, err));
    return jb_slot_warm(arena, plan, *jail, usage, err);
}

/* If they differ nobody knows which the jail has, and it matches no run. */
static jb_status look_again(jb_arena *arena, jb_plan *plan, jb_offer *offer, jb_error *err)
{
    jb_bytes facts[JB_POOL_FACTS];
    JB_TRY(jb_mounts_read(arena, &plan->jail.mounts, err));
    JB_TRY(jb_pool_facts_of(arena, plan, facts, err));
    if (!jb_id_equal(offer->facts[JB_POOL_JAIL], jb_id_of(facts[JB_POOL_JAIL])))
        offer->facts[JB_POOL_JAIL] = (jb_id){ 0 };
    return JB_OK;
}

void jb_pool_warm(const jb_request *request, jb_id terms_id, jb_notice *notice, int socket)
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_GIB);
    jb_offer offer = { .begun_us = jb_steady_us() };
    jb_error *err = &offer.failure;
    int fds[JB_OFFER_FDS];
    jb_slot_usage usage = { 0 };
    jb_plan plan;
    uint32_t busy_mw = jb_cpu_of_host(&arena).busy_mw;
    jb_jail *jail = NULL;
    bool warm = jb_plan_make(&arena, request, &plan, err) == JB_OK &&
                check_terms(&arena, request, &plan, terms_id, &offer, err) == JB_OK &&
                write_facts(&arena, &plan, &offer, fds + JB_JAIL_FDS, err) == JB_OK &&
                build(&arena, &plan, notice, &jail, &usage, err) == JB_OK &&
                look_again(&arena, &plan, &offer, err) == JB_OK &&
                model_power(busy_mw, jail, usage.memory_bytes, &offer.power_uw, err) == JB_OK;
    if (warm) {
        offer.failure = (jb_error){ 0 };
        jb_jail_pack(jail, &offer.jail, fds);
    }
    offer.work_uj = jb_pool_work_uj(busy_mw, usage.cpu_us + jb_pool_cpu_us(true));
    if (!jb_parcel_send(socket, &offer, sizeof offer, fds, warm ? JB_OFFER_FDS : 0) || !warm)
        jb_jail_drop(&jail);
}

void jb_offer_destroy(const jb_offer *offer, int fds[JB_OFFER_FDS])
{
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    jb_jail *jail = jb_jail_unpack(&arena, &offer->jail, fds);
    jb_jail_drop(&jail);
    jb_fds_drop(fds, JB_OFFER_FDS);
}
