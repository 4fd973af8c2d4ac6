/* The dynamic section of a loaded file. Nothing here calls libc, which may still be starting. */
#ifndef KYMOPROF_AGENT_DYNAMIC_H
#define KYMOPROF_AGENT_DYNAMIC_H

#include <link.h>
#include <stdint.h>

/* 0 where there is no such entry, or no section. */
static inline uintptr_t dynamic_value(const ElfW(Dyn) * entries, long tag)
{
    for (const ElfW(Dyn) *entry = entries; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    }
    return 0;
}

/* The loader adds the bias to the entries that are addresses, unless they are read-only. */
static inline const void *dynamic_table(const ElfW(Dyn) * entries, uintptr_t bias, long tag)
{
    uintptr_t address = dynamic_value(entries, tag);

    return (const void *)(address && address < bias ? address + bias : address);
}

#endif
