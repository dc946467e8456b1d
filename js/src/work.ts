import { failure, type WgflashError } from "./errors.js";

/** Promises that end together, with the first of their failures. The C core sees one as an event. */
export class Work {
  /** The first, in the order in which the steps were added. */
  failure: WgflashError | undefined;
  #owed = 0;
  #settled: Promise<void> = Promise.resolve();

  get pending(): boolean {
    return this.#owed > 0;
  }

  /** Resolves, and never rejects, once the steps added so far have ended. */
  get settled(): Promise<void> {
    return this.#settled;
  }

  add(step: Promise<unknown>): this {
    const outcome = step.then(
      () => undefined,
      (cause: unknown) => failure("WebGPU reported", cause),
    );
    this.#owed++;
    this.#settled = this.#settled.then(async () => {
      const error = await outcome;
      this.failure ??= error;
      this.#owed--;
    });
    return this;
  }

  /** Rejects with the failure, if there is one. */
  async result(): Promise<void> {
    await this.#settled;
    if (this.failure) throw this.failure;
  }

  /** Settles as `later` does, unless this work fails: that is then the cause of whatever else did. */
  async before<T>(later: T): Promise<Awaited<T>> {
    await Promise.allSettled([later]);
    await this.result();
    return await later;
  }
}
