#include "record/naming/call_chain.h"

#include "base/text.h"
#include "unwind/calls.h"

enum {
    /*
     * We check that a call leads to its callee only for this many inner frames, where return
     * addresses can be stale. Further out, a mismatch more likely means an indirect tail call.
     */
    STRICT_LINKS = 4,
    MAX_TAIL_CALLS = 2,
    MAX_SEARCHED_CODE_BYTES = 64 << 10,
};

#define CGO_MARK "_Cfunc_"

struct extent {
    uint64_t start, end; /* equal where the function is unknown */
};

static struct extent function_extent(struct module *module, uint64_t address)
{
    struct unwind_function function;

    if (unwind_table_find(&module->unwind.table, address, &function))
        return (struct extent){function.start, function.end};

    const struct symbol *symbol = module_symbol(module, address);

    return symbol && symbol->size ? (struct extent){symbol->address, symbol->address + symbol->size}
                                  : (struct extent){address, address};
}

uint64_t call_chain_function(const struct address_space *space, uint64_t address)
{
    struct code_place place = address_space_find(space, address);

    return place.module ? address - place.file_address +
                              function_extent(place.module, place.file_address).start
                        : address;
}

/* Whether the code at `entry` reaches `callee`, by tail calls or by a jump to a cold part. */
static bool leads_to(struct module *module, uint64_t entry, struct extent callee, int jumps_left)
{
    if (entry - callee.start < callee.end - callee.start)
        return true;

    struct extent from = function_extent(module, entry);
    uint64_t address = entry, end = MIN(from.end, entry + MAX_SEARCHED_CODE_BYTES), target;

    while (jumps_left > 0 && (target = unwind_next_jump(&module->unwind, &address, end))) {
        if (target - from.start >= from.end - from.start &&
            function_extent(module, target).start == target &&
            leads_to(module, target, callee, jumps_left - 1))
            return true;
    }
    return false;
}

static const char *name_at(const struct address_space *space, uint64_t address)
{
    struct code_place place = address_space_find(space, address);
    const char *name = place.module ? module_symbol_name(place.module, place.file_address) : NULL;

    return name ? name : "";
}

/*
 * Returns false only if `caller` is known not to have called `callee`. `link` is 0 for the
 * innermost call that is checked, and counts outwards.
 */
static bool may_call(struct code_place caller, struct code_place callee, size_t link)
{
    struct unwind_call call = unwind_call_before(&caller.module->unwind, caller.file_address + 1);

    if (call.kind != CALL_DIRECT || (link >= STRICT_LINKS && !caller.module->unwind.is_go))
        return call.kind != CALL_NONE;
    if (!callee.module)
        return true;

    const struct symbol *target = module_symbol(caller.module, call.target);
    struct extent extent = function_extent(callee.module, callee.file_address);

    if (target && target->is_stub) {
        const char *name = module_symbol_name(callee.module, callee.file_address);

        return link > 0 || !name || strstr(name, target->name);
    }
    return caller.module != callee.module
               ? link > 0 || !target
               : extent.start == extent.end ||
                     leads_to(callee.module, call.target, extent, MAX_TAIL_CALLS);
}

/*
 * Whether `go_name` is cgo's wrapper for `c_name`. To call the C function f, Go's `_Cfunc_f` goes
 * through the runtime to C's `_cgo_HASH_Cfunc_f`, which may tail-call f. Only these names link the
 * Go stack to the C stack.
 */
static bool is_cgo_call_of(const char *go_name, const char *c_name)
{
    const char *wanted = strstr(go_name, CGO_MARK), *wrapped = strstr(c_name, CGO_MARK);
    const char *called = wrapped ? wrapped + strlen(CGO_MARK) : c_name;
    size_t size = strlen(called);

    return wanted && strncmp(wanted + strlen(CGO_MARK), called, size) == 0 &&
           strchr(".", wanted[strlen(CGO_MARK) + size]);
}

bool call_chain_fits(const struct address_space *space, const uint64_t *addresses, size_t first,
                     size_t count)
{
    size_t start = first;

    if (first >= 2 &&
        text_starts_with(name_at(space, addresses[first - 1]), "runtime.asmcgocall")) {
        const char *c_name = name_at(space, addresses[first - 2]);

        /* Skip runtime.cgocall, which is the next frame since Go 1.21. */
        start += strcmp(name_at(space, addresses[first]), "runtime.cgocall") == 0;
        if (start == count || !is_cgo_call_of(name_at(space, addresses[start++]), c_name))
            return false;
    }
    /* Skip the last frame: a runtime may push the thread's entry address without a call. */
    for (size_t i = start; i + 1 < count; i++) {
        struct code_place callee = address_space_find(space, addresses[i - 1]);
        struct code_place caller = address_space_find(space, addresses[i]);

        if (caller.module && !may_call(caller, callee, i - first) &&
            !module_is_signal_return(caller.module, caller.file_address) &&
            !(callee.module && module_is_signal_return(callee.module, callee.file_address)))
            return false;
    }
    return true;
}

size_t call_chain_go_depth(const struct address_space *space, const uint64_t *addresses,
                           size_t count)
{
    /* Past runtime.mcall, the frame pointer leads to a goroutine that no longer runs. */
    static const char *const entries[] = {"runtime.goexit", "runtime.mstart", "runtime.mcall",
                                          "runtime.rt0_go"};

    for (size_t i = 0; i < count; i++) {
        struct code_place place = address_space_find(space, addresses[i]);
        const char *name =
            place.module && place.module->unwind.is_go ? name_at(space, addresses[i]) : "";

        for (size_t k = 0; *name && k < COUNT_OF(entries); k++) {
            if (text_starts_with(name, entries[k]) && strchr(".", name[strlen(entries[k])]))
                return i + 1;
        }
    }
    return 0;
}
