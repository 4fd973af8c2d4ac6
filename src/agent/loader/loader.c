#include "agent/loader/loader.h"

#include <unistd.h>

#include "inject/program.h"

struct loader loader;
EXPORTED struct loader_exports kymoprof_loader;

/* Copies of our two variables, as the originals are wiped from the environment. */
static char area_path[PATH_MAX], plan_text[PLAN_NUMBERS_BYTES + PATH_MAX];

/* Uses no libc function, as a sanitizer may be calling getenv while it starts. */
static bool keep_variable(const char *name, volatile char *copy, size_t capacity)
{
    const char *value = NULL;

    /* Take the last match, as a script may have put an empty variable of this name before ours. */
    for (char **entry = environ; *entry; entry++) {
        if (environment_entry_value(*entry, name))
            value = environment_entry_value(*entry, name);
    }
    for (size_t i = 0; value && i < capacity; i++) {
        if (!(copy[i] = value[i]))
            return true;
    }
    return false;
}

bool loader_prepare(void)
{
    next_prepare();
    if (loader.has_looked || !environ)
        return loader.has_plan;
    loader.has_looked = true;
    next_bind_own_calls();
    loader.plan = (struct load_plan){.area_path = area_path, .rules = preload_rules};
    loader.has_plan = keep_variable(AREA_VARIABLE, area_path, sizeof area_path) &&
                      keep_variable(PLAN_VARIABLE, plan_text, sizeof plan_text) &&
                      plan_parse(&loader.plan, plan_text);
    if (loader.has_plan) {
        kymoprof_loader.area_path = area_path;
        seccomp_inherit();
    }
    return loader.has_plan;
}

static bool must_pass_variables_on(void)
{
    if (!(loader.plan.flags & PLAN_PASSED_ON) || !sandbox_allows(CALLS_FOR_EXEC))
        return false;

    unsigned traits = program_inspect(&loader.plan, "/proc/self/exe", NULL);

    return traits != PROGRAM_UNKNOWN && (traits & PROGRAM_EXECS_UNSEEN);
}

/* glibc passes constructors the program's arguments. This one runs before our others. */
static __attribute__((constructor(101))) void start(int count, char **words)
{
    PROTECT_ERRNO;

    if (loader_prepare() && !must_pass_variables_on())
        variables_hide(words + count + 1);
}

/* Without this option, AddressSanitizer ends a program in which it is not the first library. */
EXPORTED const char *__asan_default_options(void);

const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
