#include "os/startup.h"

#include "base/array.h"
#include "base/text.h"
#include "base/words.h"
#include "os/windows/system.h"

#include <shellapi.h>

/*
 * Whether `word` is a file that the user dropped on our icon. Explorer passes an absolute path,
 * which no subcommand resembles. Always false if we run under another tool's name, where such a
 * path is the program to record.
 */
static bool is_dropped(const char *program, const wchar_t *word)
{
    return strncasecmp(text_base_name(program), "kymoprof", strlen("kymoprof")) == 0 && *word &&
           (word[1] == L':' || word[0] == L'\\');
}

/* Expands wildcards, which Windows' shells leave to the program. False if no file matches. */
static bool add_matches(struct words *words, const char *pattern)
{
    wchar_t *wide =
        *pattern != '-' && strpbrk(text_base_name(pattern), "*?") ? wide_path_of(pattern) : NULL;
    WIN32_FIND_DATAW entry = {0};
    HANDLE search = wide ? FindFirstFileW(wide, &entry) : INVALID_HANDLE_VALUE;
    struct buffer path = {0};

    free(wide);
    if (search == INVALID_HANDLE_VALUE)
        return false;
    do {
        path.size = 0;
        buffer_add(&path, pattern, (size_t)(text_base_name(pattern) - pattern));
        wide_add(&path, entry.cFileName, wcslen(entry.cFileName));
        if (entry.cFileName[0] != L'.')
            words_add(words, buffer_text(&path));
    } while (FindNextFileW(search, &entry));
    FindClose(search);
    buffer_free(&path);
    return true;
}

char **startup_begin(char **argv)
{
    static struct words words;
    struct buffer word = {0};
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    bool takes_many_paths =
        count > 1 && (wcscmp(wide[1], L"import") == 0 || wcscmp(wide[1], L"merge") == 0);

    console_begin();
    for (int i = 0; wide && i < count; i++) {
        if (i == 1 && !words.failed && is_dropped(words.all.items[0], wide[i]))
            words_add(&words, "view");
        word.size = 0;
        wide_add(&word, wide[i], wcslen(wide[i]));
        if (!(takes_many_paths && add_matches(&words, buffer_text(&word))))
            words_add(&words, buffer_text(&word));
    }
    LocalFree(wide);
    buffer_free(&word);
    return count > 0 && !words.failed ? words.all.items : argv;
}

bool startup_has_lost_reader(void)
{
    return _doserrno == ERROR_NO_DATA || _doserrno == ERROR_BROKEN_PIPE ||
           _doserrno == ERROR_PIPE_NOT_CONNECTED;
}

/* Waits for Enter if the window was opened just for us, so that the user can read our message. */
static void wait_for_reader(void)
{
    static const wchar_t prompt[] = L"\nPress Enter to close this window.";
    wchar_t line[8];
    DWORD count;

    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO) || GetConsoleProcessList(&count, 1) != 1 ||
        !IsWindowVisible(GetConsoleWindow()))
        return;
    WriteConsoleW(console_original(STDERR_FILENO), prompt, (DWORD)wcslen(prompt), &count, NULL);
    ReadConsoleW(console_original(STDIN_FILENO), line, COUNT_OF(line), &count, NULL);
}

int startup_end(int code)
{
    int count = 0;
    wchar_t **wide = CommandLineToArgvW(GetCommandLineW(), &count);
    bool is_from_explorer = wide && (count == 1 || is_dropped("kymoprof", wide[1]));

    LocalFree(wide);
    console_end();
    if (code != 0 && is_from_explorer)
        wait_for_reader();
    return code;
}
