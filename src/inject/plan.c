#include "inject/plan.h"

#include <string.h>

enum { NUMBER_COUNT = 3, NUMBER_DIGITS = 8 };

void plan_write_numbers(const struct load_plan *plan, char text[PLAN_NUMBERS_BYTES + 1])
{
    const uint32_t numbers[NUMBER_COUNT] = {plan->flags, plan->filter_count, plan->refused_calls};

    for (size_t i = 0; i < NUMBER_COUNT; i++) {
        for (int shift = 4 * (NUMBER_DIGITS - 1); shift >= 0; shift -= 4)
            *text++ = "0123456789abcdef"[numbers[i] >> shift & 15];
        *text++ = ',';
    }
    *text = '\0';
}

bool plan_parse(struct load_plan *plan, const char *value)
{
    uint32_t numbers[NUMBER_COUNT] = {0};

    for (size_t i = 0; i < NUMBER_COUNT; i++, value++) {
        for (size_t place = 0; place < NUMBER_DIGITS; place++, value++) {
            bool is_letter = *value >= 'a' && *value <= 'f';

            if (!is_letter && (*value < '0' || *value > '9'))
                return false;
            numbers[i] = numbers[i] << 4 | (uint32_t)(is_letter ? *value - 'a' + 10 : *value - '0');
        }
        if (*value != ',')
            return false;
    }
    *plan =
        (struct load_plan){numbers[0], numbers[1], numbers[2], plan->area_path, value, plan->rules};
    return *value == '/';
}

bool plan_is_own_library(const char *path, size_t size)
{
    size_t start = size;

    while (start > 0 && path[start - 1] != '/')
        start--;
    return start > 0 && size - start > strlen(LIBRARY_PREFIX) &&
           memcmp(path + start, LIBRARY_PREFIX, strlen(LIBRARY_PREFIX)) == 0;
}

/* Calls nothing in libc, as a sanitizer's interceptors don't work while the sanitizer starts. */
const char *environment_entry_value(const char *entry, const char *name)
{
    for (; *name && *name == *entry; name++)
        entry++;
    return !*name && *entry == '=' ? entry + 1 : NULL;
}

const char *environment_value(char *const *environment, const char *name)
{
    const char *value = NULL;

    for (; environment && *environment && !value; environment++)
        value = environment_entry_value(*environment, name);
    return value;
}

bool environment_has_any(char *const *environment, const char *const *names)
{
    for (; *names; names++) {
        const char *value = environment_value(environment, *names);

        if (value && *value)
            return true;
    }
    return false;
}

bool environment_is_rank(char *const *environment)
{
    static const char *const names[] = {"PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "PMI_ID",
                                        NULL};

    return environment_has_any(environment, names);
}
