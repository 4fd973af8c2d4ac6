/* Parts of queries that NVIDIA's three tools share. */
#ifndef KYMOPROF_COMPAT_COMMON_GPU_QUERIES_H
#define KYMOPROF_COMPAT_COMMON_GPU_QUERIES_H

#define IS_CUDA_CALL "api IN ('cuda_runtime', 'cuda_driver')"

/* "NVIDIA H100 (0)", for a row that is joined with `devices`. */
#define DEVICE_LABEL "coalesce(devices.name, 'Device') || ' (' || device || ')'"

/* SQL for a transfer's name. The arguments are the tool's words for the five directions. */
#define OPERATION(h2d, d2h, d2d, h2h, p2p)                                                         \
    "CASE kind WHEN 'set' THEN '[CUDA memset]' ELSE '[CUDA memcpy' || CASE kind"                   \
    " WHEN 'h2d' THEN ' " h2d "' WHEN 'd2h' THEN ' " d2h "' WHEN 'd2d' THEN ' " d2d "'"            \
    " WHEN 'h2h' THEN ' " h2h "' WHEN 'p2p' THEN ' " p2p "' ELSE '' END || ']' END"

#define HOST_MEMORY                                                                                \
    "CASE host_memory WHEN 'pinned' THEN 'Pinned' WHEN 'pageable' THEN 'Pageable' END"

/* Selects kernels and transfers. `note` is NULL: only rows that nvprof/tables.c appends fill it. */
#define GPU_WORK(operation)                                                                        \
    "SELECT source, device, start_ns, name, NULL AS note, duration_ns, stream, correlation,"       \
    " grid_x, grid_y, grid_z, block_x, block_y, block_z, registers_per_thread,"                    \
    " static_shared_bytes, dynamic_shared_bytes, NULL AS bytes, NULL AS read, NULL AS written"     \
    " FROM kernels UNION ALL"                                                                      \
    " SELECT source, device, start_ns, " operation ", NULL, duration_ns, stream, correlation,"     \
    " NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, bytes,"                                \
    " CASE WHEN kind IN ('d2h', 'd2d', 'p2p') THEN 'Device'"                                       \
    " WHEN kind IN ('h2d', 'h2h') THEN " HOST_MEMORY " END,"                                       \
    " CASE WHEN kind IN ('h2d', 'd2d', 'p2p') THEN 'Device'"                                       \
    " WHEN kind = 'd2h' THEN " HOST_MEMORY " END FROM transfers"

/* Sorts the rows of `work`, a GPU_WORK query, by time, and adds the columns in `more`. */
#define GPU_TRACE(more, work)                                                                      \
    "SELECT work.*, " more DEVICE_LABEL " AS device_label, 1e9 * bytes / duration_ns AS rate"      \
    " FROM (" work ") AS work LEFT JOIN devices USING (source, device) ORDER BY start_ns"

#endif
