// Scale: p.scale x + p.bias, for each element of a share.

// Both count elements, from the start of the tensor's binding.
struct Tensor { strides: vec4u, offset: u32 }

struct Params {
  x: Tensor,
  out: Tensor,
  units: u32,
  planes: u32,
  down: u32,
  across: u32,
  columns: u32,
  width: u32,
  scale: f32,
  bias: f32,
  grid_width: u32,
  workgroups: u32,
}

@group(0) @binding(0) var<uniform> p: Params;
@group(0) @binding(1) var<storage, read>
  buffer0: array<u32>;
@group(0) @binding(2) var<storage, read_write>
  buffer1: array<u32>;

// A run is eight neighbours on a tensor's last axis: the unit in which shaders move data.
alias Run = mat2x4f;

// A run as it is stored. None of this needs shader-f16.
alias Raw_f16 = vec4u;
alias Raw_bf16 = vec4u;
alias Raw_f32 = array<vec4u, 2>;
alias Raw_i32 = Raw_f32;

// Two 16-bit floats in a word, the first in its low half.
fn unpack_f16(bits: u32) -> vec2f { return unpack2x16float(bits); }
fn pack_f16(x: vec2f) -> u32 { return pack2x16float(x); }
fn unpack_bf16(bits: u32) -> vec2f { return bitcast<vec2f>(vec2u(bits << 16u, bits & 0xFFFF0000u)); }

// Rounds to nearest, ties to even. Rounding could turn a NaN into an infinity or a zero, so one is only cut short.
fn pack_bf16(x: vec2f) -> u32 {
  let bits = bitcast<vec2u>(x);
  let rounded = bits + 0x7FFFu + ((bits >> vec2u(16u)) & vec2u(1u));
  let upper = select(rounded, bits | vec2u(0x400000u), (bits & vec2u(0x7FFFFFFFu)) > vec2u(0x7F800000u));
  return (upper.x >> 16u) | (upper.y & 0xFFFF0000u);
}

fn widen_f16(raw: vec4u) -> Run {
  return Run(vec4f(unpack_f16(raw.x), unpack_f16(raw.y)), vec4f(unpack_f16(raw.z), unpack_f16(raw.w)));
}

fn narrow_f16(x: Run) -> vec4u {
  return vec4u(pack_f16(x[0].xy), pack_f16(x[0].zw), pack_f16(x[1].xy), pack_f16(x[1].zw));
}

fn widen_bf16(raw: vec4u) -> Run {
  return Run(vec4f(unpack_bf16(raw.x), unpack_bf16(raw.y)), vec4f(unpack_bf16(raw.z), unpack_bf16(raw.w)));
}

fn narrow_bf16(x: Run) -> vec4u {
  return vec4u(pack_bf16(x[0].xy), pack_bf16(x[0].zw), pack_bf16(x[1].xy), pack_bf16(x[1].zw));
}

fn widen_f32(raw: Raw_f32) -> Run { return Run(bitcast<vec4f>(raw[0]), bitcast<vec4f>(raw[1])); }
fn narrow_f32(x: Run) -> Raw_f32 { return Raw_f32(bitcast<vec4u>(x[0]), bitcast<vec4u>(x[1])); }

fn splat(x: f32) -> Run { return Run(vec4f(x), vec4f(x)); }
fn times(a: Run, b: Run) -> Run { return Run(a[0] * b[0], a[1] * b[1]); }
fn add_scaled(sum: Run, x: Run, factor: f32) -> Run {
  return Run(fma(x[0], vec4f(factor), sum[0]), fma(x[1], vec4f(factor), sum[1]));
}

fn sum4(x: vec4f) -> f32 { return (x.x + x.y) + (x.z + x.w); }
fn max4(x: vec4f) -> f32 { return max(max(x.x, x.y), max(x.z, x.w)); }
fn sum8(x: Run) -> f32 { return sum4(x[0] + x[1]); }

// The first `count` elements, and zeros.
fn first_of(x: Run, count: u32) -> Run {
  return Run(select(vec4f(), x[0], vec4u(0, 1, 2, 3) < vec4u(count)),
             select(vec4f(), x[1], vec4u(4, 5, 6, 7) < vec4u(count)));
}

fn ceil_div(a: u32, b: u32) -> u32 { return (a + b - 1u) / b; }

// The same values, but rounded and opaque. A compiler may otherwise move a product past a later sum, or fuse the two.
fn settled(x: Run) -> Run {
  let zero = vec4u(p.workgroups >> 31u);
  return Run(bitcast<vec4f>(bitcast<vec4u>(x[0]) | zero), bitcast<vec4f>(bitcast<vec4u>(x[1]) | zero));
}

// ---- x: f32, by elements
fn x_at(i0: u32, i1: u32, i2: u32, i3: u32) -> u32 {
  return p.x.offset + i0 * p.x.strides[0] + i1 * p.x.strides[1] + i2 * p.x.strides[2] + i3 * p.x.strides[3];
}
fn x_word(i: u32) -> u32 { return buffer0[i]; }
alias x_Raw = Raw_f32;
fn x_bits(at: u32) -> u32 {
  return x_word(at);
}
fn x_get(at: u32) -> f32 { return bitcast<f32>(x_bits(at)); }
// Reads the row's last element in place of one past it, which needs no branch.
fn x_part(at: u32, n: u32, i: u32) -> u32 {
  return select(0u, x_bits(at + min(i, n - 1u) * p.x.strides[3]), i < n);
}
fn x_fetch(at: u32, n: u32) -> x_Raw {
  let part0 = vec4u(x_part(at, n, 0u), x_part(at, n, 1u), x_part(at, n, 2u), x_part(at, n, 3u));
  let part1 = vec4u(x_part(at, n, 4u), x_part(at, n, 5u), x_part(at, n, 6u), x_part(at, n, 7u));
  return x_Raw(part0, part1);
}
fn x_widen(raw: x_Raw) -> Run { return widen_f32(raw); }
fn x_load(at: u32, n: u32) -> Run { return x_widen(x_fetch(at, n)); }

// ---- out: f32, by elements
fn out_at(i0: u32, i1: u32, i2: u32, i3: u32) -> u32 {
  return p.out.offset + i0 * p.out.strides[0] + i1 * p.out.strides[1] + i2 * p.out.strides[2] + i3 * p.out.strides[3];
}
fn out_word(i: u32) -> u32 { return buffer1[i]; }
fn out_set_word(i: u32, bits: u32) { buffer1[i] = bits; }
alias out_Raw = Raw_f32;
fn out_bits(at: u32) -> u32 {
  return out_word(at);
}
fn out_get(at: u32) -> f32 { return bitcast<f32>(out_bits(at)); }
// Reads the row's last element in place of one past it, which needs no branch.
fn out_part(at: u32, n: u32, i: u32) -> u32 {
  return select(0u, out_bits(at + min(i, n - 1u) * p.out.strides[3]), i < n);
}
fn out_fetch(at: u32, n: u32) -> out_Raw {
  let part0 = vec4u(out_part(at, n, 0u), out_part(at, n, 1u), out_part(at, n, 2u), out_part(at, n, 3u));
  let part1 = vec4u(out_part(at, n, 4u), out_part(at, n, 5u), out_part(at, n, 6u), out_part(at, n, 7u));
  return out_Raw(part0, part1);
}
fn out_widen(raw: out_Raw) -> Run { return widen_f32(raw); }
fn out_load(at: u32, n: u32) -> Run { return out_widen(out_fetch(at, n)); }
fn out_set_bits(at: u32, bits: u32) {
  out_set_word(at, bits);
}
fn out_set(at: u32, value: f32) { out_set_bits(at, bitcast<u32>(value)); }
fn out_put(at: u32, n: u32, raw: out_Raw) {
  if (0u < n) { out_set_bits(at + 0u * p.out.strides[3], raw[0][0]); }
  if (1u < n) { out_set_bits(at + 1u * p.out.strides[3], raw[0][1]); }
  if (2u < n) { out_set_bits(at + 2u * p.out.strides[3], raw[0][2]); }
  if (3u < n) { out_set_bits(at + 3u * p.out.strides[3], raw[0][3]); }
  if (4u < n) { out_set_bits(at + 4u * p.out.strides[3], raw[1][0]); }
  if (5u < n) { out_set_bits(at + 5u * p.out.strides[3], raw[1][1]); }
  if (6u < n) { out_set_bits(at + 6u * p.out.strides[3], raw[1][2]); }
  if (7u < n) { out_set_bits(at + 7u * p.out.strides[3], raw[1][3]); }
}
fn out_store(at: u32, n: u32, values: Run) { out_put(at, n, narrow_f32(values)); }

const THREADS = 256u;

@compute @workgroup_size(256)
fn main(@builtin(workgroup_id) id: vec3u,
        @builtin(local_invocation_index) thread: u32) {
  // The grid is folded into rows, as an axis holds only so many workgroups. The last row may have some to spare.
  let group = id.y * p.grid_width + id.x;
  if (group < p.workgroups) { run(group, thread); }
}

// A unit's batch and plane, and how far down and across that plane it is. Most problems fold into one row or one
// plane, and so skip the divisions.
fn locate(unit: u32) -> vec4u {
  if (unit < p.across) { return vec4u(0u, 0u, 0u, unit); }
  let line = unit / p.across;
  let across = unit - line * p.across;
  if (line < p.down) { return vec4u(0u, 0u, line, across); }
  let plane = line / p.down;
  return vec4u(plane / p.planes, plane % p.planes, line % p.down, across);
}

fn write_word(row_at: u32, column: u32, bits: u32) {
  if (column < p.columns) { out_set_bits(row_at + column * p.out.strides[3], bits); }
}

struct Share { row: vec3u, columns: array<vec4u, 2> }

fn share_at(place: vec4u) -> Share {
  let words = place.w + vec4u(0, 1, 2, 3) * p.across;
  return Share(place.xyz, array(words, words + 4u * p.across));
}

fn out_give(share: Share, raw: out_Raw) {
  let row_at = out_at(share.row.x, share.row.y, share.row.z, 0u);
  write_word(row_at, share.columns[0][0], raw[0][0]);
  write_word(row_at, share.columns[0][1], raw[0][1]);
  write_word(row_at, share.columns[0][2], raw[0][2]);
  write_word(row_at, share.columns[0][3], raw[0][3]);
  write_word(row_at, share.columns[1][0], raw[1][0]);
  write_word(row_at, share.columns[1][1], raw[1][1]);
  write_word(row_at, share.columns[1][2], raw[1][2]);
  write_word(row_at, share.columns[1][3], raw[1][3]);
}
fn out_write(share: Share, values: Run) { out_give(share, narrow_f32(values)); }

// Reads the row's last element in place of one past it, which needs no branch.
fn x_gather(row: vec3u, columns: vec4u) -> vec4u {
  let column = min(columns, vec4u(p.columns - 1u));
  let row_at = x_at(row.x, row.y, row.z, 0u);
  let at = row_at + column * p.x.strides[3];
  return vec4u(x_bits(at.x), x_bits(at.y), x_bits(at.z), x_bits(at.w));
}

fn x_take(share: Share) -> x_Raw {
  let low = x_gather(share.row, share.columns[0]);
  let high = x_gather(share.row, share.columns[1]);
  return x_Raw(low, high);
}
fn x_read(share: Share) -> Run { return x_widen(x_take(share)); }

fn run(group: u32, thread: u32) {
  let unit = group * THREADS + thread;
  if (unit < p.units) { compute(share_at(locate(unit))); }
}

fn compute(share: Share) { out_write(share, add_scaled(splat(p.bias), x_read(share), p.scale)); }
