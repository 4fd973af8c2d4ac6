/* Finds the libraries and the settings that bring each collector's code into the target. */
#ifndef KYMOPROF_RECORD_HOOKS_H
#define KYMOPROF_RECORD_HOOKS_H

#include "base/buffer.h"
#include "inject/plan.h"
#include "record/collector.h"

/* For each collector with an agent: the settings that load it, or why it can't be loaded. */
struct hooks {
    struct buffer obstacles[MAX_COLLECTORS];
    /* On Linux, these fields go into the `struct load_plan`. */
    uint32_t plan_flags;
    const struct preload_rule *rules[MAX_COLLECTORS];
    struct buffer folder;
    bool can_sample;
    /* On Windows, the target's environment gets these, as NAME=VALUE. */
    struct buffer settings[MAX_COLLECTORS];
};

/* `collectors` is a bit set. Returns true if at least one of their agents can be loaded. */
bool hooks_prepare(struct hooks *hooks, const struct collector_list *list, unsigned collectors);
void hooks_free(struct hooks *hooks);
/* Whether a `tool_variable`'s value names another tool's library. `value` may be NULL. */
bool hook_names_another_tool(const char *value);

/* Adds the path of lib/kymoprof/NAME, or of the folder if `name` is NULL. Fails if unreadable. */
bool own_library_path(const char *name, struct buffer *path, struct error *err);

#endif
