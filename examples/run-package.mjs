// Runs a kernel package's plan on WebGPU, and compares the outputs with the expected values. It uses no wgflash code.
//
//   wgflash export attention q=f16:1x64x4x32 k=f16:1x64x4x32 v=f16:1x64x4x32 mask=causal --output package
//   npm install webgpu && node run-package.mjs package
import console from "node:console";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import process from "node:process";
import { create, globals } from "webgpu";

const { GPUBufferUsage: Usage, GPUMapMode, GPUShaderStage } = globals;
if (process.argv.length !== 3) throw new Error("usage: node run-package.mjs FOLDER");
const read = (name) => readFileSync(join(process.argv[2], basename(name))); // a name must not lead out of the folder
const readDoubles = (name) => new Float64Array(Uint8Array.from(read(name)).buffer);
const plan = JSON.parse(read("plan.json"));
if (plan.formatVersion !== 1) throw new Error(`the plan's format is ${plan.formatVersion}, not 1`);
if (!plan.sample) throw new Error("the package has no sample to run");

// In a page, this is navigator.gpu. Dawn's matrices are unsafe APIs, and it crashes if this object is collected.
const { features, limits, subgroupSizes, subgroupMatrix } = plan.requires;
globalThis.gpu = create(subgroupMatrix ? ["enable-dawn-features=allow_unsafe_apis"] : []);
const adapter = await globalThis.gpu.requestAdapter();
if (!adapter) throw new Error("there is no WebGPU adapter");

// WebGPU refuses the rest of `requires` by itself. But with other subgroups, shaders would run and give wrong values.
const { subgroupMinSize: min, subgroupMaxSize: max } = adapter.info;
if (subgroupSizes && !(subgroupSizes.min <= min && max <= subgroupSizes.max)) {
  throw new Error(`the plan is for subgroups of ${subgroupSizes.min} to ${subgroupSizes.max}, not ${min} to ${max}`);
}
const device = await adapter.requestDevice({ requiredFeatures: features, requiredLimits: limits });
device.pushErrorScope("validation");

function createBuffer(size, usage, contents) {
  const buffer = device.createBuffer({ size, usage: usage | Usage.COPY_DST });
  if (contents) device.queue.writeBuffer(buffer, 0, contents);
  return buffer;
}

// An engine would use its own tensors' buffers here, and create only the scratch.
const buffers = {};
for (const [name, { size }] of Object.entries(plan.buffers)) {
  const file = plan.sample.buffers[name];
  buffers[name] = createBuffer(size, Usage.STORAGE | Usage.COPY_SRC, file && read(file));
}

// The layout is explicit, since "auto" would drop a binding that a shader declares but does not use.
const shaders = plan.shaders.map(({ file, entryPoint, bindingTypes }) => {
  const visibility = GPUShaderStage.COMPUTE;
  const entries = bindingTypes.map((type, binding) => ({ binding, visibility, buffer: { type } }));
  const layout = device.createBindGroupLayout({ entries });
  const pipeline = device.createComputePipeline({
    layout: device.createPipelineLayout({ bindGroupLayouts: [layout] }),
    compute: { module: device.createShaderModule({ code: read(file).toString() }), entryPoint },
  });
  return { layout, pipeline };
});

const encoder = device.createCommandEncoder();
const pass = encoder.beginComputePass();
for (const { shader, uniforms, bindings, grid } of plan.dispatches) {
  const resources = [
    { buffer: createBuffer(4 * uniforms.length, Usage.UNIFORM, new Uint32Array(uniforms)) },
    ...bindings.map(({ buffer, offset, size }) => ({ buffer: buffers[buffer], offset, size })),
  ];
  const entries = resources.map((resource, binding) => ({ binding, resource }));
  pass.setPipeline(shaders[shader].pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: shaders[shader].layout, entries }));
  pass.dispatchWorkgroups(...grid);
}
pass.end();

const readbacks = {};
for (const name of Object.keys(plan.sample.outputs)) {
  const source = buffers[plan.tensors[name].buffer];
  readbacks[name] = createBuffer(source.size, Usage.MAP_READ);
  encoder.copyBufferToBuffer(source, 0, readbacks[name], 0, source.size);
}
device.queue.submit([encoder.finish()]);
const error = await device.popErrorScope();
if (error) throw new Error(error.message);

// Reads a 16-bit float that has so many bits of mantissa.
const half = (mantissaBits) => (view, index) => {
  const bits = view.getUint16(2 * index, true);
  const top = 0x7fff >> mantissaBits, exponent = (bits & 0x7fff) >> mantissaBits;
  const fraction = (bits / 2 ** mantissaBits) % 1, sign = bits >> 15 ? -1 : 1;
  if (exponent === top) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1 + fraction : 2 * fraction) * 2 ** (exponent - (top >> 1));
};
const loaders = {
  float32: (view, index) => view.getFloat32(4 * index, true),
  float16: half(10),
  bfloat16: half(7),
  int32: (view, index) => view.getInt32(4 * index, true),
  int8: (view, index) => view.getInt8(index),
  uint8: (view, index) => view.getUint8(index),
};

// Where the element that is number `flat` in row-major order lies.
function locate({ shape, strides }, flat) {
  let index = 0;
  for (let axis = shape.length - 1; axis >= 0; flat = Math.floor(flat / shape[axis--])) {
    index += (flat % shape[axis]) * strides[axis];
  }
  return index;
}

let failed = false;
for (const [name, files] of Object.entries(plan.sample.outputs)) {
  const tensor = plan.tensors[name];
  if (!loaders[tensor.dtype]) throw new Error(`this example cannot read ${tensor.dtype}`);
  await readbacks[name].mapAsync(GPUMapMode.READ);
  const view = new DataView(readbacks[name].getMappedRange(), tensor.offset);
  const expected = readDoubles(files.expected), tolerance = readDoubles(files.tolerance);
  const wrong = expected.filter((want, flat) => {
    const got = loaders[tensor.dtype](view, locate(tensor, flat));
    return !(Object.is(got, want) || Math.abs(got - want) <= tolerance[flat]);
  });
  console.log(`${name}: ${wrong.length} wrong of ${expected.length}`);
  failed ||= wrong.length > 0;
}
device.destroy();
process.exit(failed ? 1 : 0);
