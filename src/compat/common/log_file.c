#include "compat/common/log_file.h"

#include <errno.h>

static struct overwrite_flag force_flag(const struct log_file_run *run, bool numbered)
{
    return (struct overwrite_flag){!numbered && argument_text(run->call.flags, "force-overwrite"),
                                   "-f"};
}

/* Copies a file name to `out`, replacing ncu's pattern %i with our %n. */
static const char *with_our_patterns(const char *name, struct buffer *out)
{
    for (const char *next = name; next && *next; next++) {
        buffer_add(out, next, 1);
        if (*next == '%' && next[1] && *++next)
            buffer_add(out, *next == 'i' ? "n" : next, 1);
    }
    return name ? buffer_text(out) : NULL;
}

/* Reads --log-file, which names either a standard stream or a file. */
static void take_log_name(struct log_file_run *run)
{
    struct arguments *flags = run->call.flags;

    if (argument_is(flags, "log-file", "stdout|%1"))
        run->stream = stdout;
    else if (argument_is(flags, "log-file", "stderr|%2"))
        run->stream = stderr;
    else
        with_our_patterns(argument_text(flags, "log-file"), &run->log_pattern);
}

/* Expands the log's name. For %n, uses the lowest number whose file does not exist yet. */
static bool name_log(struct log_file_run *run, struct buffer *path, bool *numbered,
                     struct error *err)
{
    for (int number = 1; name_expand(buffer_text(&run->log_pattern), number, path, numbered, err);
         number++) {
        if (!*numbered || !name_exists(buffer_text(path)))
            return true;
    }
    return false;
}

static bool open_log(struct log_file_run *run, const struct plan *plan, struct output_stream *out,
                     struct error *err)
{
    struct buffer path = {0};
    bool numbered, ok = false;

    if (run->log_pattern.size == 0)
        return output_stream_open(out, NULL, run->stream, false, err);
    /* If another rank creates this numbered file first, tries the next free number. */
    while (name_log(run, &path, &numbered, err)) {
        ok =
            vendor_open_output(out, buffer_text(&path), NULL, force_flag(run, numbered), plan, err);
        if (ok || !numbered || out->file.path || !name_exists(buffer_text(&path)))
            break;
    }
    buffer_free(&path);
    return ok;
}

/* Gives the finished log its name. If another rank took that number, tries the next. */
static bool commit_log(struct log_file_run *run, struct output *file, struct error *err)
{
    struct buffer path = {0};
    bool numbered, ok;

    while (!(ok = output_commit(file, err)) && errno == EEXIST &&
           name_log(run, &path, &numbered, err) && numbered &&
           strcmp(buffer_text(&path), file->path) != 0 && output_set_path(file, buffer_text(&path)))
        continue;
    buffer_free(&path);
    return ok;
}

static bool print_results(struct record_call *call, const char *path, struct error *err)
{
    struct log_file_run *run = (struct log_file_run *)call;
    struct plan plan = {0};
    struct report *report = vendor_open_report(path, &plan, err);
    struct output_stream out = {0};
    bool ok = report && open_log(run, &plan, &out, err) &&
              run->print(call->flags, report, out.stream, err);

    ok = output_stream_end_writing(&out, ok, err) &&
         (!out.file.path || commit_log(run, &out.file, err));
    ok = output_stream_close(&out, ok, err);
    close_report(report);
    plan_free(&plan);
    return ok;
}

int log_file_import(struct log_file_run *run, const char *name, bool ok, struct error *err)
{
    struct buffer scratch = {0};

    if (!ok)
        return usage_error(run->call.flags, err);
    take_log_name(run);
    ok = print_results(&run->call, name_find_report(name, true, &scratch), err);
    buffer_free(&scratch);
    buffer_free(&run->log_pattern);
    return conclude(ok, err);
}

static bool check_log(struct record_hooks *hooks, const char *report_path, struct error *err)
{
    struct log_file_run *run = (struct log_file_run *)hooks;
    struct buffer name = {0};
    bool numbered, ok = name_log(run, &name, &numbered, err);
    const char *path = buffer_text(&name);

    if (ok && file_is_same(report_path, path) && !output_is_stream(path))
        ok = error_set(err, "%s is the report; choose another --log-file", path);
    ok = ok && (numbered || vendor_may_write(path, force_flag(run, false), err));
    buffer_free(&name);
    return ok;
}

int log_file_record(struct log_file_run *run, const char *name, bool asked_for, bool ok,
                    struct error *err)
{
    struct record_call *call = &run->call;
    struct record_hooks *hooks = &call->hooks;
    struct buffer pattern = {0};

    take_log_name(run);
    hooks->before_launch = run->log_pattern.size > 0 ? check_log : NULL;
    if (!name || asked_for || argument_text(call->flags, "log-file")) {
        call->conclude = print_results;
        hooks->needs_standard_output = run->stream == stdout || run->log_pattern.size > 0;
    }
    ok = ok && record_call_name(call, with_our_patterns(name, &pattern), err);

    int code = record_call_run(call, ok, err);

    buffer_free(&pattern);
    buffer_free(&run->log_pattern);
    return code;
}
