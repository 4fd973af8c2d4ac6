/* Lets one test program do several things, chosen by its first argument. */
#ifndef KYMOPROF_TESTS_MODES_H
#define KYMOPROF_TESTS_MODES_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct mode {
    const char *name;
    void (*run)(char **arguments);
};

#define REQUIRE(condition) ((condition) ? (void)0 : (perror(#condition), exit(99)))

static inline int run_mode(const struct mode *modes, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (; argv[1] && modes->name; modes++) {
        if (strcmp(argv[1], modes->name) == 0) {
            modes->run(argv + 2);
            return 0;
        }
    }
    fputs("unknown mode\n", stderr);
    return 2;
}

#endif
