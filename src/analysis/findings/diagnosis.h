/*
 * The state that the finders share. A finder looks for one kind of fault, and adds at most one
 * finding of each kind.
 */
#ifndef KYMOPROF_ANALYSIS_FINDINGS_DIAGNOSIS_H
#define KYMOPROF_ANALYSIS_FINDINGS_DIAGNOSIS_H

#include "analysis/cpu/excess_time.h"
#include "analysis/device/idle_attribution.h"
#include "base/text.h"

#define FINDING_STRAGGLER "straggler"
#define DEVICE_SPAN "the device's time"

struct finding_kind {
    const char *name, *title;
    const char *whole; /* what the saving is a percentage of */
    const char *advice;
    const char *tables; /* summaries that tell more, as `stats -r` takes them; or NULL */
};

/* A way for a device to lose time: the thresholds and the wording of its findings. */
struct loss_kind {
    /* A finding needs at least this share of the device's time, and this many gaps or transfers. */
    int least_percent, least_count;
    struct finding_kind usual;
    /*
     * Replace `usual` if one gap or transfer, or a few, cause most of the loss, and `name` is set.
     */
    struct finding_kind one, few;
    struct finding_kind in_exchange;
};

/* A cause that never becomes a finding has a NULL name in `usual`. */
extern const struct loss_kind loss_kinds[CAUSE_COUNT];

struct finding {
    const struct finding_kind *kind;
    int64_t saving_ns, whole_ns;   /* `saving_ns` is VALUE_NULL if no time is saved */
    int64_t start_ns, duration_ns; /* the time of the best example */
    size_t source;
    uint32_t process;
    int64_t device;
    struct buffer evidence;
    const char *whole; /* overrides kind->whole, unless NULL */
    int64_t shape;     /* the kernel that the finding is about, from shape_id; or 0 */
};

struct diagnosis {
    const struct summary_request *request;
    struct report *report;
    int64_t run_ns;
    int64_t most_work_ns, most_kernels;  /* the maxima over all devices, in the whole report */
    struct iterations iterations;        /* from iterations_load_series */
    struct idle_attribution attribution; /* has no devices if loading it would be too slow */
    ARRAY(struct finding) findings;
};

typedef void finder(struct diagnosis *diagnosis);

finder find_device_losses, find_warm_up, find_low_occupancy, find_throttling, find_straggler,
    find_slow_iterations, find_lock_contention, find_memory_growth;

/* Whether a saving is worth a reader's time. */
bool diagnosis_is_worthwhile(int64_t saving_ns, int64_t whole_ns);
/*
 * Adds a finding, and returns the buffer for its evidence. Fill the buffer before adding another
 * finding. Returns NULL if the saving is not worthwhile, or memory runs out.
 */
struct buffer *diagnosis_add(struct diagnosis *diagnosis, struct finding finding);
/* Whether the report was recorded with --kernel-metrics. */
bool diagnosis_has_counters(const struct diagnosis *diagnosis);
/* Whether the device does enough of the work, by time or by kernel count, to hold up the job. */
bool diagnosis_device_matters(const struct diagnosis *diagnosis, size_t place);
/* Whether diagnosis_device_matters holds, and the selection overlaps the device's working time. */
bool diagnosis_judges_device(const struct diagnosis *diagnosis, size_t place);

/* Returned by value, so that it can be an argument of printf. */
struct phrase {
    char text[96];
};

/* These return phrases such as "`solve`", "Device 0 of rank 3" and "Process 42". */
struct phrase name_phrase(struct report *report, uint32_t name);
struct phrase device_phrase(const struct report *report, const struct listed_device *device);
struct phrase process_phrase(const struct report *report, uint32_t process);
/* Adds a sentence on what the launching threads were doing. False if nothing stands out. */
bool evidence_add_host_activity(struct buffer *evidence, struct report *report,
                                const struct host_activity *where, int64_t whole_ns);
/* Adds `opening` and the parts with at least `least_ns` of extra time. False if there are none. */
bool evidence_add_excess(struct buffer *evidence, const struct excess_time *excess,
                         int64_t least_ns, const char *opening, bool with_times);

static inline double percent_of(int64_t part, int64_t whole)
{
    return whole > 0 ? 100.0 * (double)part / (double)whole : 0;
}

/* Runs every finder, and ranks the findings by their savings. Call findings_free afterwards. */
void findings_load(struct diagnosis *diagnosis, const struct summary_request *request);
void findings_free(struct diagnosis *diagnosis);
/* Writes the advice into `text`, followed by the summaries that tell more, and returns it. */
const char *finding_advice(const struct finding_kind *kind, struct buffer *text);

#endif
