/*
 * Descriptors that the agent holds for a moment. Meanwhile another thread may close the lowest
 * free number or dup2 onto it, and we would then write to the program's file. So each is moved
 * higher up, and checked there.
 */
#ifndef KYMOPROF_AGENT_DESCRIPTORS_H
#define KYMOPROF_AGENT_DESCRIPTORS_H

#include <stdbool.h>

/* Takes a descriptor that was just made, and returns its new number or -1. */
int descriptor_secure(int fd, bool (*is_ours)(int fd, const void *context), const void *context);
/* A secured descriptor, or -1. */
int descriptor_open(const char *path, int flags);

#endif
