#include "report/write/commands.h"

#include "base/secrets/redaction.h"

uint32_t writer_command(struct writer *writer, const char *text)
{
    struct slice line = slice_of(text);
    struct buffer redacted = {0};

    if (!redaction_may_change(line))
        return writer_bytes(writer, line.bytes, line.size);
    redaction_add_line(&redacted, line);
    if (redacted.failed)
        writer_fail_no_memory(writer);

    uint32_t id = redacted.failed ? 0 : writer_bytes(writer, redacted.bytes, redacted.size);

    buffer_free(&redacted);
    return id;
}
