/*
 * The list of formats. To add one, define a `struct import_format` (see core/format.h) in a folder
 * of its own, and add its name here. The first format that is certain of a file gets that file, so
 * formats with weak signatures come last.
 */
#ifndef KYMOPROF_IMPORT_FORMATS_H
#define KYMOPROF_IMPORT_FORMATS_H

#include "import/core/format.h"

#define FOR_EACH_FORMAT(FORMAT)                                                                    \
    FORMAT(gperftools_format)                                                                      \
    FORMAT(v8_format)                                                                              \
    FORMAT(chrome_format)                                                                          \
    FORMAT(pprof_format)                                                                           \
    FORMAT(perfetto_format)                                                                        \
    FORMAT(kymoprof_sqlite_format)                                                                 \
    FORMAT(nvprof_format)                                                                          \
    FORMAT(nvprof_trace_format)                                                                    \
    FORMAT(nsys_format)                                                                            \
    FORMAT(ncu_format)                                                                             \
    FORMAT(ascend_capture_format)                                                                  \
    FORMAT(ascend_device_folder_format)                                                            \
    FORMAT(ascend_database_format)                                                                 \
    FORMAT(ascend_step_database_format)                                                            \
    FORMAT(ascend_tasks_format)                                                                    \
    FORMAT(ascend_steps_format)                                                                    \
    FORMAT(perf_script_format)                                                                     \
    FORMAT(folded_format)

#define DECLARE_FORMAT(name) extern const struct import_format name;
FOR_EACH_FORMAT(DECLARE_FORMAT)

#endif
