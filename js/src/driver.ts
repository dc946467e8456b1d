// The little of WebGPU that the library needs. Every call runs inside error scopes, so that the handlers of a device's
// owner see none of our errors.
import { kindOf } from "./arrays.js";
import { failure, WgflashError } from "./errors.js";
import type { Facts } from "./facts.js";
import { bytesOf } from "./memory.js";
import { Work } from "./work.js";

/** GPUBufferUsage, which is no global in Node. */
export const Usage = { mapRead: 1, copySrc: 4, copyDst: 8, uniform: 64, storage: 128, queryResolve: 512 } as const;
const MAP_MODE_READ = 1;
const STAGE_COMPUTE = 4;

// The last is ended first, so lack of memory is reported in preference to the errors that follow from it.
const FILTERS = ["internal", "validation", "out-of-memory"] as const;

// Staging buffers up to this size are kept for later reads, so that a steady loop allocates nothing.
const MAX_IDLE_STAGING_BYTES = 16 << 20;
const MAX_IDLE_STAGING = 4;

export interface Pipeline {
  readonly layout: GPUBindGroupLayout;
  readonly work: Work;
  compiled?: GPUComputePipeline;
}

/** A pass that `Driver.submit` ends. */
export interface OwnPass {
  readonly encoder: GPUCommandEncoder;
  readonly pass: GPUComputePassEncoder;
  readonly timestamps: GPUQuerySet | undefined;
}

/** Receives bytes that last until it returns. */
export type Sink = (bytes: Uint8Array) => void;

export class Driver {
  /** Set for good once the device is lost or the driver is closed. */
  failure: WgflashError | undefined;
  /** Each is called when work has ended or `failure` is set. */
  readonly listeners = new Set<() => void>();

  // All that nobody has yet asked the outcome of: the next read or `takeWork` inherits it.
  #background = new Work();
  #depth = 0;
  #scopesAreOpen = false;
  #idleStaging: GPUBuffer[] = [];

  constructor(
    readonly device: GPUDevice,
    readonly facts: Facts,
  ) {
    void device.lost.then(({ message }) => {
      this.#lose(message);
    });
  }

  /** Fails all that is pending, and all later calls. */
  close(reason: WgflashError): void {
    if (this.failure) return;
    this.failure = reason;
    for (const staging of this.#idleStaging.splice(0)) staging.destroy();
    this.#wake();
  }

  assertUsable(): void {
    if (this.failure) throw this.failure;
  }

  /** Settles as `promise` does, unless the device is lost or the driver is closed first. */
  async unlessClosed<T>(promise: Promise<T>): Promise<T> {
    let listener = (): void => undefined;
    const closed = new Promise<never>((_, reject) => {
      listener = () => {
        if (this.failure) reject(this.failure);
      };
    });
    this.listeners.add(listener);
    listener();
    try {
      return await Promise.race([closed, promise]);
    } finally {
      this.listeners.delete(listener);
    }
  }

  #lose(message: string): void {
    this.close(new WgflashError("device lost", `the device was lost${message ? `: ${message.trim()}` : ""}`));
  }

  #wake(): void {
    for (const listener of [...this.listeners]) listener();
  }

  #wakeAfter(work: Work): Work {
    void work.settled.then(() => {
      this.#wake();
    });
    return work;
  }

  // ---- Errors

  /** Lets the calls that `steps` makes share one set of error scopes. */
  batch<T>(steps: () => T): T {
    this.#depth++;
    try {
      return steps();
    } finally {
      if (--this.#depth === 0) this.#endScopes();
    }
  }

  /** Takes over the outcome of the calls made so far, less what a read has taken. */
  takeWork(): Work {
    this.#endScopes();
    const work = this.#background;
    this.#background = new Work();
    return work;
  }

  /** Runs `steps`, and gives the outcome of those calls alone, less what a read among them has taken. */
  isolate<T>(steps: () => T): [T, Work] {
    const others = this.takeWork();
    try {
      return [this.batch(steps), this.takeWork()];
    } finally {
      this.#endScopes();
      this.#background = others;
    }
  }

  /** Runs `steps` at once. Rejects if WebGPU finds fault with those calls, whatever becomes of any others. */
  async watch<T>(steps: () => T): Promise<Awaited<T>> {
    this.assertUsable();
    const [value, work] = this.isolate(steps);
    return this.unlessClosed(work.before(value));
  }

  #scoped<T>(calls: () => T): T {
    if (!this.#scopesAreOpen) for (const filter of FILTERS) this.device.pushErrorScope(filter);
    this.#scopesAreOpen = true;
    return this.batch(calls);
  }

  #apart<T>(calls: () => T): [T, Work] {
    return this.isolate(() => this.#scoped(calls));
  }

  #endScopes(): void {
    if (!this.#scopesAreOpen) return;
    this.#scopesAreOpen = false;
    for (const filter of [...FILTERS].reverse()) {
      this.#background.add(
        this.device.popErrorScope().then((error) => {
          if (error && filter === "out-of-memory") throw failure("the device is out of memory", error, "out of memory");
          if (error) throw failure("WebGPU reported", error);
        }),
      );
    }
  }

  // ---- Buffers. Offsets and sizes are multiples of 4

  createBuffer(size: number, usage: number): GPUBuffer {
    return this.#scoped(() => this.device.createBuffer({ size, usage }));
  }

  write(buffer: GPUBuffer, offset: number, data: ArrayBufferView): void {
    // Browsers take no resizable buffer, and Node's WebGPU no shared one.
    const isPlain = kindOf(data.buffer) === "ArrayBuffer" && !(data.buffer as { resizable?: boolean }).resizable;
    const bytes = isPlain ? data : bytesOf(data).slice();
    this.#scoped(() => {
      this.device.queue.writeBuffer(buffer, offset, bytes.buffer, bytes.byteOffset, bytes.byteLength);
    });
  }

  clear(buffers: readonly GPUBuffer[]): void {
    if (buffers.length === 0) return;
    this.#scoped(() => {
      const encoder = this.device.createCommandEncoder();
      for (const buffer of buffers) encoder.clearBuffer(buffer);
      this.device.queue.submit([encoder.finish()]);
    });
  }

  /** Fails if the calls before it did, since the bytes would then be stale. */
  read(buffer: GPUBuffer, offset: number, bytes: number, sink: Sink, encoder?: GPUCommandEncoder): Work {
    const [staging, mapped] = this.#scoped(() => {
      const spare = this.#takeStaging(bytes);
      const commands = encoder ?? this.device.createCommandEncoder();
      commands.copyBufferToBuffer(buffer, offset, spare, 0, bytes);
      this.device.queue.submit([commands.finish()]);
      return [spare, spare.mapAsync(MAP_MODE_READ, 0, bytes)] as const;
    });
    return this.#wakeAfter(this.takeWork().add(this.#receive(staging, mapped, bytes, sink)));
  }

  async #receive(staging: GPUBuffer, mapped: Promise<unknown>, bytes: number, sink: Sink): Promise<void> {
    try {
      await mapped;
      sink(new Uint8Array(staging.getMappedRange(0, bytes)));
      staging.unmap();
    } catch (cause) {
      // Nobody else can reach the staging buffer, so only the loss of the device aborts its mapping.
      if ((cause as Partial<Error>).name === "AbortError") this.#lose("");
      staging.destroy();
      throw this.failure ?? failure("a buffer could not be read", cause);
    }
    // Keep the largest, since each serves every smaller read.
    if (staging.size > MAX_IDLE_STAGING_BYTES || this.failure) staging.destroy();
    else this.#idleStaging.push(staging);
    this.#idleStaging.sort((a, b) => a.size - b.size);
    if (this.#idleStaging.length > MAX_IDLE_STAGING) this.#idleStaging.shift()?.destroy();
  }

  #takeStaging(bytes: number): GPUBuffer {
    const idle = this.#idleStaging.find(({ size }) => size >= bytes);
    this.#idleStaging = this.#idleStaging.filter((other) => other !== idle);
    const size = bytes <= MAX_IDLE_STAGING_BYTES ? 2 ** Math.ceil(Math.log2(bytes)) : bytes;
    return idle ?? this.createBuffer(size, Usage.mapRead | Usage.copyDst);
  }

  // ---- Pipelines and passes

  /** Binding 0 is uniform; `storageCount` follow, of which those in the bits of `writable` are read_write. */
  compile(label: string, code: string, storageCount: number, writable: number): Pipeline {
    const { device } = this;
    // An automatic layout would leave out a binding that the shader happens not to use.
    const entries = Array.from({ length: storageCount + 1 }, (_, binding): GPUBindGroupLayoutEntry => {
      const storage = (writable >>> (binding - 1)) & 1 ? "storage" : "read-only-storage";
      return { binding, visibility: STAGE_COMPUTE, buffer: { type: binding === 0 ? "uniform" : storage } };
    });
    const [[layout, compiling], work] = this.#apart(() => {
      const group = device.createBindGroupLayout({ entries });
      const compute = { module: device.createShaderModule({ label, code }), entryPoint: "main" };
      const whole = device.createPipelineLayout({ bindGroupLayouts: [group] });
      return [group, device.createComputePipelineAsync({ label, layout: whole, compute })] as const;
    });
    const pipeline: Pipeline = { layout, work };
    this.#wakeAfter(work.add(compiling.then((compiled) => (pipeline.compiled = compiled))));
    return pipeline;
  }

  /** Whether a shader is accepted: as a module, or if `whole`, as a pipeline. */
  async accepts(code: string, whole: boolean): Promise<boolean> {
    const [compiling, work] = this.#apart(async () => {
      const module = this.device.createShaderModule({ label: "probe", code });
      if (whole) await this.device.createComputePipelineAsync({ layout: "auto", compute: { module } });
    });
    await work.add(compiling).settled;
    return !work.failure;
  }

  createBindGroup({ layout }: Pipeline, views: readonly GPUBufferBinding[]): GPUBindGroup {
    const entries = views.map((resource, binding) => ({ binding, resource }));
    return this.#scoped(() => this.device.createBindGroup({ layout, entries }));
  }

  beginPass(timed: boolean): OwnPass {
    return this.#scoped(() => {
      const encoder = this.device.createCommandEncoder();
      if (!timed) return { encoder, pass: encoder.beginComputePass(), timestamps: undefined };
      const timestamps = this.device.createQuerySet({ type: "timestamp", count: 2 });
      const timestampWrites = { querySet: timestamps, beginningOfPassWriteIndex: 0, endOfPassWriteIndex: 1 };
      return { encoder, pass: encoder.beginComputePass({ timestampWrites }), timestamps };
    });
  }

  /** For a timed pass, gives the work that reads its two timestamps. */
  submit({ encoder, pass, timestamps }: OwnPass, sink: Sink): Work | undefined {
    return this.#scoped(() => {
      pass.end();
      if (!timestamps) {
        this.device.queue.submit([encoder.finish()]);
        return undefined;
      }
      const resolved = this.createBuffer(16, Usage.queryResolve | Usage.copySrc);
      encoder.resolveQuerySet(timestamps, 0, 2, resolved, 0);
      const work = this.read(resolved, 0, resolved.size, sink, encoder);
      void work.settled.then(() => {
        resolved.destroy();
        timestamps.destroy();
      });
      return work;
    });
  }
}
