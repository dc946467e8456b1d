#include "kernel/blocks.h"
#include "kernel/simple.h"

#include <wgflash/ops/encode_blocks.h>

#define DESC wgf_encode_blocks_desc

enum { X = WGF_ENCODE_BLOCKS_X, OUT = WGF_ENCODE_BLOCKS_OUT };

static const wgf_field fields[] = {
    WGF_FLOAT_DTYPE_FIELD(dtype),
    WGF_ENUM_FIELD(format, wgf_block_format_names, WGF_BLOCKS_Q4_0, WGF_BLOCKS_MXFP4),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_STRIDES_FIELD(x_strides),
    WGF_STRIDES_FIELD(out_strides),
    {0},
};

static const wgf_slot slots[] = {[X] = {.name = "x"}, [OUT] = {"out", .output = true, .by_elements = true}, {0}};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    const DESC *d = problem->desc;
    wgf_conversion conversion = {d->format, d->dtype, d->rows, d->columns, .blocks = OUT, .floats = X};
    return wgf_declare_conversion(problem, &conversion, error);
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_launch_conversion(launches, "ops/encode_blocks/plain.wgsl.jinja", X, WGF_GROUP);
    wgf_launch_blocks(launch, OUT, d->format);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_encode_blocks_op = {"encode_blocks", WGF_OP_ENCODE_BLOCKS, sizeof(DESC), fields, slots, describe,
                                     variants};
