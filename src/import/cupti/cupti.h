/* What Nsight Systems and nvprof share: both store CUPTI's activity records as tables. */
#ifndef KYMOPROF_IMPORT_CUPTI_CUPTI_H
#define KYMOPROF_IMPORT_CUPTI_CUPTI_H

#include "import/core/database.h"

#define ACTIVITY "CUPTI_ACTIVITY_KIND_"

struct activities {
    struct database *database;
    uint32_t process; /* the default for rows that give no process */
    int64_t pageable; /* the tool's code for pageable memory; pinned is one more */
    /* Maps (pid, CUDA device number) to the host's GPU number + 1. Pid VALUE_NULL matches any. */
    struct map gpus;
};

void cupti_read_kernels(const struct activities *activities, const char *table);
void cupti_read_copies(const struct activities *activities, const char *table);
void cupti_read_sets(const struct activities *activities, const char *table);

/* These unpack a globalPid or globalTid, in which Nsight Systems packs a pid and a tid. */
uint32_t nsys_process(struct importer *importer, int64_t global_id);
uint32_t nsys_thread(struct importer *importer, int64_t global_id);
void nsys_read_samples(struct database *database);
void nsys_read_switches(struct database *database);

/* Adds the name of the CUDA call with this callback id. An unknown id is shown as a number. */
void nvprof_add_call_name(struct buffer *out, bool is_driver, int64_t number);

/* The readings of nvprof's system profiling. */
enum environment {
    ENVIRONMENT_CLOCKS = 1,
    ENVIRONMENT_TEMPERATURE,
    ENVIRONMENT_POWER,
    ENVIRONMENT_FAN,
};

/*
 * `values` is {SM clock, memory clock} in MHz, {power, limit} in mW, {temperature} in Celsius or
 * {fan} in percent, depending on `kind`. A value may be VALUE_NULL.
 */
void nvprof_add_reading(struct importer *importer, uint32_t process, int64_t device,
                        int64_t time_ns, int64_t kind, const int64_t values[2]);

#endif
