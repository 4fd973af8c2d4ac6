/* The NVML helper's calls to the operating system. */
#ifndef KYMOPROF_NVML_SYSTEM_H
#define KYMOPROF_NVML_SYSTEM_H

#include <stdbool.h>

#include "wire/sensor.h"

void system_prepare(void);
/* Loads NVML. Returns NULL, or the dynamic loader's error message. */
const char *system_load_nvml(void);
void *system_find_function(const char *name);
void system_tell(const struct sensor_message *message);
/* Waits until the recorder asks for readings. Returns false once the recorder is gone. */
bool system_await_request(void);

#endif
