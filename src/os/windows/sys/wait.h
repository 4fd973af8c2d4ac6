/* Decodes a wait status in Linux's format, which is what the remote recorder sends over ssh. */
#ifndef KYMOPROF_OS_WINDOWS_SYS_WAIT_H
#define KYMOPROF_OS_WINDOWS_SYS_WAIT_H

#define WTERMSIG(status) ((status)&0x7f)
#define WIFSIGNALED(status) (WTERMSIG(status) != 0)
#define WEXITSTATUS(status) ((status) >> 8 & 0xff)

#endif
