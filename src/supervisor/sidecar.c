#include "supervisor/sidecar.h"

#include <fcntl.h>
#include <sys/wait.h>

#include "base/number.h"
#include "broker/unwatched.h"
#include "host/channel.h"
#include "host/clock.h"
#include "host/fd.h"
#include "host/file.h"
#include "jail/profile.h"

enum { NEWS, NETWORK, OUTPUT, CALLS };
enum { START_US = 30000000, START_STEP_MS = 5 };

static jb_status build_jail(jb_arena *arena, jb_sidecar *sidecar, const jb_jail *unit,
                            jb_error *err)
{
    JB_AUTO(jb_fd_drop) int input = -1;
    JB_AUTO(jb_fd_drop) int output = -1;
    JB_TRY(jb_channel_pipe(&input, &sidecar->input, err));
    JB_TRY(jb_channel_pipe(&sidecar->output, &output, err));
    sidecar->jail = jb_jail_begin(arena, JB_S2);
    JB_TRY(jb_arena_check(arena, err));
    JB_TRY(jb_jail_share_claim(sidecar->jail, unit, err));
    return jb_jail_build(arena, sidecar->jail, &sidecar->plan->jail,
                         (const int[]){ input, output, output }, false, err);
}

jb_status jb_sidecar_build(jb_arena *arena, const jb_sidecar_plan *plan, const jb_jail *unit,
                           jb_sidecar **out, jb_error *err)
{
    jb_sidecar *sidecar = jb_arena_array(arena, 1, sizeof *sidecar);
    JB_TRY(jb_arena_check(arena, err));
    sidecar->plan = plan;
    sidecar->denials.arena = arena;
    sidecar->input = sidecar->output = -1;
    *out = sidecar;
    JB_TRY_IN(build_jail(arena, sidecar, unit, err), err, "%s", plan->name);
    JB_TRY(jb_net_open(arena, &plan->net, sidecar->jail, &sidecar->denials, &sidecar->notes,
                       &sidecar->net, err));
    sidecar->broker = jb_broker_for(sidecar->jail, &sidecar->denials,
                                    (jb_socket_broker){ jb_net_serve, sidecar->net });
    return JB_OK;
}

/* Keeps the end of the output, as a C string. */
static void read_words(jb_sidecar *sidecar)
{
    char text[JB_SIDECAR_WORDS + 4096];
    size_t len = strlen(sidecar->words);
    memcpy(text, sidecar->words, len);
    ssize_t got = read(sidecar->output, text + len, sizeof text - len);
    if (got <= 0) {
        jb_fd_drop(&sidecar->output);
        return;
    }
    len += (size_t)got;
    size_t kept = jb_min(len, JB_SIDECAR_WORDS - 1);
    memcpy(sidecar->words, text + len - kept, kept);
    sidecar->words[kept] = '\0';
}

void jb_sidecar_waits(const jb_sidecar *sidecar, struct pollfd waits[JB_SIDECAR_WAITS])
{
    const jb_jail *jail = sidecar->jail;
    bool live = !jail->ended;
    waits[NEWS] = (struct pollfd){ live ? jail->control : -1, POLLIN, 0 };
    waits[NETWORK] = jb_net_wait(sidecar->net);
    waits[OUTPUT] = (struct pollfd){ sidecar->output, POLLIN, 0 };
    waits[CALLS] = (struct pollfd){ live && !sidecar->calls_over ? jail->listener : -1, POLLIN, 0 };
}

/* It looks for itself, since measuring may have taken the news that woke the caller. */
void jb_sidecar_step(jb_sidecar *sidecar, jb_absence absence)
{
    struct pollfd waits[JB_SIDECAR_WAITS];
    jb_sidecar_waits(sidecar, waits);
    if (poll(waits, JB_SIDECAR_WAITS, 0) < 0)
        return;
    if (waits[NEWS].revents)
        jb_jail_hear(sidecar->jail);
    if (waits[NETWORK].revents || jb_steady_us() >= jb_net_due_us(sidecar->net))
        jb_net_step(sidecar->net);
    if (waits[OUTPUT].revents)
        read_words(sidecar);
    sidecar->broker.absence = absence;
    if (waits[CALLS].revents & POLLIN)
        jb_broker_serve(&sidecar->broker);
    else if (waits[CALLS].revents & POLLHUP)
        sidecar->calls_over = true;
}

const char *jb_sidecar_end_text(jb_arena *arena, const jb_sidecar *sidecar)
{
    int status = sidecar->jail->end.value;
    if (WIFSIGNALED(status))
        return jb_arena_format(arena, "it was ended by signal %d", WTERMSIG(status));
    jb_buffer words = jb_buffer_in(arena);
    for (const char *c = sidecar->words; *c; c++) {
        bool space = strchr(" \t\n", *c) != NULL;
        if (!space || (words.len && c[1] && !strchr(" \t\n", c[1])))
            jb_buffer_add_byte(&words, space ? ' ' : (uint8_t)*c);
    }
    return jb_arena_format(arena, "it exited with status %d, after \"%s\"", WEXITSTATUS(status),
                           jb_buffer_text(&words));
}

static jb_status explain_end(jb_sidecar *sidecar, jb_error *err)
{
    if (sidecar->jail->failed)
        return jb_jail_failure(sidecar->jail, err);
    while (poll(&(struct pollfd){ sidecar->output, POLLIN, 0 }, 1, 0) == 1)
        read_words(sidecar);
    jb_jail_usage usage;
    JB_TRY(jb_jail_measure(sidecar->jail, &usage, err));
    if (usage.out_of_memory)
        return jb_fail(err, JB_E_DENIED, "it counts against the memory limit: raise --memory");
    JB_AUTO(jb_arena_drop) jb_arena arena = jb_arena_capped(JB_MIB);
    return jb_fail(err, JB_E_UNSUPPORTED, "%s", jb_sidecar_end_text(&arena, sidecar));
}

static jb_status await(jb_sidecar *sidecar, bool (*ready)(jb_sidecar *sidecar), int cancels,
                       jb_error *err)
{
    for (uint64_t until_us = jb_steady_us() + START_US; jb_steady_us() < until_us;) {
        struct pollfd waits[JB_SIDECAR_WAITS + 1] = { [JB_SIDECAR_WAITS] = { cancels, POLLIN, 0 } };
        jb_sidecar_waits(sidecar, waits);
        if (poll(waits, JB_COUNT(waits), START_STEP_MS) > 0 && waits[JB_SIDECAR_WAITS].revents)
            return jb_fail(err, JB_E_DENIED, "the run was cancelled");
        jb_sidecar_step(sidecar, JB_UNWATCHED);
        if (sidecar->jail->ended)
            return explain_end(sidecar, err);
        if (ready(sidecar))
            return JB_OK;
    }
    return jb_fail(err, JB_E_UNSUPPORTED, "it was not ready after %d s", START_US / 1000000);
}

jb_status jb_sidecar_start(jb_sidecar *sidecar, jb_bytes input, bool (*ready)(jb_sidecar *sidecar),
                           int cancels, jb_error *err)
{
    if (!jb_fd_write(sidecar->input, input))
        return jb_fail_errno(err, "cannot reach %s", sidecar->plan->name);
    jb_fd_drop(&sidecar->input);
    JB_TRY(jb_jail_start(sidecar->jail, false, err));
    if (await(sidecar, ready, cancels, err) == JB_OK)
        return JB_OK;
    jb_error_prefix(err, "%s did not start", sidecar->plan->name);
    return err->status = JB_E_UNSUPPORTED;
}

jb_json *jb_sidecar_json(jb_arena *arena, const jb_sidecar *sidecar)
{
    const jb_unit *unit = &sidecar->plan->admitted->unit;
    jb_json *json = jb_json_object(arena);
    jb_json_put(json, "argv", jb_json_texts(arena, &unit->argv));
    jb_json_put(json, "image_id", jb_id_json(arena, unit->image_id));
    jb_json *inputs = unit->input_count ? jb_json_put(json, "inputs", jb_json_object(arena)) : NULL;
    for (size_t i = 0; i < unit->input_count; i++)
        jb_json_put(inputs, jb_system_text_key(arena, unit->inputs[i].path),
                    jb_id_json(arena, unit->inputs[i].id));
    jb_json_put(json, "jail", jb_profile_json(arena, sidecar->jail));
    return json;
}

void jb_sidecar_drop(jb_sidecar **handle)
{
    jb_sidecar *sidecar = *handle;
    if (!sidecar)
        return;
    jb_errands_drop(&sidecar->broker.errands);
    jb_net_drop(&sidecar->net);
    jb_jail_drop(&sidecar->jail);
    jb_fd_drop(&sidecar->input);
    jb_fd_drop(&sidecar->output);
    *handle = NULL;
}
