/*
 * libdw's dwarf_getscopes walks a whole compilation unit for each address, and dwarf_addrdie needs
 * .debug_aranges, which clang leaves out. So units and functions are indexed here, once each.
 */
#include "symbols/lines.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <errno.h>

#include "base/array.h"
#include "base/shortage.h"
#include "symbols/libdw_guard.h"

enum { MAX_SCOPE_NESTING = 64 };

struct scope_range {
    uint64_t start, end;
    size_t scope;
};

struct scope {
    Dwarf_Die entry;
    struct scope_index *functions; /* a compilation unit's functions; NULL until needed */
};

struct scope_index {
    ARRAY(struct scope) scopes;
    ARRAY(struct scope_range) ranges;
};

struct line_table {
    struct image inflated;
    Elf *elf;
    Dwarf *dwarf;
    struct scope_index units;
    bool is_indexed, is_broken;
};

static void index_add(struct scope_index *index, Dwarf_Die *entry)
{
    Dwarf_Addr base, start, end;
    bool added = false;

    for (ptrdiff_t next = 0; (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;) {
        /* Code that the linker discarded is left at address 0. */
        if (start == 0 || start >= end)
            continue;
        added = added || ARRAY_PUSH(&index->scopes, (struct scope){.entry = *entry});
        if (!added ||
            !ARRAY_PUSH(&index->ranges, (struct scope_range){start, end, index->scopes.count - 1}))
            return;
    }
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct scope_range *)a)->start, ((const struct scope_range *)b)->start);
}

static struct scope *index_find(const struct scope_index *index, uint64_t address)
{
    size_t low = ARRAY_COUNT_UP_TO(&index->ranges, struct scope_range, start, address);

    if (!index->ranges.items || low == 0 || address >= index->ranges.items[low - 1].end)
        return NULL;
    return &index->scopes.items[index->ranges.items[low - 1].scope];
}

static void index_free(struct scope_index *index)
{
    for (size_t i = 0; i < index->scopes.count; i++) {
        if (index->scopes.items[i].functions)
            index_free(index->scopes.items[i].functions);
        free(index->scopes.items[i].functions);
    }
    free(index->scopes.items);
    free(index->ranges.items);
}

static bool may_hold_functions(int tag)
{
    return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
           tag == DW_TAG_lexical_block || tag == DW_TAG_class_type ||
           tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

static void index_functions(struct scope_index *index, Dwarf_Die *parent, int nesting)
{
    Dwarf_Die child;

    if (nesting == MAX_SCOPE_NESTING || dwarf_child(parent, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);

        if (tag == DW_TAG_subprogram)
            index_add(index, &child);
        if (may_hold_functions(tag))
            index_functions(index, &child, nesting + 1);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static struct scope *find_function(struct scope *unit, uint64_t address)
{
    if (!unit->functions &&
        (unit->functions = shortage_check(calloc(1, sizeof *unit->functions)))) {
        Dwarf_Die split = {0};
        uint8_t type = 0;

        /* With -gsplit-dwarf the functions are in a file of their own. */
        dwarf_cu_info(unit->entry.cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
        index_functions(unit->functions,
                        type == DW_UT_skeleton && split.addr ? &split : &unit->entry, 0);
        ARRAY_SORT(&unit->functions->ranges, compare_ranges);
    }
    return unit->functions ? index_find(unit->functions, address) : NULL;
}

bool image_has_lines(const struct image *image)
{
    return image_section(image, ".debug_line").bytes || image_section(image, ".zdebug_line").bytes;
}

static void begin_reading(void *context)
{
    struct line_table *table = context;

    table->dwarf = dwarf_begin_elf(table->elf, DWARF_C_READ, NULL);
}

struct line_table *line_table_open(struct image *image)
{
    struct line_table *table = shortage_check(calloc(1, sizeof *table));

    if (!table)
        return NULL;
    if (!image_open_inflated(&table->inflated, image))
        image_close(&table->inflated);
    table->elf = table->inflated.elf ? table->inflated.elf : image->elf;
    if (!libdw_guard_run(begin_reading, table) || !table->dwarf) {
        image_close(&table->inflated);
        free(table);
        return NULL;
    }
    dwarf_new_oom_handler(table->dwarf, libdw_guard_give_up);
    return table;
}

static void index_units(struct line_table *table)
{
    Dwarf_Die entry;

    table->is_indexed = true;
    for (Dwarf_CU *unit = NULL;
         dwarf_get_units(table->dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;)
        index_add(&table->units, &entry);
    ARRAY_SORT(&table->units.ranges, compare_ranges);
}

static const char *string_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;

    dwarf_formudata(dwarf_attr(entry, name, &attribute), &number);
    return number;
}

static const char *name_of(Dwarf_Die *entry)
{
    const char *name = string_of(entry, DW_AT_linkage_name);

    /* Use the linkage name only if it is mangled. In a C library it may be a private alias. */
    if (name && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R'))
        return name;
    name = string_of(entry, DW_AT_name);
    return name ? name : "[inlined]";
}

/* Moves `scope` to its child that covers `address`. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;

    if (dwarf_child(scope, &child) != 0)
        return false;
    do {
        int tag = dwarf_tag(&child);

        if ((tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block) &&
            dwarf_haspc(&child, address) == 1) {
            *scope = child;
            return true;
        }
    } while (dwarf_siblingof(&child, &child) == 0);
    return false;
}

static size_t find_frames(struct line_table *table, uint64_t address,
                          struct line_frame frames[MAX_INLINE_DEPTH])
{
    struct scope *unit = index_find(&table->units, address);
    Dwarf_Line *line = unit ? dwarf_getsrc_die(&unit->entry, address) : NULL;
    Dwarf_Files *files = NULL;
    size_t count = 1;

    if (!line)
        return 0;
    dwarf_getsrcfiles(&unit->entry, &files, NULL);
    frames[0] = (struct line_frame){.folder = string_of(&unit->entry, DW_AT_comp_dir)};

    struct scope *function = find_function(unit, address);
    Dwarf_Die scope = function ? function->entry : (Dwarf_Die){0};

    while (function && count < MAX_INLINE_DEPTH && descend(&scope, address)) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        /* An inlined call's DW_AT_call_file and DW_AT_call_line belong to its caller's frame. */
        frames[count - 1].file =
            dwarf_filesrc(files, number_of(&scope, DW_AT_call_file), NULL, NULL);
        frames[count - 1].line = (int)number_of(&scope, DW_AT_call_line);
        frames[count++] =
            (struct line_frame){.function = name_of(&scope), .folder = frames[0].folder};
    }
    frames[count - 1].file = dwarf_linesrc(line, NULL, NULL);
    dwarf_lineno(line, &frames[count - 1].line);
    return count;
}

struct line_query {
    struct line_table *table;
    uint64_t address;
    struct line_frame *frames;
    size_t count;
};

static void answer(void *context)
{
    struct line_query *query = context;

    if (!query->table->is_indexed)
        index_units(query->table);
    query->count = find_frames(query->table, query->address, query->frames);
}

bool line_table_find(struct line_table *table, uint64_t address,
                     struct line_frame frames[MAX_INLINE_DEPTH], size_t *count)
{
    struct line_query query = {table, address, frames};

    table->is_broken = table->is_broken || !libdw_guard_run(answer, &query) || errno == ENOMEM;
    *count = query.count;
    return !table->is_broken;
}

void line_table_close(struct line_table *table)
{
    if (!table)
        return;
    index_free(&table->units);
    /* Once memory has run out inside libdw, its state can't be trusted. */
    if (!table->is_broken)
        dwarf_end(table->dwarf);
    image_close(&table->inflated);
    free(table);
}
