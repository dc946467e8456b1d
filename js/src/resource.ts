import { invalid } from "./errors.js";

// Where the engine has no `using`, compilers that lower it look for this symbol.
(Symbol as { dispose?: symbol }).dispose ??= Symbol.for("Symbol.dispose");

/** Something that holds memory until it is disposed, by `dispose()` or by `using`. */
export abstract class Resource implements Disposable {
  readonly #name: string;
  readonly #owner: Resource | undefined;
  #disposed = false;

  /** @param owner what this cannot outlive */
  protected constructor(name: string, owner?: Resource) {
    this.#name = name;
    this.#owner = owner;
  }

  get disposed(): boolean {
    return this.#disposed || this.#owner?.disposed === true;
  }

  /** Frees it. Doing so again does nothing; any other use is then an error. */
  dispose(): void {
    if (!this.disposed) this.release();
    this.#disposed = true;
  }

  [Symbol.dispose](): void {
    this.dispose();
  }

  /** Throws if it was disposed. @internal */
  assertUsable(): void {
    this.#owner?.assertUsable();
    if (this.#disposed) throw invalid(`the ${this.#name} was disposed`);
  }

  /** Called at most once, and not after the owner has gone, which frees everything. */
  protected abstract release(): void;
}
