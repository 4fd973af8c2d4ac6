#include "command/record/options.h"

#include <regex.h>

#include "base/number_list.h"
#include "base/text.h"
#include "collectors/all.h"
#include "command/dialect.h"
#include "wire/area.h"

static bool read_window(struct arguments *arguments, struct record_options *options,
                        struct error *err)
{
    const char *range = argument_text(arguments, "capture-range");

    if (!argument_duration(arguments, "delay", &options->delay_ns, err) ||
        !argument_duration(arguments, "duration", &options->duration_ns, err))
        return false;
    if (argument_text(arguments, "duration") && options->duration_ns == 0)
        return error_set(err, "--duration must be more than 0");
    if (!range)
        return true;
    if (strcmp(range, "cudaProfilerApi") == 0)
        options->captures_by_calls = true;
    else if (text_starts_with(range, "nvtx:") && range[strlen("nvtx:")])
        options->capture_range = range + strlen("nvtx:");
    else
        return error_set(err, "--capture-range takes cudaProfilerApi or nvtx:NAME, not '%s'",
                         range);
    /* The capture window opens only if a collector sees the NVTX range or cudaProfilerStart. */
    options->required |=
        collectors_with(options->captures_by_calls ? PROFILES_KERNELS : TRACES_RANGES);
    return true;
}

static bool read_limits(struct arguments *arguments, struct store_limits *limits, struct error *err)
{
    const char *size = argument_text(arguments, "max-size");

    if (size && !text_to_bytes(size, &limits->max_bytes))
        return error_set(err, "--max-size takes bytes, or a size such as 500M or 2GiB, not '%s'",
                         size);
    if (size && limits->max_bytes < SMALLEST_SIZE_LIMIT_BYTES)
        return error_set(err, "--max-size must be at least %s",
                         text_bytes(SMALLEST_SIZE_LIMIT_BYTES).text);
    return argument_duration(arguments, "keep-last", &limits->keep_ns, err) &&
           (!argument_text(arguments, "keep-last") || limits->keep_ns >= 100 * NS_PER_MS ||
            error_set(err, "--keep-last must be at least 100ms"));
}

static bool check_kernel_pattern(const char *text, struct error *err)
{
    char cause[128];
    regex_t pattern;

    if (!*text || strlen(text) >= MAX_KERNEL_PATTERN_BYTES)
        return error_set(err, "-k takes a regular expression of 1 to %d bytes",
                         MAX_KERNEL_PATTERN_BYTES - 1);

    int failure = regcomp(&pattern, text, REG_EXTENDED | REG_NOSUB);

    if (!failure) {
        regfree(&pattern);
        return true;
    }
    regerror(failure, &pattern, cause, sizeof cause);
    return error_set(err, "-k takes a regular expression, as `grep -E` does, not '%s': %s", text,
                     cause);
}

/* Checks only the form of each name, UNIT__COUNTER, as only the GPU knows which metrics it has. */
static bool check_metric_list(const char *list, struct error *err)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.";

    if (strlen(list) >= MAX_METRIC_LIST_BYTES)
        return error_set(err, "--kernel-metrics takes at most %d bytes", MAX_METRIC_LIST_BYTES - 1);
    for (size_t size;; list += size + 1) {
        size = strcspn(list, ",");

        bool is_set = word_is_among((struct slice){list, size}, "basic full", ' ');

        if (!is_set && (strspn(list, letters) != size || !memmem(list, size, "__", 2)))
            return error_set(
                err,
                "--kernel-metrics takes basic, full, or CUPTI's names such as dram__bytes.sum, not '%.*s'",
                (int)size, list);
        if (!list[size])
            return true;
    }
}

static bool read_metrics(struct arguments *arguments, struct record_options *options,
                         struct error *err)
{
    struct metric_options *metrics = &options->metrics;

    *metrics = (struct metric_options){argument_text(arguments, "kernel-metrics"),
                                       argument_text(arguments, "kernel"), 0, INT64_MAX};
    if (!metrics->list)
        return !(metrics->kernel_pattern || argument_text(arguments, "launch-skip") ||
                 argument_text(arguments, "launch-count")) ||
               error_set(
                   err,
                   "-k, --launch-skip and --launch-count choose among the launches for --kernel-metrics; give that too");
    if (!options->program)
        return error_set(err,
                         "--kernel-metrics needs a program to start; it can't enter one that runs");
    options->traced |= collectors_with(PROFILES_KERNELS);
    return check_metric_list(metrics->list, err) &&
           (!metrics->kernel_pattern || check_kernel_pattern(metrics->kernel_pattern, err)) &&
           argument_integer(arguments, "launch-skip", 0, INT64_MAX, &metrics->launch_skip, err) &&
           argument_integer(arguments, "launch-count", 1, INT64_MAX, &metrics->launch_count, err);
}

static bool check_places(struct arguments *arguments, const struct record_options *options,
                         struct error *err)
{
    if (options->ranks && !number_list_is_valid(options->ranks))
        return error_set(err, "--ranks takes a list such as 0,4-7 or 0-1023:64, not '%s'",
                         options->ranks);
    if (argument_text(arguments, "ssh-command") && !argument_text(arguments, "ssh"))
        return error_set(err, "--ssh-command needs --ssh HOST");
    return !options->launcher || options->program ||
           error_set(err, "--launcher needs a program to launch");
}

bool record_options_read(struct arguments *arguments, struct record_options *options,
                         struct error *err)
{
    int64_t frequency_hz = DEFAULT_FREQUENCY_HZ, pid = 0;

    arguments_heed_keep_secrets(arguments);
    *options = (struct record_options){
        .collectors = &all_collectors,
        .traced = collectors_with(BY_DEFAULT),
        .iteration = argument_text(arguments, "iteration"),
        .without_thread_states = argument_text(arguments, "no-thread-states"),
        .samples_in_process = argument_text(arguments, "in-process"),
        .starts_paused = argument_text(arguments, "paused"),
        .ranks = argument_text(arguments, "ranks"),
        .launcher = argument_text(arguments, "launcher"),
        .program = arguments->operand_count > 0 ? arguments->operands : NULL,
    };
    if (!argument_bits(arguments, "trace", collector_name, "collector", &options->traced, err) ||
        !argument_bits(arguments, "require", collector_name, "collector", &options->required,
                       err) ||
        !argument_integer(arguments, "frequency", 1, MAX_FREQUENCY_HZ, &frequency_hz, err) ||
        !argument_integer(arguments, "pid", 1, INT32_MAX, &pid, err))
        return false;
    options->required_throughout = options->required;
    if (!read_window(arguments, options, err) || !read_limits(arguments, &options->limits, err) ||
        !read_metrics(arguments, options, err) || !check_places(arguments, options, err))
        return false;
    /* With --pid, sampling must work, as no other collector sees inside the process. */
    if (pid)
        options->required |= options->traced & collectors_with(TAKES_SAMPLES);
    options->traced |= options->required;
    /* Python's frames appear only within stacks, so some collector must take stacks. */
    if (options->samples_in_process || ((options->traced & collectors_with(ADDS_FRAMES)) &&
                                        !(options->traced & collectors_with(TAKES_STACKS))))
        options->traced |= collectors_with(TAKES_SAMPLES);
    options->frequency_hz = (int)frequency_hz;
    options->attach_pid = (int)pid;
    if (pid && options->samples_in_process)
        return error_set(err,
                         "--in-process needs a program to start; it can't enter one that runs");
    if (pid && options->program)
        return error_set(err, "give either a program or -p PID, not both");
    return pid || options->program || error_set(err, "record needs a program to run, or -p PID");
}

void record_options_pass_on(struct arguments *arguments, const char *withheld, struct words *words)
{
    struct buffer word = {0};

    for (const struct option *option = arguments->command->options; option->name; option++) {
        const char *value = argument_text(arguments, option->name);

        if (!value || word_is_among(slice_of(option->name), withheld, ' '))
            continue;
        word.size = 0;
        buffer_printf(&word, "--%s%s%s", option->name, option->value ? "=" : "", value);
        words_add(words, buffer_text(&word));
    }
    words_add(words, "--");
    words_add_all(words, arguments->operands);
    words->failed |= word.failed;
    buffer_free(&word);
}
