#include "engine/microvm/say.h"

#include <sys/random.h>
#include <time.h>

jb_status jb_vm_say(const jb_vm *vm, jb_say_kind kind, jb_bytes body, jb_error *err)
{
    return jb_lane_say(vm->lanes[JB_LANE_CONTROL], kind, body)
               ? JB_OK
               : jb_fail_errno(err, "the guest does not listen");
}

jb_status jb_vm_say_setting(const jb_vm *vm, jb_guest_setting *setting, jb_error *err)
{
    if (getrandom(setting->seed, sizeof setting->seed, 0) != sizeof setting->seed ||
        clock_gettime(CLOCK_REALTIME, &setting->now) < 0)
        return jb_fail_errno(err, "cannot give the guest randomness and the time");
    return jb_vm_say(vm, JB_SAY_SETTING, jb_bytes_of(setting, sizeof *setting), err);
}
