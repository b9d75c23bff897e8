/* A module of the name service, to be mounted over glibc's "compat". It knows the host module.test,
 * and gives every user the home folder in $LOCALDOMAIN, one of the two variables that reach it; it
 * knows no user if that is unset, and fails if it is empty. */
#include <errno.h>
#include <netdb.h>
#include <nss.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-non-const-parameter): glibc's interface */
NSS_DECLARE_MODULE_FUNCTIONS(compat)

enum nss_status _nss_compat_gethostbyname2_r(const char *name, int family, struct hostent *host,
                                             char *buffer, size_t size, int *error, int *host_error)
{
    (void)buffer, (void)size, (void)error;
    static char loopback[] = { 127, 0, 0, 1 };
    static char *addresses[] = { loopback, NULL };
    if (family != AF_INET || strcmp(name, "module.test") != 0) {
        *host_error = HOST_NOT_FOUND;
        return NSS_STATUS_NOTFOUND;
    }
    *host = (struct hostent){ "module.test", addresses + 1, AF_INET, sizeof loopback, addresses };
    return NSS_STATUS_SUCCESS;
}

enum nss_status _nss_compat_getpwuid_r(uid_t uid, struct passwd *user, char *buffer, size_t size,
                                       int *error)
{
    (void)buffer, (void)size;
    char *home = getenv("LOCALDOMAIN");
    if (!home)
        return NSS_STATUS_NOTFOUND;
    if (!*home) {
        *error = EIO;
        return NSS_STATUS_UNAVAIL;
    }
    *user = (struct passwd){ "someone", "x", uid, uid, "", home, "/bin/sh" };
    return NSS_STATUS_SUCCESS;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-non-const-parameter) */
