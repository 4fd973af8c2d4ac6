/* What the helper needs of the system. */
#ifndef KYMOPROF_NVML_SYSTEM_H
#define KYMOPROF_NVML_SYSTEM_H

#include <stdbool.h>

#include "wire/sensor.h"

void system_prepare(void);
/* NULL, or the loader's reason for failing. */
const char *system_load_nvml(void);
void *system_find_function(const char *name);
void system_tell(const struct sensor_message *message);
/* False once the recorder is gone. */
bool system_await_request(void);

#endif
