/* Turns a list of types into the parameters `p1, p2, ...`, or into the matching arguments. */
#ifndef KYMOPROF_COLLECTORS_OPENCL_INSIDE_SIGNATURE_H
#define KYMOPROF_COLLECTORS_OPENCL_INSIDE_SIGNATURE_H

#define PARAMETERS(...) FOR_TYPES(AS_PARAMETER, __VA_ARGS__)
#define ARGUMENTS(...) FOR_TYPES(AS_ARGUMENT, __VA_ARGS__)

#define AS_PARAMETER(type, name) type name
#define AS_ARGUMENT(type, name) name

/* clang-format off */
#define FOR_TYPES(...) \
    FOR_PICK(__VA_ARGS__, FOR_10, FOR_9, FOR_8, FOR_7, FOR_6, FOR_5, FOR_4, FOR_3, FOR_2, FOR_1, ) \
    (__VA_ARGS__)
#define FOR_PICK(as, a, b, c, d, e, f, g, h, i, j, chosen, ...) chosen
#define FOR_1(as, a) as(a, p1)
#define FOR_2(as, a, b) FOR_1(as, a), as(b, p2)
#define FOR_3(as, a, b, c) FOR_2(as, a, b), as(c, p3)
#define FOR_4(as, a, b, c, d) FOR_3(as, a, b, c), as(d, p4)
#define FOR_5(as, a, b, c, d, e) FOR_4(as, a, b, c, d), as(e, p5)
#define FOR_6(as, a, b, c, d, e, f) FOR_5(as, a, b, c, d, e), as(f, p6)
#define FOR_7(as, a, b, c, d, e, f, g) FOR_6(as, a, b, c, d, e, f), as(g, p7)
#define FOR_8(as, a, b, c, d, e, f, g, h) FOR_7(as, a, b, c, d, e, f, g), as(h, p8)
#define FOR_9(as, a, b, c, d, e, f, g, h, i) FOR_8(as, a, b, c, d, e, f, g, h), as(i, p9)
#define FOR_10(as, a, b, c, d, e, f, g, h, i, j) FOR_9(as, a, b, c, d, e, f, g, h, i), as(j, p10)
/* clang-format on */

#endif
