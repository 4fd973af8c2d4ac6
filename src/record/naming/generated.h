/* Locations in one process's generated code. A name may be learnt long after its samples. */
#ifndef KYMOPROF_RECORD_NAMING_GENERATED_H
#define KYMOPROF_RECORD_NAMING_GENERATED_H

#include "base/map.h"
#include "report/write/writer.h"
#include "symbols/jit.h"

struct unnamed_code {
    uint64_t address;
    uint32_t location;
    int64_t samples; /* the number of samples whose innermost frame is here */
};

/* Set `pid` and `start_ns`, and zero the rest. */
struct generated_code {
    int pid;
    int64_t start_ns; /* 0 for a process that started before the recording */
    int inner_pid;
    /* After a fork: the ancestor whose perf map names the inherited code. */
    int ancestor_pid;
    int64_t ancestor_start_ns;
    uint32_t module, last_resort;
    struct jit_names names;
    int64_t refreshed_ns;
    ARRAY(struct unnamed_code) unnamed;
    struct map unnamed_by_address; /* an index into `unnamed`, plus 1 */
    int64_t unnamed_samples;
};

uint32_t generated_code_location(struct generated_code *code, struct writer *writer,
                                 uint64_t address, int64_t time_ns, bool is_innermost);
void generated_code_inherit(struct generated_code *child, const struct generated_code *parent);
/* Rereads the process's perf map, if any location still waits for a name. */
void generated_code_name_late(struct generated_code *code, struct writer *writer);
void generated_code_free(struct generated_code *code);

#endif
