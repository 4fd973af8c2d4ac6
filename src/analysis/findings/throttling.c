/* A device that was slowed for its heat or its power while it worked. */
#include "analysis/findings/inquiry.h"
#include "os/sorter.h"

/* NVML's reasons. By its manual, the hardware's own cut the clock by half or more. */
static const struct {
    unsigned bits;
    const char *words;
} reasons[] = {{0x04, "its power cap"},
               {0x60, "heat"},
               {0x80, "a power brake"},
               {0x08, "a hardware slowdown"}};

enum { SLOWING_BITS = 0xec, HALVING_BITS = 0xc8 };

static const struct finding_kind kind = {
    "throttling",
    "The device is throttled",
    DEVICE_SPAN,
    "`nvidia-smi -q -d POWER,TEMPERATURE` shows its limits. Have its cooling and supply checked, or its power limit raised; or use another node.",
};

struct reading {
    int64_t time_ns, zero;
    double value;
    uint32_t place, is_clock;
};

struct governor {
    double top_mhz, mhz, lowest_mhz;
    unsigned bits, seen_bits;
    int64_t now_ns, throttled_ns, since_ns, longest_ns, longest_start_ns;
    double lost_ns;
};

static void advance(struct governor *governor, const struct usage *usage, int64_t until_ns)
{
    int64_t from_ns = MAX(governor->now_ns, usage->first_ns),
            to_ns = MIN(until_ns, usage->until_ns[LAYER_COUNT - 1]);
    bool has_dropped = governor->mhz > 0 && governor->mhz < governor->top_mhz;

    governor->now_ns = until_ns;
    if (!governor->bits || to_ns <= from_ns)
        return;
    governor->throttled_ns += to_ns - from_ns;
    governor->lost_ns +=
        (double)(to_ns - from_ns) * (has_dropped ? 1 - governor->mhz / governor->top_mhz
                                     : governor->bits & HALVING_BITS ? 0.5
                                                                     : 0);
    governor->seen_bits |= governor->bits;
    if (has_dropped && (governor->lowest_mhz == 0 || governor->mhz < governor->lowest_mhz))
        governor->lowest_mhz = governor->mhz;
    from_ns = MAX(governor->since_ns, usage->first_ns);
    if (to_ns - from_ns > governor->longest_ns) {
        governor->longest_ns = to_ns - from_ns;
        governor->longest_start_ns = from_ns;
    }
}

static void take(struct governor *governor, const struct usage *usage,
                 const struct reading *reading)
{
    advance(governor, usage, reading->time_ns);
    if (reading->is_clock) {
        governor->mhz = reading->value;
        return;
    }
    governor->since_ns = governor->bits ? governor->since_ns : reading->time_ns;
    governor->bits = (unsigned)reading->value & SLOWING_BITS;
}

/* A value is stored when it changes, so those before the filter's span count too. */
static bool add_readings(struct inquiry *inquiry, struct sorter *sorter, struct governor *governors,
                         struct error *err)
{
    const struct filter everything = FILTER_ALL;
    uint32_t clock = report_name(inquiry->report, "sm_clock"),
             bits = report_name(inquiry->report, "throttle_reasons");
    struct events rows;

    events_begin(&rows, inquiry->report, &everything, TABLE_COUNTERS,
                 COLUMN_BIT(COUNTER_DEVICE) | COLUMN_BIT(COUNTER_TIME) | COLUMN_BIT(COUNTER_NAME) |
                     COLUMN_BIT(COUNTER_VALUE));
    while (events_next(&rows)) {
        int64_t name = events_value(&rows, COUNTER_NAME),
                time_ns = events_value(&rows, COUNTER_TIME);
        double value = value_to_real(events_value(&rows, COUNTER_VALUE));
        size_t place = name == clock || name == bits
                           ? device_place(&inquiry->blames.usages.devices, rows.scan.source,
                                          events_value(&rows, COUNTER_DEVICE))
                           : NO_PLACE;

        if (place == NO_PLACE || !inquiry_device_matters(inquiry, place) ||
            !(value >= 0 && value < INT32_MAX) || !span_is_timed(time_ns, 0))
            continue;
        if (name == clock)
            governors[place].top_mhz = MAX(governors[place].top_mhz, value);
        sorter_add(sorter, &(struct reading){time_ns, 0, value, (uint32_t)place, name == clock});
    }
    return events_end(&rows, err);
}

/* Only kernels run slower. */
static int64_t saving_of(const struct governor *governor, const struct usage *usage)
{
    return (int64_t)(governor->lost_ns *
                     percent_of(usage_exposed_ns(usage, LAYER_COMPUTE), usage_span_ns(usage)) /
                     100);
}

static void tell(struct inquiry *inquiry, const struct governor *governor, size_t place)
{
    const struct listed_device *device = &inquiry->blames.usages.devices.all.items[place];
    const struct usage *usage = &inquiry->blames.usages.all[place];
    struct finding finding = {&kind,
                              saving_of(governor, usage),
                              usage_span_ns(usage),
                              governor->longest_start_ns,
                              governor->longest_ns,
                              device->source,
                              .device = device->number};
    struct buffer *evidence = inquiry_add(inquiry, finding);

    if (!evidence)
        return;
    evidence_add_device(evidence, inquiry->report, device);
    buffer_printf(evidence, " was slowed for %s of its %s",
                  text_duration(governor->throttled_ns).text,
                  text_duration(usage_span_ns(usage)).text);
    for (size_t i = 0, told = 0; i < COUNT_OF(reasons); i++) {
        if (governor->seen_bits & reasons[i].bits)
            buffer_printf(evidence, "%s %s", told++ ? " and" : ", by", reasons[i].words);
    }
    buffer_add_text(evidence, ".");
    if (governor->lowest_mhz > 0)
        buffer_printf(evidence, " Its clock fell from %.0f MHz to as little as %.0f MHz.",
                      governor->top_mhz, governor->lowest_mhz);
}

bool find_throttling(struct inquiry *inquiry, struct error *err)
{
    const struct usage *usages = inquiry->blames.usages.all;
    size_t count = inquiry->blames.usages.devices.all.count, worst = 0;

    if (inquiry->most_busy_ns == 0)
        return true;

    struct sorter *sorter = sorter_create(sizeof(struct reading), SORTER_MEMORY_BYTES);
    struct governor *governors = calloc(count, sizeof *governors);
    bool ok = ((sorter && governors) || error_no_memory(err)) &&
              add_readings(inquiry, sorter, governors, err);

    for (const struct reading *reading; ok && (reading = sorter_next(sorter));)
        take(&governors[reading->place], &usages[reading->place], reading);
    for (size_t place = 0; ok && place < count; place++) {
        advance(&governors[place], &usages[place], INT64_MAX);
        worst = saving_of(&governors[place], &usages[place]) >
                        saving_of(&governors[worst], &usages[worst])
                    ? place
                    : worst;
    }
    if (ok)
        tell(inquiry, &governors[worst], worst);
    free(governors);
    return sorter_finish(sorter, err) && ok;
}
