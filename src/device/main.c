/* joulebox-devices: finds one accelerator for a run, and reads its sensor. Only this program loads
 * vendors' libraries. meter/accelerator_protocol.h has its messages. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "device/choose.h"
#include "device/follow.h"
#include "host/helper.h"

/* Returns the descriptor that came with the request, or -1. */
static int hear_request(jb_device_request *request)
{
    int fds[JB_HELPER_FDS_MAX];
    if (jb_helper_receive(request, sizeof *request, fds) != 1 ||
        request->protocol != JB_DEVICE_PROTOCOL || request->class >= JB_DEVICE_CLASSES)
        return -1;
    request->config[sizeof request->config - 1] = '\0';
    return fds[0];
}

static jb_json *text_json(jb_arena *arena, const char *text)
{
    return jb_json_text(arena, *text ? jb_text_printable_in(arena, text) : "unknown");
}

static void show_to_unit(const jb_device *device, jb_view *view)
{
    for (size_t i = 0; i < device->nodes.count; i++)
        jb_view_add_node(view, device->nodes.items[i]);
    if (device->pci)
        jb_view_add_pci(view, device->pci);
    jb_view_add_topology(view);
}

static void show_to_monitor(const jb_device *device, jb_view *view)
{
    for (size_t i = 0; i < device->nodes.count; i++)
        jb_view_add(view, JB_DEVICE_NODE, device->nodes.items[i], NULL);
}

static jb_json *offer_json(const jb_finder *finder, const jb_device *device, const char *method)
{
    jb_arena *arena = finder->arena;
    jb_view view = { .arena = arena, .config = finder->config };
    if (finder->assigning)
        show_to_monitor(device, &view);
    else
        show_to_unit(device, &view);
    if (device->show)
        device->show(device, &view);
    jb_json *offer = jb_json_object(arena);
    jb_json_put(offer, "model", text_json(arena, device->model));
    jb_json_put(offer, "driver", text_json(arena, device->driver));
    jb_json_put(offer, "method", text_json(arena, method));
    jb_json_put(offer, "stand_in", jb_json_bool(arena, device->stand_in));
    jb_json_put(offer, "period_us", jb_json_uint(arena, device->sensor.period_us));
    jb_json_put(offer, "nominal_mw", jb_json_uint(arena, device->sensor.nominal_mw));
    jb_json_put(offer, "thread_names", jb_json_bool(arena, view.access.thread_names));
    jb_json_put(offer, "paths", jb_view_json(&view));
    if (finder->assigning)
        jb_json_put(offer, "assigned", jb_json_text(arena, device->pci));
    return offer;
}

static jb_status send_json(jb_arena *arena, const jb_json *message, jb_error *err)
{
    jb_bytes text;
    JB_TRY(jb_jcs(arena, message, &text, err));
    if (text.len > JB_DEVICE_OFFER_MAX)
        return jb_fail(err, JB_E_UNSUPPORTED, "its description is longer than %d bytes",
                       JB_DEVICE_OFFER_MAX);
    if (send(JB_HELPER_CONTROL_FD, text.data, text.len, MSG_NOSIGNAL) < 0)
        return jb_fail_errno(err, "cannot answer");
    return JB_OK;
}

static jb_status serve(jb_finder *finder, int locks, jb_error *err)
{
    JB_TRY(jb_config_load(finder->arena, &finder->config, err));
    JB_TRY_IN(
        jb_device_settings_read(finder->arena, finder->config->devices, &finder->settings, err),
        err, "%.300s", finder->config->path);
    const jb_device *device = NULL;
    off_t range = 0;
    JB_TRY_IN(
        jb_device_choose(finder, locks, &device, &range, err), err,
        "--device %s: only devices that this host can both isolate and meter are granted (§5.1)",
        jb_device_class_names[finder->class]);
    jb_device_report outlook = jb_device_outlook(device, locks, range);
    JB_TRY(send_json(finder->arena, offer_json(finder, device, outlook.method), err));
    jb_device_follow(device, locks, range, finder->server, JB_HELPER_CONTROL_FD);
    return JB_OK;
}

int main(void)
{
    jb_device_request request;
    int locks = hear_request(&request);
    if (locks < 0) {
        fputs(JB_DEVICES_PROGRAM ": only joulebox " JB_VERSION " starts this program\n", stderr);
        return 2;
    }
    jb_arena arena = jb_arena_capped(16 * JB_MIB);
    jb_finder finder = { .arena = &arena,
                         .class = (jb_device_class)request.class,
                         .assigning = request.assigning,
                         .server = request.server };
    jb_error err;
    setenv("JOULEBOX_CONFIG", request.config, 1);
    jb_status status = serve(&finder, locks, &err);
    if (status != JB_OK) {
        jb_arena_drop(&arena);
        jb_json *refusal = jb_json_object(&arena);
        jb_json_put(refusal, "refusal", text_json(&arena, err.text));
        jb_json_put(refusal, "status", jb_json_uint(&arena, status));
        status = send_json(&arena, refusal, &err);
    }
    /* A vendor's handlers at exit could hang. */
    _exit(status != JB_OK);
}
