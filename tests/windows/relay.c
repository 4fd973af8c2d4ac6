/*
 * relay PORT WORDS...: stands in for ssh.exe, which Wine lacks. It sends its arguments and its
 * three standard streams to the test, through that local port. The test passes them on to Linux's
 * ssh.
 */
#include <stdlib.h>
#include <winsock2.h>

#include <shellapi.h>

static SOCKET streams[3];

static DWORD WINAPI copy_input(void *unused)
{
    char bytes[65536];

    (void)unused;
    for (DWORD size; ReadFile(GetStdHandle(STD_INPUT_HANDLE), bytes, sizeof bytes, &size, NULL);)
        send(streams[0], bytes, (int)size, 0);
    return (DWORD)shutdown(streams[0], SD_SEND);
}

static DWORD WINAPI copy_output(void *stream)
{
    HANDLE out = GetStdHandle(stream == &streams[1] ? STD_OUTPUT_HANDLE : STD_ERROR_HANDLE);
    char bytes[65536];
    DWORD written;

    for (int size; (size = recv(*(SOCKET *)stream, bytes, sizeof bytes, 0)) > 0;)
        WriteFile(out, bytes, (DWORD)size, &written, NULL);
    return 0;
}

int main(void)
{
    enum { WORDS_BYTES = 8192 };
    static wchar_t words[WORDS_BYTES / 2];
    int count;
    wchar_t **argv = CommandLineToArgvW(GetCommandLineW(), &count);
    struct sockaddr_in address = {AF_INET, htons((u_short)_wtoi(argv[1]))};

    WSAStartup(MAKEWORD(2, 2), &(WSADATA){0});
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    for (int i = 0; i < 3; i++) {
        streams[i] = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(streams[i], (struct sockaddr *)&address, sizeof address) != 0)
            return 255;
    }
    for (size_t i = 2, used = 0; i < (size_t)count; used += wcslen(argv[i++]) + 1)
        wcscpy(words + used, argv[i]);
    send(streams[0], (char *)words, WORDS_BYTES, 0);
    CreateThread(NULL, 0, copy_input, NULL, 0, NULL);

    HANDLE errors = CreateThread(NULL, 0, copy_output, &streams[2], 0, NULL);

    copy_output(&streams[1]);
    return (int)WaitForSingleObject(errors, INFINITE);
}
