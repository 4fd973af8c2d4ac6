#include "agent/preload/context.h"

#include "agent/hooking/memory.h"

#ifdef __x86_64__
DEFINE_STACK_SWITCH("push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
                    "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
                    "mov %rdx, %rsp; call *%rsi\n"
                    "leave; .cfi_def_cfa %rsp, 8; ret\n");

enum { NEXT_INSTRUCTION = REG_RIP, SOURCE = REG_RSI, DESTINATION = REG_RDI };

static const uint8_t places[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                 REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                 REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};

/* The `syscall` instruction leaves its return address in rcx. */
static bool follows_system_call(const greg_t *values)
{
    return values[REG_RCX] == values[REG_RIP];
}
#else
DEFINE_STACK_SWITCH("push %ebp; .cfi_def_cfa_offset 8; .cfi_offset %ebp, -8\n"
                    "mov %esp, %ebp; .cfi_def_cfa_register %ebp\n"
                    "mov 16(%ebp), %esp; sub $12, %esp; push 8(%ebp); call *12(%ebp)\n"
                    "leave; .cfi_def_cfa %esp, 4; ret\n");

enum { NEXT_INSTRUCTION = REG_EIP, SOURCE = REG_ESI, DESTINATION = REG_EDI };

static const uint8_t places[] = {REG_EAX, REG_ECX, REG_EDX, REG_EBX, REG_ESP,
                                 REG_EBP, REG_ESI, REG_EDI, REG_EIP};

/* Even a call made with `sysenter` returns to just after an `int $0x80`. */
static bool follows_system_call(const greg_t *values)
{
    const uint8_t *before = (const uint8_t *)values[REG_EIP] - 2;

    return memory_holds(before, 2) && before[0] == 0xcd && before[1] == 0x80;
}
#endif

enum { RESUME_FLAG = 1 << 16, REPEAT_PREFIX = 0xf3, CACHE_LINE_BYTES = 64 };

struct unwind_registers context_registers(const ucontext_t *context)
{
    struct unwind_registers registers = {0};

    for (unsigned i = 0; i < sizeof places; i++)
        registers.values[unwind_register_number(i, sizeof(void *) == 4)] =
            (uintptr_t)context->uc_mcontext.gregs[places[i]];
    return registers;
}

static bool is_at_page_edge(greg_t address)
{
    return ((uintptr_t)address + CACHE_LINE_BYTES) % PAGE_BYTES <= CACHE_LINE_BYTES;
}

/*
 * The resume flag shows that the thread had a fault. An interrupted string instruction sets it too,
 * so for those we assume a fault only if an operand is at the edge of a page.
 */
bool context_comes_from_kernel(const ucontext_t *context)
{
    const greg_t *values = context->uc_mcontext.gregs;
    const uint8_t *code = (const uint8_t *)values[NEXT_INSTRUCTION];

    if (!(values[REG_EFL] & RESUME_FLAG))
        return follows_system_call(values);
    if (!memory_holds(code, 3))
        return false;

    uint8_t operation = code[(code[1] & 0xf0) == 0x40 ? 2 : 1];
    bool is_string = code[0] == REPEAT_PREFIX && operation >= 0xa4 && operation <= 0xaf;

    return !is_string || is_at_page_edge(values[DESTINATION]) ||
           (operation <= 0xa7 && is_at_page_edge(values[SOURCE]));
}
