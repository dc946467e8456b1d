// The functions that a module imports: those of src/driver/web/imports.h, and the few of WASI that libc refers to.
import { type Driver, type OwnPass, type Pipeline, type Sink, Usage } from "./driver.js";
import { STATUSES } from "./errors.js";
import { factsByName, fragmentWords } from "./facts.js";
import type { Handles } from "./handles.js";
import { bytesOf, type Memory } from "./memory.js";
import type { Work } from "./work.js";

export type Imports = Record<string, (...args: number[]) => unknown>;

// In the order of the WGF_USE_ bits.
const USAGES = [Usage.storage, Usage.copySrc, Usage.copyDst, Usage.uniform];

export function driverImports(driver: Driver, memory: Memory, handles: Handles): Imports {
  const buffer = (handle: number) => handles.get(handle) as GPUBuffer;
  const pipeline = (handle: number) => handles.get(handle) as Pipeline;
  const pass = (handle: number) => (handles.get(handle) as Pick<OwnPass, "pass">).pass;
  const fact = (name: number) => factsByName(driver.facts)[memory.string(name)];

  // C frees the destination when it drops the work.
  function readInto(address: number, start: (sink: Sink) => Work | undefined): number {
    let isWanted = true;
    const work = start((bytes) => {
      if (isWanted) memory.bytes(address, bytes.length).set(bytes);
    });
    return work ? handles.add({ work }, () => (isWanted = false)) : 0;
  }

  return {
    number: (name) => Number(fact(name)),
    text(name, text, room) {
      memory.putString(text, room, String(fact(name)));
    },
    fragment(index, address) {
      const fragment = driver.facts.fragments[index];
      const words = fragment && bytesOf(fragmentWords(fragment));
      if (words) memory.bytes(address, words.length).set(words);
      return words !== undefined;
    },
    status(handle, message, room) {
      const work = (handles.get(handle) as { work: Work } | undefined)?.work;
      if (!driver.failure && work?.pending) return STATUSES.indexOf("pending");
      const failure = driver.failure ?? work?.failure;
      if (failure) memory.putString(message, room, failure.message);
      return STATUSES.indexOf(failure?.status ?? "ok");
    },
    hold(handle) {
      handles.hold(handle);
    },
    drop(handle) {
      handles.drop(handle);
    },

    create_buffer(bytes, uses) {
      const usage = USAGES.reduce((all: number, one, bit) => ((uses >> bit) & 1 ? all | one : all), 0);
      const made = driver.createBuffer(bytes, usage);
      return handles.add(made, () => {
        made.destroy();
      });
    },
    buffer_bytes: (handle) => buffer(handle).size,
    buffer_uses: (handle) =>
      USAGES.reduce((all: number, one, bit) => (buffer(handle).usage & one ? all | (1 << bit) : all), 0),
    write(handle, offset, data, bytes) {
      driver.write(buffer(handle), offset, memory.bytes(data, bytes));
    },
    read: (handle, offset, data, bytes) => readInto(data, (sink) => driver.read(buffer(handle), offset, bytes >>> 0, sink)),

    compile: (label, wgsl, storageCount, writable) =>
      handles.add(driver.compile(memory.string(label), memory.string(wgsl), storageCount, writable)),
    create_bind_group(handle, address, count) {
      const numbers = memory.view(address);
      const views = Array.from({ length: count }, (_, index) => {
        const field = (at: number) => numbers.getFloat64(8 * (3 * index + at), true);
        return { buffer: buffer(field(0)), offset: field(1), size: field(2) };
      });
      return handles.add(driver.createBindGroup(pipeline(handle), views));
    },

    begin_pass: (timed) => handles.add(driver.beginPass(timed !== 0)),
    set_pipeline(handle, chosen) {
      const { compiled } = pipeline(chosen);
      if (compiled) pass(handle).setPipeline(compiled);
    },
    dispatch(handle, group, x, y) {
      pass(handle).setBindGroup(0, handles.get(group) as GPUBindGroup);
      pass(handle).dispatchWorkgroups(x, y);
    },
    submit(handle, ticks) {
      const own = handles.get(handle) as OwnPass;
      handles.drop(handle);
      return readInto(ticks, (sink) => driver.submit(own, sink));
    },
  };
}

const NOT_SUPPORTED = 52; // WASI's ENOSYS

/** The library opens no file and prints nothing, so all but the clock fail. */
export function wasiImports(compiled: WebAssembly.Module, memory: Memory): Imports {
  const refused = WebAssembly.Module.imports(compiled).map(({ name }) => [name, () => NOT_SUPPORTED] as const);
  return {
    ...Object.fromEntries(refused),
    clock_time_get(_clock, _precision, time) {
      memory.view(time).setBigUint64(0, BigInt(Math.round(performance.now() * 1e6)), true);
      return 0;
    },
  };
}
