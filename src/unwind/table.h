/*
 * A module's .eh_frame. Addresses are the file's own, before any load bias.
 *
 * Nothing in this layer allocates, locks or calls the system, so it is safe in a signal handler.
 * The bytes may be malformed.
 */
#ifndef KYMOPROF_UNWIND_TABLE_H
#define KYMOPROF_UNWIND_TABLE_H

#include "unwind/bytes.h"

/* An entry as in .eh_frame_hdr. Both fields are relative to `entries_base`. */
struct unwind_entry {
    int32_t start, description;
};

struct unwind_table {
    const uint8_t *frames;
    size_t frames_size;
    uint64_t frames_address;
    const struct unwind_entry *entries; /* sorted by start */
    size_t entry_count;
    uint64_t entries_base;
    bool is_32_bit; /* must be set before any function below is called */
};

/* Sets the entries and `frames_address` from an .eh_frame_hdr. The caller then sets `frames`. */
bool unwind_table_read_header(struct unwind_table *table, const uint8_t *header, size_t size,
                              uint64_t address);
/*
 * Lists the functions of a module that has no .eh_frame_hdr. Stores up to `capacity` entries,
 * unsorted and relative to `frames_address`, and returns how many there are in all.
 */
size_t unwind_table_list(const struct unwind_table *table, struct unwind_entry *entries,
                         size_t capacity);

/* A function's FDE, merged with its CIE. */
struct unwind_function {
    uint64_t start, end;
    uint64_t code_alignment, data_alignment, return_register;
    uint8_t address_encoding;
    bool is_signal_frame;
    struct dwarf_bytes initial_instructions, instructions;
};

/* Finds the function at `address`. If none, `function->start` is the previous function's end. */
bool unwind_table_find(const struct unwind_table *table, uint64_t address,
                       struct unwind_function *function);

/* Reads a pointer in one of the DW_EH_PE encodings, from the table's frames. */
uint64_t unwind_read_pointer(const struct unwind_table *table, struct dwarf_bytes *in,
                             uint8_t encoding);

#endif
