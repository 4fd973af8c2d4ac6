#include "compat/common/record_call.h"

#include "compat/common/vendor_table.h"
#include "os/output.h"
#include "query/sql/query.h"
#include "report/format/format.h"

void record_call_init(struct record_call *call, struct arguments *flags)
{
    *call = (struct record_call){.flags = flags};
    arguments_init(&call->options, &record_syntax);
}

void record_call_add(struct record_call *call, const char *name, const char *value)
{
    call->is_out_of_memory |= !arguments_set(&call->options, name, value);
}

void record_call_add_and_free(struct record_call *call, const char *name, struct buffer *value)
{
    record_call_add(call, name, buffer_text(value));
    call->is_out_of_memory |= value->failed;
    buffer_free(value);
}

static void add_literally(struct buffer *pattern, const char *path)
{
    for (; *path; path++)
        buffer_printf(pattern, "%c%s", *path, *path == '%' ? "%" : "");
}

static bool add_temporary_pattern(struct buffer *pattern, struct error *err)
{
    struct buffer path = {0};
    int fd = file_create_temporary(&path);
    bool ok = fd >= 0 || file_temporary_failed(err);

    if (ok) {
        file_close(fd);
        file_remove(buffer_text(&path));
    }
    add_literally(pattern, buffer_text(&path));
    /* Without the %p, `record` under a launcher would treat the name as a folder. */
    buffer_add_text(pattern, "-%p" REPORT_SUFFIX);
    buffer_free(&path);
    return ok;
}

bool record_call_name(struct record_call *call, const char *name, struct error *err)
{
    struct buffer pattern = {0};
    bool ok = name || add_temporary_pattern(&pattern, err);

    call->is_temporary = !name;
    if (name)
        name_add_for_recording(&pattern, name);
    else
        record_call_add(call, "quiet", NULL);
    record_call_add_and_free(call, "output", &pattern);
    return ok;
}

bool record_call_place(struct record_call *call, const char *folder, const char *file_pattern,
                       struct error *err)
{
    struct buffer pattern = {0};

    add_literally(&pattern, folder);
    buffer_printf(&pattern, "%s%s" REPORT_SUFFIX, *text_base_name(folder) ? "/" : "", file_pattern);
    record_call_add_and_free(call, "output", &pattern);
    return folders_create(&call->created_folders, folder, err);
}

void record_call_choose_kernel(struct record_call *call, const char *name)
{
    struct buffer pattern = {0};

    buffer_add_text(&pattern, "^");
    for (; *name; name++)
        buffer_printf(&pattern, "%s%c", strchr("\\^$.|?*+()[{", *name) ? "\\" : "", *name);
    buffer_add_text(&pattern, "$");
    record_call_add_and_free(call, "kernel", &pattern);
}

static void say_row(struct row_sink *sink, const struct cell *cells)
{
    (void)sink;
    say("%s", cells[0].text);
}

/*
 * Prints the gaps in coverage. A quiet `record` omits them, and a temporary report is removed
 * before the user could look them up.
 */
static void say_what_is_missing(const char *report_path)
{
    struct error ignored; /* `conclude` will meet the same error, and print it */
    struct report *report = open_report(report_path, NULL, &ignored);

    if (report)
        sql_query(report,
                  "SELECT printf('%s is %s: %s', collector, status, detail) FROM coverage "
                  "WHERE pid IS NULL AND status != 'collected'",
                  &(struct row_sink){sink_ignore_columns, say_row}, NO_SQL_LIMITS, &ignored);
    report_close(report);
}

static void after_recording(struct record_hooks *hooks, const char *report_path)
{
    struct record_call *call = (struct record_call *)hooks;
    struct error err;

    if (call->is_temporary) {
        output_remove_if_interrupted(report_path);
        say_what_is_missing(report_path);
    }

    bool ok = call->conclude(call, report_path, &err);

    if (fflush(stdout) != 0 || ferror(stdout))
        ok = error_from_errno(&err, "cannot write to standard output");
    clearerr(stdout); /* or main would exit with an error in place of the target's status */
    if (!ok)
        say("warning: %s", err.message);
    output_remove_if_interrupted(NULL);
    if (call->is_temporary && ok)
        file_remove(report_path);
    else if (call->is_temporary)
        say("the recording is kept as %s", report_path);
}

int record_call_run(struct record_call *call, bool ok, struct error *err)
{
    struct arguments *flags = call->flags;
    const struct command *command = flags->command;

    for (const struct option *option = command->options; option->name; option++) {
        const char *value = option->record_option ? argument_text(flags, option->name) : NULL;

        if (value)
            record_call_add(call, option->record_option, option->value ? value : NULL);
    }
    ok = ok && (flags->operands[0] || call->attaches ||
                error_set(err, "%s needs a program to run, after its flags", command->name));
    call->hooks.after_recording = call->conclude ? after_recording : NULL;
    call->options.hooks = &call->hooks;
    call->options.operands = flags->operands;
    while (flags->operands[call->options.operand_count])
        call->options.operand_count++;
    ok = ok && (!call->is_out_of_memory || error_no_memory(err));

    int code = ok ? record_run(&call->options) : usage_error(flags, err);

    arguments_free(&call->options);
    folders_remove_empty(&call->created_folders);
    return code;
}
