#include "kernel/blocks.h"
#include "kernel/simple.h"

#include <wgflash/ops/decode_blocks.h>

#define DESC wgf_decode_blocks_desc

enum { BLOCKS = WGF_DECODE_BLOCKS_BLOCKS, OUT = WGF_DECODE_BLOCKS_OUT };

static const wgf_field fields[] = {
    WGF_ENUM_FIELD(format, wgf_block_format_names, WGF_BLOCKS_Q4_0, WGF_BLOCKS_Q6_K),
    WGF_OPTIONAL_FLOAT_DTYPE_FIELD(out_dtype),
    WGF_SIZE_FIELD(rows),
    WGF_SIZE_FIELD(columns),
    WGF_STRIDES_FIELD(blocks_strides),
    WGF_STRIDES_FIELD(out_strides),
    {0},
};

static const wgf_slot slots[] = {[BLOCKS] = {.name = "blocks"}, [OUT] = {"out", .output = true}, {0}};

static wgf_status describe(wgf_problem *problem, wgf_error *error) {
    DESC *d = problem->desc;
    if (!d->out_dtype) d->out_dtype = WGF_F32;
    wgf_conversion conversion = {d->format, d->out_dtype, d->rows, d->columns, .blocks = BLOCKS, .floats = OUT};
    return wgf_declare_conversion(problem, &conversion, error);
}

static void build(const wgf_job *job, wgf_launches *launches) {
    const DESC *d = job->problem->desc;
    wgf_launch *launch = wgf_launch_conversion(launches, "ops/decode_blocks/plain.wgsl.jinja", OUT, WGF_RUN);
    wgf_launch_blocks(launch, BLOCKS, d->format);
}

static const wgf_variant plain = WGF_SIMPLE_VARIANT("plain", build);
static const wgf_variant *const variants[] = {&plain, NULL};

const wgf_op wgf_decode_blocks_op = {"decode_blocks", WGF_OP_DECODE_BLOCKS, sizeof(DESC), fields, slots, describe,
                                     variants};
