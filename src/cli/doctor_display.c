/* The checks of the browser, the display and its export. */
#include "cli/doctor_trial.h"
#include "host/fd.h"
#include "host/socket.h"

jb_finding jb_check_browser(jb_doctor *doctor)
{
    enum { COLD_START_MS = 60000 };
    jb_error err;
    jb_run run;
    jb_doctor_trial version = { "chromium --version", .wall_time_ms = COLD_START_MS,
                                .browser = true };
    if (jb_doctor_expect(doctor->arena, version, JB_NO_BREACH, &run, &err) != JB_OK)
        return (jb_finding){ JB_CHECK_ABSENT, "`chromium --version` fails in a jail",
                             .remedy = "apt install chromium" };
    return (jb_finding){ JB_CHECK_WORKS, .detail = "chromium gave its version in a jail" };
}

jb_finding jb_check_display(jb_doctor *doctor)
{
    jb_error err;
    jb_run run;
    jb_doctor_trial wanted = { .script = "test \"$DISPLAY\"", .display_side = 64 };
    if (jb_doctor_expect(doctor->arena, wanted, JB_NO_BREACH, &run, &err) != JB_OK)
        return jb_finding_of(doctor->arena, JB_CHECK_ABSENT, &err);
    return (jb_finding){ JB_CHECK_WORKS, "an X server started in a jail of its own", "Xvfb", NULL };
}

static jb_status find_free_port(uint16_t *out, jb_error *err)
{
    JB_AUTO(jb_fd_drop) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    jb_peer at = { jb_address_localhost(true), 0 };
    if (fd < 0 || !jb_socket_listen(fd, at) || !jb_socket_name(fd, &at))
        return jb_fail_errno(err, "cannot find a free port on the loopback");
    *out = at.port;
    return JB_OK;
}

jb_finding jb_check_vnc(jb_doctor *doctor)
{
    jb_error err;
    jb_run run;
    jb_doctor_trial wanted = { .script = ":", .display_side = 64 };
    if (find_free_port(&wanted.vnc_port, &err) != JB_OK ||
        jb_doctor_expect(doctor->arena, wanted, JB_NO_BREACH, &run, &err) != JB_OK)
        return jb_finding_of(doctor->arena, JB_CHECK_ABSENT, &err);
    return (jb_finding){ JB_CHECK_WORKS, "a VNC server started in a jail of its own", "TigerVNC",
                         NULL };
}
