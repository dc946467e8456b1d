// Cross-entropy of rows of logits z against labels, and its gradient, in one operator. With a = smoothing:
//
//   losses = log(the sum of exp(z)) - (1 - a) z[label] - a mean(z)
//   loss = the sum of the losses / count, where count is the number of rows not ignored. With none, it is 0
//   d_logits = scale * loss_scale * (softmax(z) - (1 - a) onehot(label) - a / classes) / count
//
// A row is ignored if its label is negative or is ignored_label: its loss and gradient are 0, whatever its logits.
// Any other label from `classes` on is a mistake, and makes that row's loss and gradient NaN.
#ifndef WGFLASH_OPS_CROSS_ENTROPY_H
#define WGFLASH_OPS_CROSS_ENTROPY_H

#include <wgflash/wgflash.h>

enum { WGF_OP_CROSS_ENTROPY = 32 };

enum {
    WGF_CROSS_ENTROPY_LOGITS,     // [rows, columns]
    WGF_CROSS_ENTROPY_LABELS,     // i32 [rows]
    WGF_CROSS_ENTROPY_LOSS,       // f32 [1]: an output
    WGF_CROSS_ENTROPY_LOSSES,     // f32 [rows]: an output
    WGF_CROSS_ENTROPY_D_LOGITS,   // of LOGITS's shape and type: an output, which may take their place
    WGF_CROSS_ENTROPY_LOSS_SCALE, // f32 [1], read at each run, such as the first word of a wgf_adamw_state. None: 1
};

typedef struct wgf_cross_entropy_desc {
    wgf_desc base;
    uint32_t dtype; // WGF_F32, WGF_F16 or WGF_BF16
    uint32_t rows, columns;
    // The columns from here on are padding: their logits do not count, and their gradient is written as zeros.
    // 0: columns
    uint32_t classes;
    float smoothing; // from 0 to 1
    float scale;     // of the gradient alone, such as 1 / the number of batches in a step. 0: 1
    uint32_t with_ignored_label, ignored_label;
    uint32_t with_losses, with_d_logits, with_loss_scale; // a loss scale needs the gradient
    uint32_t reserved;                                    // 0
    uint64_t logits_strides[2], labels_strides[1], losses_strides[1], d_logits_strides[2];
} wgf_cross_entropy_desc;

#define WGF_CROSS_ENTROPY(...)                                                                                         \
    (&(wgf_cross_entropy_desc){.base = {sizeof(wgf_cross_entropy_desc), WGF_OP_CROSS_ENTROPY}, __VA_ARGS__}.base)

#endif
