#include "command/command.h"

#include <stdarg.h>

#include "base/secrets/redaction.h"
#include "base/text.h"
#include "command/progress_bar.h"

void say(const char *format, ...)
{
    struct buffer line = {0}, redacted = {0};
    char message[sizeof((struct error *)NULL)->message];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    redaction_add_message(&redacted, slice_of(message));
    text_add_printable(&line, buffer_text(&redacted));
    line.failed |= redacted.failed;
    progress_bar_hide();
    fflush(stdout);
    fprintf(stderr, "kymoprof: %s\n", line.failed ? "out of memory" : buffer_text(&line));
    buffer_free(&redacted);
    buffer_free(&line);
}
