// Adopting a device and its buffers; disposal; loss.
import { deviceDescriptor, open } from "wgflash";

import { equal, fails, runAll, Usage } from "./check.mjs";

// As an application would get one, with no wgflash.
async function requestAdapter() {
  const { navigator } = globalThis;
  globalThis.ownGpu ??= navigator?.gpu ?? (await import("webgpu")).create(["enable-dawn-features=allow_unsafe_apis"]);
  return globalThis.ownGpu.requestAdapter();
}

async function adopt() {
  const device = await (await requestAdapter()).requestDevice();
  return { device, gpu: await open({ device }) };
}

function bufferOf(device, numbers, usage = Usage.storage | Usage.copySrc) {
  const buffer = device.createBuffer({ size: 4 * numbers.length, usage: usage | Usage.copyDst });
  device.queue.writeBuffer(buffer, 0, Float32Array.from(numbers));
  return buffer;
}

async function contents(device, buffer, encoder = device.createCommandEncoder()) {
  const staging = device.createBuffer({ size: buffer.size, usage: Usage.mapRead | Usage.copyDst });
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, buffer.size);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(Usage.mapRead);
  return new Float32Array(staging.getMappedRange().slice(0));
}

const pairAt = (buffer, offset) => ({ buffer, offset, dtype: "f32", shape: [2] });
const x = Float32Array.of(1, 2);

const tests = {
  async "operators use the caller's buffers, at any offset"() {
    const { device, gpu } = await adopt();
    equal([gpu.device === device, gpu.info.features, gpu.info.limits.maxStorageBuffersPerShaderStage], [true, [], 8]);
    const shared = bufferOf(device, [9, 1, 2, 9, 0, 0, 9]);
    const { out } = await gpu.scale({ x: pairAt(shared, 4), out: pairAt(shared, 16) }, { scale: 3 });
    equal(await out.read(), [3, 6]);
    out.dispose();
    const bare = bufferOf(device, [0, 0]);
    await gpu.scale({ x, out: bare }, { scale: 2 });
    gpu.dispose();
    equal(await contents(device, shared), [9, 1, 2, 9, 3, 6, 9]);
    equal(await contents(device, bare), [2, 4]);
  },

  async "a prepared operator is recorded into the caller's pass"() {
    const { device, gpu } = await adopt();
    const buffer = bufferOf(device, [1, 2]);
    const double = await gpu.prepare("scale", { x: pairAt(buffer, 0), out: buffer }, { scale: 2 });
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    for (let i = 0; i < 3; i++) double.record(pass);
    pass.end();
    equal(await contents(device, buffer, encoder), [8, 16]);
    equal(gpu.stats.passes, 0);
    await fails(() => double.record(encoder), "invalid", /GPUComputePassEncoder/);
    await fails(double.time(), "unsupported", /timestamp/);
  },

  async "an adopted device has what deviceDescriptor asks for"() {
    const adapter = await requestAdapter();
    const adopted = await open({ device: await adapter.requestDevice(deviceDescriptor(adapter)) });
    const opened = await open({ adapter: await requestAdapter() });
    equal([adopted.info.features, adopted.info.limits], [opened.info.features, opened.info.limits]);
    const known = opened.info.fragments.map((fragment) => JSON.stringify(fragment));
    equal(adopted.info.fragments.filter((fragment) => !known.includes(JSON.stringify(fragment))), []);
    const seconds = await (await adopted.prepare("scale", { x }, { scale: 2 })).time(2);
    equal(seconds >= 0 && Number.isFinite(seconds), true);
  },

  async "errors go to the call that caused them, and not to the owner"() {
    const { device, gpu } = await adopt();
    const uncaptured = [];
    device.addEventListener("uncapturederror", ({ error }) => uncaptured.push(error.message));
    const gone = bufferOf(device, [1, 2]);
    gone.destroy();
    const scale = (input) => gpu.scale({ x: input }, { scale: 2 });
    await fails(scale(pairAt(gone, 0)), "failed", /destroyed/);

    device.pushErrorScope("validation");
    const [before, bad, after] = [scale(x), scale(pairAt(gone, 0)), scale(x)];
    await fails(bad, "failed", /destroyed/);
    equal([(await before).out.data, (await after).out.data].map((data) => [...data]), [[2, 4], [2, 4]]);
    equal([await device.popErrorScope(), uncaptured], [null, []]);

    await fails(scale(pairAt(bufferOf(device, [1, 2], Usage.copySrc), 0)), "invalid", /lacks the usage Storage/);
    await fails(scale(pairAt(bufferOf(device, [1]), 0)), "invalid", /needs 8 bytes/);
    await fails(scale(bufferOf(device, [1])), "invalid", /GPUBuffer, but must be .*\{ buffer, dtype, shape \}/);
  },

  async "options of open are honoured or refused"() {
    const gpu = await open({ without: ["subgroups"], limits: "default", bindingLimit: 1024 });
    const { features, limits } = gpu.info;
    equal([features.includes("subgroups"), features.includes("matrix"), limits.maxBufferSize], [false, false, 1 << 28]);
    const { out } = await gpu.scale({ x: { data: new Float32Array(1024).fill(1), shape: [16, 64] } }, { scale: 2 });
    equal([out.data.every((value) => value === 2), gpu.stats.dispatches >= 4], [true, true]);
    await fails(open({ without: ["f64"] }), "invalid", /no feature "f64"/);
    await fails(open({ devise: gpu.device }), "invalid", /no option "devise"/);
    await fails(open({ device: "cuda" }), "invalid", /must be a GPUDevice/);
    await fails(open(gpu.device), "invalid", /open\(\{ device \}\)/);
    await fails(open({ bindingLimit: -1 }), "invalid", /bindingLimit/);
    await fails(open(null), "invalid", /options are of type Null/);
    await fails(open("cuda"), "invalid", /options are of type String/);
    await fails(open({ adapter: 0 }), "invalid", /adapter is of type Number/);
    await fails(open({ adapter: requestAdapter() }), "invalid", /adapter is of type Promise/);
    await fails(open({ powerPreference: "fast" }), "invalid", /no powerPreference "fast"/);
  },

  async "disposing a context frees its tensors on an adopted device"() {
    const { device, gpu } = await adopt();
    const tensors = [await gpu.tensor(x), (await gpu.prepare("scale", { x }, { scale: 2 })).outputs.out];
    const buffers = tensors.map(({ buffer }) => buffer);
    gpu.dispose();
    for (const buffer of buffers) {
      device.pushErrorScope("validation");
      device.queue.writeBuffer(buffer, 0, x);
      equal(/destroyed/.test((await device.popErrorScope())?.message), true);
    }
  },

  async "use after disposal is an error"() {
    const [gpu, other] = [await open(), await open()];
    const [tensor, kept] = [await gpu.tensor(x), await gpu.tensor(x)];
    const prepared = await gpu.prepare("scale", { x: tensor }, { scale: 2 });
    tensor[Symbol.dispose]();
    tensor.dispose();
    await fails(tensor.read(), "invalid", /^the tensor was disposed$/);
    await fails(gpu.scale({ x: tensor }), "invalid", /^scale: x was disposed$/);
    await fails(other.scale({ x: kept }), "invalid", /another context's/);

    // The prepared operator keeps the disposed tensor's buffer from being reused.
    await gpu.tensor(Float32Array.of(7, 7));
    await prepared.run();
    equal(await prepared.outputs.out.read(), [2, 4]);
    prepared.dispose();
    await fails(prepared.run(), "invalid", /^the prepared operator was disposed$/);

    const pending = [gpu.unary({ x }, { activation: "relu" }), kept.read()];
    gpu[Symbol.dispose]();
    await Promise.all(pending.map((call) => fails(call, "cancelled", /^the context was disposed$/)));
    for (const use of [() => gpu.scale({ x }), () => kept.read(), () => gpu.stats]) {
      await fails(use, "invalid", /^the context was disposed$/);
    }
    equal((await gpu.device.lost).reason, "destroyed");
  },

  async "a lost device rejects what is pending, and all that follows"() {
    const { device, gpu } = await adopt();
    const tensor = await gpu.tensor(x);
    await gpu.scale({ x }, { scale: 2 });
    const pending = [gpu.scale({ x }, { scale: 2 }), tensor.read(), gpu.unary({ x }, { activation: "relu" })];
    device.destroy();
    await Promise.all(pending.map((call) => fails(call, "device lost", /^the device was lost/)));
    await fails(gpu.scale({ x }), "device lost", /^the device was lost/);
    await fails(open({ device }), "device lost", /^the device was lost/);
    tensor.dispose();
    gpu.dispose();
  },
};

export default async () => ({ outcomes: await runAll(tests) });
