/* For 64-bit and 32-bit x86. Include arch/processor.h, and not this file. */
#define PROCESSOR_NAME "x86_64"
#define PROCESSOR_ELF_MACHINE(is_32_bit) ((is_32_bit) ? EM_386 : EM_X86_64)

#ifdef __x86_64__
#define PROCESSOR_AUDIT_ARCH AUDIT_ARCH_X86_64
#define OLD_SPAWN_VERSION "GLIBC_2.2.5"
#else
#define PROCESSOR_AUDIT_ARCH AUDIT_ARCH_I386
#define OLD_SPAWN_VERSION "GLIBC_2.2"

/* Use the system calls with 64-bit sizes and offsets, as on the other processors. */
#include <sys/syscall.h>
#undef SYS_fcntl
#undef SYS_fstat
#undef SYS_mmap
#define SYS_fcntl SYS_fcntl64
#define SYS_fstat SYS_fstat64
#define SYS_mmap SYS_mmap2
#define SYS_newfstatat SYS_fstatat64
#endif

enum {
    /* Room for the kernel's signal frame, and for our handler until it switches stacks. */
    SMALLEST_SIGNAL_STACK_BYTES = 5 << 10,
    /* From Linux 5.10, a CPU timer's signal is sent only when the thread returns to user code. */
    FIRST_LINUX_TO_DEFER_TIMERS = 5010,
};

/* The stack pointer of the current function's caller. */
#define CALLER_STACK_POINTER() ((uintptr_t)__builtin_frame_address(0) + 2 * sizeof(uintptr_t))

/* x86 has no link register: a rule gives the caller's program counter directly. */
enum { UNWIND_LINK_REGISTER = UNWIND_PROGRAM_COUNTER };

static inline uint64_t unwind_plain_address(uint64_t address)
{
    return address;
}

/* Maps a 32-bit program's register to the number of the corresponding 64-bit register. */
static inline uint64_t unwind_register_number(uint64_t number, bool is_32_bit)
{
    static const uint8_t wide_numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 16};

    if (!is_32_bit)
        return number;
    return number < sizeof wide_numbers ? wide_numbers[number] : UNWIND_REGISTER_COUNT;
}

/* Waits for earlier loads to finish, so that the cycle counter is not read before them. */
static inline void processor_await_loads(void)
{
    __asm__ volatile("lfence" ::: "memory");
}

/* Whether this is a jump through a register, or through a table. */
static inline bool processor_is_indirect_jump(const uint8_t *code)
{
    return code[0] == 0xff && ((code[1] & 0xf8) == 0xe0 || code[1] == 0x24);
}
