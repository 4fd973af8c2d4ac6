#include "agent/preload/code_map.h"

#include <dlfcn.h>
#include <link.h>
#include <sched.h>
#include <signal.h>

#include "agent/preload/maps_file.h"
#include "agent/preload/memory.h"
#include "agent/preload/next.h"
#include "agent/preload/signals.h"

enum {
    LONGEST_LOCK_WAIT_NS = 100000000,
    /* After a search that found nothing, none is made for this many times as long. */
    SEARCH_REST_FACTOR = 50,
    FRESH_LISTING_NS = 5000000,
    /* Generated code can be unmapped without our hearing of it. */
    GENERATED_CODE_LIFE_NS = 1000000000,
};

struct code_map {
    _Atomic uint32_t count;
    _Atomic int64_t read_ns;
    struct code_mapping mappings[MAX_CODE_MAPPINGS];
    char paths[MAX_CODE_MAPPINGS][MAX_PATH_BYTES];

    /* For the thread that rereads /proc. */
    atomic_flag is_locked;
    uint32_t last_serial, last_reused;
    int64_t rest_until_ns;
    struct wire_mapping file_start; /* the last mapping that began a file */
};

_Atomic uint32_t code_map_generation;

static struct code_map *map;

NEXT(dlclose);

bool code_map_create(void)
{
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

const char *code_map_path(uint32_t slot)
{
    return map->paths[slot];
}

uint32_t code_map_find(uint64_t address)
{
    for (uint32_t slot = 0, count = map->count; slot < count; slot++) {
        if (code_mapping_holds(&map->mappings[slot], address))
            return slot;
    }
    return NO_MAPPING;
}

/* Covers the first page, which has the segments' places and the build id. 0 if it is no ELF. */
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
    if (mapping->is_prepared && fingerprint_of(mapping->header) != mapping->fingerprint)
        retire(mapping);
    return mapping->is_live;
}

static const ElfW(Phdr) * segment_holding(const ElfW(Ehdr) * file, uint32_t type, uint64_t address)
{
    const ElfW(Phdr) *segments = (const void *)((const char *)file + file->e_phoff);

    for (size_t i = 0; i < file->e_phnum; i++) {
        if (segments[i].p_type == type &&
            (address == UINT64_MAX || address - segments[i].p_vaddr < segments[i].p_filesz))
            return &segments[i];
    }
    return NULL;
}

/* A program can also map an ELF file as plain data, and then its segments are not in place. */
static const uint8_t *bytes_at(const struct code_mapping *mapping, uint64_t address, size_t size)
{
    uintptr_t first = mapping->bias + (uintptr_t)address;

    return size > 0 && memory_is_readable(first) && memory_is_readable(first + size - 1)
               ? (const uint8_t *)first
               : NULL;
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

/* Two threads may do this at once, and write the same values. */
static void prepare(struct code_mapping *mapping)
{
    const ElfW(Ehdr) *file = (const void *)mapping->header;

    if (!(mapping->fingerprint = fingerprint_of((uintptr_t)file))) {
        mapping->header = 0;
        return;
    }

    const ElfW(Phdr) *first = file->e_phoff + file->e_phnum * sizeof *first <= PAGE_BYTES
                                  ? segment_holding(file, PT_LOAD, UINT64_MAX)
                                  : NULL;
    size_t size = (size_t)mapping->wire.size;

    mapping->bias = mapping->header - (first ? page_of(first->p_vaddr) : 0);
    mapping->module.identity = mapping->wire.serial;
    mapping->module.entry_address = file->e_entry;
    mapping->module.code_address = mapping->wire.start - mapping->bias;
    mapping->module.code = bytes_at(mapping, mapping->module.code_address, size);
    mapping->module.code_size = mapping->module.code ? size : 0;
    if (first)
        mapping->module.table = table_of(mapping, file);
    mapping->is_prepared = true;
}

static uint32_t free_slot(void)
{
    if (map->count < MAX_CODE_MAPPINGS)
        return map->count;
    /* In turn, so that a slot rests for as long as it can. */
    for (uint32_t tries = 0; tries < MAX_CODE_MAPPINGS; tries++) {
        map->last_reused = (map->last_reused + 1) % MAX_CODE_MAPPINGS;
        if (!map->mappings[map->last_reused].is_live)
            return map->last_reused;
    }
    return NO_MAPPING;
}

static void add_mapping(const struct maps_line *line)
{
    uint32_t slot = free_slot();

    if (slot == NO_MAPPING)
        return;

    struct code_mapping *mapping = &map->mappings[slot];
    bool has_file = line->path[0] && line->wire.inode == map->file_start.inode;
    size_t path_size = strnlen(line->path, MAX_PATH_BYTES - 1);

    *mapping = (struct code_mapping){.is_listed = true, .wire = line->wire};
    mapping->wire.serial = ++map->last_serial;
    /* Only code that is on our stack is safe to look at: another thread may unload the rest. */
    mapping->header = has_file ? (uintptr_t)map->file_start.start : 0;
    memory_copy_unseen(map->paths[slot], line->path, path_size);
    map->paths[slot][path_size] = '\0';
    mapping->is_live = true;
    map->count += slot == map->count;
}

static bool is_same(const struct wire_mapping *a, const struct wire_mapping *b)
{
    return a->start == b->start && a->size == b->size && a->inode == b->inode &&
           a->file_offset == b->file_offset;
}

static void take_line(const struct maps_line *line)
{
    const struct wire_mapping *wire = &line->wire;
    /* lld puts the start of the code in the file's first page, which is then mapped twice. */
    bool continues_file = wire->inode && wire->inode == map->file_start.inode &&
                          wire->start == map->file_start.start + map->file_start.size;

    if (wire->file_offset == 0 && line->path[0] && !(continues_file && line->is_code))
        map->file_start = *wire;
    if (!line->is_code || wire->start > UINTPTR_MAX)
        return;

    uint32_t slot = code_map_find(wire->start);

    if (slot != NO_MAPPING && is_same(&map->mappings[slot].wire, wire))
        map->mappings[slot].is_listed = true;
    else
        add_mapping(line);
}

static void reread(void)
{
    for (uint32_t slot = 0; slot < map->count; slot++)
        map->mappings[slot].is_listed = false;

    bool is_whole = maps_file_read(take_line);

    for (uint32_t slot = 0; is_whole && slot < map->count; slot++) {
        if (!map->mappings[slot].is_listed)
            retire(&map->mappings[slot]);
    }
}

/* Signals are blocked meanwhile, as a handler might jump out and leave the lock held. */
static void search(uint64_t address, bool even_if_known)
{
    struct caller_state caller = agent_save_caller();
    uint64_t blocked = signals_block_all();
    int64_t start_ns = agent_monotonic_ns();
    bool has_lock;

    while (!(has_lock = !atomic_flag_test_and_set(&map->is_locked)) &&
           agent_monotonic_ns() - start_ns < LONGEST_LOCK_WAIT_NS)
        sched_yield();
    start_ns = agent_monotonic_ns();
    if (has_lock && start_ns >= map->rest_until_ns &&
        (even_if_known || code_map_find(address) == NO_MAPPING)) {
        map->read_ns = start_ns;
        reread();
        if (code_map_find(address) == NO_MAPPING)
            map->rest_until_ns = start_ns + (agent_monotonic_ns() - start_ns) * SEARCH_REST_FACTOR;
    }
    if (has_lock)
        atomic_flag_clear(&map->is_locked);
    signals_set_blocked(blocked);
    agent_restore_caller(caller);
}

bool code_map_discover(uint64_t address)
{
    search(address, false);
    return code_map_find(address) != NO_MAPPING;
}

bool code_map_check(uint32_t slot)
{
    struct code_mapping *mapping = &map->mappings[slot];

    /* Without a fingerprint, only /proc tells whether it has gone since it was listed. */
    if (!mapping->is_prepared && agent_monotonic_ns() - map->read_ns >
                                     (mapping->header ? FRESH_LISTING_NS : GENERATED_CODE_LIFE_NS))
        search(mapping->wire.start, true);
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

/* The loader unmaps nothing while it calls this. */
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

/* Another library may be loaded where this one was, and must not get its rules and names. */
EXPORTED int dlclose(void *handle)
{
    next_prepare();

    int result = next_dlclose(handle);
    struct roll_call call = {map ? map->count : 0};

    if (call.count > 0)
        dl_iterate_phdr(mark_present, &call);
    for (uint32_t slot = 0; slot < call.count; slot++) {
        if (map->mappings[slot].header && !(call.present[slot / 8] >> slot % 8 & 1))
            retire(&map->mappings[slot]);
    }
    return result;
}
