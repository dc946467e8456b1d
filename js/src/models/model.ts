// What the three models share: a GPU that may be their own, calls that wait their turn, and disposal.
import { WgflashError } from "../errors.js";
import { Context, open } from "../context.js";
import type { Module } from "../module.js";
import { Resource } from "../resource.js";
import { Draft } from "./draft.js";
import { blame, invalid } from "./failures.js";
import { type FetchOptions, ModelFiles } from "./files.js";
import { refuse } from "./json.js";
import type { ModelDtype } from "./options.js";

export interface GpuOption {
  /** What `open` gave. Without it, the model opens a device of its own, which goes when the model is disposed. */
  gpu?: Context | undefined;
}

export interface LoadOptions extends GpuOption, FetchOptions {
  /** Of weights and activations. The default is "f16", unless a weight is beyond its range. */
  dtype?: ModelDtype | undefined;
}

export const LOAD_OPTIONS = ["gpu", "dtype", "onProgress", "signal", "endpoint", "token"];

export interface Host {
  readonly gpu: Context;
  readonly isOwn: boolean;
}

export async function makeOnGpu<T>({ gpu: given }: GpuOption, make: (host: Host) => Promise<T>): Promise<T> {
  if (given !== undefined && !((given as unknown) instanceof Context)) throw invalid("gpu must be what open() gives");
  const gpu = given ?? (await open());
  try {
    gpu.assertUsable();
    return await make({ gpu, isOwn: !given });
  } catch (error) {
    if (!given) gpu.dispose();
    throw error;
  }
}

/** The GPU comes first, so that nothing is downloaded where WebGPU is missing. */
export async function load<T extends Model>(
  model: string | URL,
  options: LoadOptions,
  make: (host: Host, files: ModelFiles, draft: Draft) => Promise<T>,
): Promise<T> {
  const name: unknown = model instanceof URL ? model.href : model;
  if (typeof name !== "string" || name === "") refuse("the model", name, "a Hugging Face name, a URL or a folder");
  options.signal?.throwIfAborted();
  return makeOnGpu(options, async (host) => {
    const { module } = host.gpu;
    const loss = new AbortController(); // ends a download whose device has gone
    const onWake = () => module.driver.failure && loss.abort(module.driver.failure);
    const signal = AbortSignal.any([loss.signal, ...(options.signal ? [options.signal] : [])]);
    module.driver.listeners.add(onWake);
    try {
      const files = await ModelFiles.open(name, { ...options, signal });
      const made = await Draft.use(module, (draft) => make(host, files, draft));
      if (signal.aborted) made.dispose();
      signal.throwIfAborted();
      return made;
    } catch (error) {
      throw signal.aborted ? signal.reason : blame(name, error);
    } finally {
      module.driver.listeners.delete(onWake);
    }
  });
}

export abstract class Model extends Resource {
  readonly #name: string;
  readonly #host: Host;
  readonly #pending = new Set<AbortController>();
  #lastTurn: Promise<unknown> = Promise.resolve();

  /** @internal */
  protected constructor(name: string, host: Host) {
    super(name, host.gpu);
    this.#name = name;
    this.#host = host;
  }

  /** @internal */
  protected get module(): Module {
    return this.#host.gpu.module;
  }

  /**
   * Runs `task`, but rejects as soon as `signal` aborts or the model is disposed. The task hears of either through its
   * own signal, which it must check after each wait before it calls C.
   * @internal
   */
  protected async watched<T>(signal: AbortSignal | undefined, task: (stop: AbortSignal) => Promise<T>): Promise<T> {
    this.assertUsable();
    signal?.throwIfAborted();
    const stop = new AbortController();
    const stopped = new Promise((resolve) => {
      stop.signal.addEventListener("abort", resolve);
    });
    const forward = () => {
      stop.abort(signal?.reason);
    };
    signal?.addEventListener("abort", forward);
    this.#pending.add(stop);
    try {
      const running = task(stop.signal);
      await Promise.race([stopped, running]);
      stop.signal.throwIfAborted();
      return await running;
    } finally {
      this.#pending.delete(stop);
      signal?.removeEventListener("abort", forward);
    }
  }

  /** The same, once all earlier tasks have ended. @internal */
  protected inTurn<T>(signal: AbortSignal | undefined, task: (stop: AbortSignal) => Promise<T>): Promise<T> {
    return this.watched(signal, (stop) => {
      const turn = this.#lastTurn.then(() => {
        stop.throwIfAborted();
        return task(stop);
      });
      this.#lastTurn = turn.catch(() => undefined);
      return turn;
    });
  }

  /** Releases what C holds. @internal */
  protected abstract free(): void;

  protected release(): void {
    const reason = new WgflashError("cancelled", `the ${this.#name} was disposed`);
    for (const stop of this.#pending) stop.abort(reason);
    this.free();
    this.module.polled(true).catch(() => undefined); // the last callbacks, which free the rest, come in a poll
    if (this.#host.isOwn) this.#host.gpu.dispose();
  }
}
