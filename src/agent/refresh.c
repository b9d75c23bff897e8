#include "agent/refresh.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/random.h>
#include <sys/syscall.h>

#include "agent/witness.h"
#include "host/fd.h"

static jb_status refresh(const jb_guest_setting *setting, jb_error *err)
{
    struct {
        int bits, bytes;
        uint8_t seed[sizeof setting->seed];
    } entropy = { 8 * sizeof entropy.seed, sizeof entropy.seed, { 0 } };
    /* Bytes that the host knows do no harm, as long as they count for nothing. */
    if (jb_witness_is_wanted())
        entropy.bits = 0;
    memcpy(entropy.seed, setting->seed, sizeof entropy.seed);
    JB_AUTO(jb_fd_drop) int pool = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    if (pool < 0 || ioctl(pool, RNDADDENTROPY, &entropy) < 0 || ioctl(pool, RNDRESEEDCRNG) < 0)
        return jb_fail_errno(err, "cannot seed the kernel's random numbers");
    if (clock_settime(CLOCK_REALTIME, &setting->now) < 0)
        return jb_fail_errno(err, "cannot set the clock");
    return JB_OK;
}

jb_status jb_agent_refresh(const jb_guest_setting *setting, jb_error *err)
{
    struct __user_cap_header_struct head = { _LINUX_CAPABILITY_VERSION_3, 0 };
    struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
    if (syscall(SYS_capget, &head, held) < 0)
        return jb_fail_errno(err, "cannot read the agent's capabilities");
    struct __user_cap_data_struct raised[] = { held[0], held[1] };
    raised[0].effective |= 1U << CAP_SYS_ADMIN | 1U << CAP_SYS_TIME;
    if (syscall(SYS_capset, &head, raised) < 0)
        return jb_fail_errno(err, "cannot raise the agent's capabilities");
    jb_status status = refresh(setting, err);
    if (syscall(SYS_capset, &head, held) < 0)
        return jb_fail_errno(err, "cannot lower the agent's capabilities");
    return status;
}
