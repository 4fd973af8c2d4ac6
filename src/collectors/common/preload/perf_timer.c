/*
 * A perf event that sends the agent's signal to one thread at the rate of -F. The recorder holds
 * the event, so the target needs no system call. The event ends with the recorder, or at an exec.
 *
 * The event sends only as many signals as the recorder has allowed. So a thread that blocks the
 * signal can't fill the user's queue of signals.
 */
#include "collectors/common/preload/state.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "os/file.h"

int perf_timer_open(int tid, uint32_t period_ns)
{
    struct perf_event_attr attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .size = PERF_ATTR_SIZE_VER0,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period_ns,
        .disabled = 1,
        .exclude_kernel = 1, /* a signal in the kernel would interrupt a system call */
        .exclude_hv = 1,
        .remove_on_exec = 1, /* after an exec, the signal has no handler */
    };
    int fd = (int)syscall(SYS_perf_event_open, &attributes, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    if (fd >= 0 && fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) == 0 &&
        fcntl(fd, F_SETSIG, SAMPLING_SIGNAL) == 0 && fcntl(fd, F_SETFL, O_ASYNC) == 0)
        return fd;
    file_close(fd);
    return -1;
}

bool perf_timer_allow(int fd, uint32_t more_signals)
{
    return ioctl(fd, PERF_EVENT_IOC_REFRESH, (unsigned long)more_signals) == 0;
}
