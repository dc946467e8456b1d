// What a variant builds: shaders to run, each with its values, tensors, uniforms and number of workgroups.
// The planner turns these into bindings, WGSL declarations and grids, so that C and WGSL cannot disagree.
#ifndef WGF_KERNEL_LAUNCH_H
#define WGF_KERNEL_LAUNCH_H

#include "kernel/op.h"
#include "template/value.h"

enum { WGF_MAX_LAUNCHES = 6, WGF_MAX_OPERANDS = WGF_MAX_SLOTS + 4, WGF_MAX_UNIFORMS = 40 };

// The `slot` of a tensor that lives in the list's scratch buffer.
enum { WGF_SCRATCH_SLOT = WGF_MAX_SLOTS };

// A tensor as one shader uses it. The shader gets functions named after it: see wgsl/tensors.wgsl.jinja.
typedef struct wgf_operand {
    const char *name;
    wgf_tensor tensor;
    bool written, steers;
    bool by_elements; // the shader never takes a run of it, so its alignment should not change the shader
    bool by_eights;   // it is bytes, which the shader loads eight at a time
} wgf_operand;

// A number that the shader reads as `p.<name>`. Unlike a template value, it can change with no new pipeline.
typedef struct wgf_uniform {
    const char *name, *type;
    uint32_t bits;
} wgf_uniform;

typedef struct wgf_launch {
    const char *shader;
    uint64_t workgroups;
    // The most arithmetic that any one workgroup does, for bounding submissions. 0 where the time goes to moving data.
    uint64_t workgroup_operations;
    bool bit_exact; // elements are moved as bits, and must not pass through a floating-point type
    wgf_arena *arena;
    jinja_value values; // the template's globals, with each knob under its name
    wgf_operand operands[WGF_MAX_OPERANDS];
    wgf_uniform uniforms[WGF_MAX_UNIFORMS];
    uint32_t operand_count, uniform_count;
} wgf_launch;

typedef struct wgf_launches {
    const wgf_variant *variant;
    const wgf_job *job;
    wgf_arena arena;
    uint64_t scratch_bytes;
    wgf_launch items[WGF_MAX_LAUNCHES];
    uint32_t count;
} wgf_launches;

// A launch with no operands, that belongs to no operator. `threads` becomes a template value.
wgf_launch wgf_launch_bare(wgf_arena *arena, const wgf_caps *caps, const char *shader, uint64_t workgroups,
                           uint32_t threads);

// Adds a launch whose operands are the problem's tensors, indexed by slot.
wgf_launch *wgf_launch_add(wgf_launches *launches, const char *shader, uint64_t workgroups, uint32_t threads);

// A dense tensor for work in progress. Pieces that ask in the same order get the same memory.
wgf_tensor wgf_launch_scratch(wgf_launches *launches, uint32_t dtype, const uint64_t *shape, uint32_t rank);

void wgf_launch_operand(wgf_launch *launch, const char *name, wgf_tensor tensor, bool written);

// The same for a tensor that the shader takes an element at a time.
void wgf_launch_elements(wgf_launch *launch, const char *name, wgf_tensor tensor, bool written);

// Takes from a launch the tensors whose bits are in `slots`.
void wgf_launch_drop(wgf_launch *launch, uint32_t slots);

// Template values.
void wgf_launch_int(wgf_launch *launch, const char *name, uint64_t value);
void wgf_launch_flag(wgf_launch *launch, const char *name, bool value);
void wgf_launch_name(wgf_launch *launch, const char *name, const char *value);

// Uniforms.
void wgf_launch_u32(wgf_launch *launch, const char *name, uint64_t value);
void wgf_launch_f32(wgf_launch *launch, const char *name, float value);

// The uniforms that wgsl/rows.wgsl.jinja reads.
void wgf_launch_rows(wgf_launch *launch, const wgf_axis *rows);

#endif
