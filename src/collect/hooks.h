/* The variables through which NVTX, the CUDA driver, OpenCL's loader and the system's find the
 * agent. */
#ifndef KYMOPROF_COLLECT_HOOKS_H
#define KYMOPROF_COLLECT_HOOKS_H

#include "base/buffer.h"
#include "collect/options.h"

#define AGENT_FILE_NAME "libkymoprof-agent.so"
#define SAMPLER_FILE_NAME "libkymoprof-sampler.so"
#define TRACER_FILE_NAME "libkymoprof-tracer.so"
#define MPI_AGENT_FILE_NAME "libkymoprof-mpi.so"

/* Each collector that needs the agent has a setting, which may be the shared `preload`, or an
 * obstacle. */
struct hooks {
    struct buffer settings[COLLECTOR_COUNT]; /* NAME=VALUE */
    struct buffer obstacles[COLLECTOR_COUNT];
    struct buffer preload, sanitizer, nvtx_32_bit;
};

/* True if any of the set of collectors gets a setting. */
bool hooks_prepare(struct hooks *hooks, unsigned collectors);
/* False if memory ran out. */
bool hooks_put_in_environment(struct hooks *hooks);
void hooks_free(struct hooks *hooks);
const char *hook_variable(enum collector_id id);

/* The path of a file in lib/kymoprof, or with NULL of that folder. False, with a message, if it is
 * not there. */
bool own_library_path(const char *name, struct buffer *path, struct error *err);

#endif
