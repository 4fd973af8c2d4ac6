/*
 * For these functions, a static glibc would load the host's modules, which work only with the
 * host's own glibc release. The linker's --wrap sends the calls here instead.
 */
#include <netdb.h>
#include <pwd.h>
#include <stdlib.h>

/* `view` asks only for our own user name, and only in an ssh login, where LOGNAME is set. */
struct passwd *__wrap_getpwuid(uid_t uid)
{
    static struct passwd user;

    user = (struct passwd){.pw_uid = uid, .pw_name = getenv("LOGNAME")};
    return user.pw_name ? &user : NULL;
}

/* Stubs: CivetWeb, SQLite and elfutils call these only for features that we don't use. */

struct passwd *__wrap_getpwnam(const char *name)
{
    return NULL;
}

int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
                       struct addrinfo **found)
{
    return EAI_FAIL;
}

void *__wrap_dlopen(const char *path, int flags)
{
    return NULL;
}
