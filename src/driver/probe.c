#include "driver/probe.h"

#include <stdbool.h>
#include <stdio.h>

enum { VENDOR_AMD = 0x1002, VENDOR_NVIDIA = 0x10DE };

void wgf_set_subgroup_sizes(wgf_caps *caps, uint32_t least, uint32_t most, uint32_t vendor_id) {
    caps->min_subgroup_size = least;
    caps->max_subgroup_size = most;
    if (least > 0 && most > 0) return;
    // wgpu-native does not say. WebGPU allows 4 to 128.
    bool is_wide = vendor_id == VENDOR_NVIDIA || vendor_id == VENDOR_AMD;
    caps->min_subgroup_size = is_wide ? 32 : 4;
    caps->max_subgroup_size = is_wide ? 64 : 128;
}

wgf_probe wgf_matrix_probe(const wgf_fragment *fragment, uint32_t subgroup_size) {
    const char *input = fragment->input == WGF_F16 ? "f16" : "f32";
    const char *result = fragment->result == WGF_F16 ? "f16" : "f32";
    wgf_probe probe;
    snprintf(probe.wgsl, sizeof probe.wgsl,
             "enable f16; enable subgroups; enable chromium_experimental_subgroup_matrix;\n"
             "@group(0) @binding(0) var<storage, read_write> data: array<vec4u>;\n"
             "@compute @workgroup_size(%u) fn main() {\n"
             "  let a = subgroupMatrixLoad<subgroup_matrix_left<%s, %u, %u>, row_major>(&data, 0u, 64u);\n"
             "  let b = subgroupMatrixLoad<subgroup_matrix_right<%s, %u, %u>, col_major>(&data, 0u, 64u);\n"
             "  let c = subgroupMatrixMultiplyAccumulate(a, b, subgroup_matrix_result<%s, %u, %u>());\n"
             "  subgroupMatrixStore<row_major>(&data, 0u, c, 64u);\n"
             "}\n",
             subgroup_size, input, fragment->k, fragment->m, input, fragment->n, fragment->k, result, fragment->n,
             fragment->m);
    return probe;
}
