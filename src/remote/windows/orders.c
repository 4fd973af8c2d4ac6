/* Orders travel as three Windows events named after the recording's pid: start, stop and obeyed. */
#include "remote/orders.h"

#include "os/file.h"
#include "os/proc.h"
#include "os/windows/system.h"

enum { START, STOP, OBEYED, EVENT_COUNT };
enum { PATIENCE_MS = 10000, STARTING_MS = 2000, RETRY_MS = 10, MAX_ANCESTORS = 64 };

static HANDLE own_events[EVENT_COUNT];
static int ends[2];

static HANDLE event_of(int pid, int which, bool creates)
{
    wchar_t name[64];

    swprintf(name, COUNT_OF(name), L"Local\\kymoprof-%d-%d", pid, which);
    return creates ? CreateEventW(NULL, FALSE, FALSE, name)
                   : OpenEventW(EVENT_MODIFY_STATE | SYNCHRONIZE, FALSE, name);
}

static DWORD WINAPI pass_orders_on(void *unused)
{
    (void)unused;
    for (DWORD which;
         (which = WaitForMultipleObjects(OBEYED, own_events, FALSE, INFINITE)) < OBEYED;)
        file_write_all(ends[1], &(char){which == START ? ORDER_START : ORDER_STOP}, 1);
    return 0;
}

int orders_listen(int pid)
{
    bool ok = file_make_pipe(ends);

    for (int which = EVENT_COUNT - 1; ok && which >= 0; which--)
        ok = (own_events[which] = event_of(pid, which, true)) != NULL;
    return ok && CloseHandle(CreateThread(NULL, 0, pass_orders_on, NULL, 0, NULL)) ? ends[0] : -1;
}

void orders_answer(int listener, struct order_taker taker)
{
    char order;

    if (file_read_some(listener, &order, 1) != 1)
        return;
    taker.obey(taker.context, (enum order)order);
    SetEvent(own_events[OBEYED]);
}

/*
 * Opens the event of `*pid` or of its nearest ancestor that has one, and sets `*pid` to that
 * process. Stops at a parent that is younger than its child, as its pid has been reused.
 */
static HANDLE find_at_or_above(int *pid, int which)
{
    struct proc_stat stat = {.parent_pid = *pid, .start_ticks = UINT64_MAX};

    for (int steps = 0; steps < MAX_ANCESTORS; steps++) {
        uint64_t child_ticks = stat.start_ticks;
        HANDLE event;

        if (!proc_stat(*pid = stat.parent_pid, 0, &stat) || stat.start_ticks > child_ticks)
            break;
        if ((event = event_of(*pid, which, false)))
            return event;
    }
    return NULL;
}

bool orders_give(int pid, enum order order, struct error *err)
{
    HANDLE event = NULL;
    int owner = pid;

    /* Retry for a while, as a recording that has just started may not have its events yet. */
    for (int waited_ms = 0; !event && waited_ms < STARTING_MS; waited_ms += RETRY_MS) {
        Sleep(waited_ms ? RETRY_MS : 0);
        owner = pid;
        event = find_at_or_above(&owner, order == ORDER_START ? START : STOP);
    }
    if (!event)
        return error_set(
            err,
            "process %d is not being recorded by you here, or no longer; give the pid of `kymoprof record` or of a program that it started",
            pid);

    HANDLE answer = event_of(owner, OBEYED, false);
    bool is_obeyed = ResetEvent(answer) && SetEvent(event) &&
                     WaitForSingleObject(answer, PATIENCE_MS) == WAIT_OBJECT_0;

    CloseHandle(event);
    CloseHandle(answer);
    return is_obeyed ||
           error_set(err, "the recording of process %d did not answer; it is ending", pid);
}
