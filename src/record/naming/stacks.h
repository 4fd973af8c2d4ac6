/* Unwinds a sample, names each frame, and stores the stack in the report. Not thread-safe. */
#ifndef KYMOPROF_RECORD_NAMING_STACKS_H
#define KYMOPROF_RECORD_NAMING_STACKS_H

#include "record/naming/address_space.h"
#include "record/naming/module_cache.h"
#include "record/naming/namer.h"

#define KERNEL_NAME "[kernel]"

/* The state that all stack builders share, so that each file is opened and read only once. */
struct naming {
    struct module_cache modules;
    /* Two threads, so that kernel names never wait for a large program's debug information. */
    struct namer line_namer, kernel_namer;
    int builder_count;
};

struct built_stack {
    uint32_t id;
    enum unwind_outcome outcome;
    bool has_unreadable_file;
};

struct stack_builder;

/*
 * The first builder creates `recording->naming`. Freeing the last builder finishes the namers'
 * pending lookups. Create and free builders on the main thread.
 */
struct stack_builder *stack_builder_create(struct recording *recording);
/* `space` is NULL if the thread has no user stack, which leaves only the kernel's frames. */
struct built_stack stack_builder_build(struct stack_builder *builder, struct address_space *space,
                                       const struct perf_record *sample);
/* `address` is the address within the module's file. With no module, the location is unknown. */
uint32_t stack_builder_location(struct stack_builder *builder, struct module *module,
                                uint64_t address);
/* Builds the one-frame stack for a sample of one of our own threads. */
struct built_stack stack_builder_build_own(struct stack_builder *builder);
/* The frame that stands for all of our own code. */
uint32_t stack_builder_own_location(struct stack_builder *builder);
/* Returns the last time that reading a process's memory found new or changed callers. */
int64_t stack_builder_unsettled_ns(const struct stack_builder *builder);
/* Starts the threads of both namers. Call it once the run has lasted SHORTEST_NAMED_RUN_NS. */
void naming_begin(struct naming *naming);
void stack_builder_free(struct stack_builder *builder);

#endif
