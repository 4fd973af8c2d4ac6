/* Turns the preloaded agent's call-tree nodes into the report's stacks. Not thread-safe. */
#ifndef KYMOPROF_COLLECTORS_COMMON_PRELOAD_TREE_H
#define KYMOPROF_COLLECTORS_COMMON_PRELOAD_TREE_H

#include "record/naming/generated.h"
#include "record/recording.h"
#include "wire/preload.h"

/* The caches of modules and locations, which all processes share. */
struct frame_names;

struct frame_names *frame_names_create(struct recording *recording);
/* Returns `stack` with `function` added innermost: a libc call if `is_wait`, else kernel code. */
uint32_t frame_names_add_leaf(struct frame_names *names, uint32_t stack, uint32_t function,
                              bool is_wait);
/* Names generated code, and frees unused modules. Call it at each flush. */
void frame_names_tidy(struct frame_names *names);
void frame_names_free(struct frame_names *names);
/* Returns the stack with one more frame, which stands for our own code. */
uint32_t frame_names_add_own_code(struct frame_names *names, uint32_t stack);

/* A node gets its name only when a row needs it, as many occur only outside the capture window. */
struct stack_node {
    uint64_t address; /* of native code; for a Python frame, its location id */
    uint32_t parent, slot;
    uint32_t stack; /* the stack's id, with our frames left out; 0 in a thread of ours */
    uint8_t owner;  /* an enum frame_owner */
    bool is_named;
};

struct ring_tree {
    ARRAY(struct stack_node) nodes; /* node 1 is first */
};

struct known_mapping {
    uint32_t serial;       /* the agent's number for this mapping; 0 in an empty slot */
    struct module *module; /* NULL for generated code */
    uint64_t bias;
};

struct named_site {
    int64_t key;
    uint32_t stack;
};

/* The call trees of one process. Allocate it zeroed, and set `process_key` and `generated`. */
struct stack_trees {
    int64_t process_key;
    struct generated_code generated;

    ARRAY(struct ring_tree) rings;
    ARRAY(struct known_mapping) mappings; /* indexed by the agent's mapping slot */
    ARRAY(struct named_site) sites;       /* site 1 is first */
    struct stack_trees *next_ended;       /* used only by the stack writer */
};

/* Takes a checked PRELOAD_MAPPING, PRELOAD_NODE, PRELOAD_PYTHON_NODE or PRELOAD_FORGET record. */
void stack_trees_define(struct stack_trees *trees, struct frame_names *names, uint32_t ring,
                        const struct preload_record *header, const uint8_t *rest);
uint32_t stack_trees_stack(struct stack_trees *trees, struct frame_names *names, uint32_t ring,
                           uint32_t node);
/* Like stack_trees_stack, but ends at the caller of C++'s operator new or of reallocarray. */
uint32_t stack_trees_allocating_stack(struct stack_trees *trees, struct frame_names *names,
                                      uint32_t ring, uint32_t node);
void stack_trees_free(struct stack_trees *trees, struct frame_names *names);

#endif
