#include "flow/fleet/output.h"

#include <inttypes.h>

#include "flow/fleet/files.h"
#include "host/fd.h"
#include "host/file.h"

jb_stream_name jb_fleet_stream_name(uint64_t number, size_t stream)
{
    jb_stream_name name;
    snprintf(name.text, sizeof name.text, "%" PRIu64 ".%s", number, stream ? "stderr" : "stdout");
    return name;
}

bool jb_fleet_stream_attested(const jb_claims *claims, size_t stream, jb_id *out)
{
    const jb_io *io = &claims->attestation.io;
    jb_id nothing = jb_id_of(jb_str(""));
    if (stream == 0)
        *out = io->kind == JB_IO_NONE ? nothing : io->stdout_id;
    else
        *out = io->kind == JB_IO_APART ? io->stderr_id : nothing;
    return !jb_id_equal(*out, nothing);
}

jb_status jb_fleet_output_check(int folder_fd, uint64_t number, const jb_claims *claims,
                                jb_error *err)
{
    for (size_t i = 0; i < JB_FLEET_STREAMS; i++) {
        jb_stream_name name = jb_fleet_stream_name(number, i);
        JB_AUTO(jb_fd_drop) int fd = -1;
        jb_id attested;
        jb_id found;
        bool printed = jb_fleet_stream_attested(claims, i, &attested);
        jb_status status = jb_plain_open(folder_fd, name.text, &fd, err);
        if (status == JB_E_NOT_FOUND && !printed)
            continue;
        if (status != JB_OK)
            return err->status = status == JB_E_SYSTEM ? status : JB_E_DENIED;
        JB_TRY_IN(jb_fd_id(fd, &found, err), err, "%s", name.text);
        if (!jb_id_equal(found, attested))
            return jb_fail(err, JB_E_DENIED, "%s is not the output that was attested", name.text);
    }
    return JB_OK;
}
