#include "unwind/table.h"

#include "unwind/machine.h"

enum pointer_encoding {
    POINTER_NATIVE = 0x00,
    POINTER_ULEB = 0x01,
    POINTER_U16 = 0x02, /* U32 and U64 have the next two codes */
    POINTER_U64 = 0x04,
    POINTER_SIGNED = 0x08, /* a flag for any format above, except POINTER_NATIVE */
    POINTER_S32 = 0x0b,
    POINTER_FORMAT = 0x0f,
    POINTER_FROM_HERE = 0x10,
    POINTER_FROM_HEADER = 0x30,
    POINTER_RELATION = 0x70,
};

/* Reads a DW_EH_PE pointer. `base_address` is the address of the first byte of `in`. */
static uint64_t read_pointer(struct dwarf_bytes *in, uint8_t encoding, uint64_t base_address,
                             bool is_32_bit)
{
    uint64_t base =
        (encoding & POINTER_RELATION) == POINTER_FROM_HERE ? base_address + in->position : 0;
    unsigned format = encoding & POINTER_FORMAT & ~(unsigned)POINTER_SIGNED;
    bool is_signed = encoding & POINTER_SIGNED;

    if (format == POINTER_NATIVE && !is_signed)
        return base + dwarf_unsigned(in, is_32_bit ? 4 : 8);
    if (format == POINTER_ULEB)
        return base + dwarf_leb(in, is_signed);
    if (format >= POINTER_U16 && format <= POINTER_U64)
        return base + (is_signed ? dwarf_signed : dwarf_unsigned)(in, 2u << (format - POINTER_U16));
    in->failed = true;
    return 0;
}

uint64_t unwind_read_pointer(const struct unwind_table *table, struct dwarf_bytes *in,
                             uint8_t encoding)
{
    return read_pointer(in, encoding, table->frames_address, table->is_32_bit);
}

bool unwind_table_read_header(struct unwind_table *table, const uint8_t *header, size_t size,
                              uint64_t address)
{
    struct dwarf_bytes in = {.start = header, .end = size};
    uint64_t version = dwarf_unsigned(&in, 1);
    uint8_t frames_encoding = (uint8_t)dwarf_unsigned(&in, 1);
    uint8_t count_encoding = (uint8_t)dwarf_unsigned(&in, 1);
    uint8_t entry_encoding = (uint8_t)dwarf_unsigned(&in, 1);
    uint64_t frames_address = read_pointer(&in, frames_encoding, address, table->is_32_bit);
    uint64_t count = read_pointer(&in, count_encoding, address, table->is_32_bit);
    const void *entries = header + in.position;

    if (in.failed || version != 1 || entry_encoding != (POINTER_FROM_HEADER | POINTER_S32) ||
        count > (size - in.position) / sizeof *table->entries ||
        (uintptr_t)entries % _Alignof(struct unwind_entry) != 0)
        return false;
    table->frames_address = frames_address;
    table->entries = entries;
    table->entry_count = (size_t)count;
    table->entries_base = address;
    return true;
}

/* Returns the body of the length-prefixed record at `offset`. */
static struct dwarf_bytes open_record(const struct unwind_table *table, uint64_t offset)
{
    struct dwarf_bytes in = {.start = table->frames, .end = table->frames_size};

    dwarf_skip(&in, offset);

    uint64_t size = dwarf_unsigned(&in, 4);

    in.failed |= size == 0 || size > in.end - in.position;
    if (!in.failed)
        in.end = in.position + (size_t)size;
    return in;
}

static void read_augmentation(const struct unwind_table *table, struct dwarf_bytes *in,
                              struct dwarf_bytes letters, struct unwind_function *function)
{
    uint64_t size = dwarf_uleb(in);
    struct dwarf_bytes data = *in;

    dwarf_skip(in, size);
    for (uint64_t letter; (letter = dwarf_unsigned(&letters, 1));) {
        if (letter == 'R')
            function->address_encoding = (uint8_t)dwarf_unsigned(&data, 1);
        else if (letter == 'L')
            dwarf_skip(&data, 1);
        else if (letter == 'P')
            unwind_read_pointer(table, &data, (uint8_t)dwarf_unsigned(&data, 1));
        else if (letter == 'S')
            function->is_signal_frame = true;
    }
}

static bool read_common_part(const struct unwind_table *table, uint64_t offset,
                             struct unwind_function *function, bool *is_augmented)
{
    struct dwarf_bytes in = open_record(table, offset);
    uint64_t id = dwarf_unsigned(&in, 4), version = dwarf_unsigned(&in, 1);
    struct dwarf_bytes letters = in;

    while (dwarf_unsigned(&in, 1) != 0)
        continue;
    if (version == 4)
        dwarf_skip(&in, 2); /* address and segment sizes */
    function->code_alignment = dwarf_uleb(&in);
    function->data_alignment = dwarf_sleb(&in);
    function->return_register = unwind_register_number(
        version == 1 ? dwarf_unsigned(&in, 1) : dwarf_uleb(&in), table->is_32_bit);
    function->address_encoding = POINTER_NATIVE;
    function->is_signal_frame = false;

    uint64_t first_letter = dwarf_unsigned(&letters, 1);

    *is_augmented = first_letter == 'z';
    if (*is_augmented)
        read_augmentation(table, &in, letters, function);
    function->initial_instructions = in;
    return !in.failed && id == 0 && (*is_augmented || first_letter == 0);
}

static bool read_function(const struct unwind_table *table, uint64_t offset,
                          struct unwind_function *function)
{
    struct dwarf_bytes in = open_record(table, offset);
    uint64_t here = in.position, back = dwarf_unsigned(&in, 4);
    bool is_augmented;

    if (back == 0 || back > here || !read_common_part(table, here - back, function, &is_augmented))
        return false;
    function->start = unwind_read_pointer(table, &in, function->address_encoding);
    function->end = function->start +
                    unwind_read_pointer(table, &in, function->address_encoding & POINTER_FORMAT);
    if (is_augmented)
        dwarf_skip(&in, dwarf_uleb(&in));
    function->instructions = in;
    return !in.failed;
}

size_t unwind_table_list(const struct unwind_table *table, struct unwind_entry *entries,
                         size_t capacity)
{
    size_t count = 0;

    for (size_t offset = 0; offset < table->frames_size && offset <= INT32_MAX;) {
        struct dwarf_bytes record = open_record(table, offset);
        struct unwind_function function;

        if (read_function(table, offset, &function) && function.start < function.end) {
            if (count < capacity)
                entries[count] = (struct unwind_entry){
                    (int32_t)(function.start - table->frames_address), (int32_t)offset};
            count++;
        }
        /* Continue past a zero-length terminator, which linkers can leave in mid-section. */
        offset = record.failed ? offset + 4 : record.end;
    }
    return count;
}

bool unwind_table_find(const struct unwind_table *table, uint64_t address,
                       struct unwind_function *function)
{
    int64_t wanted = (int64_t)(address - table->entries_base);
    size_t low = 0, high = table->entry_count;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (table->entries[middle].start <= wanted)
            low = middle + 1;
        else
            high = middle;
    }

    uint64_t offset = low == 0 ? 0
                               : table->entries_base - table->frames_address +
                                     (uint64_t)(int64_t)table->entries[low - 1].description;

    if (low == 0 || !read_function(table, offset, function) || address < function->start) {
        function->start = 0;
        return false;
    }
    if (address < function->end)
        return true;
    function->start = function->end;
    return false;
}
