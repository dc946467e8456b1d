// A desc after checking: its defaults filled in, and its tensors laid out. It knows nothing of any device.
#ifndef WGF_KERNEL_PROBLEM_H
#define WGF_KERNEL_PROBLEM_H

#include "base/error.h"
#include "kernel/tensor.h"

enum { WGF_MAX_SLOTS = 28, WGF_MAX_AXES = 6 };

// An axis along which a problem can be cut into pieces, and the part of it that this piece has.
typedef struct wgf_axis {
    uint64_t total, first, count;
    uint64_t block; // if a tensor that follows it is shorter, each of its elements serves this many steps
    uint32_t grain; // if not 0, pieces start at multiples of it
    bool is_summed; // its pieces add to one result, through f32 scratch of an output's shape
} wgf_axis;

typedef struct wgf_problem {
    const struct wgf_op *op;
    void *desc;                        // the operator's own struct
    wgf_tensor stored[WGF_MAX_SLOTS];  // by slot, as the operator's public header gives them
    wgf_tensor tensors[WGF_MAX_SLOTS]; // by slot, as kernels see them: unpacked, and with axes in one order
    wgf_axis axes[WGF_MAX_AXES];       // numbered by the operator, from 1. Pieces step through the last one fastest
    uint32_t added_to;                 // bits of the output slots that are added to, and so read as well
} wgf_problem;

// Checks `desc`, which is of operator `op`. Free the problem after success only.
wgf_status wgf_problem_init(wgf_problem *problem, const struct wgf_op *op, const wgf_desc *desc, wgf_error *error);
void wgf_problem_free(wgf_problem *problem);

// ---- For an operator's `describe`

// Makes a slot present, with the strides that the desc gives it. Returns the kernels' tensor, to be rearranged.
#define WGF_DECLARE(problem, slot, dtype, ...)                                                                         \
    wgf_problem_declare(problem, slot, dtype, (const uint64_t[]){__VA_ARGS__},                                         \
                        sizeof((const uint64_t[]){__VA_ARGS__}) / sizeof(uint64_t))
wgf_tensor *wgf_problem_declare(wgf_problem *problem, uint32_t slot, uint32_t dtype, const uint64_t *shape,
                                size_t rank);

// The same, with strides that are not one field of the desc. As there, 0 means dense; so does NULL for them all.
wgf_tensor *wgf_problem_declare_strided(wgf_problem *problem, uint32_t slot, uint32_t dtype, const uint64_t *shape,
                                        const uint64_t *given, size_t rank);

// Lets the problem be cut along `axis`, of `total` steps. A tensor's axis that follows it has a whole multiple of that,
// or an element for each `block`.
void wgf_problem_axis(wgf_problem *problem, uint32_t axis, uint64_t total);

// Says which axis of the problem each of a tensor's axes follows, from the first on.
#define WGF_FOLLOW(tensor, ...) wgf_tensor_follow(tensor, (const uint8_t[WGF_MAX_RANK]){__VA_ARGS__})
void wgf_tensor_follow(wgf_tensor *tensor, const uint8_t axes[WGF_MAX_RANK]);

// Refuses `field` unless it has the value that `reason` calls for, such as "without paging".
wgf_status wgf_require(const wgf_problem *problem, const char *field, uint32_t value, uint32_t wanted,
                       const char *reason, wgf_error *error);

// Refuses a desc: "attention: " and then the sentence.
#define wgf_invalid(problem, error, format, ...)                                                                       \
    wgf_fail(error, WGF_INVALID, "%s: " format, (problem)->op->name, __VA_ARGS__)

#endif
