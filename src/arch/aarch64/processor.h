/* Include arch/processor.h, and not this file. arch/x86/processor.h explains the names. */
#define PROCESSOR_NAME "aarch64"
#define PROCESSOR_ELF_MACHINE(is_32_bit) ((is_32_bit) ? -1 : EM_AARCH64)
#define PROCESSOR_AUDIT_ARCH AUDIT_ARCH_AARCH64

enum { SMALLEST_SIGNAL_STACK_BYTES = 8 << 10, FIRST_LINUX_TO_DEFER_TIMERS = 5016 };

#define CALLER_STACK_POINTER() ((uintptr_t)__builtin_dwarf_cfa())

enum { UNWIND_LINK_REGISTER = 0 };

/* Maps a DWARF register to our number. Only x19 to x30, sp and pc are kept. */
static inline uint64_t unwind_register_number(uint64_t number, bool is_32_bit)
{
    static const uint8_t numbers[] = {1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 6, 0, 7, 16};

    return !is_32_bit && number - 19 < sizeof numbers ? numbers[number - 19]
                                                      : UNWIND_REGISTER_COUNT;
}

/* Removes the signature that pointer authentication puts in an address's upper bits. */
static inline uint64_t unwind_plain_address(uint64_t address)
{
    return address & ((UINT64_C(1) << 48) - 1);
}

/* No barrier is needed, as we read no cycle counter on aarch64. */
static inline void processor_await_loads(void)
{
}

static inline bool processor_is_indirect_jump(const uint8_t *code)
{
    return (uintptr_t)code % 4 == 0 &&
           (*(const uint32_t *)(const void *)code & 0xfffffc1f) == 0xd61f0000;
}
