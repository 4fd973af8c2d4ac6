/*
 * The parts of POSIX that the stand-ins use. Each stand-in source file includes this header first.
 */
#ifndef KYMOPROF_TESTS_WINDOWS_POSIX_DLFCN_H
#define KYMOPROF_TESTS_WINDOWS_POSIX_DLFCN_H

#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <time.h>
#include <windows.h>

/* Only the driver calls dlopen, and only to load the agent. */
#define dlopen(path, flags) ((void)(path), (void *)LoadLibraryW(_wgetenv(L"CUDA_INJECTION64_PATH")))
#define dlsym(library, name) (void *)(uintptr_t)GetProcAddress(library, name)
#define dlerror() (void)0
#define syscall(number) GetCurrentThreadId()
#define dprintf(...) (void)0
#define clock_nanosleep(clock, flags, due, left) ((void)(due), Sleep(0))
#define O_CLOEXEC 0
#define SIGKILL SIGTERM

#endif
