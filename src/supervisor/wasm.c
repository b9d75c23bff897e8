#include "supervisor/wasm.h"

#include <fcntl.h>

#include "base/append.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "core/unit.h"
#include "engine/wasm/version.h"
#include "host/fd.h"
#include "host/file.h"
#include "jail/refusal.h"
#include "meter/simd.h"
#include "supervisor/engine.h"

#define SYSTEM_LIBRARIES JB_WASM_FOLDER "/lib"

static bool is_text(const jb_strings *words)
{
    for (size_t i = 0; i < words->count; i++)
        if (!jb_utf8_valid(jb_str(words->items[i])))
            return false;
    return true;
}

static jb_status check_component(const jb_request *request, const jb_admitted *admitted,
                                 jb_error *err)
{
    const jb_grants *grants = &admitted->grants;
    if (!is_text(&admitted->unit.argv) || !is_text(&admitted->environment))
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a component's arguments and variables must be UTF-8: pass other bytes on "
                       "stdin or in a file");
    if (!grants->host.clock || !grants->host.random)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "the clock and randomness cannot be withheld from a component: drop "
                       "--no-clock and --no-random (in a grants file, set host.clock and "
                       "host.random), or build it as a WASI preview 1 module");
    bool talks = grants->network.outbound.count || grants->network.inbound ||
                 jb_kv_granted(&grants->kv) || grants->host.inference;
    /* Under a ceiling these may be the ceiling's, and not have been asked for. */
    if (talks && !request->ceiling)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a component can open no socket: drop --net, --listen, --kv and "
                       "--inference, or build it as a WASI preview 1 module");
    return JB_OK;
}

/* It may widen `plan->admitted` by the Simd class. */
static jb_status plan_module(jb_arena *arena, const jb_request *request, jb_plan *plan,
                             jb_error *err)
{
    const jb_admitted *admitted = plan->admitted;
    jb_wasm *wasm = plan->wasm = jb_arena_array(arena, 1, sizeof *wasm);
    JB_TRY(jb_arena_check(arena, err));
    wasm->exchange = -1;
    wasm->flags = (admitted->grants.host.clock ? JB_WASM_CLOCK : 0U) |
                  (admitted->grants.host.random ? JB_WASM_RANDOM : 0U) |
                  (jb_kv_granted(&admitted->grants.kv) ? JB_WASM_KV : 0U) |
                  (request->deterministic || request->journalled ? JB_WASM_DETERMINISTIC : 0U);
    JB_TRY(jb_wasm_find(arena, &wasm->files, err));
    if (request->compiles) {
        wasm->flags |= JB_WASM_COMPILE;
        wasm->module = admitted->image;
        return JB_OK;
    }
    JB_TRY(jb_module_preopens(arena, request, admitted, &wasm->preopens, err));
    JB_TRY(jb_wasm_compile(arena, request, admitted, wasm, err));
    wasm->flags |= wasm->facts.flags & (JB_WASM_SIMD | JB_WASM_COMPONENT);
    if (wasm->flags & JB_WASM_COMPONENT)
        JB_TRY(check_component(request, admitted, err));
    return wasm->flags & JB_WASM_SIMD ? jb_module_admit_simd(arena, request, &plan->admitted, err)
                                      : JB_OK;
}

static jb_json *profile_of(jb_arena *arena, const jb_wasm *wasm)
{
    static const struct {
        uint32_t flag;
        const char *name;
    } features[] = {
        { JB_WASM_CLOCK, "clock" },
        { JB_WASM_DETERMINISTIC, "deterministic" },
        { JB_WASM_RANDOM, "random" },
        { JB_WASM_SIMD, "simd" },
    };
    jb_json *profile = jb_json_object(arena);
    jb_json_put(profile, "wasi",
                jb_json_text(arena, wasm->flags & JB_WASM_COMPONENT ? "0.2" : "preview1"));
    jb_json *list = jb_json_put(profile, "features", jb_json_array(arena));
    for (size_t i = 0; i < JB_COUNT(features); i++)
        if (wasm->flags & features[i].flag)
            jb_json_append(list, jb_json_text(arena, features[i].name));
    list = jb_json_put(profile, "preopens", jb_json_array(arena));
    for (size_t i = 0; i < wasm->preopens.count; i++)
        jb_json_append(list, jb_system_text_json(arena, wasm->preopens.items[i].name));
    return profile;
}

static void show(jb_arena *arena, jb_layout_request *layout, const char *at, const char *file)
{
    if (file)
        jb_links_add(arena, &layout->tools, (jb_link){ at, file });
}

/* For a module that is in the jail's own workspace, and not on the host. */
static void link_module(jb_arena *arena, jb_layout_request *layout, const char *module)
{
    jb_links *links = jb_arena_array(arena, 1, sizeof *links);
    if (!links)
        return;
    jb_links_add(arena, links, (jb_link){ JB_WASM_MODULE, module });
    layout->links = links;
}

/* The guest's variables are in the order. In the engine's environment they would steer the loader.
 */
static void plan_jail(jb_arena *arena, jb_plan *plan, jb_layout_request *layout)
{
    jb_wasm *wasm = plan->wasm;
    const jb_wasm_files *files = &wasm->files;
    const char *loader = jb_path_below(files->loader.program, files->loader.libraries);
    show(arena, layout, SYSTEM_LIBRARIES, files->loader.libraries);
    show(arena, layout, JB_WASM_FOLDER "/loader", loader ? NULL : files->loader.program);
    show(arena, layout, JB_WASM_FOLDER "/" JB_WASM_PROGRAM, files->program);
    show(arena, layout, JB_WASM_FOLDER "/" JB_WASM_LIBRARY, files->library);
    if ((wasm->flags & JB_WASM_COMPILE) && plan->admitted->given_program)
        link_module(arena, layout, wasm->module);
    else
        show(arena, layout, JB_WASM_MODULE, wasm->module);
    wasm->exchange_path = jb_path_join(arena, layout->home, "exchange");

    jb_jail_spec *jail = &plan->jail;
    jail->program =
        loader ? jb_path_join(arena, SYSTEM_LIBRARIES, loader) : JB_WASM_FOLDER "/loader";
    jail->image = files->loader.info;
    jail->argv = jail->environment = (jb_strings){ 0 };
    const char *words[] = { JB_WASM_PROGRAM,
                            "--inhibit-cache",
                            "--library-path",
                            (JB_WASM_FOLDER ":" SYSTEM_LIBRARIES),
                            (JB_WASM_FOLDER "/" JB_WASM_PROGRAM),
                            wasm->exchange_path };
    for (size_t i = 0; i < JB_COUNT(words); i++)
        jb_strings_add(arena, &jail->argv, words[i]);
    jail->exec = jail->vetted_code = jail->hold_execs = false;
    jail->max_processes = 0;
    jail->runtime = "wasmtime/" JB_WASMTIME_VERSION "+joulebox." JB_VERSION;
    jail->engine = profile_of(arena, wasm);
}

static jb_status hand_over(jb_arena *arena, const jb_plan *plan, const jb_jail *jail, jb_error *err)
{
    jb_wasm *wasm = plan->wasm;
    const jb_admitted *admitted = plan->admitted;
    bool runs = !(wasm->flags & JB_WASM_COMPILE);
    jb_wasm_exchange exchange = { .order = {
                                      .protocol = JB_WASM_PROTOCOL,
                                      .flags = wasm->flags,
                                      .wasmtime = JB_WASMTIME_VERSION,
                                      .memory_bytes = admitted->grants.compute.memory_bytes,
                                      .argument_count =
                                          runs ? (uint32_t)admitted->unit.argv.count : 0,
                                      .variable_count = (uint32_t)admitted->environment.count,
                                      .preopen_count = (uint32_t)wasm->preopens.count,
                                  } };
    memcpy(exchange.order.image_id, admitted->unit.image_id.bytes, sizeof exchange.order.image_id);
    if (wasm->replay) {
        exchange.order.flags |= JB_WASM_REPLAY;
        exchange.order.journal = wasm->replay->journal;
        exchange.order.memory_bytes = wasm->replay->memory_bytes;
    }
    jb_buffer text = jb_buffer_in(arena);
    if (runs)
        jb_append_strings(&text, &admitted->unit.argv);
    jb_append_strings(&text, &admitted->environment);
    for (size_t i = 0; i < wasm->preopens.count; i++) {
        jb_append_string(&text, wasm->preopens.items[i].name);
        jb_append_string(&text, wasm->preopens.items[i].path);
    }
    jb_bytes strings = { 0 };
    JB_TRY(jb_buffer_finish(&text, &strings, err));
    exchange.order.text_bytes = (uint32_t)strings.len;
    uint64_t ring_at = ((sizeof exchange + strings.len) / JB_MIB + 1) * JB_MIB; /* on a page */
    exchange.order.journal.ring_at = ring_at;
    exchange.order.flags |= wasm->recorder ? JB_WASM_RECORD : 0;
    JB_TRY(jb_engine_exchange(arena, jail, wasm->exchange_path, &wasm->exchange, err));
    if (!jb_fd_write(wasm->exchange, jb_bytes_of(&exchange, sizeof exchange)) ||
        !jb_fd_write(wasm->exchange, strings))
        return jb_refuse_setup("write", wasm->exchange_path, errno, err);
    return wasm->recorder ? jb_recorder_start(wasm->recorder, wasm->exchange, ring_at, err) : JB_OK;
}

/* The engine can say only how its unit failed, never that it did not. */
static void take_ending(jb_arena *arena, const jb_wasm *wasm, jb_run *run)
{
    const jb_wasm_report *report = &wasm->report;
    if (run->outcome.kind != JB_FAILED_EXIT || run->outcome.number != JB_WASM_EXIT_STOPPED ||
        report->ending == JB_WASM_BY_ITSELF)
        return;
    if (report->ending == JB_WASM_OUT_OF_MEMORY) {
        run->outcome = (jb_outcome){ .kind = JB_TERMINATED, .breach = JB_BREACH_MEMORY };
        return;
    }
    const char *text = jb_text_printable_in(arena, report->text[0] ? report->text : "unknown");
    run->outcome = (jb_outcome){ .kind = JB_FAILED_TRAP, .trap = text };
    if (report->place[0])
        jb_strings_add(arena, &run->notes,
                       jb_arena_format(arena, "the trap was in %s", report->place));
    if (report->ending == JB_WASM_UNLOADED && !(wasm->flags & JB_WASM_COMPILE) &&
        unlink(wasm->module) == 0)
        jb_strings_add(arena, &run->notes,
                       "its compiled code could not be loaded, and has been removed from the "
                       "cache: run it again");
}

/* The engine unlinks the exchange before it reads the module. So one that its guest has taken over
 * cannot say that it never ran. */
static jb_status conclude(jb_arena *arena, const jb_plan *plan, jb_run *run, jb_error *err)
{
    jb_wasm *wasm = plan->wasm;
    struct stat info;
    if (!(wasm->flags & JB_WASM_COMPILE) && run->outcome.kind != JB_TERMINATED &&
        fstat(wasm->exchange, &info) == 0 && info.st_nlink)
        return jb_fail(err, JB_E_SYSTEM, JB_WASM_PROGRAM " ended before it had read the module");
    jb_wasm_report *report = &wasm->report;
    if (pread(wasm->exchange, report, sizeof *report, offsetof(jb_wasm_exchange, report)) !=
        sizeof *report)
        *report = (jb_wasm_report){ 0 };
    report->text[sizeof report->text - 1] = report->place[sizeof report->place - 1] = '\0';
    take_ending(arena, wasm, run);
    run->fuelled = true;
    run->fuel = jb_min(report->fuel, JB_INTEGER_MAX);
    jb_recorder_finish(wasm->recorder, run);
    uint32_t denied = report->denied & ~wasm->flags;
    if (denied & JB_WASM_CLOCK)
        jb_denials_add(&run->denials, "host", "the clock", JB_WITHOUT "--no-clock", NULL);
    if (denied & JB_WASM_RANDOM)
        jb_denials_add(&run->denials, "host", "randomness", JB_WITHOUT "--no-random", NULL);
    if (denied & JB_WASM_KV)
        jb_denials_add(&run->denials, "kv", "the key-value store", "--kv", "PREFIX");
    if (plan->admitted->grants.compute.devices & 1U << JB_SIMD)
        jb_simd_split(arena, wasm->facts.vector_instructions, wasm->facts.instructions,
                      &run->reading);
    return JB_OK;
}

/* A compilation's exchange stays open, since it holds the product. */
static void close_exchange(const jb_plan *plan)
{
    jb_recorder_stop(plan->wasm->recorder);
    if (!(plan->wasm->flags & JB_WASM_COMPILE))
        jb_fd_drop(&plan->wasm->exchange);
}

const jb_engine jb_wasm_engine = {
    .plan = plan_module,
    .plan_jail = plan_jail,
    .hand_over = hand_over,
    .conclude = conclude,
    .close = close_exchange,
};
