/* CUPTI's file has its release in its name, as in cupti64_2025.3.1.dll. */
#include "collectors/cuda/inside/system.h"

#include <stdio.h>
#include <windows.h>

#include "collectors/cuda/cupti_search.h"

#include <psapi.h>

#define CUPTI_PREFIX L"cupti64_"

enum { LONGEST_PATH = 2048, MAX_MODULES = 2048, LONGEST_VARIABLE = 32768 };

static HMODULE find_mapped(const wchar_t *prefix)
{
    static HMODULE modules[MAX_MODULES];
    wchar_t name[MAX_PATH];
    DWORD size = 0;

    EnumProcessModules(GetCurrentProcess(), modules, sizeof modules, &size);
    for (size_t i = 0; i < size / sizeof(HMODULE) && i < MAX_MODULES; i++) {
        if (GetModuleBaseNameW(GetCurrentProcess(), modules[i], name, MAX_PATH) &&
            _wcsnicmp(name, prefix, wcslen(prefix)) == 0)
            return modules[i];
    }
    return NULL;
}

/* A driver's file version ends in its release: 32.0.15.8088 is 580.88. 0 where that is unknown. */
static unsigned driver_release(void)
{
    HMODULE driver = find_mapped(L"" CUDA_DRIVER);
    HRSRC resource =
        driver ? FindResourceW(driver, MAKEINTRESOURCEW(VS_VERSION_INFO), (wchar_t *)RT_VERSION)
               : NULL;
    const DWORD *words = resource ? LockResource(LoadResource(driver, resource)) : NULL;

    for (size_t i = 0;
         words && i * sizeof *words + sizeof(VS_FIXEDFILEINFO) <= SizeofResource(driver, resource);
         i++) {
        const VS_FIXEDFILEINFO *facts = (const void *)(words + i);

        if (facts->dwSignature == (DWORD)VS_FFI_SIGNATURE)
            return HIWORD(facts->dwFileVersionLS) % 10 * 100u +
                   LOWORD(facts->dwFileVersionLS) / 100;
    }
    return 0;
}

/* Whether this CUPTI is safe to load. CUPTI 13 (2025.3 on) can crash without a suitable driver. */
static bool suits_driver(const wchar_t *path)
{
    const wchar_t *name = wcsstr(path, CUPTI_PREFIX);
    wchar_t *rest = NULL;
    unsigned long year = name ? wcstoul(name + wcslen(CUPTI_PREFIX), &rest, 10) : 0;
    unsigned release = driver_release();

    return release == 0 || release >= FIRST_DRIVER_OF_13 || year < 2025 ||
           (year == 2025 && *rest && wcstoul(rest + 1, NULL, 10) < 3);
}

/* The library's own dependencies are looked for in its folder. */
static HMODULE load(const wchar_t *path)
{
    wchar_t full[LONGEST_PATH];
    DWORD size = GetFullPathNameW(path, LONGEST_PATH, full, NULL);

    return size > 0 && size < LONGEST_PATH
               ? LoadLibraryExW(full, NULL, LOAD_WITH_ALTERED_SEARCH_PATH)
               : NULL;
}

static HMODULE load_from(const wchar_t *folder, size_t size, const wchar_t *below)
{
    wchar_t path[LONGEST_PATH];
    WIN32_FIND_DATAW entry;
    HANDLE search = size > 0 && swprintf(path, LONGEST_PATH, L"%.*ls%ls\\" CUPTI_PREFIX L"*.dll",
                                         (int)size, folder, below) > 0
                        ? FindFirstFileW(path, &entry)
                        : INVALID_HANDLE_VALUE;

    if (search == INVALID_HANDLE_VALUE)
        return NULL;
    bool is_found = true;

    while (is_found && !suits_driver(entry.cFileName))
        is_found = FindNextFileW(search, &entry);
    FindClose(search);
    return is_found && swprintf(path, LONGEST_PATH, L"%.*ls%ls\\%ls", (int)size, folder, below,
                                entry.cFileName) > 0
               ? load(path)
               : NULL;
}

static const wchar_t *variable(const wchar_t *name)
{
    static wchar_t value[LONGEST_VARIABLE];

    return GetEnvironmentVariableW(name, value, LONGEST_VARIABLE) ? value : L"";
}

static HMODULE search_for_cupti(void)
{
    HMODULE runtime = find_mapped(L"cudart64_"), library = NULL;
    wchar_t path[LONGEST_PATH];

    if (runtime && GetModuleFileNameW(runtime, path, LONGEST_PATH) && wcsrchr(path, L'\\'))
        library = load_from(path, (size_t)(wcsrchr(path, L'\\') - path), L"");
    for (const wchar_t *list = variable(L"PATH"); !library && *list;
         list += wcscspn(list, L";"), list += *list == L';')
        library = load_from(list, wcscspn(list, L";"), L"");

    const wchar_t *toolkit = variable(L"CUDA_PATH");

    /* CUPTI is in lib\x64 from CUDA 13.4, and in lib64 before that. */
    library = library ? library : load_from(toolkit, wcslen(toolkit), L"\\extras\\CUPTI\\lib\\x64");
    return library ? library : load_from(toolkit, wcslen(toolkit), L"\\extras\\CUPTI\\lib64");
}

/* Two copies of CUPTI in one process are not safe, so we prefer the program's own copy. */
void *system_load_cupti(const char **path)
{
    static char text[LONGEST_PATH];
    wchar_t wide[LONGEST_PATH] = L"";
    HMODULE library = find_mapped(CUPTI_PREFIX);
    bool is_chosen = !library && *variable(L"" CUPTI_VARIABLE);

    library = is_chosen ? load(variable(L"" CUPTI_VARIABLE))
              : library ? library
                        : search_for_cupti();
    if (!library)
        device_note(API_CUDA, NOTE_FAILED,
                    is_chosen ? "Cannot load the file that " CUPTI_VARIABLE " names; correct it."
                              : CUPTI_IS_MISSING);
    else if (GetModuleFileNameW(library, wide, LONGEST_PATH))
        WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, sizeof text - 1, NULL, NULL);
    *path = text;
    if (library && !suits_driver(wide)) {
        device_note(API_CUDA, NOTE_FAILED, CUPTI_NEEDS_DRIVER, text, FIRST_DRIVER_OF_13);
        return NULL;
    }
    /* Pins the library, as the program may free its handle while our thread still calls CUPTI. */
    return library && GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN, wide, &library) ? library
                                                                                        : NULL;
}

void *system_find_function(void *library, const char *name)
{
    return (void *)(uintptr_t)GetProcAddress(library, name);
}

bool system_was_written(const uint8_t *buffer)
{
    CUpti_ActivityKind first;

    return !ReadProcessMemory(GetCurrentProcess(), buffer, &first, sizeof first, NULL) ||
           first != CUPTI_ACTIVITY_KIND_INVALID;
}

bool system_keep_loaded(void (*function)(void))
{
    HMODULE module;

    return GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN |
                                  GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                              (const wchar_t *)(uintptr_t)function, &module);
}

int system_process_id(void)
{
    return (int)GetCurrentProcessId();
}
