/* Writes the records of wire/device.h to the calling thread's ring. */
#ifndef KYMOPROF_AGENT_DEVICE_H
#define KYMOPROF_AGENT_DEVICE_H

#include "agent/thread_ring.h"
#include "wire/device.h"

struct device_name {
    const char *text;
    uint32_t size;
};

#define NO_NAME ((struct device_name){"", 0})

/* Makes a record's name from `text`, which may be NULL. A text that is too long is cut. */
struct device_name device_name_of(const char *text);
/* Writes a record; `kind` sets the type of `payload`. If it is dropped, counts that and fails. */
bool device_emit(enum device_record_kind kind, enum device_api api, const void *payload,
                 struct device_name name);
/* Adds a sentence to this process's coverage. */
void device_note(enum device_api api, enum note_severity severity, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Returns a wire_work of the given kind, with every other field unknown. */
struct wire_work device_blank_work(enum work_kind kind);

#endif
