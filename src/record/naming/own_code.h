/*
 * Takes our own libraries out of the program's stacks.
 *
 * If a hook only forwards the program's call, its frame is dropped. Our own work, with the
 * functions that it calls, becomes one innermost frame named OWN_CODE_NAME. The call instruction
 * tells the two cases apart: our own calls go through the GOT or the PLT, and forwarded calls go
 * through function pointers.
 */
#ifndef KYMOPROF_RECORD_NAMING_OWN_CODE_H
#define KYMOPROF_RECORD_NAMING_OWN_CODE_H

#include "record/naming/module.h"

/* Whose work a frame does. Only the program's frames are shown. */
enum frame_owner {
    OWNER_PROGRAM,
    OWNER_HOOK, /* our hook, whose callees belong to the program */
    OWNER_KYMOPROF,
};

/* `module` is NULL for code outside any file. `address` is the address within the file. */
enum frame_owner own_code_owner(enum frame_owner of_caller, struct module *module,
                                uint64_t address);

#endif
