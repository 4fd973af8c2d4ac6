/* Standard input is a named pipe to the recorder, in message mode. */
#include "nvml/system.h"

#include <windows.h>

static HMODULE library;

void system_prepare(void)
{
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
}

const char *system_load_nvml(void)
{
    return (library = LoadLibraryA(NVML_LIBRARY)) ? NULL : NVML_LIBRARY;
}

void *system_find_function(const char *name)
{
    return (void *)(uintptr_t)GetProcAddress(library, name);
}

void system_tell(const struct sensor_message *message)
{
    DWORD size;

    WriteFile(GetStdHandle(STD_INPUT_HANDLE), message, sizeof *message, &size, NULL);
}

bool system_await_request(void)
{
    char request;
    DWORD size;

    return ReadFile(GetStdHandle(STD_INPUT_HANDLE), &request, 1, &size, NULL);
}
