#include "collectors/python/inside/interpreter.h"

#include <dlfcn.h>

#define WEAK extern __attribute__((weak, visibility("default")))

/* These are NULL unless Python is in the executable, or in a library loaded at startup. */
WEAK char PyCode_Type[], _Py_NoneStruct[];
WEAK const char *Py_GetVersion(void);
WEAK void *PyGILState_GetThisThreadState(void);
WEAK void *_PyEval_EvalFrameDefault(void *thread, void *frame, int throws);
WEAK int _Py_IsFinalizing(void), Py_IsFinalizing(void);
WEAK void _Py_DecRefShared(void *object); /* exists only in a Python built without the GIL */

struct python_interpreter python_interpreter;

static int (*is_finalizing)(void);
static void (*free_code)(void *code);

/* This ends in a tail call, and so leaves no frame of ours on the stack. */
static void count_and_free_code(void *code)
{
    atomic_fetch_add_explicit(python_code_bucket((uintptr_t)code), 1, memory_order_relaxed);
    atomic_fetch_add_explicit(&python_interpreter.freed_code_total, 1, memory_order_relaxed);
    free_code(code);
}

/*
 * Hooks the freeing of code objects, to tell new code from freed code. New code often reuses the
 * freed addresses of the object, its name, file and lines. No field tells the two apart:
 * `co_version` came with 3.12, and from 3.13 it restarts in each subinterpreter. Comparing the text
 * in every frame would cost more than the rest of a walk.
 */
static void count_freed_code(void)
{
    void (*ours)(void *) = count_and_free_code;

    memcpy(&free_code, PyCode_Type + TYPE_DEALLOCATOR, sizeof free_code);
    atomic_thread_fence(memory_order_release);
    memcpy(PyCode_Type + TYPE_DEALLOCATOR, &ours, sizeof ours);
}

static bool function_is_longer(uintptr_t function, size_t size)
{
    Dl_info found;

    return dladdr((void *)(function + size), &found) && (uintptr_t)found.dli_saddr == function;
}

/*
 * Detects a tail-call interpreter by the size of its evaluation loop, as a stripped build has no
 * symbols. An ordinary loop contains all the opcodes, and so has tens of KB.
 */
static bool has_tail_calls(uintptr_t loop)
{
    enum { SHORTEST_LOOP_BYTES = 64, LONGEST_EMPTY_LOOP_BYTES = 4096 };

    return !function_is_longer(loop, LONGEST_EMPTY_LOOP_BYTES) &&
           function_is_longer(loop, SHORTEST_LOOP_BYTES);
}

/*
 * Measures the loop's prologue, which ends at the jump to the first opcode. A generous fixed size
 * won't do, as the hottest opcodes follow directly.
 */
static size_t prologue_bytes_of(uintptr_t loop)
{
    enum { SHORTEST_PROLOGUE_BYTES = 96, LONGEST_PROLOGUE_BYTES = 512 };
    size_t size = SHORTEST_PROLOGUE_BYTES;

    while (size < LONGEST_PROLOGUE_BYTES &&
           !processor_is_indirect_jump((const uint8_t *)(loop + size)))
        size++;
    return size;
}

static void adopt(const struct python_layout *layout)
{
    struct python_interpreter *it = &python_interpreter;

    it->code_type = (uintptr_t)PyCode_Type;
    it->none = (uintptr_t)_Py_NoneStruct;
    it->loop = (uintptr_t)_PyEval_EvalFrameDefault;
    it->prologue_bytes = prologue_bytes_of(it->loop);
    it->has_tail_calls = layout->minor >= 14 && has_tail_calls(it->loop);
    it->layout = layout;
    count_freed_code();
}

void python_find(struct wire_process *process)
{
    const struct python_layout *layout = NULL;
    char *rest;

    if (!Py_GetVersion || !PyCode_Type || !PyGILState_GetThisThreadState)
        return;
    process->python_major = (uint32_t)strtol(Py_GetVersion(), &rest, 10);
    process->python_minor = *rest == '.' ? (uint32_t)strtol(rest + 1, NULL, 10) : 0;
    for (size_t i = 0; i < sizeof python_layouts / sizeof *python_layouts; i++) {
        if (process->python_major == 3 && process->python_minor == python_layouts[i].minor)
            layout = &python_layouts[i];
    }
    is_finalizing = Py_IsFinalizing ? Py_IsFinalizing : _Py_IsFinalizing;
    if (!layout)
        process->python_support = PYTHON_UNKNOWN_VERSION;
    else if (sizeof(void *) != 8 || _Py_DecRefShared || !is_finalizing ||
             !_PyEval_EvalFrameDefault ||
             python_word((uintptr_t)PyCode_Type + TYPE_BASIC_SIZE) != layout->code_size)
        process->python_support = PYTHON_UNKNOWN_BUILD;
    else
        process->python_support = PYTHON_READABLE;
    if (process->python_support == PYTHON_READABLE && !python_interpreter.layout)
        adopt(layout);
}

bool python_is_finalizing(void)
{
    return is_finalizing();
}

/* Returns 0 during finalization, which frees the states of threads that are still running. */
uintptr_t python_thread_state(void)
{
    return is_finalizing() ? 0 : (uintptr_t)PyGILState_GetThisThreadState();
}

uintptr_t python_search_shim(uintptr_t from, uintptr_t to)
{
    const struct python_layout *at = python_interpreter.layout;

    for (uintptr_t frame = from; frame + at->frame_size <= to; frame += sizeof frame) {
        if (python_frame_code(at, frame) == python_interpreter.none &&
            python_frame_origin(at, frame) == SHIM_OWNER)
            return frame;
    }
    return 0;
}
