// ai.onnx.Attention as an operator of the lab's alone: copies join the past and the new keys, and then attention runs.
#ifndef WGF_LAB_STANDARD_ATTENTION_DESC_H
#define WGF_LAB_STANDARD_ATTENTION_DESC_H

#include "lab/op.h"

#include <wgflash/ops/attention.h>
#include <wgflash/ops/copy.h>

// Each value's slot follows its key's.
enum { Q, K, V, MASK, PAST_KEY, PAST_VALUE, NONPAD, Y, PRESENT_KEY, PRESENT_VALUE, SCORES, SLOT_COUNT };

typedef struct onnx_attention {
    wgf_desc base;
    bool is_3d;                     // Q, K, V and Y then have their tokens before their heads
    wgf_tensor tensors[SLOT_COUNT]; // dense, and seen as [batch, head, token, channel]; the mask as it broadcasts
    wgf_copy_desc copies[LAB_MOST_STEPS - 1];
    wgf_attention_desc attention, settled; // the second has its defaults filled in
} onnx_attention;

// The slot of attention's that takes the mask.
static inline uint32_t mask_slot(const onnx_attention *desc) {
    return desc->attention.with_visible ? WGF_ATTENTION_VISIBLE : WGF_ATTENTION_BIAS;
}

lab_reference lab_onnx_attention_reference;
lab_count lab_onnx_attention_count;

#endif
