/*
 * On Windows the recorder works in our own process. If we end, the target runs on, and only its
 * exit code is lost. The console sends Ctrl-C straight to the target.
 */
#include "record/supervise/supervisor.h"

#include <errno.h>

#include "base/shortage.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "os/windows/system.h"
#include "record/log.h"

enum { WATCH_MS = 50 };

static void put_in_environment(struct buffer *setting)
{
    wchar_t *wide = setting->size > 0 ? wide_of(buffer_text(setting)) : NULL;

    if (wide)
        _wputenv(wide);
    free(wide);
}

static void record_until_end(struct supervision *supervision, struct recorder *recorder,
                             HANDLE target, int signals_fd)
{
    int orders_fd = orders_listen(getpid());
    int64_t due_ns;
    DWORD code = 0;

    do {
        due_ns = recorder_tick(recorder);
        if (file_await(orders_fd, 0))
            orders_answer(orders_fd, (struct order_taker){recorder_obey, recorder});
        for (int number; (number = signals_take(signals_fd));)
            log_line("the console sent what Linux calls signal %d", number);
    } while (WaitForSingleObject(target,
                                 (DWORD)MIN(MAX((due_ns - clock_monotonic_ns()) / NS_PER_MS + 1, 0),
                                            WATCH_MS)) == WAIT_TIMEOUT);
    GetExitCodeProcess(target, &code);
    log_line("the target ended with status %lu (0x%lx)", code, code);
    supervision->exit_code = code;
    recorder_finish(recorder, &(struct target_end){code});
}

bool supervise(struct supervision *supervision, struct error *err)
{
    const struct record_options *options = supervision->options;
    PROCESS_INFORMATION target;
    struct area area = UNUSED_AREA;

    if (area_create(&area, options->collectors, options->traced)) {
        put_in_environment(&area.path_setting);
        for (int id = 0; id < MAX_COLLECTORS; id++)
            put_in_environment(&area.hooks.settings[id]);
    }
    if (shortage_has_occurred()) {
        area_free(&area);
        return error_no_memory(err);
    }
    if (!process_start(options->program, NULL, CREATE_SUSPENDED, &target)) {
        supervision->exec_failure = errno;
        error_from_errno(err, "cannot run %s", options->program[0]);
        area_free(&area);
        return false;
    }

    struct recorder_setup setup = {options,
                                   supervision->job,
                                   &area,
                                   &supervision->status,
                                   getpid(),
                                   (int)target.dwProcessId,
                                   supervision->output->fd,
                                   supervision->output->path};
    int signals_fd = signals_catch(NULL);
    struct recorder *recorder = recorder_start(&setup, err);

    if (recorder) {
        supervision->misplaced = !output_commit(supervision->output, err);
        ResumeThread(target.hThread);
        record_until_end(supervision, recorder, target.hProcess, signals_fd);
    } else {
        TerminateProcess(target.hProcess, 1);
    }
    CloseHandle(target.hThread);
    CloseHandle(target.hProcess);
    file_close(supervision->output->fd);
    area_stop(&area);
    area_free(&area);
    return recorder != NULL;
}
