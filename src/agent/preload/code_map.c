#include "agent/preload/code_map.h"

#include <dlfcn.h>

#include "agent/hooking/memory.h"
#include "agent/hooking/next.h"
#include "agent/preload/libraries.h"
#include "agent/sandbox.h"
#include "agent/slot.h"
#include "inject/elf_file.h"
#include "unwind/calls.h"

enum {
    LONGEST_LOCK_WAIT_NS = 100000000,
    LOCK_PAUSE_NS = 20000,
    /* After a failed search, pause searching for this many times as long as the search took. */
    SEARCH_REST_FACTOR = 50,
    /* Generated code has no known bounds, so up to this much memory around it counts as code. */
    GENERATED_REGION_BYTES = 1 << 20,
    /* Generated code expires after this time, as a library could replace it unnoticed. */
    GENERATED_CODE_LIFE_NS = 20000000,
};

struct code_map {
    _Atomic uint32_t count;
    _Atomic int64_t read_ns;
    atomic_bool has_go;
    struct code_mapping mappings[MAX_CODE_MAPPINGS];

    /* Held by the thread that adds a mapping. */
    atomic_flag is_locked;
    uint32_t last_serial, last_reused, next_listed;
    int64_t rest_until_ns;
};

_Atomic uint32_t code_map_generation;

static struct code_map *map;

NEXT(dlclose);

bool code_map_create(void)
{
    libraries_init();
    map = memory_reserve(sizeof *map);
    return map != NULL;
}

void code_map_reset_in_child(void)
{
    atomic_flag_clear(&map->is_locked);
}

const struct code_mapping *code_map_at(uint32_t slot)
{
    return &map->mappings[slot];
}

bool code_map_has_go(void)
{
    return map->has_go;
}

uint32_t code_map_find(uint64_t address)
{
    for (uint32_t slot = 0, count = map->count; slot < count; slot++) {
        if (code_mapping_holds(&map->mappings[slot], address))
            return slot;
    }
    return NO_MAPPING;
}

/* Hashes a file's start, which has the program headers and the build id. 0 if it is not ELF. */
static uint64_t fingerprint_of(uintptr_t header)
{
    enum { FINGERPRINT_WORDS = 128 };
    const uint64_t *words = (const uint64_t *)header;
    uint64_t sum = 0;

    if (!memory_is_readable(header) || memcmp(words, ELFMAG, SELFMAG) != 0)
        return 0;
    for (size_t i = 0; i < FINGERPRINT_WORDS; i++)
        sum += words[i] * (2 * i + 1);
    return sum | 1;
}

static void retire(struct code_mapping *mapping)
{
    if (atomic_exchange(&mapping->is_live, false))
        code_map_generation++;
}

static bool is_still_mapped(struct code_mapping *mapping)
{
    if (mapping->header && fingerprint_of(mapping->header) != mapping->fingerprint)
        retire(mapping);
    return mapping->is_live;
}

static const ElfW(Phdr) * segment_holding(const ElfW(Ehdr) * file, uint32_t type, uint64_t address)
{
    const ElfW(Phdr) *segments = library_segments(file);

    for (size_t i = 0; i < file->e_phnum; i++) {
        if (segments[i].p_type == type &&
            (address == UINT64_MAX || address - segments[i].p_vaddr < segments[i].p_filesz))
            return &segments[i];
    }
    return NULL;
}

static const uint8_t *bytes_at(const struct code_mapping *mapping, uint64_t address, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)(mapping->bias + (uintptr_t)address);

    return memory_holds(bytes, size) ? bytes : NULL;
}

static struct unwind_table table_of(const struct code_mapping *mapping, const ElfW(Ehdr) * file)
{
    const struct unwind_table none = {.is_32_bit = sizeof(void *) == 4};
    struct unwind_table table = none;
    const ElfW(Phdr) *index = segment_holding(file, PT_GNU_EH_FRAME, UINT64_MAX), *frames;
    const uint8_t *bytes = index ? bytes_at(mapping, index->p_vaddr, index->p_filesz) : NULL;

    if (!bytes || !unwind_table_read_header(&table, bytes, index->p_filesz, index->p_vaddr) ||
        !(frames = segment_holding(file, PT_LOAD, table.frames_address)))
        return none;
    table.frames_size = (size_t)(frames->p_vaddr + frames->p_filesz - table.frames_address);
    table.frames = bytes_at(mapping, table.frames_address, table.frames_size);
    return table.frames ? table : none;
}

/* Finds a mapping's code and unwind table. Threads may race here, but write the same values. */
static void prepare(struct code_mapping *mapping)
{
    const ElfW(Ehdr) *file = (const void *)mapping->header;
    size_t size = (size_t)mapping->wire.size;

    mapping->module.identity = mapping->wire.serial;
    mapping->module.entry_address = file->e_entry;
    mapping->module.code_address = mapping->wire.start - mapping->bias;
    mapping->module.code = bytes_at(mapping, mapping->module.code_address, size);
    mapping->module.code_size = mapping->module.code ? size : 0;
    mapping->module.table = table_of(mapping, file);
    mapping->is_prepared = true;
}

static uint32_t free_slot(void)
{
    if (map->count < MAX_CODE_MAPPINGS)
        return map->count;
    /* Slots are used in turn, so that a freed slot stays unused for as long as possible. */
    for (uint32_t tries = 0; tries < MAX_CODE_MAPPINGS; tries++) {
        map->last_reused = (map->last_reused + 1) % MAX_CODE_MAPPINGS;
        if (!map->mappings[map->last_reused].is_live)
            return map->last_reused;
    }
    return NO_MAPPING;
}

static void add_mapping(const struct code_mapping *found)
{
    uint32_t slot = free_slot();

    if (slot == NO_MAPPING)
        return;
    for (uint32_t other = 0; found->header && other < map->count; other++) {
        const struct wire_mapping *wire = &map->mappings[other].wire;

        if (map->mappings[other].header != found->header && wire->start < found->end &&
            found->header < wire->start + wire->size)
            retire(&map->mappings[other]);
    }
    map->has_go = map->has_go || found->module.is_go;
    map->mappings[slot] = *found;
    map->mappings[slot].wire.serial = ++map->last_serial;
    map->mappings[slot].is_listed = true;
    map->mappings[slot].is_live = true;
    map->count += slot == map->count;
}

static void read_notes(struct code_mapping *mapping, const ElfW(Phdr) * notes)
{
    struct file_span all = {(const char *)bytes_at(mapping, notes->p_vaddr, notes->p_filesz)};

    all.size = all.bytes ? notes->p_filesz : 0;

    struct file_span id = elf_find_note(all, "GNU", NT_GNU_BUILD_ID);

    mapping->module.is_go |= elf_find_note(all, "Go", GO_BUILD_ID_NOTE).size > 0;
    if (id.size > 0 && id.size <= sizeof mapping->wire.build_id) {
        memcpy(mapping->wire.build_id, id.bytes, id.size);
        mapping->wire.build_id_bytes = (uint8_t)id.size;
    }
}

static void add_library(const struct library *library)
{
    const ElfW(Ehdr) *file = library_header(library);
    const ElfW(Phdr) *segments = file ? library_segments(file) : NULL;
    struct code_mapping found = {.path = library->path,
                                 .header = (uintptr_t)file,
                                 .bias = library->bias,
                                 .dynamic = library->dynamic,
                                 .fingerprint = file ? fingerprint_of((uintptr_t)file) : 0};

    for (size_t i = 0; file && i < file->e_phnum; i++) {
        if (segments[i].p_type == PT_NOTE)
            read_notes(&found, &segments[i]);
        if (segments[i].p_type == PT_LOAD)
            found.end = found.bias + segments[i].p_vaddr + segments[i].p_memsz;
    }
    for (size_t i = 0; file && i < file->e_phnum; i++) {
        uintptr_t start = found.bias + segments[i].p_vaddr;

        if (segments[i].p_type != PT_LOAD || !(segments[i].p_flags & PF_X))
            continue;
        found.wire.start = page_of(start);
        found.wire.size = page_of(start + segments[i].p_filesz + PAGE_BYTES - 1) - page_of(start);
        found.wire.file_offset = page_of(segments[i].p_offset);
        add_mapping(&found);
    }
}

static bool is_of(const struct code_mapping *mapping, const struct library *library)
{
    return mapping->is_live && mapping->dynamic == library->dynamic &&
           mapping->bias == library->bias && mapping->path == library->path;
}

/*
 * Sets `is_listed` in the library's mappings, or adds the library. The search starts after the
 * previous match, as ld.so lists the libraries in the same order each time.
 */
static void take_library(const struct library *library)
{
    uint32_t count = map->count;

    for (uint32_t tries = 0; tries < count; tries++) {
        uint32_t slot = (map->next_listed + tries) % count;

        if (!is_of(&map->mappings[slot], library))
            continue;
        for (; slot < count && is_of(&map->mappings[slot], library); slot++)
            map->mappings[slot].is_listed = true;
        map->next_listed = slot;
        return;
    }
    add_library(library);
}

static void reread(void)
{
    for (uint32_t slot = 0; slot < map->count; slot++)
        map->mappings[slot].is_listed = !map->mappings[slot].header;
    map->next_listed = 0;

    bool is_whole = libraries_list(take_library);

    for (uint32_t slot = 0; is_whole && slot < map->count; slot++) {
        if (!map->mappings[slot].is_listed)
            retire(&map->mappings[slot]);
    }
}

static bool lies_in_call(uintptr_t last_byte)
{
    enum { BYTES_BEFORE = 8 };
    uintptr_t start = last_byte + 1 - BYTES_BEFORE;
    struct unwind_module around = {.table.is_32_bit = sizeof(void *) == 4,
                                   .code = (const uint8_t *)start,
                                   .code_address = start,
                                   .code_size = BYTES_BEFORE + 1};

    return memory_holds(around.code, around.code_size) &&
           unwind_call_before(&around, last_byte + 1).kind != CALL_NONE;
}

static void add_generated_code(uintptr_t address, bool is_running)
{
    uintptr_t lowest = address & ~(uintptr_t)(GENERATED_REGION_BYTES - 1);
    uintptr_t highest = lowest + GENERATED_REGION_BYTES - PAGE_BYTES;
    uintptr_t first = page_of(address), last = first;

    for (uint32_t slot = 0; slot < map->count; slot++) {
        const struct code_mapping *other = &map->mappings[slot];
        uintptr_t start = other->header ? other->header : (uintptr_t)other->wire.start;

        if (!other->is_live)
            continue;
        if (address >= start && address < other->end && !is_running)
            return;
        lowest = other->end <= address && other->end > lowest ? other->end : lowest;
        highest = start > address && start <= highest ? start - PAGE_BYTES : highest;
        if (address >= start && address < other->end)
            lowest = highest = first;
    }
    if (!is_running && !lies_in_call(address))
        return;
    while (first >= lowest + PAGE_BYTES && memory_is_readable(first - PAGE_BYTES))
        first -= PAGE_BYTES;
    while (last < highest && memory_is_readable(last + PAGE_BYTES))
        last += PAGE_BYTES;
    add_mapping(&(struct code_mapping){
        .wire = {first, last + PAGE_BYTES - first}, .path = "", .end = last + PAGE_BYTES});
}

static bool lock(bool may_wait)
{
    int64_t start_ns = agent_monotonic_ns();

    while (atomic_flag_test_and_set(&map->is_locked)) {
        if (!may_wait || agent_monotonic_ns() - start_ns > LONGEST_LOCK_WAIT_NS)
            return false;
        slot_pause(LOCK_PAUSE_NS);
    }
    return true;
}

/* The caller has blocked signals, so no handler can jump out and leave the lock held. */
static void search(uintptr_t address, bool is_running, bool may_wait)
{
    PROTECT_ERRNO;

    if (!lock(may_wait))
        return;

    int64_t start_ns = agent_monotonic_ns();

    map->read_ns = start_ns;
    reread();
    if (code_map_find(address) == NO_MAPPING)
        add_generated_code(address, is_running);
    if (code_map_find(address) == NO_MAPPING)
        map->rest_until_ns = start_ns + (agent_monotonic_ns() - start_ns) * SEARCH_REST_FACTOR;
    atomic_flag_clear(&map->is_locked);
}

bool code_map_discover(uint64_t address, bool is_running, bool may_wait)
{
    if (code_map_find(address) == NO_MAPPING && address <= UINTPTR_MAX &&
        (is_running || agent_monotonic_ns() >= map->rest_until_ns) &&
        memory_is_readable((uintptr_t)address))
        search((uintptr_t)address, is_running, may_wait);
    return code_map_find(address) != NO_MAPPING;
}

bool code_map_check(uint32_t slot, bool may_wait)
{
    struct code_mapping *mapping = &map->mappings[slot];

    if (!mapping->header && agent_monotonic_ns() - map->read_ns > GENERATED_CODE_LIFE_NS)
        search((uintptr_t)mapping->wire.start, false, may_wait);
    /* If a sandbox forbids probing memory, trust a prepared mapping until dlclose retires it. */
    if (!sandbox_allows(CALLS_FOR_MASKS))
        return mapping->is_live && (mapping->is_prepared || !mapping->header);
    if (!is_still_mapped(mapping))
        return false;
    if (mapping->header && !mapping->is_prepared)
        prepare(mapping);
    return true;
}

struct roll_call {
    uint32_t count;
    uint8_t present[MAX_CODE_MAPPINGS / 8];
};

/* Marks a library's mappings as present. ld.so unmaps nothing during dl_iterate_phdr. */
static int mark_present(struct dl_phdr_info *library, size_t size, void *context)
{
    struct roll_call *call = context;
    const ElfW(Phdr) *first = library->dlpi_phdr, *end = first + library->dlpi_phnum;

    (void)size;
    while (first != end && first->p_type != PT_LOAD)
        first++;
    for (uint32_t slot = 0; first != end && slot < call->count; slot++) {
        struct code_mapping *mapping = &map->mappings[slot];

        if (mapping->is_live && mapping->header == library->dlpi_addr + page_of(first->p_vaddr) &&
            is_still_mapped(mapping))
            call->present[slot / 8] |= (uint8_t)(1 << slot % 8);
    }
    return 0;
}

/*
 * Retires a closed library's mappings, so that a later library at the same address doesn't get its
 * unwind rules and names.
 */
EXPORTED int dlclose(void *handle)
{
    int result = REAL(dlclose)(handle);
    struct roll_call call = {map ? map->count : 0};

    if (call.count > 0)
        dl_iterate_phdr(mark_present, &call);
    for (uint32_t slot = 0; slot < call.count; slot++) {
        if (map->mappings[slot].header && !(call.present[slot / 8] >> slot % 8 & 1))
            retire(&map->mappings[slot]);
    }
    return result;
}
