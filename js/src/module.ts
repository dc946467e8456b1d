// An instance of a WebAssembly module on a driver: calls, memory, and callbacks as promises.
import type { Driver } from "./driver.js";
import { errorOf, failure, WgflashError } from "./errors.js";
import { Handles } from "./handles.js";
import { driverImports, type Imports, wasiImports } from "./imports.js";
import { bytesOf, Memory, terminated } from "./memory.js";

/** A string or an array is copied into the module for the length of the call. A `uint64_t` is a bigint. */
export type Argument = number | bigint | boolean | string | ArrayBufferView | null;

type Export = (...args: (number | bigint)[]) => number | bigint | undefined;

const compiledModules = new Map<string, Promise<WebAssembly.Module>>();

// A module travels gzipped in a string, which every bundler and Node can load with no configuration.
async function unpack(packed: string): Promise<WebAssembly.Module> {
  const text = atob(packed);
  const gzipped = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  const stream = new Blob([gzipped]).stream().pipeThrough(new DecompressionStream("gzip"));
  return WebAssembly.compile(await new Response(stream).arrayBuffer());
}

export class Module {
  readonly memory = new Memory(() => this.#exports.memory as WebAssembly.Memory);
  /** A GPUBuffer's handle is its `wgf_buffer *`; that of `{ pass }`, a WGPUComputePassEncoder. */
  readonly handles = new Handles();

  #exports: WebAssembly.Exports = {};
  #context = 0;
  readonly #contexts = new Set<number>();
  readonly #promises = new Map<number, (error?: WgflashError) => void>();
  #lastPromise = 0;
  #afterPoll: (() => void)[] = [];
  #pollIsDue = false;
  #closed: WgflashError | undefined;

  private constructor(readonly driver: Driver) {}

  /**
   * @param packed the default export of a file in `generated`
   * @param imports more functions for WEB_IMPORT
   */
  static async load(driver: Driver, packed: string, imports: Imports = {}): Promise<Module> {
    const compiling = compiledModules.get(packed) ?? unpack(packed);
    compiledModules.set(packed, compiling);
    const compiled = await compiling;
    const module = new Module(driver);
    const { memory, handles } = module;
    const settle = (promise: number, status: number, message: number): void => {
      module.#promises.get(promise)?.(status === 0 ? undefined : errorOf(status, memory.string(message)));
    };
    const instance = await WebAssembly.instantiate(compiled, {
      wgflash: { ...driverImports(driver, memory, handles), settle, ...imports },
      wasi_snapshot_preview1: wasiImports(compiled, memory),
    });
    driver.assertUsable();
    module.#exports = instance.exports;
    module.call("_initialize");
    driver.listeners.add(module.#poll);
    return module;
  }

  /** Frees every buffer that the module made, and rejects what is pending. Later calls throw `reason`. */
  close(reason = new WgflashError("cancelled", "the module was disposed")): void {
    this.#closed ??= reason;
    this.driver.listeners.delete(this.#poll);
    for (const settle of this.#promises.values()) settle(reason);
    for (const resume of this.#afterPoll.splice(0)) resume();
    this.handles.clear();
  }

  // ---- Contexts

  /** The `wgf_context *` whose sentences `run`, `create` and `start` throw. */
  get context(): number {
    return (this.#context ||= this.createContext());
  }

  /** Another context on the same device, which is polled until `releaseContext`. */
  createContext(): number {
    const context = this.withMemory(4, (result) => {
      if (this.call("web_context_create", result) !== 0) throw outOfMemory();
      return this.memory.view(result).getUint32(0, true);
    });
    this.#contexts.add(context);
    return context;
  }

  releaseContext(context: number): void {
    if (this.#contexts.delete(context)) this.call("wgf_context_release", context);
  }

  // ---- Memory

  /** To be given to `free`. */
  allocate(bytes: number): number {
    return allocated(bytes < 2 ** 32 ? this.call("web_allocate", bytes) : 0);
  }

  /** Allocates a copy. */
  copy(data: string | ArrayBufferView): number {
    const bytes = typeof data === "string" ? terminated(data) : bytesOf(data);
    const address = this.allocate(bytes.length);
    this.memory.bytes(address, bytes.length).set(bytes);
    return address;
  }

  free(address: number): void {
    this.release("web_free", address);
  }

  /** Lends `bytes` of memory to a function that does not wait. */
  withMemory<T>(bytes: number, use: (address: number) => T): T {
    const address = this.allocate(bytes);
    try {
      return use(address);
    } finally {
      this.free(address);
    }
  }

  // ---- Calls

  /** Calls an export. A result of 32 bits is read as unsigned; use `callReal` for any other. */
  call(name: string, ...args: Argument[]): number {
    return this.callReal(name, ...args) >>> 0;
  }

  /** For a result that is signed, floating or of 64 bits. */
  callReal(name: string, ...args: Argument[]): number {
    if (this.#closed) throw this.#closed;
    const copies: number[] = [];
    const lower = (argument: Argument): number | bigint => {
      if (typeof argument === "number" || typeof argument === "bigint") return argument;
      if (typeof argument === "boolean" || argument === null) return Number(argument);
      const address = this.copy(argument);
      copies.push(address);
      return address;
    };
    try {
      return this.#enter(name, args.map(lower));
    } finally {
      for (const address of copies) this.free(address);
    }
  }

  // An exception that passes through C leaves its memory half changed, so it is the end of the module.
  #enter(name: string, args: (number | bigint)[]): number {
    try {
      return Number(this.driver.batch(() => (this.#exports[name] as Export)(...args)) ?? 0);
    } catch (cause) {
      const error = failure(`the WebAssembly module stopped in ${name}`, cause);
      this.close(error);
      throw error;
    }
  }

  /** Calls a function that frees something, unless the module has closed and so freed it. */
  release(name: string, ...args: number[]): void {
    if (!this.#closed) this.call(name, ...args);
  }

  /** Calls a function that gives a string, which it goes on owning. */
  text(name: string, ...args: Argument[]): string {
    return this.memory.string(this.call(name, ...args));
  }

  /** Throws the context's sentence unless `status` is WGF_OK. */
  check(status: number, context = this.context): void {
    if (status !== 0) throw errorOf(status, this.text("wgf_context_error", context));
  }

  /** Calls a function that gives a status. */
  run(name: string, ...args: Argument[]): void {
    this.check(this.call(name, ...args));
  }

  /** The same, for one whose last argument, which is added here, receives a pointer. */
  create(name: string, ...args: Argument[]): number {
    return this.withMemory(4, (result) => {
      this.run(name, ...args, result);
      return this.memory.view(result).getUint32(0, true);
    });
  }

  /** Calls a function whose last two arguments, which are added here, are a `wgf_callback` and its `user`. */
  start(name: string, ...args: Argument[]): Promise<void> {
    return this.startWith((callback, user) => this.call(name, ...args, callback, user));
  }

  /** Calls `begin` at once, for a status. Also rejects if WebGPU finds fault with any call made until then. */
  async startWith(begin: (callback: number, user: number) => number, context?: number): Promise<void> {
    const promise = (this.#lastPromise = (this.#lastPromise % 0x7fffffff) + 1);
    const ended = new Promise<WgflashError | undefined>((resolve) => this.#promises.set(promise, resolve));
    try {
      this.check(begin(this.call("web_callback"), promise), context);
      const earlier = this.driver.takeWork();
      this.#pollSoon();
      // Wait for the callback even after a failure: until then, C may write to memory that the caller will free.
      const error = await ended;
      await this.driver.unlessClosed(earlier.result());
      if (error) throw error;
    } finally {
      this.#promises.delete(promise);
    }
  }

  // ---- Polling

  /** Resolves after the next poll, which comes when a read or a compilation ends or, with `soon`, in any case. */
  async polled(soon = false): Promise<void> {
    if (soon) this.#pollSoon();
    if (!this.#closed) await new Promise<void>((resume) => this.#afterPoll.push(resume));
    if (this.#closed) throw this.#closed;
  }

  #pollSoon(): void {
    if (!this.#pollIsDue) queueMicrotask(this.#poll);
    this.#pollIsDue = true;
  }

  readonly #poll = (): void => {
    this.#pollIsDue = false;
    if (this.driver.failure) this.close(this.driver.failure);
    try {
      for (const context of this.#contexts) this.release("wgf_poll", context);
    } catch {
      // The module has closed, and given the error to all that was pending.
    }
    for (const resume of this.#afterPoll.splice(0)) resume();
  };
}

export function outOfMemory(): WgflashError {
  return new WgflashError("out of memory", "the host is out of memory: a WebAssembly module holds at most 4 GiB");
}

/** For what a C function gives in place of NULL or false. */
export function allocated(address: number): number {
  if (address === 0) throw outOfMemory();
  return address;
}
