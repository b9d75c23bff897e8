/* Halves the time that the file tree takes, by building it on two cores.
 *
 * The Supervisor would only wait meanwhile. So it starts a helper, and is suspended until that
 * ends. The helper enters set-up's user and mount namespaces, and both take branches of the tree
 * from one counter. Where a helper cannot start or enter, it takes none, and set-up does them all.
 */
#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>

#include "init/sys.h"
#include "jail/setup.h"

enum { STACK_BYTES = 16384 };

typedef struct {
    jb_setup *shared;
    jb_setup own; /* with descriptors of its own to work with */
    int process;
} helper;

bool jb_setup_ask_help(jb_setup *setup)
{
    return !setup->plan.helped ||
           jb_setup_did(setup, jb_sys(SYS_sendto, setup->control, "", 1, MSG_NOSIGNAL),
                        "reach the Supervisor", NULL);
}

bool jb_setup_await_help(jb_setup *setup)
{
    if (!setup->plan.helped)
        return true;
    if (!jb_setup_await(setup))
        return false;
    setup->failure = setup->helpers_failure;
    return !setup->failure.action;
}

static int help(void *context)
{
    helper *it = context;
    if (jb_sys(SYS_setns, it->process, CLONE_NEWUSER | CLONE_NEWNS) < 0)
        return 0;
    (void)jb_sys(SYS_umask, 0);
    /* This stands if the helper is killed with a branch half made. */
    it->shared->helpers_failure = (jb_setup_failure){ "finish the jail's files", NULL, EINTR };
    if (jb_setup_branches(&it->own, &it->shared->next_branch) || it->own.failure.action)
        it->shared->helpers_failure = it->own.failure;
    return 0;
}

int jb_setup_help(jb_setup *setup, int process)
{
    static const jb_handle lent[] = { JB_HANDLE_STAGE, JB_HANDLE_ROOT, JB_HANDLE_OURS,
                                      JB_HANDLE_RULESET };
    helper it = { .shared = setup, .own.plan = setup->plan, .process = process };
    for (size_t i = 0; i < JB_HANDLES; i++)
        it.own.handles[i] = -1;
    for (size_t i = 0; i < JB_COUNT(lent); i++)
        it.own.handles[lent[i]] = setup->handles[lent[i]];
    _Alignas(16) uint8_t stack[STACK_BYTES];
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int pid = clone(help, stack + sizeof stack, CLONE_VM | CLONE_VFORK, &it);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return pid;
}
