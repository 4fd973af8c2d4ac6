#include "agent/preload/python.h"

#include <stdlib.h>

#include "agent/preload/memory.h"
#include "agent/preload/python_layout.h"
#include "agent/preload/python_lines.h"
#include "agent/utf8.h"

#define WEAK extern __attribute__((weak, visibility("default")))

enum { MAX_NAME_TEXT_BYTES = 1024, TRUSTED_WALKS = 16 };

/* NULL unless the program, or a library that it starts with, is an interpreter. */
WEAK const char PyCode_Type[];
WEAK const char *Py_GetVersion(void);
WEAK void *PyGILState_GetThisThreadState(void);
WEAK int _Py_IsFinalizing(void), Py_IsFinalizing(void);
WEAK void _Py_DecRefShared(void *object); /* only without the GIL */

static const struct python_layout *layout;
static int (*is_finalizing)(void);

static ALWAYS_INLINE uintptr_t word_at(uintptr_t address)
{
    uintptr_t word;

    memcpy(&word, (const void *)address, sizeof word);
    return word;
}

static ALWAYS_INLINE int32_t int_at(uintptr_t address)
{
    int32_t number;

    memcpy(&number, (const void *)address, sizeof number);
    return number;
}

void python_find(struct wire_process *process)
{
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
             word_at((uintptr_t)PyCode_Type + TYPE_BASIC_SIZE) != layout->code_size)
        process->python_support = PYTHON_UNKNOWN_BUILD;
    else
        process->python_support = PYTHON_READABLE;
}

static bool is_readable(struct python_stack *stack, uintptr_t address, size_t size)
{
    if (address < PAGE_BYTES || address + size < address)
        return false;
    if (stack->c_stack_from && address >= stack->c_stack_from &&
        address + size <= stack->c_stack_top)
        return true;
    for (uintptr_t page = page_of(address); page < address + size; page += PAGE_BYTES) {
        uintptr_t *known = &stack->readable_pages[page / PAGE_BYTES % READABLE_PAGE_COUNT];

        if (*known != page && !memory_is_readable(page))
            return false;
        *known = page;
    }
    return true;
}

struct walk {
    struct python_stack *stack;
    const struct python_layout *layout;
    bool is_checked;
};

static ALWAYS_INLINE bool can_read(struct walk walk, uintptr_t address, size_t size)
{
    return walk.is_checked ? is_readable(walk.stack, address, size) : address != 0;
}

/* Code that is freed, as a module's is, often leaves its address to other code. */
static ALWAYS_INLINE uint64_t identity_of_code(struct walk walk, uintptr_t code)
{
    const struct python_layout *at = walk.layout;

    if (at->code_version)
        return (uint64_t)int_at(code + at->code_version) << 32;

    uintptr_t name = word_at(code + at->code_name), file = word_at(code + at->code_file);

    if (!can_read(walk, name, STRING_STATE) || !can_read(walk, file, at->ascii_size))
        return 0;

    /* The end of a path tells most, as names of one length take over each other's addresses. */
    uintptr_t ending = file + at->ascii_size + word_at(file + OBJECT_LENGTH) - sizeof ending;

    ending =
        (int_at(file + STRING_STATE) & STRING_IS_COMPACT) && can_read(walk, ending, sizeof ending)
            ? word_at(ending)
            : 0;
    return word_at(name + STRING_HASH) + ((uint64_t)int_at(code + at->code_first_line) << 40) +
           mix(file, ending) + ((uint64_t)word_at(code + at->code_lines) << 20);
}

static ALWAYS_INLINE uintptr_t innermost_frame(struct walk walk, uintptr_t thread)
{
    const struct python_layout *at = walk.layout;

    if (at->thread_frame)
        return word_at(thread + at->thread_frame);

    uintptr_t c_frame = word_at(thread + at->thread_c_frame);

    return can_read(walk, c_frame, at->c_frame_frame + sizeof(uintptr_t))
               ? word_at(c_frame + at->c_frame_frame)
               : 0;
}

static ALWAYS_INLINE struct python_frame place_of(const struct python_layout *at, uintptr_t frame)
{
    /* From 3.14 the lowest bit tells whether the reference is counted. */
    uintptr_t code = word_at(frame + at->frame_code) & ~(uintptr_t)1;

    return (struct python_frame){
        .code = code,
        .instruction = at->minor == 10
                           ? 2 * (uintptr_t)(intptr_t)int_at(frame + at->frame_instruction)
                           : word_at(frame + at->frame_instruction) - code - at->code_size,
    };
}

static ALWAYS_INLINE bool add_frame(struct walk walk, uintptr_t frame, struct python_frame *added)
{
    const struct python_layout *at = walk.layout;

    *added = place_of(at, frame);

    uintptr_t code = added->code;

    /* Where the name is the file, it is the interpreter's own trampoline for __init__. */
    if (!can_read(walk, code, at->code_size) ||
        word_at(code + OBJECT_TYPE) != (uintptr_t)PyCode_Type ||
        (at->minor >= 13 && word_at(code + at->code_name) == word_at(code + at->code_file)))
        return false;
    added->identity =
        (identity_of_code(walk, code) + (uint64_t)code * 0xd6e8feb86659fd93u + added->instruction) |
        PYTHON_IDENTITY;
    return true;
}

/*
 * Checking that code can be read takes system calls, so a frame that stands where it stood is taken
 * for the same. Only for a few walks, as other code could have taken over both addresses.
 */
static bool recall_frame(struct walk walk, uintptr_t frame, struct python_frame *added)
{
    struct seen_frame *seen = &walk.stack->seen[frame / 64 % SEEN_FRAME_COUNT];

    *added = place_of(walk.layout, frame);
    if (seen->frame == frame && seen->code == added->code &&
        seen->instruction == added->instruction && walk.stack->walk - seen->walk < TRUSTED_WALKS) {
        added->identity = seen->identity;
        return true;
    }
    if (!add_frame(walk, frame, added))
        return false;
    *seen = (struct seen_frame){frame, added->code, added->instruction, added->identity,
                                walk.stack->walk};
    return true;
}

/* Leaves in each frame's `anchor` its loop's number, from the innermost. Returns their count. */
static ALWAYS_INLINE uint32_t read_frames(struct walk walk, uintptr_t frame)
{
    const struct python_layout *at = walk.layout;
    struct python_stack *stack = walk.stack;
    size_t frame_size = (at->frame_origin ? at->frame_origin : at->frame_instruction) + sizeof(int);
    uint32_t count = 0, loops = 0;

    for (uint32_t steps = 0; steps < MAX_FRAMES && can_read(walk, frame, frame_size); steps++) {
        uint8_t origin = at->frame_origin ? *(const uint8_t *)(frame + at->frame_origin) : 1;

        if (at->minor >= 12 && origin >= FIRST_SHIM_OWNER)
            stack->anchors[loops++] = frame;
        else if (walk.is_checked && count > 0 ? recall_frame(walk, frame, &stack->frames[count])
                                              : add_frame(walk, frame, &stack->frames[count]))
            stack->frames[count++].anchor = loops;
        loops += at->minor < 12 && origin;
        frame = word_at(frame + at->frame_previous);
    }
    stack->count = count;
    stack->is_cut = frame != 0;
    return loops;
}

/* The last in the chain is part of the thread's state. It stands for no loop, and 3.10 leaves its
 * link unset. */
static ALWAYS_INLINE uint32_t read_c_frames(struct walk walk, uintptr_t thread)
{
    uintptr_t c_frame = word_at(thread + walk.layout->thread_c_frame);
    size_t previous = walk.layout->c_frame_previous;
    uint32_t count = 0;

    for (; count < MAX_FRAMES && c_frame - thread >= THREAD_STATE_BYTES &&
           can_read(walk, c_frame, previous + sizeof(uintptr_t));
         c_frame = word_at(c_frame + previous))
        walk.stack->anchors[count++] = c_frame;
    return count;
}

static ALWAYS_INLINE void walk_thread(struct walk walk, uintptr_t thread)
{
    struct python_stack *stack = walk.stack;
    uint32_t loops = read_frames(walk, innermost_frame(walk, thread));
    uint32_t anchors = walk.layout->minor >= 12 ? loops : read_c_frames(walk, thread);
    /* A loop that is starting or ending has no frame, so they pair up from the outermost. */
    uint32_t unpaired = stack->is_cut ? 0 : anchors - loops;

    for (uint32_t i = 0; i < stack->count; i++) {
        uint32_t loop = (uint32_t)stack->frames[i].anchor + unpaired;

        stack->frames[i].anchor = loop < anchors ? stack->anchors[loop] : 0;
    }
}

bool python_is_finalizing(void)
{
    return is_finalizing();
}

/* Once finalizing has begun, the states of other threads are being freed under them. */
static ALWAYS_INLINE uintptr_t thread_state(void)
{
    return is_finalizing() ? 0 : (uintptr_t)PyGILState_GetThisThreadState();
}

void python_walk(struct python_stack *stack, bool may_be_torn, uintptr_t from, uintptr_t top)
{
    uintptr_t thread = thread_state();

    stack->count = 0;
    stack->is_cut = false;
    stack->walk++;
    stack->c_stack_from = from;
    stack->c_stack_top = top;
    memset(stack->readable_pages, 0, sizeof stack->readable_pages);
    if (thread)
        walk_thread((struct walk){stack, layout, may_be_torn}, thread);
}

/* Of a shim, only its place counts: the rest may be unset. */
static ALWAYS_INLINE struct python_link link_of(const struct python_layout *at, uintptr_t frame)
{
    if (at->minor >= 12 && *(const uint8_t *)(frame + at->frame_origin) >= FIRST_SHIM_OWNER)
        return (struct python_link){frame};

    uintptr_t code = word_at(frame + at->frame_code) & ~(uintptr_t)1;

    return (struct python_link){
        .frame = frame,
        .code = code,
        .stamp = at->code_version ? (uintptr_t)int_at(code + at->code_version)
                                  : word_at(code + at->code_lines),
        .instruction = at->minor == 10 ? (uintptr_t)int_at(frame + at->frame_instruction)
                                       : word_at(frame + at->frame_instruction),
    };
}

/* A known frame is read only once the live one inside it is seen to lead there. */
static ALWAYS_INLINE uint32_t first_changed_link(const struct python_layout *at,
                                                 const struct python_link *links, uint32_t count)
{
    for (; count > 0; count--) {
        const struct python_link *known = &links[count - 1];
        struct python_link live = link_of(at, known->frame);

        if ((live.code ^ known->code) | (live.stamp ^ known->stamp) |
            (live.instruction ^ known->instruction) |
            (word_at(known->frame + at->frame_previous) ^ (count > 1 ? known[-1].frame : 0)))
            break;
    }
    return count;
}

static ALWAYS_INLINE uint64_t hash_chain(struct walk walk, uintptr_t frame)
{
    enum { SEARCHED_LINKS = 4 };
    const struct python_layout *at = walk.layout;
    struct python_stack *stack = walk.stack;
    struct python_link *links = stack->links;
    uint32_t known = stack->link_count, kept = 0, found = 0;

    for (; frame && found < MAX_FRAMES; frame = word_at(frame + at->frame_previous)) {
        uint32_t place = known;

        while (place > 0 && place + SEARCHED_LINKS > known && links[place - 1].frame != frame)
            place--;
        if (place > 0 && links[place - 1].frame == frame) {
            uint32_t changed = first_changed_link(at, links, place);

            if (!changed && place + found <= MAX_FRAMES) {
                kept = place;
                break;
            }
            known = changed ? changed - 1 : 0;
        }
        stack->anchors[found++] = frame;
    }

    uint64_t hash = kept ? links[kept - 1].hash : 0;

    stack->link_count = kept + found;
    for (struct python_link *link = &links[kept]; found > 0; link++) {
        struct python_frame added;

        *link = link_of(at, stack->anchors[--found]);
        /* Where each loop begins decides the order among native frames. */
        hash += at->minor == 11 ? *(const uint8_t *)(link->frame + at->frame_origin) : 0;
        link->hash = hash =
            mix(hash, link->code && add_frame(walk, link->frame, &added) ? added.identity : 1);
    }
    return hash;
}

/* Compiled for each version, so that the offsets are constants. */
uint64_t python_hash(struct python_stack *stack)
{
#define FOR_VERSION(number)                                                                        \
    case number: {                                                                                 \
        struct walk walk = {stack, &python_layouts[(number)-10]};                                  \
        return hash_chain(walk, innermost_frame(walk, thread));                                    \
    }
    uintptr_t thread = thread_state();

    switch (thread ? layout->minor : 0) {
        FOR_VERSION(10)
        FOR_VERSION(11)
        FOR_VERSION(12)
        FOR_VERSION(13)
        FOR_VERSION(14)
    default:
        return 0;
    }
}

static uint32_t copy_string(struct python_stack *stack, uintptr_t string, char *text,
                            uint32_t limit)
{
    if (!is_readable(stack, string, layout->ascii_size))
        return 0;

    uint32_t state = (uint32_t)int_at(string + STRING_STATE), used = 0;
    size_t width = state >> STRING_WIDTH_SHIFT & 7, length = word_at(string + OBJECT_LENGTH);
    uintptr_t data = string + (state & STRING_IS_ASCII ? layout->ascii_size : layout->compact_size);

    length = length < limit ? length : limit;
    if (!(state & STRING_IS_COMPACT) || width > 4 || !is_readable(stack, data, length * width))
        return 0;
    for (size_t i = 0; i < length && used + MAX_UTF8_BYTES <= limit; i++) {
        uint32_t character = width == 1 ? *(const uint8_t *)(data + i) : 0;

        if (width > 1)
            memcpy(&character, (const void *)(data + i * width), width);
        used += utf8_encode(character, text + used);
    }
    return used;
}

static uint32_t line_of(struct python_stack *stack, const struct python_frame *frame)
{
    uintptr_t table = word_at(frame->code + layout->code_lines);
    size_t size = is_readable(stack, table, BYTES_DATA) ? word_at(table + OBJECT_LENGTH) : SIZE_MAX;
    int32_t first_line = int_at(frame->code + layout->code_first_line);

    if (size > INT32_MAX || !is_readable(stack, table + BYTES_DATA, size))
        return 0;
    return (layout->minor == 10 ? python_line_in_pairs : python_line_in_locations)(
        (const uint8_t *)(table + BYTES_DATA), size, first_line, (intptr_t)frame->instruction);
}

struct python_source python_describe(struct python_stack *stack, const struct python_frame *frame,
                                     char *text)
{
    struct python_source source;

    memset(stack->readable_pages, 0, sizeof stack->readable_pages);
    if (!is_readable(stack, frame->code, layout->code_size))
        return (struct python_source){0};
    source.line = line_of(stack, frame);
    source.name_bytes = copy_string(stack, word_at(frame->code + layout->code_qualified_name), text,
                                    MAX_NAME_TEXT_BYTES);
    source.text_bytes =
        source.name_bytes + copy_string(stack, word_at(frame->code + layout->code_file),
                                        text + source.name_bytes,
                                        MAX_PRELOAD_TEXT_BYTES - source.name_bytes);
    return source;
}
