/* The part of os/proc.h that recording on Windows needs. */
#include "os/proc.h"

#include "base/text.h"
#include "os/windows/system.h"

#include <psapi.h>
#include <winternl.h>

enum { NS_PER_TICK = 100, MAX_ENVIRONMENT_BYTES = 8 << 20 };

/* The start of RTL_USER_PROCESS_PARAMETERS, of which winternl.h names only the first part. */
struct parameters {
    RTL_USER_PROCESS_PARAMETERS named;
    void *environment;
    char between[0x3f0 - 0x88];
    size_t environment_bytes;
};
_Static_assert(offsetof(struct parameters, environment_bytes) == 0x3f0, "as since Windows Vista");

static HANDLE open_process(int pid, DWORD access)
{
    return OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | access, FALSE, (DWORD)pid);
}

static uint64_t ticks_of(FILETIME time)
{
    return (uint64_t)time.dwHighDateTime << 32 | time.dwLowDateTime;
}

static bool read_basics(HANDLE process, PROCESS_BASIC_INFORMATION *basics)
{
    return NtQueryInformationProcess(process, ProcessBasicInformation, basics, sizeof *basics,
                                     NULL) == 0;
}

bool proc_stat(int pid, int tid, struct proc_stat *stat)
{
    HANDLE process = tid ? NULL : open_process(pid, SYNCHRONIZE);
    PROCESS_MEMORY_COUNTERS memory = {0};
    PROCESS_BASIC_INFORMATION basics;
    FILETIME created, ended, system, user;
    bool ok = process && read_basics(process, &basics) &&
              GetProcessTimes(process, &created, &ended, &system, &user);

    if (ok) {
        bool has_ended = WaitForSingleObject(process, 0) == WAIT_OBJECT_0;

        GetProcessMemoryInfo(process, &memory, sizeof memory);
        *stat = (struct proc_stat){
            .state = has_ended ? 'Z' : 'R',
            .parent_pid = (int)basics.InheritedFromUniqueProcessId,
            .minor_faults = memory.PageFaultCount ? (int64_t)memory.PageFaultCount : -1,
            .major_faults = -1,
            .user_ns = (int64_t)ticks_of(user) * NS_PER_TICK,
            .system_ns = (int64_t)ticks_of(system) * NS_PER_TICK,
            .resident_bytes = has_ended ? 0 : (int64_t)memory.WorkingSetSize,
            .start_ticks = ticks_of(created),
        };
    }
    if (process)
        CloseHandle(process);
    return ok;
}

bool proc_exists(int pid)
{
    return proc_stat(pid, 0, &(struct proc_stat){0});
}

bool proc_cpu_time(int pid, int64_t *cpu_ns)
{
    struct proc_stat stat = {0};
    bool ok = proc_stat(pid, 0, &stat);

    *cpu_ns = stat.user_ns + stat.system_ns;
    return ok;
}

struct proc_totals proc_totals(int pid, struct buffer *scratch)
{
    struct proc_totals totals = {-1, -1, -1, -1, -1};
    HANDLE process = open_process(pid, 0);
    PROCESS_MEMORY_COUNTERS memory;
    IO_COUNTERS io;

    (void)scratch;
    if (!process)
        return totals;
    if (GetProcessMemoryInfo(process, &memory, sizeof memory))
        totals.peak_resident = (int64_t)memory.PeakWorkingSetSize;
    /* Wine reports all zeros, which we treat as unknown. */
    if (GetProcessIoCounters(process, &io) &&
        io.ReadOperationCount + io.WriteOperationCount + io.OtherOperationCount > 0) {
        totals.read = (int64_t)io.ReadTransferCount;
        totals.written = (int64_t)io.WriteTransferCount;
    }
    CloseHandle(process);
    return totals;
}

static bool read_text(int pid, bool is_environment, struct buffer *out)
{
    HANDLE process = open_process(pid, PROCESS_VM_READ);
    PROCESS_BASIC_INFORMATION basics;
    struct parameters parameters = {0};
    PEB block;
    bool ok =
        process && read_basics(process, &basics) &&
        ReadProcessMemory(process, basics.PebBaseAddress, &block, sizeof block, NULL) &&
        ReadProcessMemory(process, block.ProcessParameters, &parameters, sizeof parameters, NULL);
    size_t size =
        is_environment ? parameters.environment_bytes : parameters.named.CommandLine.Length;
    wchar_t *text = ok && size > 0 && size <= MAX_ENVIRONMENT_BYTES ? malloc(size) : NULL;

    ok = text && ReadProcessMemory(process,
                                   is_environment ? parameters.environment
                                                  : parameters.named.CommandLine.Buffer,
                                   text, size, NULL);
    out->size = 0;
    wide_add(out, text, ok ? size / sizeof *text : 0);
    free(text);
    if (process)
        CloseHandle(process);
    return ok;
}

/* NtQueryInformationProcess works even while a process starts. Wine 8 needs the fallback. */
bool proc_command_line(int pid, struct buffer *out)
{
    enum { COMMAND_LINE_INFORMATION = 60, LONGEST_LINE = 32768 };
    struct {
        UNICODE_STRING line;
        wchar_t text[LONGEST_LINE];
    } answer;
    HANDLE process = open_process(pid, 0);
    DWORD count = LONGEST_LINE;

    out->size = 0;
    if (!process)
        return false;
    if (NtQueryInformationProcess(process, (PROCESSINFOCLASS)COMMAND_LINE_INFORMATION, &answer,
                                  sizeof answer, NULL) == 0)
        wide_add(out, answer.line.Buffer, answer.line.Length / sizeof(wchar_t));
    else
        read_text(pid, false, out);

    bool is_whole = out->size > 0;

    /* Fall back on the program's path. Returning false makes the caller ask again later. */
    if (!is_whole && QueryFullProcessImageNameW(process, 0, answer.text, &count))
        wide_add(out, answer.text, count);
    CloseHandle(process);
    return is_whole;
}

bool proc_environment(int pid, struct buffer *out)
{
    return read_text(pid, true, out);
}

void proc_add_argument(struct buffer *out, const char *word)
{
    text_add_windows_word(out, word);
}

bool proc_own_path(struct buffer *out)
{
    wchar_t path[32768];
    bool ok = system_check(GetModuleFileNameW(NULL, path, COUNT_OF(path)));

    if (ok)
        wide_add_path(out, path);
    return ok;
}

/* On Windows, the recording's job object lists the child processes instead. */
bool proc_children(int pid, struct pid_list *list)
{
    (void)pid, (void)list;
    return false;
}

/* Windows has no seccomp, and no namespaces. */
uint64_t proc_pid_namespace(int pid)
{
    (void)pid;
    return 0;
}

bool proc_outer_ids(uint64_t pid_namespace, int *pid, int *tid)
{
    (void)pid_namespace, (void)pid, (void)tid;
    return false;
}

/*
 * Sets both copies of the environment. getenv reads the C library's copy, in which an empty value
 * means unset. The programs that we start inherit the system's copy.
 */
bool proc_set_variable(const char *name, const char *value)
{
    wchar_t *wide_name = wide_of(name), *wide_value = wide_of(value);
    bool ok = system_check(wide_name && wide_value) && _wputenv_s(wide_name, wide_value) == 0 &&
              system_check(SetEnvironmentVariableW(wide_name, wide_value));

    free(wide_name);
    free(wide_value);
    return ok;
}

/* Windows already raises the priority of a thread that wakes. */
void proc_ask_for_prompt_wakeups(void)
{
}

int proc_watch_exit(int pid)
{
    (void)pid;
    return -1;
}

bool proc_exit_status(int watch, int64_t *status)
{
    (void)watch;
    *status = -1;
    return true;
}
