/* The recorder's end of the NVML helper. It never waits for the helper without a limit. */
#ifndef KYMOPROF_COLLECTORS_POWER_NVML_H
#define KYMOPROF_COLLECTORS_POWER_NVML_H

#include "record/coverage.h"
#include "wire/sensor.h"

struct nvml_helper {
    int process, fd;  /* `fd` is -1 once the helper is gone */
    int64_t asked_ns; /* 0 while no answer is awaited */
};

enum nvml_news { NVML_SILENT, NVML_SPOKE, NVML_DIED };

/*
 * Starts the helper, whose first answer lists its devices. Returns false if there is no NVML, or
 * after noting a failure in `problems`.
 */
bool nvml_helper_start(struct nvml_helper *helper, struct coverage *problems);
void nvml_helper_ask(struct nvml_helper *helper);
/* The next message, if one comes by `deadline_ns`. Its texts end in a NUL. */
enum nvml_news nvml_helper_next(struct nvml_helper *helper, int64_t deadline_ns,
                                struct sensor_message *message);
void nvml_helper_end(struct nvml_helper *helper);

/* The rest is implemented once for each system. */
extern const char helper_file_name[];

/* Sets `process` and `fd`. Each read of `fd` gives one message. Sets errno on a failure. */
bool helper_spawn(struct nvml_helper *helper, const char *path);
void helper_prompt(const struct nvml_helper *helper);
void helper_kill(const struct nvml_helper *helper);

#endif
