#include "record/naming/own_code.h"

#include <string.h>

#include "unwind/calls.h"

/* Our libraries hook these functions, so our own calls to them don't go through the PLT. */
static bool is_hook_that_we_call(const char *name)
{
    return strcmp(name, "syscall") == 0 || strcmp(name, "prctl") == 0;
}

static bool calls_an_import(struct module *module, uint64_t address)
{
    struct unwind_call call = unwind_call_before(&module->unwind, address + 1);
    const struct symbol *callee =
        call.kind == CALL_DIRECT ? module_symbol(module, call.target) : NULL;

    return call.kind == CALL_THROUGH_SLOT
               ? call.target - module->own_got.address < module->own_got.size
               : callee && (callee->is_stub || is_hook_that_we_call(callee->name));
}

enum frame_owner own_code_owner(enum frame_owner of_caller, struct module *module, uint64_t address)
{
    /* Whatever our code calls is ours too, except a program's signal handler that interrupts it. */
    if (of_caller == OWNER_KYMOPROF)
        return module && module_is_signal_return(module, address) ? OWNER_PROGRAM : OWNER_KYMOPROF;
    if (module && module->is_ours)
        return calls_an_import(module, address) ? OWNER_KYMOPROF : OWNER_HOOK;
    return of_caller == OWNER_HOOK && module && module->serves_only_us ? OWNER_KYMOPROF
                                                                       : OWNER_PROGRAM;
}
