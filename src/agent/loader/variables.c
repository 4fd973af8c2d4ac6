/*
 * Removes our variables from the environment, and hooks getenv for the variables through which a
 * vendor's library finds a tool. Those variables are never set, so the program's children don't
 * inherit them.
 */
#include <stdlib.h>
#include <unistd.h>

#include "agent/loader/loader.h"
#include "agent/symbol_table.h"

enum { IS_32_BIT = sizeof(void *) == 4 };

EXPORTED char *__secure_getenv(const char *name); /* its name before glibc 2.17 */

NEXT_EVERYWHERE(getenv);
NEXT_EVERYWHERE(secure_getenv);

/*
 * Returns true if we added this whole LD_PRELOAD entry, which the caller then removes. If we only
 * put our libraries in front of the program's, cuts them out and returns false.
 */
static bool take_out_of_preload(char *entry, char *list)
{
    char *rest = list;
    size_t size;

    while (plan_is_own_library(rest, size = strcspn(rest, ":")) && rest[size])
        rest += size + 1;
    if (plan_is_own_library(rest, size))
        return true;
    if (rest == list)
        return false;
    if (environment_value(environ, "LD_PRELOAD") != entry + strlen("LD_PRELOAD="))
        return true;
    size = strlen(rest) + 1;
    memmove(list, rest, size);
    memset(list + size, 0, (size_t)(rest - list));
    return false;
}

static bool is_ours(char *entry)
{
    const char *list = environment_entry_value(entry, "LD_PRELOAD");
    const char *options = environment_entry_value(entry, SANITIZER_VARIABLE);

    if (list)
        return take_out_of_preload(entry, entry + (list - entry));
    return environment_entry_value(entry, AREA_VARIABLE) ||
           environment_entry_value(entry, PLAN_VARIABLE) ||
           (options && strncmp(options, SANITIZER_OPTION, strlen(SANITIZER_OPTION)) == 0);
}

/*
 * Some programs look for the auxiliary vector just after the environment that the kernel made. So
 * the end of that array stays in place, and its start moves up. A program that looks just after its
 * arguments finds empty entries there.
 */
static void remove_entry(char **place, bool keeps_end)
{
    char *entry = *place;

    if (keeps_end) {
        memmove(environ + 1, environ, (size_t)(place - environ) * sizeof *place);
        *environ++ = entry + strlen(entry);
    }
    while (!keeps_end && (place[0] = place[1]))
        place++;
    /* Wipe the entry from /proc/self/environ. Not ASAN_OPTIONS: ASan stops at an empty entry. */
    if (!environment_entry_value(entry, SANITIZER_VARIABLE))
        memset(entry, 0, strlen(entry));
}

void variables_hide(char **initial)
{
    bool keeps_end = environ == initial;

    for (char **place = environ; place && *place;) {
        bool is_removed = is_ours(*place);

        if (is_removed)
            remove_entry(place, keeps_end);
        place += keeps_end || !is_removed;
    }
    proc_self_shorten_environ();
}

static bool append(char *text, size_t *used, size_t capacity, const char *more)
{
    size_t size = strlen(more);

    if (*used + size >= capacity)
        return false;
    /* Write no NUL here, so that a thread reading the same answer never sees it cut short. */
    while (*more)
        text[(*used)++] = *more++;
    return true;
}

/*
 * Returns getenv's answer for a vendor's variable: the program's value `given`, if any, and then
 * our agent. If the vendor takes only one tool, the program's value wins.
 */
static char *answer_vendor(size_t id, char *given)
{
    char *answer = tool_answers[id];
    bool has_other = given && *given;
    size_t used = 0, capacity = sizeof tool_answers[id];

    if (!loader_prepare() || !(loader.plan.flags & PLAN_COLLECTOR(id)) ||
        (has_other && (tool_variables[id]->sole_reader || strstr(given, "/" AGENT_FILE_NAME))) ||
        (has_other &&
         !(append(answer, &used, capacity, given) && append(answer, &used, capacity, ":"))) ||
        !append(answer, &used, capacity, loader.plan.folder) ||
        !append(answer, &used, capacity,
                IS_32_BIT ? "/i686/" AGENT_FILE_NAME : "/" AGENT_FILE_NAME))
        return given;
    answer[used] = '\0';
    return answer;
}

static char *look_up(__typeof__(getenv) *next, const char *name)
{
    char *given = (next ? next : next_getenv)(name);

    for (size_t id = 0; id < MAX_COLLECTORS; id++) {
        const struct tool_variable *variable = tool_variables[id];
        const char *known = !variable   ? NULL
                            : IS_32_BIT ? variable->name_in_32_bit
                                        : variable->name;

        if (known && symbol_names_match(name, known))
            return answer_vendor(id, given);
    }
    return given;
}

EXPORTED char *getenv(const char *name)
{
    return look_up(REAL(getenv), name);
}

EXPORTED char *secure_getenv(const char *name)
{
    return look_up(REAL(secure_getenv), name);
}

char *__secure_getenv(const char *name)
{
    return look_up(REAL(secure_getenv), name);
}
