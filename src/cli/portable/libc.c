/*
 * A static glibc loads modules of the host for these, which fit only the glibc of their own
 * release. The linker's --wrap sends the calls here instead.
 */
#include <errno.h>
#include <iconv.h>
#include <netdb.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum {
    BYTE_ORDER_MARK = 0xfeff,
    SWAPPED_MARK = 0xfffe,
    HIGH_SURROGATE = 0xd800,
    LOW_SURROGATE = 0xdc00,
    SURROGATE_MASK = 0xfc00,
};

struct utf16_reader {
    bool has_begun, is_big_endian;
};

/* Only from UTF-16 to UTF-8, which is all that importing asks for. */
iconv_t __wrap_iconv_open(const char *to, const char *from)
{
    void *reader = NULL;

    errno = EINVAL;
    if (strcmp(to, "UTF-8") == 0 && strcmp(from, "UTF-16") == 0)
        reader = calloc(1, sizeof(struct utf16_reader));
    return reader ? reader : (iconv_t)-1;
}

int __wrap_iconv_close(iconv_t reader)
{
    free(reader);
    return 0;
}

static uint32_t unit_at(const struct utf16_reader *reader, const char *at)
{
    return (uint8_t)at[reader->is_big_endian] | (uint32_t)(uint8_t)at[!reader->is_big_endian] << 8;
}

static bool put_utf8(uint32_t code, char **out, size_t *room)
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;

    if (*room < size)
        return false;
    for (size_t i = size - 1; i > 0; i--, code >>= 6)
        (*out)[i] = (char)(0x80 | (code & 0x3f));
    **out = (char)(leads[size] | code);
    *out += size;
    *room -= size;
    return true;
}

static size_t fail(int cause)
{
    errno = cause;
    return (size_t)-1;
}

size_t __wrap_iconv(iconv_t converter, char **in, size_t *left, char **out, size_t *room)
{
    struct utf16_reader *reader = converter;

    while (*left >= 2) {
        uint32_t code = unit_at(reader, *in);
        size_t size = (code & SURROGATE_MASK) == HIGH_SURROGATE ? 4 : 2;

        if (*left < size)
            break;
        if ((code & SURROGATE_MASK) == LOW_SURROGATE)
            return fail(EILSEQ);
        if (size == 4) {
            uint32_t low = unit_at(reader, *in + 2);

            if ((low & SURROGATE_MASK) != LOW_SURROGATE)
                return fail(EILSEQ);
            code = 0x10000 + ((code - HIGH_SURROGATE) << 10) + (low - LOW_SURROGATE);
        }
        if (!reader->has_begun && (code == BYTE_ORDER_MARK || code == SWAPPED_MARK))
            reader->is_big_endian = code == SWAPPED_MARK;
        else if (!put_utf8(code, out, room))
            return fail(E2BIG);
        reader->has_begun = true;
        *in += size;
        *left -= size;
    }
    return *left > 0 ? fail(EINVAL) : 0;
}

/* `view` asks only for our own name, and only in an ssh login, which sets this. */
struct passwd *__wrap_getpwuid(uid_t uid)
{
    static struct passwd user;

    user = (struct passwd){.pw_uid = uid, .pw_name = getenv("LOGNAME")};
    return user.pw_name ? &user : NULL;
}

/* The rest serve features of CivetWeb, SQLite and elfutils that kymoprof leaves off. */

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
