/* Locations in one process's generated code. A name may be learnt long after its samples. */
#ifndef KYMOPROF_COLLECT_CPU_GENERATED_H
#define KYMOPROF_COLLECT_CPU_GENERATED_H

#include "base/map.h"
#include "report/writer.h"
#include "symbols/jit.h"

struct unnamed_code {
    uint64_t address;
    uint32_t location;
};

/* Set `pid` and `start_ns`, and zero the rest. */
struct generated_code {
    int pid;
    int64_t start_ns; /* 0 for a process that was running before us */
    int inner_pid;
    uint32_t module, last_resort;
    struct jit_names names;
    int64_t refreshed_ns;
    ARRAY(struct unnamed_code) unnamed;
    struct map unnamed_by_address;
};

uint32_t generated_code_location(struct generated_code *code, struct writer *writer,
                                 uint64_t address, int64_t time_ns);
/* Rereads the process's perf map, if any location still waits for a name. */
void generated_code_name_late(struct generated_code *code, struct writer *writer);
void generated_code_free(struct generated_code *code);

#endif
