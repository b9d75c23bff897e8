#include "supervisor/image.h"

#include <fcntl.h>
#include <unistd.h>

#include "host/clock.h"
#include "host/file.h"

jb_status jb_image_hold(const jb_admitted *admitted, jb_image *out, jb_error *err)
{
    int fd = jb_open_exact(AT_FDCWD, admitted->image_source, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return jb_fail_errno(err, "%.300s changed after it was hashed", admitted->image);
    bool leased = fcntl(fd, F_SETLEASE, F_RDLCK) == 0;
    bool exposed = !leased && access(admitted->image_source, W_OK) == 0;
    *out = (jb_image){ fd, admitted->unit.image_id, admitted->image_info, leased, exposed };
    return JB_OK;
}

bool jb_image_intact(jb_image *image, bool last)
{
    if (image->leased && fcntl(image->fd, F_GETLEASE) != F_RDLCK) {
        fcntl(image->fd, F_SETLEASE, F_UNLCK);
        return false;
    }
    struct stat now;
    if (fstat(image->fd, &now) < 0 || now.st_ino != image->seen.st_ino)
        return false;
    bool touched = !jb_time_equal(now.st_ctim, image->seen.st_ctim);
    if (touched && image->exposed)
        return false;
    if (!touched && !(last && image->exposed))
        return true;
    /* With no writer in sight it may have been a chmod, a rename, a link or a removal. */
    image->seen = now;
    jb_id id;
    jb_error ignored;
    return lseek(image->fd, 0, SEEK_SET) == 0 && jb_fd_id(image->fd, &id, &ignored) == JB_OK &&
           jb_id_equal(id, image->id);
}
