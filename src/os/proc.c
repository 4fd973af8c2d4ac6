/* The parts of os/proc.h that are the same on every system. */
#include "os/proc.h"

#include <string.h>

bool proc_stat_is_alive(const struct proc_stat *stat)
{
    return (stat->state != 'Z' && stat->state != 'X') || stat->thread_count > 1;
}

const char *proc_environment_value(struct buffer *environment, const char *name)
{
    const char *next = buffer_text(environment), *end = next + environment->size;
    size_t size = strlen(name);

    for (; next < end; next += strlen(next) + 1) {
        if (strncmp(next, name, size) == 0 && next[size] == '=')
            return next + size + 1;
    }
    return NULL;
}

bool proc_environment_has(struct buffer *environment, const char *assignment)
{
    const char *text = buffer_text(environment);

    for (size_t i = 0; i < environment->size; i += strlen(text + i) + 1) {
        if (strcmp(text + i, assignment) == 0)
            return true;
    }
    return false;
}
