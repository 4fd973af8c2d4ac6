/* The process's code mappings: its libraries and its generated code. Readers take no lock. */
#ifndef KYMOPROF_AGENT_PRELOAD_CODE_MAP_H
#define KYMOPROF_AGENT_PRELOAD_CODE_MAP_H

#include "agent/agent.h"
#include "unwind/walk.h"
#include "wire/preload.h"

enum { MAX_PATH_BYTES = 1024 };

struct code_mapping {
    atomic_bool is_live; /* set with release order, after the other fields are written */
    bool is_listed;
    struct wire_mapping wire;
    const char *path; /* empty for generated code */
    uintptr_t header; /* where its file's ELF header is; 0 for generated code */
    uintptr_t end;    /* the end of the file's last segment */
    uintptr_t bias, dynamic;
    uint64_t fingerprint; /* a hash of the ELF header, to detect a replaced file */
    /* `module` is filled in when a stack first passes through the mapping. */
    atomic_bool is_prepared;
    struct unwind_module module;
};

/* Incremented when code is unmapped, which invalidates every cache keyed by address. */
extern HIDDEN _Atomic uint32_t code_map_generation;

bool code_map_create(void);
void code_map_reset_in_child(void);
/* Returns the slot of the mapping that holds `address`, or NO_MAPPING. */
uint32_t code_map_find(uint64_t address);
const struct code_mapping *code_map_at(uint32_t slot);
bool code_map_has_go(void);
/* Whether the slot's code is still mapped. Call this before reading the slot's unwind tables. */
bool code_map_check(uint32_t slot, bool may_wait);
/*
 * Looks for newly mapped code at `address`, and returns true if there is some. With `is_running`
 * the address is a program counter. Otherwise it is only a presumed call site.
 */
bool code_map_discover(uint64_t address, bool is_running, bool may_wait);

static inline bool code_mapping_holds(const struct code_mapping *mapping, uint64_t address)
{
    return atomic_load_explicit(&mapping->is_live, memory_order_acquire) &&
           address - mapping->wire.start < mapping->wire.size;
}

#endif
