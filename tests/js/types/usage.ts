// What the declarations accept, and what they reject. This is compiled, and never run.
import { type Context, type HostTensor, open, type Tensor, WgflashError } from "wgflash";

const x = { data: new Float32Array(4), shape: [2, 2] };

export async function accepted(device: GPUDevice, buffer: GPUBuffer, pass: GPUComputePassEncoder) {
  using gpu = await open({ device, without: ["matrix"] });
  const onHost: HostTensor = (await gpu.attention({ q: x, k: x, v: x, bias: undefined }, { mask: "causal" })).out;
  using a = await gpu.tensor({ ...x, dtype: "f16" });
  const onGpu: Tensor = (await gpu.matmul({ a, b: { buffer, dtype: "f16", shape: [2, 2] }, bias: onHost })).out;
  using step = await gpu.prepare("softmax", { x: onGpu, out: buffer }, { scale: 2 });
  step.record(pass);
  return [await step.outputs.out.read(), onHost.data[0]];
}

export const isLost = (error: unknown) => error instanceof WgflashError && error.status === "device lost";

export async function rejected(gpu: Context, resident: Tensor, buffer: GPUBuffer) {
  // @ts-expect-error: no such operator
  await gpu.prepare("convolve", { x });
  // @ts-expect-error: no such tensor
  await gpu.softmax({ x, y: x });
  // @ts-expect-error: the first input is required
  await gpu.softmax({ mask: x });
  // @ts-expect-error: no such option
  await gpu.softmax({ x }, { causal: true });
  // @ts-expect-error: no such choice
  await gpu.attention({ q: x }, { mask: "casual" });
  // @ts-expect-error: a number is needed
  await gpu.softmax({ x }, { scale: "2" });
  // @ts-expect-error: a plain array is no tensor
  await gpu.softmax({ x: [1, 2] });
  // @ts-expect-error: an input buffer needs its dtype and shape
  await gpu.softmax({ x: buffer });
  // @ts-expect-error: no such dtype
  await gpu.tensor({ ...x, dtype: "float16" });
  // @ts-expect-error: the result stays on the GPU
  const onHost: HostTensor = (await gpu.softmax({ x: resident })).out;
  // @ts-expect-error: lse comes only on request
  const lse: HostTensor = (await gpu.attention({ q: x })).lse;
  return [onHost, lse];
}
