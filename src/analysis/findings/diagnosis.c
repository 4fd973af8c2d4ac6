#include "analysis/findings/diagnosis.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/utf8.h"

enum { LEAST_SAVING_NS = 100000, LEAST_SAVING_PERCENT = 5, LONGEST_NAME_BYTES = 70 };
enum { NOTABLE_PERCENT = 15 };

bool diagnosis_is_worthwhile(int64_t saving_ns, int64_t whole_ns)
{
    return saving_ns >= LEAST_SAVING_NS && percent_of(saving_ns, whole_ns) >= LEAST_SAVING_PERCENT;
}

struct buffer *diagnosis_add(struct diagnosis *diagnosis, struct finding finding)
{
    if (finding.saving_ns != VALUE_NULL &&
        !diagnosis_is_worthwhile(finding.saving_ns, finding.whole_ns))
        return NULL;
    finding.whole = finding.whole ? finding.whole : finding.kind->whole;
    return report_allocated(diagnosis->report, ARRAY_PUSH(&diagnosis->findings, finding))
               ? &diagnosis->findings.items[diagnosis->findings.count - 1].evidence
               : NULL;
}

bool diagnosis_has_counters(const struct diagnosis *diagnosis)
{
    return report_row_estimate(diagnosis->report, TABLE_KERNEL_METRICS) > 0 &&
           !report_source(diagnosis->report, 0)->origin;
}

bool diagnosis_device_matters(const struct diagnosis *diagnosis, size_t place)
{
    const struct usage *usage = &diagnosis->attribution.usages.all[place];

    return usage->all_work_ns >= diagnosis->most_work_ns / 10 ||
           usage->all_kernels > diagnosis->most_kernels / 2;
}

bool diagnosis_judges_device(const struct diagnosis *diagnosis, size_t place)
{
    return usage_is_shown(&diagnosis->attribution.usages.all[place]) &&
           diagnosis_device_matters(diagnosis, place);
}

struct phrase name_phrase(struct report *report, uint32_t name)
{
    struct phrase phrase;
    struct buffer plain = {0};

    function_name_add_plain(&plain, name ? report_text(report, name) : "[unknown]");

    const char *text = buffer_text(&plain);
    size_t size = MIN(plain.size, LONGEST_NAME_BYTES);

    while (size > 0 && size < plain.size && utf8_is_continuation(text[size]))
        size--;
    snprintf(phrase.text, sizeof phrase.text, "`%.*s%s`", (int)size, text,
             size < plain.size ? "..." : "");
    report_free_text(report, &plain);
    return phrase;
}

struct phrase device_phrase(const struct report *report, const struct listed_device *device)
{
    int64_t rank = report_source(report, device->source)->rank;
    struct phrase phrase = {"The device"};

    if (device->number != VALUE_NULL)
        snprintf(phrase.text, sizeof phrase.text, "Device %" PRId64, device->number);
    if (report_source_count(report) > 1)
        snprintf(phrase.text + strlen(phrase.text), sizeof phrase.text - strlen(phrase.text),
                 " of %s %" PRId64, rank == VALUE_NULL ? "source" : "rank",
                 rank == VALUE_NULL ? (int64_t)device->source : rank);
    return phrase;
}

bool evidence_add_host_activity(struct buffer *evidence, struct report *report,
                                const struct host_activity *where, int64_t whole_ns)
{
    const struct {
        struct name_total entry;
        const char *words;
    } parts[] = {
        {where->function, "in "},
        {where->range, "in the range "},
        {where->call, "in the call "},
        {{0, where->blocked_ns}, "blocked off the CPU"},
        {{0, where->ready_ns}, "waiting for a free CPU"},
        {{0, where->untraced_ns}, "outside its ranges and traced calls"},
    };
    size_t told = 0;
    int64_t told_ns = 0;

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        if (percent_of(parts[i].entry.amount, whole_ns) < NOTABLE_PERCENT)
            continue;
        buffer_printf(evidence, "%s %s %s", told++ ? "," : " The launching thread spent",
                      text_duration(parts[i].entry.amount).text, parts[i].words);
        if (parts[i].entry.key)
            buffer_add_text(evidence, name_phrase(report, parts[i].entry.key).text);
        value_add_to(&told_ns, parts[i].entry.amount);
    }
    /* A call lies within a range, so warn the reader against adding the times up. */
    buffer_add_text(evidence, !told ? "" : told_ns > whole_ns ? ". These times overlap." : ".");
    return told > 0;
}

struct phrase process_phrase(const struct report *report, uint32_t process)
{
    const struct report_process *facts = report_process(report, process);
    struct phrase phrase = {"The program"};

    if (facts->rank != VALUE_NULL)
        snprintf(phrase.text, sizeof phrase.text, "Rank %" PRId64, facts->rank);
    else if (facts->pid != VALUE_NULL)
        snprintf(phrase.text, sizeof phrase.text, "Process %" PRId64, facts->pid);
    return phrase;
}

static const struct part *main_part_of(const struct excess_time *excess, enum part_kind kind,
                                       int64_t least_ns)
{
    const struct part *part = excess_main_part(excess, kind, false, least_ns);

    /* Don't name a synchronising call, as it only waits for the kernel that is also named. */
    if (part && kind == PART_CALL && excess_main_part(excess, PART_KERNEL, false, least_ns) &&
        strstr(report_text(excess->report, part->name), "Synchronize"))
        return NULL;
    return part ? part : excess_main_part(excess, kind, true, least_ns);
}

bool evidence_add_excess(struct buffer *evidence, const struct excess_time *excess,
                         int64_t least_ns, const char *opening, bool with_times)
{
    static const char *const words[PART_KIND_COUNT] = {
        [PART_RANGE] = "in the range ",
        [PART_FUNCTION] = "in ",
        [PART_BLOCKED] = "blocked in ",
        [PART_PARKED] = "waiting in ",
        [PART_CALL] = "in the call ",
        [PART_KERNEL] = "in the kernel ",
        [PART_READY] = "waiting for a free CPU",
    };
    size_t told = 0;

    for (enum part_kind kind = 0; kind < PART_KIND_COUNT; kind++) {
        const struct part *part = main_part_of(excess, kind, least_ns);

        if (!part)
            continue;
        buffer_add_text(evidence, told++ > 0 ? ", " : opening);
        if (with_times)
            buffer_printf(evidence, "%s more ", text_duration(part->extra_ns).text);
        buffer_add_text(evidence, words[kind]);
        if (part->name)
            buffer_add_text(evidence, name_phrase(excess->report, part->name).text);
        buffer_add_text(evidence, part->is_other_thread ? " on another thread" : "");
    }
    buffer_add_text(evidence, told == 0                ? ""
                              : told > 1 && with_times ? "; these can overlap."
                                                       : ".");
    return told > 0;
}
