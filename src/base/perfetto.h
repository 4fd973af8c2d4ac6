/* The field numbers of Perfetto's trace protocol, as far as we write and read it. */
#ifndef KYMOPROF_BASE_PERFETTO_H
#define KYMOPROF_BASE_PERFETTO_H

enum { PERFETTO_PACKET = 1 };

enum {
    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIME = 8,
    PACKET_SEQUENCE = 10,
    PACKET_EVENT = 11,
    PACKET_INTERNED = 12,
    PACKET_FLAGS = 13,
    PACKET_COMPRESSED = 50,
    PACKET_CLOCK = 58,
    PACKET_DEFAULTS = 59,
    PACKET_TRACK = 60,
    PACKET_SAMPLE = 66,
};

enum { SEQUENCE_CLEARED = 1, SEQUENCE_NEEDS_STATE = 2 };
enum { DEFAULTS_EVENT = 11, DEFAULTS_SAMPLE = 12 };
enum { SNAPSHOT_CLOCK = 1 };
enum {
    CLOCK_FIELD_ID = 1,
    CLOCK_FIELD_TIME = 2,
    CLOCK_FIELD_IS_INCREMENTAL = 3,
    CLOCK_FIELD_NS_PER_UNIT = 4
};

enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PROCESS = 3,
    TRACK_THREAD = 4,
    TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    TRACK_STATIC_NAME = 10,
};

/* The fields of the descriptors of processes, threads and counters. */
enum {
    TASK_PID = 1,
    TASK_TID = 2,
    TASK_THREAD_NAME = 5,
    TASK_PROCESS_NAME = 6,
    TASK_PROCESS_LABEL = 8
};
enum { COUNTER_MULTIPLIER = 4, COUNTER_IS_INCREMENTAL = 5, COUNTER_UNIT_NAME = 6 };

enum {
    EVENT_CATEGORY_ID = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK = 11,
    EVENT_CATEGORY = 22,
    EVENT_NAME = 23,
    EVENT_INTEGER_VALUE = 30,
    EVENT_REAL_VALUE = 44,
    EVENT_FLOW = 47,
};

enum { EVENT_BEGINS = 1, EVENT_ENDS = 2, EVENT_IS_INSTANT = 3, EVENT_COUNTS = 4 };

enum {
    ANNOTATION_NAME_ID = 1,
    ANNOTATION_BOOLEAN = 2,
    ANNOTATION_UNSIGNED = 3,
    ANNOTATION_INTEGER = 4,
    ANNOTATION_REAL = 5,
    ANNOTATION_TEXT = 6,
    ANNOTATION_POINTER = 7,
    ANNOTATION_JSON = 9,
    ANNOTATION_NAME = 10,
    ANNOTATION_MEMBER = 11,
    ANNOTATION_ELEMENT = 12,
    ANNOTATION_TEXT_ID = 17,
};

/* The tables of interned data. Each entry begins with its id, and most then have a text. */
enum {
    INTERNED_CATEGORY = 1,
    INTERNED_EVENT_NAME = 2,
    INTERNED_ANNOTATION_NAME = 3,
    INTERNED_FUNCTION = 5,
    INTERNED_FRAME = 6,
    INTERNED_STACK = 7,
    INTERNED_BUILD_ID = 16,
    INTERNED_PATH = 17,
    INTERNED_MAPPING = 19,
    INTERNED_ANNOTATION_TEXT = 29,
};

/* Our export interns this unused category first, so that the importer recognises the file. */
#define OWN_EXPORT_CATEGORY "kymoprof.export"

enum { ENTRY_ID = 1, ENTRY_TEXT = 2 };
enum { MAPPING_BUILD_ID = 2, MAPPING_PATH = 7 };
enum { FRAME_FUNCTION_ID = 2, FRAME_MAPPING_ID = 3, FRAME_ADDRESS = 4 };
enum { STACK_FRAME_ID = 2 };

enum { PERF_CPU = 1, PERF_PID = 2, PERF_TID = 3, PERF_STACK = 4, PERF_COUNT = 6 };
enum { PERF_DEFAULTS_TIMEBASE = 1 };
enum { TIMEBASE_COUNTER = 4, TIMEBASE_NAME = 10 };
enum { TIMEBASE_CPU_CLOCK = 1 };

#endif
