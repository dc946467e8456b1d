// What a context shares with its tensors and operators: the module, the caches, and the order of calls.
import type { Driver } from "./driver.js";
import { Caches } from "./lists.js";
import type { Module } from "./module.js";
import { Pool, type Storage } from "./pool.js";
import type { Resource } from "./resource.js";

export class Engine {
  readonly driver: Driver;
  readonly caches: Caches;
  readonly pool: Pool;
  #lastTurn: Promise<unknown> = Promise.resolve();

  constructor(
    readonly module: Module,
    readonly owner: Resource,
  ) {
    this.driver = module.driver;
    this.caches = new Caches(module);
    this.pool = new Pool(this.driver, (destroyed) => {
      this.caches.lists.drop(({ views }) => views.some(({ buffer }) => buffer === destroyed));
    });
  }

  assertUsable(): void {
    this.owner.assertUsable();
    this.driver.assertUsable();
  }

  /**
   * Runs `steps` once `ready` has resolved and all earlier calls have had their turn, so that calls reach the GPU in the
   * order in which they were made even while some wait for shaders. `storages` stay alive until then.
   */
  async inTurn<T>(storages: readonly Storage[], ready: Promise<unknown> | undefined, steps: () => T): Promise<Awaited<T>> {
    for (const storage of storages) storage.retain();
    // The turn ends with the submission, not with what `steps` goes on to wait for: hence the wrapper.
    const turn = Promise.allSettled([this.#lastTurn, ready])
      .then(() => ready)
      .then(() => ({ outcome: this.driver.watch(steps) }));
    this.#lastTurn = turn.then(
      () => undefined,
      () => undefined,
    );
    try {
      return await (await turn).outcome;
    } catch (error) {
      for (const { buffer } of storages) this.pool.doubt(buffer);
      throw error;
    } finally {
      for (const storage of storages) storage.release();
    }
  }

  /** Writes zeros after `bytes` up to a whole word. */
  upload(buffer: GPUBuffer, offset: number, bytes: Uint8Array): void {
    const whole = bytes.length - (bytes.length % 4);
    if (whole > 0) this.driver.write(buffer, offset, bytes.subarray(0, whole));
    if (whole === bytes.length) return;
    const last = new Uint8Array(4);
    last.set(bytes.subarray(whole));
    this.driver.write(buffer, offset + whole, last);
  }

  async download(buffer: GPUBuffer, offset: number, length: number): Promise<ArrayBuffer> {
    const bytes = new Uint8Array(length);
    if (length === 0) return bytes.buffer;
    const skip = offset % 4;
    const work = this.driver.read(buffer, offset - skip, 4 * Math.ceil((skip + length) / 4), (words) => {
      bytes.set(words.subarray(skip, skip + length));
    });
    await work.result();
    return bytes.buffer;
  }
}
