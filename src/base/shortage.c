#include "base/shortage.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_bool has_occurred;

void *shortage_check(void *allocated)
{
    if (!allocated)
        has_occurred = true;
    return allocated;
}

void shortage_check_errno(void)
{
    if (errno == ENOMEM)
        has_occurred = true;
}

bool shortage_has_occurred(void)
{
    return has_occurred;
}
