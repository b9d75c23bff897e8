/* joulebox-agent: the init of a Linux guest, which runs one unit. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "agent/boot.h"
#include "agent/files.h"
#include "agent/jail.h"
#include "agent/layout.h"
#include "agent/refresh.h"
#include "agent/unit.h"
#include "base/number.h"

#define CGROUPS "/sys/fs/cgroup"

static jb_status refresh(const jb_guest_setting *setting, jb_error *err)
{
    JB_TRY(jb_agent_refresh(setting, err));
    umask(setting->umask);
    setrlimit(RLIMIT_NOFILE, &setting->files); /* past what this kernel allows, it keeps its own */
    return JB_OK;
}

static jb_status give_nodes(const jb_agent_order *order, jb_error *err)
{
    for (size_t i = 0; i < order->nodes.count; i++)
        if (chown(order->nodes.items[i], order->head.uid, order->head.gid) < 0)
            return jb_fail_errno(err,
                                 "no driver made %.200s: check the host file's vm.device_modules "
                                 "and vm.device_nodes",
                                 order->nodes.items[i]);
    return JB_OK;
}

/* Files have the owners that the host's jail shows, so the jail here is made by that same user.
 * Only this thread changes: the C library's calls would stop every other to do the same. */
static jb_status become_user(const jb_order_head *head, jb_error *err)
{
    if (chmod(CGROUPS, 0755) < 0 || chown(CGROUPS, head->uid, head->gid) < 0 ||
        chown(CGROUPS "/cgroup.procs", head->uid, head->gid) < 0 ||
        syscall(SYS_setgroups, 0, NULL) < 0 ||
        syscall(SYS_setresgid, head->gid, head->gid, head->gid) < 0 ||
        syscall(SYS_setresuid, head->uid, head->uid, 0) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
        return jb_fail_errno(err, "cannot become user %u", head->uid);
    return JB_OK;
}

static jb_status await_order(jb_arena *arena, int lanes[JB_LANES], jb_voice *voice,
                             jb_guest_setting *setting, jb_bytes *order, jb_error *err)
{
    for (uint32_t kind = 0; kind != JB_SAY_ORDER;) {
        JB_TRY(jb_agent_await(lanes, err));
        voice->lane = lanes[JB_LANE_CONTROL];
        JB_TRY(jb_lane_hear(arena, voice->lane, JB_VM_ORDER_MAX_MIB * JB_MIB, &kind, order, err));
        if (kind == JB_SAY_PING)
            jb_voice_say(voice, JB_SAY_PING, (jb_bytes){ 0 });
        else if (kind == JB_SAY_SETTING && jb_say_body(*order, setting, sizeof *setting))
            JB_TRY(refresh(setting, err));
        else if (kind != JB_SAY_ORDER)
            return jb_fail(err, JB_E_MALFORMED, "the monitor is from another build of joulebox");
    }
    return JB_OK;
}

static jb_status serve(jb_arena *arena, int lanes[JB_LANES], jb_voice *voice, jb_error *err)
{
    jb_guest_setting setting = { 0 };
    jb_bytes bytes = { 0 };
    const jb_agent_order *order = NULL;
    int files = -1;
    JB_TRY(jb_agent_files_mount(JB_AGENT_FILES, &files, err));
    JB_TRY(await_order(arena, lanes, voice, &setting, &bytes, err));
    JB_TRY(jb_voice_keep_alive(voice, err));
    JB_TRY_IN(jb_agent_order_read(arena, bytes, &order, err), err, "the order");
    jb_agent_files *relay = NULL;
    JB_TRY(jb_agent_files_connect(files, lanes[JB_LANE_FILES], JB_AGENT_FILES, &relay, err));
    jb_agent_witness *witness = NULL;
    JB_TRY(jb_witness_open(arena, order, &setting, &witness, err));
    JB_TRY(give_nodes(order, err));
    JB_TRY(become_user(&order->head, err));
    jb_jail *ahead = NULL;
    /* A witness has seen one order, and is never given a second. */
    if (order->head.ahead && !witness) {
        JB_TRY(jb_agent_jail_ahead(arena, order, &ahead, err));
        jb_voice_say(voice, JB_SAY_READY, (jb_bytes){ 0 });
        JB_TRY(await_order(arena, lanes, voice, &setting, &bytes, err));
        JB_TRY_IN(jb_agent_order_read(arena, bytes, &order, err), err, "the order");
    }
    JB_TRY(jb_agent_run(arena, lanes, relay, voice, &setting, order, witness, ahead, err));
    return jb_witness_vouch(witness, voice, err);
}

int main(void)
{
    int lanes[JB_LANES];
    jb_error err;
    if (jb_agent_boot(lanes, &err) != JB_OK) {
        fprintf(stderr, "joulebox-agent: %s\n", err.text);
        return 1;
    }
    signal(SIGPIPE, SIG_IGN);
    jb_arena arena = jb_arena_capped(256 * JB_MIB);
    jb_voice voice = { lanes[JB_LANE_CONTROL], PTHREAD_MUTEX_INITIALIZER };
    if (serve(&arena, lanes, &voice, &err) != JB_OK)
        jb_voice_say(&voice, JB_SAY_REFUSED, jb_str(err.text));
    /* The monitor ends the machine once it has all that is still on the lanes. */
    for (;;)
        pause();
}
