/* Looks up files, lines and inlined calls on a thread of its own, as that can take seconds. */
#ifndef KYMOPROF_COLLECT_CPU_LINE_FINDER_H
#define KYMOPROF_COLLECT_CPU_LINE_FINDER_H

#include "collect/cpu/module.h"
#include "report/writer.h"

struct line_finder;

struct line_finder *line_finder_create(struct writer *writer);
void line_finder_ask(struct line_finder *finder, struct module *module, uint64_t address,
                     uint32_t location);
/* Finishes what was asked, within a time limit. Returns how many lookups were given up. */
int64_t line_finder_free(struct line_finder *finder);

#endif
