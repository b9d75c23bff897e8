#include <stdlib.h>

#include "base/append.h"
#include "base/buffer.h"
#include "base/number.h"
#include "base/path.h"
#include "base/text.h"
#include "host/file.h"
#include "jail/refusal.h"
#include "supervisor/microvm.h"
#include "supervisor/parking.h"
#include "supervisor/parley.h"

enum { PATIENCE_S = 30, EMULATED_PATIENCE_S = 120 };

static uint32_t add_strings(jb_buffer *text, const jb_strings *strings)
{
    jb_append_strings(text, strings);
    return (uint32_t)strings->count;
}

/* Line editing, echo and Ctrl-C happen once, in the guest. */
static bool pass_terminal_on(const jb_jail *jail, struct termios *modes)
{
    int master = jail->setup.handles[JB_HANDLE_TERMINAL];
    if (master < 0)
        return true;
    if (tcgetattr(master, modes) < 0)
        return false;
    struct termios raw = *modes;
    cfmakeraw(&raw);
    return tcsetattr(master, TCSANOW, &raw) == 0;
}

/* For a guest in a pool to read ahead: its program, and what nearly every program loads. */
static jb_strings likely_files(jb_arena *arena, const jb_admitted *admitted)
{
    jb_strings files = { 0 };
    jb_strings_add(arena, &files, admitted->program);
    if (admitted->loader) {
        jb_strings_add(arena, &files, admitted->loader);
        jb_strings_add(arena, &files, "/etc/ld.so.cache");
        jb_strings_add(arena, &files,
                       jb_path_join(arena, jb_path_parent(arena, admitted->loader), "libc.so.6"));
    }
    return files;
}

static jb_status write_order(jb_arena *arena, const jb_plan *plan, const jb_jail *jail,
                             jb_buffer *order, jb_error *err)
{
    const jb_admitted *admitted = plan->admitted;
    const jb_layout *layout = &plan->jail.layout;
    jb_order_head head;
    memset(&head, 0, sizeof head);
    head.protocol = JB_VM_PROTOCOL;
    head.uid = layout->uid;
    head.gid = layout->gid;
    head.place_count = (uint32_t)layout->count;
    head.egress = plan->jail.egress;
    head.ahead = ((jb_microvm *)plan->monitor)->awaits_claim;
    head.explained = plan->jail.explained;
    head.scratch_cwd = admitted->given.workspace;
    if (!pass_terminal_on(jail, &head.modes))
        return jb_fail_errno(err, "cannot set up the terminal");
    jb_bytes grants = { 0 };
    JB_TRY(jb_jcs(arena, jb_grants_json(arena, &admitted->grants), &grants, err));
    jb_bytes descriptor = jb_str("");
    if (plan->parley)
        JB_TRY(jb_jcs(arena, jb_unit_json(arena, &admitted->unit), &descriptor, err));
    jb_buffer text = jb_buffer_in(arena);
    jb_append_string(&text, jb_arena_text(arena, grants));
    jb_append_string(&text, jb_arena_text(arena, descriptor));
    jb_append_string(&text, admitted->program);
    jb_append_string(&text, layout->cwd);
    jb_strings words = head.ahead ? likely_files(arena, admitted) : admitted->unit.argv;
    head.argument_count = add_strings(&text, &words);
    head.variable_count = add_strings(&text, &admitted->environment);
    head.own_count = add_strings(&text, &admitted->execs.own);
    head.named_count = add_strings(&text, &admitted->execs.named);
    head.node_count = add_strings(&text, &((jb_microvm *)plan->monitor)->guest.own_nodes);
    jb_buffer_add(order, jb_bytes_of(&head, sizeof head));
    for (const jb_place *place = layout->places; place < layout->places + layout->count; place++) {
        jb_order_place record = { place->kind, place->type, place->modes, place->sifted,
                                  (uint32_t)place->outer };
        jb_buffer_add(order, jb_bytes_of(&record, sizeof record));
        jb_append_string(&text, place->path);
        /* A guest learns nothing of where the host keeps the monitor's files, or an image. */
        bool kept = place->kind == JB_PLACE_TOOL || place->kind == JB_PLACE_IMAGE;
        jb_append_string(&text, place->text && !kept ? place->text : "");
    }
    jb_buffer_add(order, jb_buffer_bytes(&text));
    if (order->len > JB_VM_ORDER_MAX_MIB * JB_MIB)
        return jb_fail(err, JB_E_UNSUPPORTED,
                       "a guest takes at most %d MiB of grants and arguments", JB_VM_ORDER_MAX_MIB);
    return jb_arena_check(arena, err);
}

jb_status jb_microvm_patience(const jb_machine *machine, uint32_t *out, jb_error *err)
{
    const char *text = getenv("JOULEBOX_GUEST_PATIENCE");
    uint64_t seconds = machine->emulated ? EMULATED_PATIENCE_S : PATIENCE_S;
    if (text && (!jb_decimal(jb_str(text), &seconds) || seconds < 3 || seconds > 3600))
        return jb_fail(err, JB_E_MALFORMED,
                       "JOULEBOX_GUEST_PATIENCE is not a number of seconds from 3 to 3600");
    *out = (uint32_t)seconds;
    return JB_OK;
}

jb_status jb_microvm_hand_over(jb_arena *arena, const jb_plan *plan, const jb_jail *jail,
                               jb_error *err)
{
    jb_microvm *vm = plan->monitor;
    const jb_admitted *admitted = plan->admitted;
    const jb_ports *inbound = &plan->jail.inbound;
    jb_buffer order = jb_buffer_in(arena);
    jb_buffer paths = jb_buffer_in(arena);
    jb_append_string(&paths, vm->work);
    jb_append_string(&paths, admitted->program);
    JB_TRY(write_order(arena, plan, jail, &order, err));
    jb_vm_exchange exchange = {
        .protocol = JB_VM_PROTOCOL,
        .machine = vm->guest.machine,
        .awaits_claim = vm->awaits_claim,
        .port_count = (uint32_t)inbound->count,
        .path_bytes = (uint32_t)paths.len,
        .order_bytes = (uint32_t)order.len,
        .image = { !admitted->given_program, admitted->image_info.st_dev,
                   admitted->image_info.st_ino, admitted->image_info.st_ctim },
    };
    umask(exchange.umask = umask(0));
    if (getrlimit(RLIMIT_NOFILE, &exchange.files) < 0)
        return jb_fail_errno(err, "cannot read the limit on descriptors");
    exchange.machine.beside_image = admitted->tree != NULL;
    JB_TRY(jb_microvm_patience(&exchange.machine, &exchange.patience_s, err));
    if (plan->parley) {
        plan->parley->patience_s = exchange.patience_s;
        JB_TRY(jb_parley_open(arena, plan->parley, jail, vm->exchange_path, err));
    }
    JB_TRY(jb_parking_open(plan->parking, jail, vm->exchange_path, err));
    const jb_bytes parts[] = {
        jb_bytes_of(&exchange, sizeof exchange),
        jb_bytes_of(inbound->items, inbound->count * sizeof *inbound->items),
        jb_buffer_bytes(&paths),
        jb_buffer_bytes(&order),
    };
    JB_TRY(jb_engine_exchange(arena, jail, vm->exchange_path, &vm->exchange, err));
    for (size_t i = 0; i < JB_COUNT(parts); i++) {
        if (!jb_fd_write(vm->exchange, parts[i]))
            return jb_refuse_setup("write", vm->exchange_path, errno, err);
        vm->denials_at += (off_t)parts[i].len;
    }
    return JB_OK;
}
