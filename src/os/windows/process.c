/* Starting a program. */
#include "base/array.h"
#include "base/text.h"
#include "os/windows/system.h"

#include <shellapi.h>

static bool spells(const wchar_t *line, char *const *words)
{
    struct buffer word = {0};
    int count = 0, place = 0;
    wchar_t **wide = CommandLineToArgvW(line, &count);

    for (; wide && place < count && words[place]; place++) {
        word.size = 0;
        wide_add(&word, wide[place], wcslen(wide[place]));
        if (strcmp(buffer_text(&word), words[place]) != 0)
            break;
    }
    LocalFree(wide);
    buffer_free(&word);
    return place == count && !words[place];
}

/* Reuses our raw command line if it can, as programs such as cmd.exe parse quotes differently. */
static wchar_t *command_line_of(char *const *words)
{
    const wchar_t *own = GetCommandLineW();
    struct buffer line = {0};

    for (const wchar_t *rest = own + wcslen(own); --rest > own;) {
        if (wcschr(L" \t", rest[-1]) && !wcschr(L" \t", *rest) && spells(rest, words))
            return _wcsdup(rest);
    }
    for (; *words; words++)
        text_add_windows_word(&line, *words);

    wchar_t *wide = line.failed ? NULL : wide_of(buffer_text(&line));

    buffer_free(&line);
    return wide;
}

/* Finds npm.cmd for `npm`, as the command prompt does. */
static bool find_script(const char *name, wchar_t *path, DWORD room)
{
    wchar_t *wide = wide_of(name);
    bool is_found = wide && !strchr(text_base_name(name), '.') &&
                    (SearchPathW(NULL, wide, L".cmd", room, path, NULL) ||
                     SearchPathW(NULL, wide, L".bat", room, path, NULL));

    free(wide);
    SetLastError(ERROR_FILE_NOT_FOUND);
    return is_found;
}

static bool create(const char *name, wchar_t *line, DWORD flags, STARTUPINFOW *start,
                   PROCESS_INFORMATION *process)
{
    wchar_t script[4 * MAX_PATH] = L"";

    return CreateProcessW(NULL, line, NULL, NULL, TRUE, flags, NULL, NULL, start, process) ||
           (GetLastError() == ERROR_FILE_NOT_FOUND && find_script(name, script, COUNT_OF(script)) &&
            CreateProcessW(script, line, NULL, NULL, TRUE, flags, NULL, NULL, start, process));
}

bool process_start(char *const *words, const int streams[3], DWORD flags,
                   PROCESS_INFORMATION *process)
{
    STARTUPINFOEXW start = {{.cb = sizeof start, .dwFlags = STARTF_USESTDHANDLES}};
    HANDLE self = GetCurrentProcess(), handles[3] = {0};
    uint64_t attributes[32];
    SIZE_T size = sizeof attributes;
    wchar_t *line = command_line_of(words);
    bool ok = line && InitializeProcThreadAttributeList(start.lpAttributeList = (void *)attributes,
                                                        1, 0, &size);

    for (int fd = 0; fd < 3; fd++) {
        if (!streams)
            handles[fd] = console_original(fd);
        else
            ok = ok && DuplicateHandle(self, handle_of(streams[fd]), self, &handles[fd], 0, TRUE,
                                       DUPLICATE_SAME_ACCESS);
    }
    start.StartupInfo.hStdInput = handles[0];
    start.StartupInfo.hStdOutput = handles[1];
    start.StartupInfo.hStdError = handles[2];
    ok = ok && (!streams || UpdateProcThreadAttribute(start.lpAttributeList, 0,
                                                      PROC_THREAD_ATTRIBUTE_HANDLE_LIST, handles,
                                                      sizeof handles, NULL, NULL));
    ok = system_check(ok && create(words[0], line, flags | EXTENDED_STARTUPINFO_PRESENT,
                                   &start.StartupInfo, process));
    for (int fd = 0; streams && fd < 3; fd++) {
        if (handles[fd])
            CloseHandle(handles[fd]);
    }
    free(line);
    return ok;
}
