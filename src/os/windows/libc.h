/*
 * The parts of glibc that shared code uses, and that Windows' C library lacks or does differently.
 * Every file of the Windows build includes this header first. The other headers in this folder
 * replace system headers.
 */
#ifndef KYMOPROF_OS_WINDOWS_LIBC_H
#define KYMOPROF_OS_WINDOWS_LIBC_H

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PIPE_BUF 4096
/* Linux's signal numbers, which we exchange with the remote recorder. */
enum { SIGHUP = 1, SIGQUIT = 3, SIGUSR1 = 10, SIGUSR2 = 12 };

#define getenv utf8_getenv
#define strerror plain_strerror
#define timegm _mkgmtime

char *utf8_getenv(const char *name);
const char *plain_strerror(int cause);

const char *strsignal(int number);
void *memmem(const void *bytes, size_t size, const void *wanted, size_t wanted_size);
void *memrchr(const void *bytes, int wanted, size_t size);
char *strsep(char **rest, const char *separators);
char *strcasestr(const char *text, const char *wanted);

/* We only ask for the Unicode locale, which Windows always has. */
typedef const char *locale_t;
#define newlocale(categories, name, base) (name)
unsigned towlower_l(unsigned letter, locale_t locale);

/* libiberty provides these three. */
char *stpcpy(char *to, const char *from);
char *strndup(const char *text, size_t size);
int strverscmp(const char *first, const char *second);

#endif
