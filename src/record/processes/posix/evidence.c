#include "record/processes/posix/evidence.h"

#include "os/proc.h"

#define INHERITED_TRAITS (TRAIT_32_BIT | TRAIT_MAPS_CODE | TRAIT_MAPS_LOADER | TRAIT_PRELOAD_MAPPED)

static unsigned trait_of_name(const char *name)
{
    if (strcmp(name, AGENT_FILE_NAME) == 0)
        return TRAIT_AGENT_LOADED;
    if (text_starts_with(name, LIBRARY_PREFIX))
        return TRAIT_PRELOAD_MAPPED;
    return text_starts_with(name, "ld-") && strstr(name, ".so") ? TRAIT_MAPS_LOADER : 0;
}

/* Whether the process can't load our agent. Only then do we scan its files, which is slow. */
static bool would_miss_agent(const struct process *process, int id)
{
    return !(process->traits & TRAIT_PRELOAD_MAPPED) ||
           (process->evidence[id] & EVIDENCE_OTHER_TOOL) ||
           ((process->traits & TRAIT_32_BIT) && !KYMOPROF_HAS_32_BIT);
}

static unsigned evidence_in_name(const struct collector_run *run, struct module *module)
{
    const struct collector *collector = run->collector;

    if (!collector->evidence.is_library ||
        !collector->evidence.is_library(text_base_name(module->path)))
        return 0;

    bool takes_tool = !collector->evidence.needs_variable_in_library ||
                      module_may_hold_text(module, run->id, collector->entry.variable->name);

    return EVIDENCE_NEEDED | EVIDENCE_NOT_FORKED |
           (takes_tool ? 0 : EVIDENCE_LIBRARY_TAKES_NO_TOOL);
}

void evidence_add_module(const struct recording *recording, struct process *process,
                         struct module *module)
{
    unsigned trait = trait_of_name(text_base_name(module->path));
    bool is_known_file = trait != 0;

    process->traits |= trait;
    for (int id = 0; !is_known_file && id < recording->run_count; id++) {
        unsigned evidence = evidence_in_name(&recording->runs[id], module);

        process->evidence[id] |= evidence;
        is_known_file = evidence != 0;
    }
    for (int id = 0; !is_known_file && id < recording->run_count; id++) {
        const char *text = recording->runs[id].collector->evidence.embedded_text;

        if (text && recording->runs[id].is_running && would_miss_agent(process, id) &&
            module_may_hold_text(module, id, text))
            process->evidence[id] |= EVIDENCE_NEEDED | EVIDENCE_NOT_FORKED;
    }
}

void evidence_read_environment(const struct recording *recording, int pid,
                               unsigned evidence[MAX_COLLECTORS])
{
    struct buffer environment = {0};
    bool is_read = recording->area->header && proc_environment(pid, &environment);

    for (int id = 0; id < recording->run_count; id++) {
        const struct tool_variable *variable = recording->runs[id].collector->entry.variable;
        bool has_other =
            is_read && variable && variable->sole_reader &&
            hook_names_another_tool(proc_environment_value(&environment, variable->name));

        evidence[id] = has_other ? EVIDENCE_OTHER_TOOL : 0;
    }
    buffer_free(&environment);
}

void evidence_inherit(struct process *child, const struct process *parent)
{
    child->traits |= parent->traits & INHERITED_TRAITS;
    for (int id = 0; id < MAX_COLLECTORS; id++)
        child->evidence[id] |= parent->evidence[id] & ~(unsigned)EVIDENCE_NOT_FORKED;
}
