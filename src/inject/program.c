/* This file makes raw system calls, so that our heap and wait hooks don't record them. */
#include "inject/program.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/processor.h"
#include "inject/elf_file.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define DEFAULT_SEARCH_PATH "/bin:/usr/bin"

enum {
    /* The kernel's limits for scripts. */
    FIRST_LINE_BYTES = 256,
    MAX_INTERPRETERS = 4,
    HUGE_PAGE_BYTES = 2 << 20,
    LIBRARY_NAME_BYTES = 256,
    /* Searching more would cost as much as the exec, so beyond these sizes we assume a match. */
    MAX_SEARCHED_NAME_BYTES = 256 << 10,
    MAX_SEARCHED_FILE_BYTES = 8 << 20,
};

/* These neither start programs, nor load a library that a collector traces. */
static const char *const plain_libraries[] = {
    "ld-linux",    "libacl.",     "libattr.",    "libblkid.",   "libbz2.",    "libc.",
    "libcap.",     "libcrypt.",   "libdl.",      "libexpat.",   "libgcc_s.",  "libgmp.",
    "libisl.",     "libjansson.", "liblzma.",    "libm.",       "libmount.",  "libmpc.",
    "libmpfr.",    "libncurses",  "libpcre",     "libpthread.", "libresolv.", "librt.",
    "libselinux.", "libsigsegv.", "libstdc++.",  "libtinfo.",   "libutil.",   "libuuid.",
    "libz.",       "libzstd.",    "libreadline."};

#define SYMBOL(name, traits)                                                                       \
    {                                                                                              \
        name, sizeof(name) - 1, traits                                                             \
    }

/* Matched as suffixes, since the linker may store "execve" only as the tail of "fexecve". */
static const struct {
    char name[14];
    uint16_t size, traits;
} telling_symbols[] = {
    SYMBOL("execl", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("execle", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("execlp", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("execv", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("execve", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("execveat", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("execvp", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("execvpe", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("posix_spawn", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("posix_spawnp", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("popen", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("system", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("syscall", PROGRAM_STARTS_PROGRAMS),
    SYMBOL("dlopen", PROGRAM_OPENS_LIBRARIES),
    SYMBOL("dlmopen", PROGRAM_OPENS_LIBRARIES),
    SYMBOL("dlsym", PROGRAM_OPENS_LIBRARIES),
    SYMBOL("ptrace", PROGRAM_TRACES),
};

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash ? slash + 1 : path;
}

static bool holds(struct file_span span, const char *bytes, size_t size)
{
    return span.size > 0 && memmem(span.bytes, span.size, bytes, size);
}

static unsigned traits_of_library(const struct load_plan *plan, const char *name)
{
    unsigned signs = 0;

    for (int id = 0; id < MAX_COLLECTORS; id++) {
        const struct preload_rule *rule = plan->rules[id];

        if (rule && rule->library && starts_with(name, rule->library))
            signs |= PLAN_COLLECTOR(id);
    }
    /* Every library that we trace is a runtime that loads plug-ins with dlopen. */
    if (signs)
        return signs | PROGRAM_OPENS_LIBRARIES;
    if (starts_with(name, "libasan.") || starts_with(name, "libclang_rt.asan"))
        return PROGRAM_HAS_ASAN | PROGRAM_HAS_UNKNOWN_LIBRARIES;
    for (size_t i = 0; i < COUNT_OF(plain_libraries); i++) {
        if (starts_with(name, plain_libraries[i]))
            return 0;
    }
    return PROGRAM_HAS_UNKNOWN_LIBRARIES;
}

static unsigned traits_of_symbol(const char *name, size_t size)
{
    for (size_t i = 0; i < COUNT_OF(telling_symbols); i++) {
        const char *telling = telling_symbols[i].name;
        size_t wanted = telling_symbols[i].size;

        if (size >= wanted && name[size - wanted] == *telling &&
            memcmp(name + size - wanted, telling, wanted) == 0)
            return telling_symbols[i].traits;
    }
    return 0;
}

static unsigned traits_of_symbols(const struct load_plan *plan, const struct elf_file *file)
{
    bool is_too_large = file->names_size > MAX_SEARCHED_NAME_BYTES;
    struct file_span names = elf_file_read_names(file, 0, is_too_large ? 0 : SIZE_MAX);
    unsigned traits = is_too_large ? PROGRAM_OPENS_LIBRARIES | PROGRAM_TRACES : 0;

    for (int id = 0; id < MAX_COLLECTORS; id++) {
        const char *symbol = plan->rules[id] ? plan->rules[id]->symbol : NULL;

        if (symbol && (is_too_large || holds(names, symbol, strlen(symbol) + 1)))
            traits |= PLAN_COLLECTOR(id);
    }
    for (size_t start = 0, size; start < names.size; start += size + 1) {
        size = strlen(names.bytes + start);
        traits |= traits_of_symbol(names.bytes + start, size);
    }
    return traits;
}

static bool is_written_in_go(const struct elf_file *file)
{
    struct file_span notes;

    for (size_t position = 0; elf_file_next_segment(file, PT_NOTE, &position, &notes);) {
        if (elf_find_note(notes, "Go", GO_BUILD_ID_NOTE).size > 0)
            return true;
    }
    return false;
}

/* Looks for an exec that bypasses libc: a static program's system call, or a Go function. */
static bool may_exec_unseen(const struct elf_file *file, bool is_go)
{
#define HOLDS(text) elf_file_holds(file, text, sizeof(text) - 1)
    if (file->size > MAX_SEARCHED_FILE_BYTES)
        return true;
    if (is_go)
        return HOLDS("syscall.forkExec\0") || HOLDS("syscall.Exec\0");
    /* These instructions load the system call number of execve. */
    return file->machine == EM_X86_64 ? HOLDS("\xb8\x3b\0\0\0\x0f\x05")
           : file->machine == EM_386  ? HOLDS("\xb8\x0b\0\0\0")
                                      : HOLDS("\xa8\x1b\x80\xd2");
#undef HOLDS
}

static const char *name_at(const struct elf_file *file, uint64_t start)
{
    struct file_span name = elf_file_read_names(file, start, LIBRARY_NAME_BYTES);

    return name.size > 0 ? name.bytes : "";
}

static unsigned inspect_elf(const struct load_plan *plan, const struct elf_file *file)
{
    struct file_span loader;
    bool is_go = is_written_in_go(file);
    unsigned traits = file->is_32_bit ? PROGRAM_IS_32_BIT : 0;
    uint64_t name;

    if (file->machine != PROCESSOR_ELF_MACHINE(file->is_32_bit))
        return 0;
    if (!elf_file_next_segment(file, PT_INTERP, &(size_t){0}, &loader))
        return may_exec_unseen(file, is_go) ? traits | PROGRAM_EXECS_UNSEEN : 0;
    if (!holds(loader, "/ld-linux", strlen("/ld-linux")))
        return 0;
    for (size_t position = 0; elf_file_next_dynamic(file, DT_NEEDED, &position, &name);)
        traits |= traits_of_library(plan, base_name(name_at(file, name)));
    traits |= PROGRAM_IS_DYNAMIC | traits_of_symbols(plan, file);
    if (is_go && may_exec_unseen(file, true))
        traits |= PROGRAM_EXECS_UNSEEN;
    return traits;
}

static bool is_the_loader(const struct elf_file *file)
{
    uint64_t name;

    return elf_file_next_dynamic(file, DT_SONAME, &(size_t){0}, &name) &&
           starts_with(name_at(file, name), "ld-linux");
}

/* Returns the PROGRAM of `ld.so [OPTION VALUE]... PROGRAM`; or NULL, as for `ld.so --list`. */
static const char *program_of_loader(char *const *arguments)
{
    if (!arguments || !*arguments++)
        return NULL;
    while (*arguments && arguments[1] &&
           (strcmp(*arguments, "--library-path") == 0 || strcmp(*arguments, "--argv0") == 0))
        arguments += 2;
    return *arguments && **arguments != '-' ? *arguments : NULL;
}

static void copy_word(char word[FIRST_LINE_BYTES], struct file_span text)
{
    size_t used = 0;

    for (size_t i = 0; i < text.size && i < FIRST_LINE_BYTES - 1 && text.bytes[i] != '\n'; i++) {
        if (text.bytes[i] != ' ' && text.bytes[i] != '\t')
            word[used++] = text.bytes[i];
        else if (used > 0)
            break;
    }
    word[used] = '\0';
}

static bool is_regular_file(const char *path, struct stat *status)
{
    return syscall(SYS_newfstatat, AT_FDCWD, path, status, 0) == 0 && S_ISREG(status->st_mode);
}

/* ld.so ignores LD_PRELOAD if privileges change, so nothing would remove our variables. */
static bool changes_privileges(const char *path, const struct stat *status)
{
    uid_t user = getuid();
    gid_t group = getgid();

    return (status->st_mode & S_ISUID ? status->st_uid : geteuid()) != user ||
           (status->st_mode & S_ISGID ? status->st_gid : getegid()) != group ||
           (user != 0 && syscall(SYS_getxattr, path, "security.capability", NULL, (size_t)0) > 0);
}

static int open_to_read(const char *path)
{
    const int flags = O_RDONLY | O_CLOEXEC;

    return (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_LARGEFILE);
}

/*
 * Returns a file's traits. For a script or ld.so, sets `*next` to the file to inspect instead,
 * which may point into `word`.
 */
static unsigned inspect_file(const struct load_plan *plan, int fd, size_t size,
                             char *const *arguments, const char **next, char word[FIRST_LINE_BYTES])
{
    struct file_span start = elf_read_at(fd, word, FIRST_LINE_BYTES, 0);

    if (start.size < SELFMAG || memcmp(start.bytes, ELFMAG, SELFMAG) != 0) {
        bool names_interpreter = start.size > 2 && memcmp(start.bytes, "#!", 2) == 0;

        if (names_interpreter)
            copy_word(word, (struct file_span){start.bytes + 2, start.size - 2});
        *next = names_interpreter ? word : "/bin/sh";
        return 0;
    }

    void *memory = (void *)syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, (size_t)0);
    struct elf_file file;
    unsigned traits = 0;

    if (memory == MAP_FAILED)
        return 0;
    /* With huge pages, touching one byte would cost 2 MiB. */
    if (size >= HUGE_PAGE_BYTES)
        syscall(SYS_madvise, memory, size, MADV_NOHUGEPAGE);

    bool is_elf = elf_file_open(&file, fd, memory, size);

    if (is_elf && is_the_loader(&file))
        *next = program_of_loader(arguments);
    else if (is_elf)
        traits = inspect_elf(plan, &file);
    syscall(SYS_munmap, memory, size);
    return traits;
}

unsigned program_inspect(const struct load_plan *plan, const char *path, char *const *arguments)
{
    char word[FIRST_LINE_BYTES];
    unsigned traits = 0;

    for (int depth = 0; path && depth <= MAX_INTERPRETERS; depth++, arguments = NULL) {
        struct stat status;

        if (!is_regular_file(path, &status))
            return PROGRAM_IS_ABSENT;
        /* Skip qemu too: it would pass our variables on to a program for another processor. */
        if (status.st_size == 0 || starts_with(base_name(path), "qemu-") ||
            changes_privileges(path, &status))
            return 0;

        int fd = open_to_read(path);

        if (fd < 0)
            return errno == EACCES ? PROGRAM_UNKNOWN : 0;
        path = NULL;
        traits = inspect_file(plan, fd, (size_t)status.st_size, arguments, &path, word);
        syscall(SYS_close, fd);
    }
    return traits;
}

size_t program_path_bytes(const char *name, const char *search_path)
{
    size_t longest = 0;

    for (const char *next = search_path ? search_path : DEFAULT_SEARCH_PATH;; next++) {
        size_t size = strcspn(next, ":");

        longest = size > longest && size < PATH_MAX ? size : longest;
        if (!*(next += size))
            return longest + 1 + strnlen(name, PATH_MAX) + 1;
    }
}

bool program_find(const char *name, const char *search_path, char *path)
{
    size_t name_size = strnlen(name, PATH_MAX);

    if (name_size == PATH_MAX)
        return false;
    if (memchr(name, '/', name_size))
        search_path = "";
    for (const char *next = search_path ? search_path : DEFAULT_SEARCH_PATH;; next++) {
        size_t size = strcspn(next, ":");
        struct stat status;

        if (size < PATH_MAX) {
            memcpy(path, next, size);
            path[size] = '/';
            memcpy(path + size + (size > 0), name, name_size + 1);
            if (is_regular_file(path, &status) && syscall(SYS_faccessat, AT_FDCWD, path, X_OK) == 0)
                return true;
        }
        if (!*(next += size))
            return false;
    }
}

/* Uses faccessat, which ignores capabilities that an exec drops, and open, which obeys Landlock. */
bool program_could_read(const char *path)
{
    int fd = syscall(SYS_faccessat, AT_FDCWD, path, R_OK) == 0 ? open_to_read(path) : -1;

    if (fd >= 0)
        syscall(SYS_close, fd);
    return fd >= 0;
}
