#include "engine/microvm/servers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "engine/microvm/net.h"
#include "host/file.h"

struct jb_vm_servers {
    int files_lane, ends;
    jb_files *files;
    jb_vm_net *net;
};

static void *tell_end(const jb_vm_servers *all, const jb_vm_server_end *end)
{
    if (!jb_fd_write(all->ends, jb_bytes_of(end, sizeof *end)))
        _exit(1);
    return NULL;
}

static void *serve_files(void *context)
{
    jb_vm_servers *all = context;
    jb_vm_server_end end = { .network = false };
    end.status = jb_files_serve(all->files, all->files_lane, &end.error);
    return tell_end(all, &end);
}

static void *serve_network(void *context)
{
    jb_vm_servers *all = context;
    jb_vm_server_end end = { .network = true };
    end.status = jb_vm_net_serve(all->net, &end.error);
    return tell_end(all, &end);
}

jb_status jb_vm_servers_new_files(jb_arena *arena, const jb_vm_task *task, jb_files **out,
                                  jb_error *err)
{
    const char *paths[] = { JB_VM_FOLDER, "/dev/kvm", "/dev/sev", "/dev/vfio", task->work };
    jb_strings *hidden = jb_arena_array(arena, 1, sizeof *hidden);
    for (size_t i = 0; hidden && i < JB_COUNT(paths); i++)
        jb_strings_add(arena, hidden, paths[i]);
    /* A parked guest's files are opened while the exchange still has its name. */
    if (hidden && task->shared->machine.wakes)
        jb_strings_add(arena, hidden, task->path);
    JB_TRY(jb_arena_check(arena, err));
    return jb_files_new(hidden, out, err);
}

static jb_status start(void *(*serve)(void *), jb_vm_servers *all, jb_error *err)
{
    pthread_t thread;
    errno = pthread_create(&thread, NULL, serve, all);
    return errno ? jb_fail_errno(err, "cannot start a thread") : JB_OK;
}

jb_status jb_vm_servers_start_files(jb_arena *arena, const jb_vm *vm, jb_files *files,
                                    jb_vm_servers **out, int *ends, jb_error *err)
{
    jb_vm_servers *all = *out = jb_arena_array(arena, 1, sizeof *all);
    JB_TRY(jb_arena_check(arena, err));
    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC) < 0)
        return jb_fail_errno(err, "cannot make a pipe");
    *all = (jb_vm_servers){ vm->lanes[JB_LANE_FILES], pipe_ends[1], files, NULL };
    *ends = pipe_ends[0];
    return start(serve_files, all, err);
}

jb_status jb_vm_servers_start_network(jb_arena *arena, const jb_vm_task *task, const jb_vm *vm,
                                      jb_vm_servers *all, jb_error *err)
{
    enum { NETWORK_MIB = 256 };
    jb_arena *networks = jb_arena_raw(arena, sizeof *networks); /* an arena has one thread */
    JB_TRY(jb_arena_check(arena, err));
    *networks = jb_arena_capped((size_t)NETWORK_MIB << 20);
    JB_TRY(jb_vm_net_open(networks, vm->lanes[JB_LANE_NET], &task->inbound,
                          task->shared->report.client_fates, &all->net, err));
    return start(serve_network, all, err);
}
