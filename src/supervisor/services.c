#include "supervisor/services.h"

enum { NEWS_A_STEP = 16, NEWS_AT_THE_END = 1024 };

jb_status jb_services_find(jb_arena *arena, const jb_grants *grants, const jb_config *config,
                           jb_services_plan *out, jb_error *err)
{
    jb_services_plan plan = { .grants = grants };
    if (jb_kv_granted(&grants->kv))
        JB_TRY(jb_helper_find(arena, JB_KV_PROGRAM, "the key-value store needs", &plan.kv_program,
                              err));
    if (grants->host.inference) {
        JB_TRY(jb_model_server_find(arena, config, &plan.model, err));
        JB_TRY(jb_model_server_admit(arena, &plan.model, grants, err));
        JB_TRY(jb_helper_find(arena, JB_INFERENCE_PROGRAM, "--inference needs",
                              &plan.inference_program, err));
    }
    *out = plan;
    return JB_OK;
}

static jb_status start_kv(jb_services *services, const jb_folder *state, jb_jail *jail,
                          jb_error *err)
{
    const jb_kv_grant *grant = &services->plan->grants->kv;
    jb_strings terms = { 0 };
    jb_strings_add(services->kv.arena, &terms, state ? state->path : "");
    jb_strings_add_all(services->kv.arena, &terms, &grant->prefixes);
    jb_service_start start = { .read = grant->read, .write = grant->write };
    return jb_service_start_in(&services->kv, jail, JB_HANDLE_KV, start, &terms, err);
}

jb_status jb_services_start(const jb_services_plan *plan, const jb_folder *state, jb_jail *jail,
                            jb_meter *meter, jb_denials *denials, jb_strings *notes,
                            jb_services *out, jb_error *err)
{
    *out =
        (jb_services){ plan, denials, .kv = { denials->arena, plan->kv_program, .notes = notes } };
    if (plan->kv_program)
        JB_TRY(start_kv(out, state, jail, err));
    out->inference.service =
        (jb_service){ denials->arena, plan->inference_program, .notes = notes };
    out->inference.meter = meter;
    if (plan->inference_program)
        JB_TRY(jb_inference_start(&out->inference, &plan->model, state, jail, err));
    return JB_OK;
}

/* The option must agree with the modes that the other prefixes have. A key that can be read is made
 * writable through its prefix, since it cannot differ from its neighbours. */
static void deny_key(jb_services *services, const char *key, bool write)
{
    const jb_kv_grant *grant = &services->plan->grants->kv;
    const char *prefix = jb_kv_covering(grant, jb_str(key));
    jb_denials_add(services->denials, "kv", *key ? key : "every key",
                   write || grant->write ? "--kv" : "--kv-read", prefix ? prefix : key);
}

static void hear_kv(jb_services *services, int most)
{
    jb_service_news news;
    for (int i = 0; i < most && jb_service_hear(&services->kv, &news); i++)
        if (news.kind == JB_SERVICE_DENIED_READ || news.kind == JB_SERVICE_DENIED_WRITE)
            deny_key(services, news.text, news.kind == JB_SERVICE_DENIED_WRITE);
}

void jb_services_waits(const jb_services *services, struct pollfd waits[JB_SERVICE_WAITS])
{
    waits[0] = (struct pollfd){ jb_service_fd(&services->kv), POLLIN, 0 };
    waits[1] = (struct pollfd){ jb_service_fd(&services->inference.service), POLLIN, 0 };
}

void jb_services_step(jb_services *services, const struct pollfd waits[JB_SERVICE_WAITS])
{
    if (waits[0].revents)
        hear_kv(services, NEWS_A_STEP);
    if (waits[1].revents)
        jb_inference_hear(&services->inference);
}

uint64_t jb_services_cpu_us(jb_services *services)
{
    return jb_service_cpu_us(&services->kv) + jb_service_cpu_us(&services->inference.service);
}

jb_status jb_services_charge(jb_services *services, jb_error *err)
{
    return jb_inference_charge(&services->inference, err);
}

void jb_services_finish(jb_services *services)
{
    hear_kv(services, NEWS_AT_THE_END);
    jb_services_cpu_us(services);
    jb_service_drop(&services->kv);
    jb_inference_finish(&services->inference);
}

void jb_services_drop(jb_services *services)
{
    jb_service_drop(&services->kv);
    jb_inference_drop(&services->inference);
}
