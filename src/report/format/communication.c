/*
 * A communication kernel is recognised by its opcode, or by the prefix that a library gives its own
 * kernels. Words elsewhere in a name prove nothing: PyTorch names local kernels after the operators
 * around them, and a program's kernels may take a library's types or pack its buffers.
 */
#include "report/format/communication.h"

#include <ctype.h>

#include "base/array.h"
#include "base/decimal.h"
#include "base/slice.h"
#include "report/format/schema.h"

struct named_form {
    const char *word;
    enum communication_form form;
};

/* Whether `word` occurs in `text` with no letter just before it. Case is ignored. */
static bool has_word(struct slice text, const char *word)
{
    struct slice wanted = slice_of(word);

    for (size_t i = 0; i + wanted.size <= text.size; i++) {
        if ((i == 0 || !isalpha((unsigned char)text.bytes[i - 1])) &&
            slice_is_any_case((struct slice){text.bytes + i, wanted.size}, wanted))
            return true;
    }
    return false;
}

/* Classifies a name that is known to be a whole operation, such as hcom_allReduce__586_0_1. */
static enum communication_form form_of_operation(struct slice name)
{
    /* The first match wins. */
    static const struct named_form operations[] = {
        {"all_reduce", COMMUNICATION_COLLECTIVE},
        {"all_gather", COMMUNICATION_COLLECTIVE},
        {"cross_device_reduce", COMMUNICATION_COLLECTIVE},
        {"reduce_scatter", COMMUNICATION_COLLECTIVE},
        {"reducescatter", COMMUNICATION_COLLECTIVE},
        {"send", COMMUNICATION_POINT_TO_POINT},
        {"recv", COMMUNICATION_POINT_TO_POINT},
        {"receive", COMMUNICATION_POINT_TO_POINT},
        {"batchsendrecv", COMMUNICATION_POINT_TO_POINT},
        {"broadcast", COMMUNICATION_ROOTED_COLLECTIVE},
        {"reduce", COMMUNICATION_ROOTED_COLLECTIVE},
        {"gather", COMMUNICATION_ROOTED_COLLECTIVE},
        {"scatter", COMMUNICATION_ROOTED_COLLECTIVE},
    };

    for (size_t i = 0; i < COUNT_OF(operations); i++) {
        if (has_word(name, operations[i].word))
            return operations[i].form;
    }
    /* Before version 2.8, NCCL ran the words of a name together. */
    return slice_contains(name, "ncclSendRecv") ? COMMUNICATION_POINT_TO_POINT
           : slice_contains(name, "ncclBroadcast") ||
                   (slice_contains(name, "ncclReduce") && !slice_contains(name, "ReduceScatter"))
               ? COMMUNICATION_ROOTED_COLLECTIVE
               : COMMUNICATION_COLLECTIVE;
}

/*
 * An XLA instruction has a name like all-reduce.1 or all-gather-start, and a category like
 * "all-reduce-scatter fusion". An operation that is split in two does its waiting in the -done
 * half.
 */
static enum communication_form form_of_xla(struct slice text, struct slice name)
{
    static const struct named_form opcodes[] = {
        {"all-reduce", COMMUNICATION_COLLECTIVE},
        {"all-gather", COMMUNICATION_COLLECTIVE},
        {"all-to-all", COMMUNICATION_COLLECTIVE},
        {"ragged-all-to-all", COMMUNICATION_COLLECTIVE},
        {"reduce-scatter", COMMUNICATION_COLLECTIVE},
        {"async-collective", COMMUNICATION_COLLECTIVE},
        {"collective-broadcast", COMMUNICATION_ROOTED_COLLECTIVE},
        {"collective-permute", COMMUNICATION_POINT_TO_POINT},
    };

    slice_skip(&text, "%");
    for (size_t i = 0; i < COUNT_OF(opcodes); i++) {
        if (slice_starts_with(text, opcodes[i].word))
            return slice_contains(text, "-start") || slice_contains(name, "-start")
                       ? COMMUNICATION_STEP
                       : opcodes[i].form;
    }
    return COMMUNICATION_NONE;
}

static enum communication_form form_of_type(struct slice type, struct slice name)
{
    /* The tasks that Ascend's collectives consist of. */
    static const char *const steps[] = {"NOTIFY_", "REDUCE_ASYNC", "RDMA"};

    if (SLICE_STARTS_WITH_ANY(type, steps))
        return COMMUNICATION_STEP;
    if (slice_starts_with(type, "HCCL") || slice_starts_with(type, "COMMUNICATION"))
        return form_of_operation(name);
    /* Match exactly, as XLA's "host send" and "host recv" are transfers, not communication. */
    if (slice_is(type, "send") || slice_is(type, "recv"))
        return COMMUNICATION_STEP;
    if (slice_is(type, "send-done") || slice_is(type, "recv-done"))
        return COMMUNICATION_POINT_TO_POINT;
    return form_of_xla(type, name);
}

/* A function's scope and name, without template arguments or parameters. */
struct function {
    struct slice scope, name;
};

/* In a mangled name, each part follows its length, as in _ZN4vllm6kernelIfEEvPT_. */
static struct function mangled_function(struct slice rest)
{
    struct function function = {slice_before(rest, 0), slice_before(rest, 0)};
    bool is_nested = false;
    int64_t size;

    for (; rest.size > 0 && isupper((unsigned char)rest.bytes[0]); rest = slice_from(rest, 1))
        is_nested |= rest.bytes[0] == 'N';
    for (struct slice digits; (is_nested || function.name.size == 0) &&
                              decimal_integer(digits = slice_leading_digits(rest), &size);) {
        function.scope = slice_between(function.scope.bytes, rest.bytes);
        function.name = slice_before(slice_from(rest, digits.size), (size_t)size);
        rest = slice_from(rest, digits.size + function.name.size);
        /* "L" marks a static function. */
        slice_skip(&rest, "L");
    }
    return function;
}

static struct function function_of(struct slice text)
{
    struct slice rest = text;
    const char *name = text.bytes, *end = text.bytes;

    if (slice_skip(&rest, "_Z"))
        return mangled_function(rest);
    while (rest.size > 0) {
        if (slice_skip(&rest, "(anonymous namespace)") || slice_skip(&rest, "<unnamed>") ||
            slice_skip(&rest, "::") || slice_skip(&rest, "void ")) {
            name = end = rest.bytes;
        } else if (rest.bytes[0] == '<' || rest.bytes[0] == '(') {
            break;
        } else {
            end = rest.bytes + 1;
            rest = slice_from(rest, 1);
        }
    }
    if (name == end)
        return (struct function){slice_of(""), slice_of("")};
    return (struct function){slice_between(text.bytes, name), slice_between(name, end)};
}

static bool is_of_nccl(struct slice name)
{
    /* Since version 2.8, NCCL uses only the first five of these prefixes. */
    static const char *const kinds[] = {"Kernel",    "DevKernel", "Sym",     "_main_kernel",
                                        "Generic",   "AllReduce", "Reduce",  "AllGather",
                                        "Broadcast", "SendRecv",  "AllToAll"};

    return (slice_skip(&name, "nccl") || slice_skip(&name, "rccl")) &&
           SLICE_STARTS_WITH_ANY(name, kinds);
}

/* One-sided kernels put or get remote data. Unlike collectives, their order differs by rank. */
static bool is_one_sided(struct function function)
{
    static const char *const names[] = {"nvshmemi_",
                                        "rocshmem_",
                                        "userbuffers_",
                                        "kuserbuffers_",
                                        "MoeDistributeDispatch",
                                        "MoeDistributeCombine",
                                        "aclnnMoeDistribute"};
    bool is_of_deep_ep =
        has_word(function.scope, "deep_ep") || has_word(function.scope, "dpsk::ep::");

    return SLICE_STARTS_WITH_ANY(function.name, names) || has_word(function.scope, "rocshmem") ||
           (is_of_deep_ep && !slice_is(function.name, "get_dispatch_layout"));
}

struct communication communication_of_kernel(const char *name, const char *type)
{
    static const char *const whole_operations[] = {
        "mscclKernel",
        "oneccl_",
        "hcom_",
        /* vLLM, SGLang and AITER */
        "cross_device_reduce",
        "allreduce_prototype_",
        /* PyTorch's symmetric memory */
        "one_shot_all_reduce",
        "two_shot_all_reduce",
        "multimem_all_",
        "multimem_one_shot_all_reduce",
        /* TensorRT-LLM and FlashInfer */
        "oneShotAllReduceKernel",
        "twoShotAllReduceKernel",
        "allreduce_fusion_kernel_",
    };
    struct slice text = slice_of(name);
    enum communication_form form = form_of_type(slice_of(type), text);

    if (form || (form = form_of_xla(text, text)))
        return (struct communication){form};

    struct function function = function_of(text);
    bool is_nccl = is_of_nccl(function.name);

    if (is_nccl || SLICE_STARTS_WITH_ANY(function.name, whole_operations) ||
        (has_word(function.scope, "mscclpp") && has_word(function.name, "all")))
        return (struct communication){form_of_operation(function.name), is_nccl};
    return (struct communication){is_one_sided(function) ? COMMUNICATION_POINT_TO_POINT
                                                         : COMMUNICATION_NONE};
}

/* Recognises PyTorch's gloo: and mpi: operations. Its nccl: ranges only queue a kernel. */
static bool is_of_process_group(struct slice name)
{
    static const char *const operations[] = {
        "all_reduce", "sparse_all_reduce", "all_gather", "_allgather", "all_to_all", "barrier",
        "broadcast",  "_reduce_scatter",   "reduce",     "gather",     "scatter",    "send",
        "recv",
    };

    return (slice_skip(&name, "gloo:") || slice_skip(&name, "mpi:")) &&
           SLICE_STARTS_WITH_ANY(name, operations) && !slice_contains(name, " ");
}

struct communication communication_of_range(const char *name, const char *domain, bool is_on_device)
{
    struct slice text = slice_of(name), group = slice_of(domain);

    /* Older Nsight Systems exports have MPI calls as ranges, with no communicator to match by. */
    if (slice_is(group, "MPI") && slice_starts_with(text, "MPI_"))
        return (struct communication){slice_starts_with(text, "MPI_Init") ||
                                              slice_is(text, "MPI_Finalize")
                                          ? COMMUNICATION_NONE
                                          : COMMUNICATION_POINT_TO_POINT};

    /* PyTorch's gpu_user_annotation only repeats a host range, so it is never communication. */
    bool is_operation = !slice_is(group, "gpu_user_annotation") &&
                        (is_on_device ? slice_is(group, DOMAIN_COMMUNICATION)
                                      : is_of_process_group(text) || slice_is(group, DOMAIN_HCCL));

    return (struct communication){is_operation ? form_of_operation(text) : COMMUNICATION_NONE};
}

/* Matches only Gloo's waitRecv and waitSend. Its background threads block for other reasons. */
bool communication_waits_in(const char *function)
{
    struct slice name = slice_of(function);

    return (slice_starts_with(name, "gloo::transport::") ||
            slice_starts_with(name, "_ZN4gloo9transport")) &&
           (slice_contains(name, "waitRecv") || slice_contains(name, "waitSend"));
}
