#include "collectors/common/preload/describe.h"

#include "record/naming/namer.h"

/* Returns why the agent sent nothing from a process, or NULL if no records are missing. */
static const char *obstacle_of(const struct recording *recording, unsigned traits)
{
    if (traits & TRAIT_PRELOADED)
        return NULL;
    if (traits & TRAIT_ESCAPED)
        return "It ran a set-uid program, which the agent may not enter; record that program "
               "itself, as its owner.";
    if (!recording->follows_processes || !(traits & TRAIT_SAMPLED))
        return AGENT_DID_NOT_ENTER;
    /* A child of vfork or posix_spawn runs none of the program's code, even if its exec fails. */
    if ((traits & TRAIT_FORKED) && (traits & TRAIT_PRELOAD_MAPPED) && !recording->has_strangers &&
        ((traits & TRAIT_REPLACED) || recording->area->header->threads_without_ring == 0))
        return NULL;
    if (!(traits & TRAIT_MAPS_CODE))
        return "It is set-uid, or ended before it had started; record it as its owner.";
    if (!(traits & TRAIT_MAPS_LOADER))
        return "It is statically linked, so the agent can't enter it; link it dynamically.";
    if ((traits & TRAIT_32_BIT) && !KYMOPROF_HAS_32_BIT)
        return AGENT_IS_64_BIT;
    if (!(traits & TRAIT_PRELOAD_MAPPED))
        return AGENT_DID_NOT_ENTER;
    return "The agent was loaded but sent nothing: the program ended just then, has a sanitizer "
           "linked in, or has too tight a sandbox, `ulimit -v` or /dev/shm. Run it without those.";
}

bool preload_describe_entry(const struct recording *recording, const struct process *process,
                            struct coverage *coverage)
{
    unsigned traits = process->traits;
    const char *obstacle = obstacle_of(recording, traits);

    if (obstacle && (traits & TRAIT_PRELOAD_MAPPED) && recording->has_strangers)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "It ended too soon to be matched with its records, which are probably listed "
                      "under the pid that it had in its own PID namespace.");
    else if (obstacle)
        coverage_note(coverage, COVERAGE_UNAVAILABLE, "%s", obstacle);
    else if (traits & TRAIT_ESCAPED)
        coverage_note(coverage, COVERAGE_PARTIAL,
                      "It went on to run a set-uid program, which the agent may not enter; record "
                      "that program itself, as its owner.");
    coverage->concerns_source |= obstacle || (traits & TRAIT_ESCAPED);
    return !obstacle;
}

void preload_describe_cut_stacks(const _Atomic int64_t *counts, unsigned source,
                                 struct coverage *coverage)
{
    const _Atomic int64_t *stacks = &counts[STACK_COUNT(source, 0)];
    enum coverage_status cut = status_for_share(
        stacks[STACKS_TOO_DEEP] + stacks[STACKS_WITHOUT_RULE] + stacks[STACKS_TORN],
        preload_stacks(counts, source));

    coverage_note_loss(
        coverage, cut, (struct loss){"too_deep", LOSS_MINOR, "stacks", stacks[STACKS_TOO_DEEP]},
        "{stack was|stacks were} cut at the limit on depth, or where a coroutine's ended.");
    coverage_note_loss(
        coverage, cut,
        (struct loss){"no_unwind_rule", LOSS_MINOR, "stacks", stacks[STACKS_WITHOUT_RULE]},
        "{stack was|stacks were} cut in code without unwind tables or frame pointers, or by a "
        "sandbox; build it with either.");
    coverage_note_loss(
        coverage, cut, (struct loss){"torn", LOSS_MINOR, "stacks", stacks[STACKS_TORN]},
        "{stack was|stacks were} cut, as Python was linking a frame or switching greenlets.");
}

void preload_describe_naming(const struct recording *recording, struct coverage *coverage)
{
    const struct namer_losses *losses = &recording->naming_losses;

    coverage_note_loss(
        coverage, COVERAGE_PARTIAL,
        (struct loss){"run_too_short", LOSS_MINOR, "addresses", losses->run_too_short},
        "Source lines and kernel names are not loaded for a run under %d ms; give it more work.",
        (int)(SHORTEST_NAMED_RUN_NS / NS_PER_MS));
    coverage_note_loss(
        coverage, COVERAGE_PARTIAL,
        (struct loss){"no_line", LOSS_MINOR, "addresses", losses->given_up},
        "{address has|addresses have} no file and line, as the debug information was too slow or too large to read; record "
        "for longer.");
}
