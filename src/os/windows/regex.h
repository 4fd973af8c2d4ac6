#ifndef KYMOPROF_OS_WINDOWS_REGEX_H
#define KYMOPROF_OS_WINDOWS_REGEX_H

#include <xregex.h>

#endif
