#include "compat/common/files.h"

struct report *vendor_open_report(const char *path, struct plan *plan, struct error *err)
{
    struct report *report = open_report(path, plan, err);

    /* The error suggests a command such as `nsys export`, but `nsys` may be a link to kymoprof. */
    if (!report && err->kind == ERROR_NEEDS_EXPORT)
        error_append(err, " (with the vendor's own tool, not with kymoprof)");
    return report;
}

bool vendor_may_write(const char *path, struct overwrite_flag flag, struct error *err)
{
    if (flag.is_given || !name_exists(path) || output_is_stream(path))
        return true;
    error_set_kind(err, ERROR_PATH_TAKEN, "%s exists", path);
    return flag.spelling &&
           error_set_cure(err, "add %s to replace it, or choose another name", flag.spelling);
}

bool vendor_open_output(struct output_stream *out, const char *path, FILE *standard,
                        struct overwrite_flag flag, const struct plan *inputs, struct error *err)
{
    *out = (struct output_stream){0};
    if (path && inputs && plan_includes(inputs, path))
        return error_set(err, "%s is being read; choose another name for the output", path);
    return (!path || vendor_may_write(path, flag, err)) &&
           output_stream_open(out, path, standard, flag.is_given, err);
}
