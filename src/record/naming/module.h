/* One program or library, as the unwinder and the symbol tables need it. */
#ifndef KYMOPROF_RECORD_NAMING_MODULE_H
#define KYMOPROF_RECORD_NAMING_MODULE_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/buffer.h"
#include "symbols/lines.h"
#include "symbols/table.h"
#include "unwind/walk.h"

struct module {
    char *path;
    /* `image` is closed if the file is unreadable, and `debug` if there is no debug file. */
    struct image image, debug;
    struct unwind_module unwind;
    struct unwind_entry *own_entries;
    bool has_lines;
    bool is_ours; /* one of the libraries that we load into the target */
    /* The vDSO or a helper library; a hook's calls into it count as our work. */
    bool serves_only_us;
    struct image_span own_got;

    /* These are filled in on first use. They need the mutex, as two threads build stacks. */
    pthread_mutex_t mutex;
    struct symbol_table symbols;
    atomic_bool symbols_loaded;
    unsigned searched_texts, held_texts; /* module_may_hold_text's cache; one bit per `number` */
    uint32_t stored_id;                  /* its id in the report; 0 until a frame needs it */

    /* Used only by the module cache. */
    uint64_t keys[2];
    unsigned users;         /* a bit for each `module_user` that may still point to this module */
    _Atomic unsigned marks; /* a bit for each user that called module_mark since it last swept */
    int idle_sweeps;

    /* Used only by the namer. The module must not be freed while lookups are waiting. */
    _Atomic int waiting_lookups;
    struct line_table *lines;
    bool lines_opened;
};

/* Takes ownership of `image`, even a closed one. `root` is our path to the process's root. */
struct module *module_create(uint32_t identity, const char *path, struct image *image,
                             const char *root);
void module_free(struct module *module);

/* Adds the name of the function at `address`, or "FILE+0xSTART" if it has no symbol. */
void module_add_function_name(struct module *module, uint64_t address, struct buffer *out);

/* Whether the module's constant data may contain `text`. Caches the answer under `number`. */
bool module_may_hold_text(struct module *module, int number, const char *text);
/* NULL where no symbol covers the address. */
const struct symbol *module_symbol(struct module *module, uint64_t address);
/* Whether this is the code that a signal handler returns to. */
bool module_is_signal_return(const struct module *module, uint64_t address);
/* The name of the symbol at `address`, still mangled; or NULL. */
const char *module_symbol_name(struct module *module, uint64_t address);

static inline bool module_is_readable(const struct module *module)
{
    return module->image.elf != NULL;
}

#endif
