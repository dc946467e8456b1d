// Times a large attention and a large matmul through the JavaScript package, in f16 on resident tensors.
//
//   make js && node bench/node.mjs [TOKENS]
import console from "node:console";
import { performance } from "node:perf_hooks";
import process from "node:process";
import { open } from "wgflash";

const size = Number(process.argv[2] ?? 4096);
const WARM_UP_MS = 500; // an idle GPU runs on a slow clock
const BATCH_SECONDS = 0.05;
const BATCHES = 9;

const gpu = await open();
const { name, vendor, features, checks } = gpu.info;
console.log(`${name || vendor}: ${features.join(", ")}; bounds checks ${checks ? "on" : "off"}`);

function random(...shape) {
  const data = new Float32Array(shape.reduce((count, axis) => count * axis)).map(() => 2 * Math.random() - 1);
  return gpu.tensor({ data, shape, dtype: "f16" });
}

// On the host's clock, through the operator's method, as a user would call it.
async function timeCalls(call, repeats) {
  const start = performance.now();
  await Promise.all(Array.from({ length: repeats }, call));
  await gpu.device.queue.onSubmittedWorkDone();
  return (performance.now() - start) / 1000 / repeats;
}

async function median(measure) {
  const samples = [];
  while (samples.length < BATCHES) samples.push(await measure());
  return samples.sort((a, b) => a - b)[BATCHES >> 1];
}

async function bench(label, op, inputs, operations, options) {
  const prepared = await gpu.prepare(op, inputs, options);
  const call = () => gpu[op]({ ...inputs, ...prepared.outputs }, options);
  for (const end = performance.now() + WARM_UP_MS; performance.now() < end; ) await timeCalls(call, 4);
  const repeats = Math.ceil(BATCH_SECONDS / (await timeCalls(call, 4)));
  const rate = (seconds) => `${(seconds * 1e6).toFixed(0)} us, ${(operations / seconds / 1e12).toPrecision(3)} TFLOP/s`;
  const onGpu = features.includes("timestamps") ? rate(await median(() => prepared.time(repeats))) : "not known";
  const onHost = rate(await median(() => timeCalls(call, repeats)));
  console.log(`${label}: variant ${prepared.variant}; GPU time ${onGpu}; as calls ${onHost}`);
  for (const held of [prepared, ...Object.values(inputs)]) held.dispose();
}

for (const headSize of [64, 128]) {
  const shape = [4, size, 16, headSize];
  const [q, k, v] = [await random(...shape), await random(...shape), await random(...shape)];
  await bench(`attention ${shape.join(" x ")}`, "attention", { q, k, v }, 4 * 4 * 16 * size * size * headSize);
}
const [a, b] = [await random(size, size), await random(size, size)];
await bench(`matmul ${size} x ${size} x ${size}`, "matmul", { a, b }, 2 * size ** 3, { transpose_b: true });
gpu.dispose();
