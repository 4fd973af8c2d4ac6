#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "fuzz.h"

/* The limit on CPU time. libFuzzer's own limit is wall-clock time, which a busy host can exceed. */
enum { MOST_SECONDS = 10 };

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void give_up(int number)
{
    (void)number;
    abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    signal(SIGPROF, give_up);
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = MOST_SECONDS}, NULL);
    fuzz_one(bytes, size);
    setitimer(ITIMER_PROF, &(struct itimerval){0}, NULL);
    return 0;
}

struct fuzz_file fuzz_file_of(const void *bytes, size_t size)
{
    struct fuzz_file file = {.fd = memfd_create("input", MFD_CLOEXEC)};

    if (file.fd < 0 || pwrite(file.fd, bytes, size, 0) != (ssize_t)size)
        abort();
    snprintf(file.path, sizeof file.path, "/proc/self/fd/%d", file.fd);
    return file;
}
