#include "collectors/all.h"

#include "base/array.h"

#define EVERYWHERE(name) extern const struct collector name##_collector;

#ifdef _WIN32
static bool refuse(struct collector_run *run, struct coverage *refusal)
{
    (void)run;
    coverage_note(refusal, COVERAGE_UNAVAILABLE, "This collector " NEEDS_LINUX ".");
    return false;
}

static void examine_refused(struct examination *exam)
{
    refuse(NULL, &exam->result);
    examination_conclude(exam, exam->collector->name);
}

#define ON_LINUX(linux_name)                                                                       \
    static const struct collector linux_name##_collector = {                                       \
        .name = #linux_name, .open = refuse, .examine = examine_refused};
#else
#define ON_LINUX EVERYWHERE
#endif

#define COLLECTOR(name, role, where) where(name)
#include "collectors/list.h"
#undef COLLECTOR

static const struct collector *const descriptors[] = {
#define COLLECTOR(name, role, where) &name##_collector,
#include "collectors/list.h"
#undef COLLECTOR
};

static const unsigned roles[] = {
#define COLLECTOR(name, role, where) role,
#include "collectors/list.h"
#undef COLLECTOR
};

_Static_assert(COUNT_OF(descriptors) <= MAX_COLLECTORS, "each has a bit in the load plan");

const struct collector_list all_collectors = {descriptors, COUNT_OF(descriptors)};

const char *collector_name(int id)
{
    return id < all_collectors.count ? descriptors[id]->name : NULL;
}

unsigned collectors_with(enum collector_role role)
{
    unsigned set = 0;

    for (int id = 0; id < all_collectors.count; id++)
        set |= roles[id] & role ? COLLECTOR_BIT(id) : 0;
    return set;
}
