#include "os/terminal.h"

#include "base/array.h"
#include "os/windows/system.h"

struct terminal_size terminal_size(int fd)
{
    CONSOLE_SCREEN_BUFFER_INFO screen;

    if (!isatty(fd) || !GetConsoleScreenBufferInfo(console_original(fd), &screen))
        return (struct terminal_size){0};
    return (struct terminal_size){(size_t)(screen.srWindow.Bottom - screen.srWindow.Top + 1),
                                  (size_t)(screen.srWindow.Right - screen.srWindow.Left + 1)};
}

size_t terminal_character_width(uint32_t code_point)
{
    /* Width 0: accents and joiners. Width 2: Korean, Chinese, Japanese, full-width ASCII, emoji. */
    static const struct {
        uint32_t first, last, width;
    } blocks[] = {
        {0x300, 0x36f, 0},   {0x200b, 0x200f, 0}, {0xfe00, 0xfe0f, 0},   {0x1100, 0x115f, 2},
        {0x2e80, 0xa4cf, 2}, {0xac00, 0xd7a3, 2}, {0xf900, 0xfaff, 2},   {0xfe30, 0xfe6f, 2},
        {0xff01, 0xff60, 2}, {0xffe0, 0xffe6, 2}, {0x1f300, 0x1faff, 2}, {0x20000, 0x3fffd, 2},
    };

    for (size_t i = 0; code_point >= blocks[0].first && i < COUNT_OF(blocks); i++) {
        if (code_point >= blocks[i].first && code_point <= blocks[i].last)
            return blocks[i].width;
    }
    return 1;
}

/* There is no status line, as the target shares the console and may not expect escape codes. */
int terminal_open_for_status(void)
{
    return -1;
}

bool terminal_is_plain(int fd)
{
    DWORD mode;

    return isatty(fd) && GetConsoleMode(console_original(fd), &mode) &&
           SetConsoleMode(console_original(fd), mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING);
}
