#include <fcntl.h>

#include "base/number.h"
#include "base/path.h"
#include "codec/json_shape.h"
#include "host/fd.h"
#include "host/file.h"
#include "supervisor/parking_state.h"

static const char *refusal_for(const jb_admitted *admitted, const jb_machine *machine)
{
    if (admitted->tier > JB_S5)
        return "from S6 up a guest's memory is not the host's to save: wait for the exec's end, or "
               "cancel it";
    if (admitted->grants.compute.passthrough)
        return "an assigned device's state cannot be saved: wait for the exec's end, or cancel it";
    if (machine->kind != JB_VM_QEMU)
        return "only QEMU's guests are saved with their unit: wait for the exec's end or cancel "
               "it, and name QEMU in the host file's vm.monitor";
    return NULL;
}

/* Under KVM a guest has learnt the features of this very model. */
static const char *processor_of(jb_arena *arena, const jb_machine *machine)
{
    static const char label[] = "\nmodel name\t: ";
    char text[4096];
    jb_file_peek(AT_FDCWD, "/proc/cpuinfo", text, sizeof text);
    const char *name = strstr(text, label);
    if (machine->emulated || !name)
        return machine->emulated ? "emulated" : "unknown";
    name += strlen(label);
    return jb_arena_text(arena, jb_bytes_of(name, strcspn(name, "\n")));
}

static jb_json *needs_of(jb_arena *arena, const jb_admitted *admitted, const jb_guest *guest)
{
    jb_json *needs = jb_json_object(arena);
    jb_json_put(needs, "runtime", jb_json_text(arena, guest->runtime));
    jb_json_put(needs, "processor", jb_json_text(arena, processor_of(arena, &guest->machine)));
    jb_json_put(needs, "kernel_id", jb_json_alias(arena, jb_json_get(guest->profile, "kernel_id")));
    jb_json_put(needs, "initrd_id", jb_json_alias(arena, jb_json_get(guest->profile, "initrd_id")));
    jb_json_put(needs, "image_id", jb_id_json(arena, admitted->unit.image_id));
    return needs;
}

static jb_status check_needs(const jb_json *recorded, const jb_json *here, jb_error *err)
{
    JB_JSON_EACH(member, here) {
        const char *name = (const char *)member->key.data;
        const jb_json *needed = jb_json_get(recorded, name);
        const char *text = "unknown";
        if (needed)
            JB_TRY(jb_json_read_text(needed, &text, err));
        if (!jb_bytes_are(member->text, text))
            return jb_fail(err, JB_E_UNSUPPORTED, "its %s was %.200s, and here it is %.200s", name,
                           text, member->text.data);
    }
    return JB_OK;
}

static jb_status plan_waking(jb_parking *parking, jb_id memory_id, jb_guest *guest, jb_error *err)
{
    jb_arena *arena = parking->arena;
    jb_resolved found;
    jb_parked parked;
    JB_TRY(jb_resolve(arena, parking->folder.path, JB_PARKED_FILE, NULL, &found, err));
    JB_AUTO(jb_fd_drop) int fd = open(found.path, O_RDONLY | O_CLOEXEC);
    JB_TRY(jb_parked_read(arena, fd, &parked, err));
    JB_TRY(check_needs(parked.needs, parking->facts.needs, err));
    parking->waking = guest->machine.wakes = true;
    parking->facts.terminal = parked.terminal;
    guest->machine.start = JB_VM_RESTORED;
    jb_links_add(arena, &guest->tools, (jb_link){ JB_VM_SAVED, found.path });
    jb_json_put(guest->profile, "start", jb_json_text(arena, "resumed"));
    jb_json_put(guest->profile, "memory_id", jb_id_json(arena, memory_id));
    return jb_arena_check(arena, err);
}

jb_status jb_parking_plan(jb_arena *arena, const jb_request *request, jb_plan *plan,
                          jb_guest *guest, jb_error *err)
{
    if (!request->parking)
        return JB_OK;
    jb_parking *parking = plan->parking = jb_arena_raw(arena, sizeof *parking);
    jb_json *needs = needs_of(arena, plan->admitted, guest);
    JB_TRY(jb_arena_check(arena, err));
    *parking = (jb_parking){
        .arena = arena,
        .grants = &plan->admitted->grants,
        .folder = { -1, request->parking },
        .refusal = refusal_for(plan->admitted, &guest->machine),
        .facts = { .argv = request->argv, .needs = needs },
        /* The guest's memory, as much again of removed files, and the table of its files. */
        .image_max_bytes = 3 * guest->machine.ram_bytes,
        .listener = -1,
        .asker = -1,
        .asks = -1,
        .news = -1,
        .image = -1,
        .draft = -1,
    };
    guest->machine.parks = !parking->refusal;
    return request->memory_id ? plan_waking(parking, *request->memory_id, guest, err) : JB_OK;
}

bool jb_parking_suits_terminal(const jb_parking *parking)
{
    return !parking || !parking->waking ||
           (parking->facts.terminal && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) &&
            isatty(STDERR_FILENO));
}
