#include "supervisor/run.h"

#include <fcntl.h>

#include "host/clock.h"
#include "host/fd.h"
#include "supervisor/core.h"
#include "supervisor/engine.h"
#include "supervisor/evidence.h"
#include "supervisor/parley.h"
#include "supervisor/root_files.h"
#include "supervisor/slot.h"
#include "supervisor/wasm.h"
#include "supervisor/watch.h"
#include "supervisor/workspace.h"

/* How long a reader may take nothing, once the unit has been terminated. */
enum { PATIENCE_MS = 500 };

typedef struct {
    jb_arena *arena;
    const jb_plan *plan;
    jb_store *store; /* NULL in a trial */
    jb_run *run;
    jb_signals signals;
    jb_streams streams;
    jb_jail *jail;
    jb_net *net;
    jb_image image;
    jb_injector *injector; /* NULL without credentials or http origins */
    jb_services services;
    jb_display *display; /* NULL without one */
} attempt;

static void attempt_drop(attempt *held)
{
    jb_streams_drop(&held->streams);
    jb_display_drop(&held->display);
    jb_net_drop(&held->net);
    jb_lookup_stop(held->plan->net.lookup);
    jb_injector_drop(&held->injector);
    jb_services_drop(&held->services);
    jb_jail_drop(&held->jail);
    jb_meter_close(held->plan->meter);
    if (held->plan->engine)
        held->plan->engine->close(held->plan);
    jb_signals_drop(&held->signals);
    jb_fd_drop(&held->image.fd);
}

static jb_status prepare_tls(attempt *at, jb_error *err)
{
    const char *run_ca = "";
    if (at->injector) {
        JB_TRY(jb_injector_await(at->injector, &run_ca, err));
        jb_net_intercept(at->net, (jb_net_interceptor){ jb_injector_take, at->injector });
    }
    return jb_root_files_fill(&at->plan->admitted->roots, run_ca, at->jail, err);
}

/* A terminal would echo and translate. No replay could then print what is attested, and no guest
 * could tell what its unit wrote from what the host typed. */
static jb_status open_streams(attempt *at, jb_error *err)
{
    const jb_wasm *wasm = at->plan->wasm;
    if (wasm && wasm->replay)
        return jb_streams_open_on(at->arena, wasm->replay->streams, &at->streams, err);
    bool attached = at->store != NULL;
    return jb_streams_open(at->arena, attached, attached && at->plan->admitted->grants.host.logging,
                           !(wasm && wasm->recorder) && !at->plan->parley &&
                               jb_parking_suits_terminal(at->plan->parking),
                           &at->streams, err);
}

/* The key is loaded only once the jail has memory of its own. */
static jb_status prepare(attempt *at, jb_error *err)
{
    const jb_admitted *admitted = at->plan->admitted;
    JB_TRY(open_streams(at, err));
    JB_TRY(jb_signals_open(&at->signals, err));
    if (!admitted->given_program)
        JB_TRY(jb_image_hold(admitted, &at->image, err));
    if (at->plan->injector)
        JB_TRY(jb_injector_start(at->arena, at->plan->injector,
                                 &admitted->grants.network.credentials, &at->run->injection_notes,
                                 &at->run->denials, &at->injector, err));
    if (!admitted->given_program && !at->plan->engine)
        jb_jail_hasten(at->jail);
    JB_TRY(jb_jail_build(at->arena, at->jail, &at->plan->jail, at->streams.unit,
                         jb_terminal_exists(&at->streams.terminal), err));
    JB_TRY(jb_display_build(at->arena, at->plan->display, at->jail, &at->run->notes, &at->display,
                            err));
    JB_TRY(jb_workspace_fill(admitted, at->jail, &at->image, err));
    JB_TRY(jb_net_open(at->arena, &at->plan->net, at->jail, &at->run->denials, &at->run->notes,
                       &at->net, err));
    JB_TRY(jb_net_publish(at->net, err));
    JB_TRY(jb_lookup_start(at->plan->net.lookup, err));
    JB_TRY(jb_services_start(&at->plan->services, at->store ? jb_store_folder(at->store) : NULL,
                             at->jail, at->plan->meter, &at->run->denials, &at->run->notes,
                             &at->services, err));
    if (at->jail->applied.tier != admitted->tier)
        return jb_fail(err, JB_E_DENIED, "the jail is at %s, but the grants require %s (§1.1)",
                       jb_tier_names[at->jail->applied.tier], jb_tier_names[admitted->tier]);
    JB_TRY(jb_streams_connect(at->arena, &at->streams, at->jail->setup.handles[JB_HANDLE_TERMINAL],
                              err));
    if (at->plan->parley)
        at->plan->parley->jail = at->jail;
    if (at->plan->engine)
        JB_TRY(at->plan->engine->hand_over(at->arena, at->plan, at->jail, err));
    JB_TRY(jb_jail_prime(at->jail, err));
    if (at->store && jb_store_prepare(at->store, err) != JB_OK)
        return err->status = JB_E_SYSTEM;
    return prepare_tls(at, err);
}

/* The unit chooses its own interrupt key, so only the caller's counts. */
static void note_keys(const jb_terminal *terminal, jb_run *run)
{
    int typed = terminal->typed_signal;
    /* A guest has a terminal of its own, and only it knows whether the key raised a signal. */
    if (run->key_raised && run->outcome.kind != JB_TERMINATED &&
        (typed = jb_terminal_last_signal(terminal))) {
        run->outcome = jb_outcome_of(JB_BREACH_CANCELLED, 0);
        run->cancel_signal = typed;
    }
    run->interrupted_job = run->cancel_signal == SIGINT && jb_terminal_runs_job(terminal);
    run->took_ctrl_c = typed == SIGINT && terminal->last_key == terminal->saved.c_cc[VINTR];
}

static jb_status conclude(attempt *at, const jb_watch *watch, jb_error *err)
{
    jb_run *run = at->run;
    run->probes = jb_jail_probes(at->jail);
    /* A guest that is still to vouch must not run unwatched while a slow reader is waited for. */
    bool lingers = !at->jail->ended;
    if (!lingers)
        jb_jail_dismiss(at->jail);
    else if (!jb_jail_hold(at->jail, true))
        jb_jail_end(at->jail);
    jb_display_drop(&at->display);
    jb_streams_drain(&at->streams, at->signals.cancels, watch->breach ? PATIENCE_MS : -1);
    jb_terminal_restore(&at->streams.terminal);
    jb_net_finish(at->net, !watch->breach, at->signals.cancels);
    jb_net_drop(&at->net);
    if (at->injector)
        jb_injector_step(at->injector);
    if (lingers && !jb_jail_hold(at->jail, false))
        jb_jail_end(at->jail);
    run->tamper = watch->tamper;
    run->wait_status = at->jail->end.value;
    run->outcome = jb_outcome_of(watch->breach, run->wait_status);
    run->cancel_signal = watch->cancel_signal;
    run->output_errno = jb_streams_lost(&at->streams);
    run->output_broken = jb_streams_broken(&at->streams);
    run->usage = watch->limits.usage;
    run->reading = watch->limits.reading;
    run->applied = at->jail->applied;
    run->io = jb_streams_io(&at->streams, run->output_bytes);
    const jb_engine *engine = at->plan->engine;
    run->measured = run->started =
        !engine || engine->conclude(at->arena, at->plan, run, err) == JB_OK;
    note_keys(&at->streams.terminal, run);
    return run->started ? JB_OK : err->status;
}

static void explain(const attempt *at, jb_misses *misses)
{
    jb_run *run = at->run;
    if (at->plan->jail.explained_inside)
        at->plan->engine->explain(at->plan, misses);
    run->denials.explained = false;
    run->needs = jb_explain(at->arena, at->plan->admitted, misses,
                            run->outcome.kind != JB_COMPLETED, &run->denials);
    if (misses->overflowed)
        jb_strings_add(at->arena, &run->notes,
                       "the unit tried too many paths for all to be explained: grant these, and "
                       "run it again");
}

static jb_status execute(attempt *at, jb_error *err)
{
    jb_run *run = at->run;
    JB_TRY(prepare(at, err));
    if (at->plan->pool)
        JB_TRY(jb_slot_claim(*at->plan->pool, &run->idle_uj, err));
    JB_TRY(jb_meter_start(at->plan->meter, err));
    run->started_at_us = jb_now_us();
    JB_TRY(jb_display_start(at->display, at->signals.cancels, err));
    jb_terminal_follow(&at->streams.terminal);
    jb_watch watch = {
        .jail = at->jail,
        .streams = &at->streams,
        .signals = &at->signals,
        .image = &at->image,
        .broker =
            jb_broker_for(at->jail, &run->denials, (jb_socket_broker){ jb_net_serve, at->net }),
        .net = at->net,
        .injector = at->injector,
        .recorder = at->plan->wasm ? at->plan->wasm->recorder : NULL,
        .services = &at->services,
        .parley = at->plan->parley,
        .parking = at->plan->parking,
        .limits = jb_limits_start(&at->plan->admitted->grants, at->jail, at->plan->meter),
    };
    JB_AUTO(jb_fd_drop)
    int id_cache = at->store && at->plan->jail.vetted_code
                       ? jb_store_id_cache(at->store, O_RDWR | O_CREAT)
                       : -1;
    JB_AUTO(jb_misses_drop) jb_misses misses = jb_misses_empty();
    misses.bare = at->plan->jail.boundary != JB_BOUNDARY_JAIL;
    misses.guest_cwd = at->plan->wasm ? at->plan->admitted->unit.cwd : NULL;
    watch.broker.misses = &misses;
    watch.broker.program_started = at->jail->running;
    watch.broker.display = jb_display_socket(at->display);
    watch.display = watch.limits.display = at->display;
    run->denials.explained = at->plan->jail.explained;
    watch.broker.programs = (jb_programs){
        .policy = at->plan->execs ? at->plan->execs : &at->plan->admitted->execs,
        .layout = &at->plan->jail.layout,
        .bare = at->plan->jail.boundary != JB_BOUNDARY_JAIL,
        .denials = &run->denials,
        .ids = { .arena = at->arena, .lasting = id_cache },
    };
    JB_TRY(jb_jail_start(at->jail, at->streams.terminal.wanted, err));
    run->started = true;
    JB_TRY(jb_enforcement_of(at->arena, at->jail, at->net, at->display, &run->enforcement, err));
    jb_status watched = jb_watch_run(&watch, err);
    jb_broker_finish(&watch.broker);
    JB_TRY(watched);
    if (at->jail->failed) {
        run->started = false;
        return jb_jail_failure(at->jail, err);
    }
    JB_TRY(conclude(at, &watch, err));
    if (at->plan->jail.explained)
        explain(at, &misses);
    return JB_OK;
}

static attempt attempt_for(jb_arena *arena, const jb_plan *plan, jb_store *store, jb_run *run)
{
    *run = (jb_run){ .denials.arena = arena };
    return (attempt){ arena, plan, store, run, .signals = { -1, -1 }, .image.fd = -1 };
}

jb_status jb_run_attested(jb_arena *arena, const jb_plan *plan, jb_jail **jail,
                          const uint8_t *challenge, jb_store *store, jb_run *run, jb_error *err)
{
    JB_AUTO(attempt_drop) attempt at = attempt_for(arena, plan, store, run);
    at.jail = *jail;
    *jail = NULL;
    JB_TRY(execute(&at, err));
    if (!plan->parley)
        return jb_evidence_record(arena, plan, challenge, NULL, store, run, err);
    jb_witness witness = jb_parley_witness(plan->parley);
    return jb_evidence_record(arena, plan, challenge, &witness, store, run, err);
}

jb_status jb_run_trial(jb_arena *arena, const jb_plan *plan, jb_run *run, jb_error *err)
{
    JB_AUTO(attempt_drop) attempt at = attempt_for(arena, plan, NULL, run);
    at.jail = jb_jail_begin(arena, plan->admitted->tier);
    JB_TRY(jb_core_await(arena, plan, at.jail, NULL, err));
    return execute(&at, err);
}
