/*
 * Walks a stack, or a copy of one.
 *
 * libunwind and libdw allocate, lock, and interpret a function's rules again for every frame. This
 * unwinder does none of that, and a rule that it has seen costs one cache lookup.
 */
#ifndef KYMOPROF_UNWIND_WALK_H
#define KYMOPROF_UNWIND_WALK_H

#include "unwind/rule.h"

/* A file's code and rules. Addresses are the file's own, without the load bias. */
struct unwind_module {
    uint32_t identity; /* never 0, and never reused while a rule cache exists */
    struct unwind_table table;
    uint64_t entry_address;
    /* The executable bytes, for recognising return addresses where rules are missing. */
    const uint8_t *code;
    uint64_t code_address;
    size_t code_size;
    bool is_go; /* its code keeps frame pointers, which may lead from one stack to another */
};

struct unwind_place {
    const struct unwind_module *module; /* NULL for generated code */
    uint64_t file_address;
};

/* A zeroed entry is empty. */
struct unwind_cache_entry {
    uint64_t file_address;
    uint32_t identity;
    struct unwind_rule rule;
};

struct unwinder {
    /* Finds the module at `address`. Returns false if no code is mapped there. */
    bool (*locate)(void *context, uint64_t address, struct unwind_place *place);
    void *context;
    struct unwind_cache_entry *cache;
    size_t cache_size; /* a power of two */
    /* The fields below may be NULL. `discover` looks for newly mapped code after `locate` fails. */
    bool (*discover)(void *context, uint64_t address);
    /* Finds the stack that a signal interrupted. */
    struct unwind_stack (*find_stack)(void *context, uint64_t stack_pointer);
    /* Tried first for generated code. Replaces `registers` with the caller's. */
    bool (*leave_generated_code)(const struct unwinder *unwinder, const struct unwind_stack *stack,
                                 struct unwind_registers *registers);
    uint64_t *stack_pointers; /* receives a stack pointer for each address */
};

enum unwind_outcome {
    UNWIND_ROOTED,
    UNWIND_TOO_DEEP, /* the walk ran out of copied stack, or of room in `addresses` */
    UNWIND_NO_RULE,  /* a rule was missing, so the walk stopped or may have skipped frames */
    UNWIND_TORN,     /* an interpreter was changing its frames; unwind_walk never returns it */
};

/* Calls `locate`, then `discover` if that fails. Use it only if `address` is known to be code. */
bool unwind_locate(const struct unwinder *unwinder, uint64_t address, struct unwind_place *place);
/* Returns the rule for a place, or NULL. The result is valid until the cache is next used. */
const struct unwind_rule *unwind_cached_rule(const struct unwinder *unwinder,
                                             const struct unwind_place *place);
/*
 * Stores an address for each frame, innermost first. A caller's address lies inside its call
 * instruction. `count` holds the capacity on entry, and the number of frames on return.
 */
enum unwind_outcome unwind_walk(const struct unwinder *unwinder, struct unwind_registers registers,
                                const struct unwind_stack *stack, uint64_t *addresses,
                                size_t *count);

#endif
