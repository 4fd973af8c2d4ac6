/* A Windows program whose every range is known. Its first argument chooses what it does. */
#include <fcntl.h>
#include <io.h>
#include <stdio.h>
#include <windows.h>

#include <nvtx3/nvToolsExt.h>

enum { THREADS = 4, PAIRS = 50000, MARKED_ERROR = 1234 };

int wmain(int argc, wchar_t **argv);

static DWORD WINAPI push_pairs(void *unused)
{
    (void)unused;
    for (int i = 0; i < PAIRS; i++) {
        nvtxRangePushA("pair");
        nvtxRangePop();
    }
    return 0;
}

static int ranges(void)
{
    HANDLE threads[THREADS];

    nvtxRangePushW(L"바탕 😀");
    for (int i = 0; i < THREADS; i++)
        threads[i] = CreateThread(NULL, 0, push_pairs, NULL, 0, NULL);
    WaitForMultipleObjects(THREADS, threads, TRUE, INFINITE);
    for (int i = 0; i < 3; i++) {
        SetLastError(MARKED_ERROR);
        nvtxRangePushA("iteration");
        if (GetLastError() != MARKED_ERROR)
            return 99;
        Sleep(50);
        nvtxRangePop();
    }
    nvtxMarkA("done");
    nvtxRangePop();
    return 0;
}

static void run_child(wchar_t *environment)
{
    wchar_t own[MAX_PATH], line[] = L"child brief";
    STARTUPINFOW start = {sizeof start};
    PROCESS_INFORMATION child;

    GetModuleFileNameW(NULL, own, MAX_PATH);
    if (!CreateProcessW(own, line, NULL, NULL, TRUE, CREATE_UNICODE_ENVIRONMENT, environment, NULL,
                        &start, &child))
        exit(99);
    WaitForSingleObject(child.hProcess, INFINITE);
}

static void print(const wchar_t *text)
{
    char bytes[4096];

    WideCharToMultiByte(CP_UTF8, 0, text, -1, bytes, sizeof bytes, NULL, NULL);
    puts(bytes);
}

/* Emits a range for each line of input, and echoes the line. */
static void follow_input(void)
{
    char line[256];

    printf("%lu\n", GetCurrentProcessId());
    for (fflush(stdout); fgets(line, sizeof line, stdin); fflush(stdout)) {
        line[strcspn(line, "\r\n")] = '\0';
        nvtxMarkA(line);
        printf("got:%s\n", line);
    }
}

int wmain(int argc, wchar_t **argv)
{
    const wchar_t *mode = argv[1];

    _setmode(1, _O_BINARY);
    if (wcscmp(mode, L"ranges") == 0)
        return ranges();
    if (wcscmp(mode, L"brief") == 0) {
        nvtxMarkA("child");
        Sleep(200);
    } else if (wcscmp(mode, L"tree") == 0) {
        run_child(NULL);
        run_child(argc > 2 ? (wchar_t[]){L"A=1\0"} : NULL);
    } else if (wcscmp(mode, L"crash") == 0) {
        SetErrorMode(SEM_NOGPFAULTERRORBOX);
        nvtxRangePushA("last words");
        RaiseException(EXCEPTION_ACCESS_VIOLATION, 0, 0, NULL);
    } else if (wcscmp(mode, L"hang") == 0) {
        nvtxRangePushA("stuck");
        puts("ready");
        fflush(stdout);
        Sleep(INFINITE);
    } else if (wcscmp(mode, L"input") == 0) {
        follow_input();
    } else if (wcscmp(mode, L"kill") == 0) {
        return !TerminateProcess(OpenProcess(PROCESS_TERMINATE, FALSE, (DWORD)_wtoi(argv[2])), 9);
    } else {
        print(GetCommandLineW());
        for (int i = 1; i < argc; i++)
            print(argv[i]);
        return 7;
    }
    return 0;
}
