#include "collect/log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"

static int log_fd = -1;
static int64_t opened_ns;

static void log_machine(void)
{
    static const char *const settings[] = {
        "/proc/sys/kernel/perf_event_paranoid",
        "/proc/sys/kernel/perf_event_mlock_kb",
        "/proc/sys/kernel/perf_event_max_sample_rate",
        "/proc/sys/kernel/kptr_restrict",
    };
    struct utsname system = {0};
    struct rlimit locked = {0}, files = {0};
    char libc[32] = "static";

    confstr(_CS_GNU_LIBC_VERSION, libc, sizeof libc);
    uname(&system);
    getrlimit(RLIMIT_MEMLOCK, &locked);
    getrlimit(RLIMIT_NOFILE, &files);
    log_line("kymoprof " KYMOPROF_VERSION " at %s", text_utc(clock_realtime_ns()).text);
    log_line("%s %s %s, %s, %ld CPUs, user %u", system.sysname, system.release, system.machine,
             libc, sysconf(_SC_NPROCESSORS_ONLN), (unsigned)geteuid());
    log_line("limits: %" PRId64 " locked bytes, %" PRId64 " descriptors", (int64_t)locked.rlim_cur,
             (int64_t)files.rlim_cur);
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        int64_t value;

        if (file_read_integer(settings[i], &value))
            log_line("%s = %" PRId64, text_base_name(settings[i]), value);
    }
}

void log_open_descriptor(int fd)
{
    log_fd = fd;
    opened_ns = clock_monotonic_ns();
    log_machine();
}

bool log_open(const char *path, struct error *err)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY, 0600);

    if (fd < 0)
        return error_from_errno(err, "cannot write the log %s", path);
    log_open_descriptor(fd);
    return true;
}

int log_descriptor(void)
{
    return log_fd;
}

void log_line(const char *format, ...)
{
    struct buffer line = {0};
    struct error message;
    va_list arguments;

    if (log_fd < 0)
        return;
    va_start(arguments, format);
    vsnprintf(message.message, sizeof message.message, format, arguments);
    va_end(arguments);
    buffer_printf(&line, "%10.6f [%d] ", (double)(clock_monotonic_ns() - opened_ns) / 1e9,
                  (int)getpid());
    text_add_printable(&line, message.message);
    buffer_add_text(&line, "\n");
    /* One write, so that lines from different processes don't mix. */
    file_write_all(log_fd, line.bytes, line.size);
    buffer_free(&line);
}
