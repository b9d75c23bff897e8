/* Builds the file tree on two cores.
 *
 * The Supervisor would only wait meanwhile. So it starts a helper, and is suspended until that
 * ends. The helper enters set-up's user and mount namespaces, and both take branches of the tree
 * from one counter. Set-up stops early and executes init, while the helper finishes the tree and
 * changes the root for both. Where a helper cannot enter, or comes late, set-up does it all. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "init/sys.h"
#include "jail/setup.h"

enum { STACK_BYTES = 16384 };

typedef struct {
    jb_setup *shared;
    jb_setup own; /* with handles of its own to work with */
    int process, socket;
} helper;

static bool tell(jb_setup *setup)
{
    return jb_setup_did(setup, jb_sys(SYS_sendto, setup->control, "", 1, MSG_NOSIGNAL),
                        "reach the Supervisor", NULL);
}

static bool choose_to_finish(jb_setup *shared)
{
    return !atomic_exchange(&shared->finisher_chosen, true);
}

static bool keep_folder(jb_setup *own, jb_setup *shared)
{
    int cwd = jb_sys(SYS_openat, AT_FDCWD, ".", O_PATH | O_CLOEXEC);
    return jb_setup_did(own, jb_setup_hold(shared, JB_HANDLE_CWD, cwd), "enter",
                        own->plan.layout->cwd);
}

bool jb_setup_ask_help(jb_setup *setup)
{
    return !setup->plan.helped || tell(setup);
}

/* A second byte says that set-up has done its share. */
bool jb_setup_crown(jb_setup *setup)
{
    bool sound = jb_setup_own_branches(setup) && jb_setup_branches(setup, &setup->next_branch);
    if (sound && choose_to_finish(setup))
        sound = jb_setup_finish(setup) && (!setup->plan.helped || keep_folder(setup, setup));
    else if (sound)
        sound = tell(setup);
    (void)jb_setup_hold(setup, JB_HANDLE_SETUP_2, -1);
    return sound;
}

static bool finish(helper *it)
{
    jb_setup *own = &it->own;
    bool made = jb_setup_branches(own, &it->shared->next_branch);
    return jb_setup_await(it->socket, it->process) && made && jb_setup_finish(own) &&
           keep_folder(own, it->shared);
}

static int help(void *context)
{
    helper *it = context;
    jb_setup_failure *failure = &it->shared->helpers_failure;
    if (jb_sys(SYS_setns, it->process, CLONE_NEWUSER | CLONE_NEWNS) < 0)
        return 0;
    /* Stopped, it would keep the lifeline open after the Supervisor's death. */
    (void)jb_sys(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    (void)jb_sys(SYS_umask, 0);
    /* This stands if either is killed with the tree half made. */
    *failure = (jb_setup_failure){ "finish the jail's files", NULL, EPIPE };
    if (!choose_to_finish(it->shared) || finish(it) || it->own.failure.action)
        *failure = it->own.failure;
    return 0;
}

int jb_setup_help(jb_setup *setup, int process, int socket)
{
    static const jb_handle lent[] = { JB_HANDLE_STAGE, JB_HANDLE_ROOT, JB_HANDLE_OURS,
                                      JB_HANDLE_RULESET };
    helper it = { .shared = setup, .own.plan = setup->plan, .process = process, .socket = socket };
    for (size_t i = 0; i < JB_HANDLES; i++)
        it.own.handles[i] = -1;
    for (size_t i = 0; i < JB_COUNT(lent); i++)
        it.own.handles[lent[i]] = setup->handles[lent[i]];
    _Alignas(16) uint8_t stack[STACK_BYTES];
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int pid = clone(help, stack + sizeof stack, CLONE_VM | CLONE_FILES | CLONE_VFORK, &it);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    /* They are in our table, even if the helper was killed. */
    (void)jb_setup_hold(&it.own, JB_HANDLE_SETUP, -1);
    (void)jb_setup_hold(&it.own, JB_HANDLE_SETUP_2, -1);
    return pid;
}
