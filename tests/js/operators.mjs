// The operators' methods, against plain JavaScript.
import { open } from "wgflash";

import { close, equal, fails, runAll, values } from "./check.mjs";

const range = (length) => Array.from({ length }, (_, index) => index);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

function product(a, b) {
  const [[m, k], [, n]] = [a.shape, b.shape];
  return range(m * n).map((at) => sum(range(k).map((i) => a.data[Math.floor(at / n) * k + i] * b.data[i * n + (at % n)])));
}

// Causal, with one head.
function attend(q, k, v) {
  const [, tokens, , size] = q.shape;
  const rows = range(tokens).map((i) => {
    const score = (j) => sum(range(size).map((d) => q.data[i * size + d] * k.data[j * size + d])) / Math.sqrt(size);
    const weights = range(i + 1).map((j) => Math.exp(score(j)));
    const out = range(size).map((d) => sum(weights.map((weight, j) => weight * v.data[j * size + d])) / sum(weights));
    return { out, lse: Math.log(sum(weights)) };
  });
  return { out: rows.flatMap(({ out }) => out), lse: rows.map(({ lse }) => lse) };
}

const tests = {
  async "attention gives each output by name"(gpu) {
    const [q, k, v] = [1, 2, 3].map((seed) => values([1, 5, 1, 8], seed));
    const { out, lse } = await gpu.attention({ q, k, v, bias: undefined }, { mask: "causal", with_lse: true });
    equal([out.dtype, out.shape, lse.shape], ["f32", [1, 5, 1, 8], [1, 1, 5]]);
    close(out.data, attend(q, k, v).out, 1e-5);
    close(lse.data, attend(q, k, v).lse, 1e-5);
  },

  async "f16 comes back in the kind of array that it went in"(gpu) {
    const bits = Uint16Array.of(0x3c00, 0xc000, 0x3555); // 1, -2, about 1/3, which do not fill whole words
    const double = async (data) => (await gpu.scale({ x: { data, dtype: "f16" } }, { scale: 2 })).out.data;
    equal(await double(bits), [0x4000, 0xc400, 0x3955]);
    equal(await double(Float32Array.of(1, -2, 1 / 3)), [2, -4, 0.66650390625]);
    if (globalThis.Float16Array) {
      const { out } = await gpu.scale({ x: new globalThis.Float16Array(bits.buffer) }, { scale: 2 });
      equal([out.data.constructor.name, out.dtype, [...out.data]], ["Float16Array", "f16", [2, -4, 0.66650390625]]);
    }
  },

  async "16-bit floats convert in pieces"(gpu) {
    const { data } = values([70001]);
    for (const dtype of ["f16", "bf16"]) {
      const tensor = await gpu.tensor({ data, dtype });
      equal((await tensor.readBytes()).length, 2 * data.length);
      close(await tensor.read(), data, 0);
      tensor.dispose();
    }
  },

  async "a view into a larger array is read from its offset"(gpu) {
    equal((await gpu.scale({ x: Float32Array.of(9, 1, 2, 9).subarray(1, 3) }, { scale: 2 })).out.data, [2, 4]);
  },

  async "an array may change or move once the call is made"(gpu) {
    const [moved, starts] = [Float32Array.of(1, 2), Int32Array.of(1, 0)];
    const calls = [gpu.scale({ x: moved }, { scale: 2 }), gpu.gather({ table: { data: moved, shape: [2, 1] }, ids: starts })];
    globalThis.structuredClone(moved, { transfer: [moved.buffer] });
    starts.fill(1);
    equal((await Promise.all(calls)).map(({ out }) => [...out.data]), [[2, 4], [2, 1]]);
  },

  async "an array may lie in any kind of buffer"(gpu) {
    const { SharedArrayBuffer = ArrayBuffer } = globalThis;
    const buffers = [new SharedArrayBuffer(16), new ArrayBuffer(16, { maxByteLength: 64 }), new WebAssembly.Memory({ initial: 1 }).buffer];
    for (const buffer of buffers) {
      const x = new Float32Array(buffer, 4, 2).fill(3);
      await gpu.scale({ x, out: x }, { scale: 2 });
      equal(new Float32Array(buffer, 0, 4), [0, 6, 6, 0]);
    }
  },

  async "an empty tensor gives an empty result"(gpu) {
    const { out } = await gpu.scale({ x: { data: new Float32Array(), shape: [0, 3] } }, { scale: 2 });
    equal([out.shape, out.data.length], [[0, 3], 0]);
  },

  async "packed types travel as bytes"(gpu) {
    const x = { data: Uint8Array.of(0x21, 0x03), dtype: "u4", shape: [3] };
    const { out } = await gpu.dequantize({ x, scale: { data: Float32Array.of(0.5), shape: [] } });
    equal(out.data, [0.5, 1, 1.5]);
  },

  async "an output that is added to starts from what is given, or from zeros"(gpu) {
    const d_out = { data: Float32Array.of(1, 2, 3, 4), shape: [2, 2] };
    const d_bias = Float32Array.of(10, 20);
    await gpu.bias_backward({ d_out, d_bias }, { accumulate: true });
    equal(d_bias, [14, 26]);
    equal((await gpu.bias_backward({ d_out }, { accumulate: true })).d_bias.data, [4, 6]);
  },

  async "an output may size the problem, and the rest of it is kept"(gpu) {
    const cache = () => ({ data: new Float32Array(32).fill(7), shape: [1, 4, 1, 8] });
    const [k, v, new_k, new_v] = [cache(), cache(), values([1, 2, 1, 8], 1), values([1, 2, 1, 8], 2)];
    await gpu.append_kv({ new_k, new_v, kv_lengths: Int32Array.of(3), k, v });
    const sevens = Array(8).fill(7);
    equal(k.data, [...sevens, ...new_k.data, ...sevens]);
    equal(v.data, [...sevens, ...new_v.data, ...sevens]);

    const d_table = { data: Float32Array.of(10, 20, 30), shape: [3, 1] };
    const d_out = { data: Float32Array.of(1, 2, 4), shape: [3, 1] };
    await gpu.gather_backward({ d_out, ids: Int32Array.of(2, 0, 2), d_table }, { accumulate: true });
    equal(d_table.data, [12, 20, 35]);
  },

  async "results stay on the GPU if an input is there"(gpu) {
    const [a, b] = [values([1, 16], 1), values([16, 3], 2)];
    const resident = await gpu.tensor(a);
    const { out } = await gpu.matmul({ a: resident, b });
    equal(out.shape, [1, 3]);
    const flat = out.reshape([3]);
    out.dispose();
    await gpu.scale({ x: flat, out: flat }, { scale: 2 });
    close(await flat.read(), product(a, b).map((value) => 2 * value), 0);
    await fails(() => flat.reshape([4]), "invalid", /differ in size/);
  },

  async "concurrent calls keep their own data and their order"(gpu) {
    const x = new Float32Array(2);
    const calls = range(20).map((i) => gpu.scale({ x: x.fill(i) }, { scale: 2 }));
    equal((await Promise.all(calls)).map(({ out }) => out.data[1]), range(20).map((i) => 2 * i));

    // The first call has a shader to compile, and the others have none.
    const t = await gpu.tensor(Float32Array.of(-1, 2));
    const steps = [gpu.unary({ x: t, out: t }, { activation: "relu" }), gpu.scale({ x: t, out: t }, { scale: -1 })];
    const results = [t.read(), t.write(Float32Array.of(7, 8)), t.read()];
    t.dispose();
    await Promise.all(steps);
    equal(await results[0], [0, -2]);
    equal(await results[2], [7, 8]);
  },

  async "a steady loop builds nothing"(gpu) {
    const call = () => gpu.matmul({ a: values([1, 16]), b: values([16, 3]) });
    await call();
    const before = gpu.stats;
    for (let i = 0; i < 5; i++) await call();
    const { buffersMade, bindGroupsMade, pipelinesMade, passes } = gpu.stats;
    equal([buffersMade, bindGroupsMade, pipelinesMade], [before.buffersMade, before.bindGroupsMade, before.pipelinesMade]);
    equal(passes, before.passes + 5);
  },

  async "the caches level off"(gpu) {
    await Promise.all(range(300).map((i) => gpu.scale({ x: new Float32Array(8 * (i + 1)) }, { scale: 2 })));
    const { plans, lists, bindGroups, buffers } = gpu.stats;
    equal([plans, lists <= 128, bindGroups <= 128, buffers <= 128], [256, true, true, true]);
  },

  async "the module's memory levels off, through calls that succeed and calls that fail"(gpu) {
    const round = async () => {
      const x = values([2, 2]);
      await Promise.allSettled(range(100).flatMap((i) => [gpu.scale({ x }, { scale: i + 2 }), gpu.matmul({ a: x })]));
      gpu.resetTuning();
      return gpu.module.memory.view(0).byteLength;
    };
    const first = await round();
    for (let i = 0; i < 3; i++) equal(await round(), first);
  },

  async "bad arguments get a sentence"(gpu) {
    const x = values([2, 2]);
    const q = values([4, 1, 8]);
    const refusals = [
      [gpu.matmul({ a: values([2, 3]), b: x }), /^matmul: b has shape \[2, 2\]/],
      [gpu.matmul({ a: x }), /^matmul: the input b is missing/],
      [gpu.matmul({ a: x, b: x, transpose_b: true }), /no tensor "transpose_b".*options come second/],
      [gpu.scale({ x }, { factor: 2 }), /no option "factor"/],
      [gpu.scale({ x }, { scale: NaN }), /must be a finite number/],
      [gpu.scale({ x }, { scale: [2] }), /option scale is of type Array/],
      [gpu.unary({ x }, { activation: "rectify" }), /must be one of .*relu/],
      [gpu.scale(x.data), /must be an object that gives each by name/],
      [gpu.scale(), /must be an object that gives each by name/],
      [gpu.scale({ x: [1, 2] }), /x is of type Array/],
      [gpu.scale({ x: new Float64Array(2) }), /data of type Float64Array/],
      [gpu.scale({ x: { ...x, shape: [3] } }), /shape \[3\], but its data has 4 values/],
      [gpu.scale({ x: { ...x, shape: [-2, -2] } }), /whole numbers/],
      [gpu.scale({ x: { ...x, dtype: "float" } }), /has dtype float/],
      [gpu.scale({ x: { ...x, dtype: "i32" } }), /a Float32Array cannot hold/],
      [gpu.attention({ q, k: q, v: q, seq_starts: Int32Array.of(0, 9) }), /seq_starts/],
      [gpu.prepare("nothing", { x }), /no operator "nothing"/],
      [gpu.prepare("scale", { x, out: x }, { scale: 2 }), /out is on the host/],
      [gpu.tensor(null), /of type Null/],
      [gpu.tensor({ dtype: "f32", shape: new Array(2) }), /whole numbers/],
      [gpu.tensor({ values: x.data, dtype: "f32", shape: [4] }), /no member "values"/],
      [async () => gpu.tensor(await gpu.tensor(x)), /on the GPU already/],
      [() => gpu.force("matmul", "tiled"), /options are of type String, but must be \{ variant, knobs \}/],
      [() => gpu.force("matmul", { varient: "tiled" }), /no option "varient"/],
      [() => gpu.force("matmul", { variant: 1 }), /variant must be a string/],
      [() => gpu.force("matmul", { knobs: "a=1" }), /knobs must be an object/],
      [() => gpu.force(), /no operator "undefined"/],
      [() => gpu.resetTuning(false), /must be \{ builtIn \}/],
    ];
    await Promise.all(refusals.map(([call, pattern]) => fails(call, "invalid", pattern)));
    await fails(gpu.tensor({ dtype: "f32", shape: [2 ** 30, 1024] }), "unsupported", /maxBufferSize/);
  },

  async "a variant can be forced"(gpu) {
    const tensors = { a: values([1, 16], 1), b: values([16, 3], 2) };
    gpu.force("matmul", { variant: "tiled" });
    const prepared = await gpu.prepare("matmul", tensors);
    await prepared.run();
    equal(prepared.variant, "tiled");
    close(await prepared.outputs.out.read(), product(tensors.a, tensors.b), 0);
    gpu.force("matmul", { variant: "matrix" });
    if (!gpu.info.features.includes("matrix")) await fails(gpu.matmul(tensors), "unsupported", /matrix/);
    gpu.force("matmul");
  },

  async "the matrix units run where there are any"(gpu) {
    if (!gpu.info.features.includes("matrix")) return;
    const [a, b] = [values([16, 32], 1), values([32, 16], 2)];
    gpu.force("matmul", { variant: "matrix" });
    const { out } = await gpu.matmul({ a: { ...a, dtype: "f16" }, b: { ...b, dtype: "f16" } });
    close(out.data, product(a, b), 2 ** -8); // the last rounding to f16, of values below 16
    gpu.force("matmul");
  },

  async "tuned rows are followed, read back and forgotten"(gpu) {
    const variant = async () => (await gpu.prepare("matmul", { a: values([1, 16]), b: values([16, 3]) })).variant;
    const untuned = await variant();
    const features = [...gpu.info.features.filter((name) => name !== "timestamps"), gpu.info.checks ? "checked" : "unchecked"];
    const row = `row ${features} matmul f32,nn,ragged,rows1 batch=1,n=3,k=16 tiled`;
    equal([gpu.tuning, untuned === "tiled"], ["", false]);
    gpu.addTuning(`wgflash tuning 1\ndevice any\nmatch any\n${row}\n`);
    equal([await variant(), gpu.tuning.includes(row)], ["tiled", true]);
    await fails(() => gpu.addTuning("nonsense"), "invalid", /tuning/);
    gpu.resetTuning();
    equal([await variant(), gpu.tuning], [untuned, ""]);
  },
};

export default async function ({ operators }) {
  const gpu = await open();
  const outcomes = await runAll(tests, gpu);
  const missing = operators.filter((name) => typeof gpu[name] !== "function");
  return { outcomes, missing, info: gpu.info };
}
