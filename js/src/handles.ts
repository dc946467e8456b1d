interface Entry {
  readonly object: object;
  readonly onFree: (() => void) | undefined;
  references: number;
}

/** The numbers by which C knows JavaScript's objects. 0 is NULL. */
export class Handles {
  readonly #entries = new Map<number, Entry>();
  readonly #numbers = new Map<object, number>();
  readonly #unused: number[] = [];

  /** Takes a reference. An object has one number for as long as any is held, which is how C sees aliasing. */
  add(object: object, onFree?: () => void): number {
    const known = this.#numbers.get(object);
    if (known !== undefined) {
      this.hold(known);
      return known;
    }
    const handle = this.#unused.pop() ?? this.#entries.size + 1;
    this.#entries.set(handle, { object, onFree, references: 1 });
    this.#numbers.set(object, handle);
    return handle;
  }

  get(handle: number): unknown {
    return this.#entries.get(handle)?.object;
  }

  hold(handle: number): void {
    const entry = this.#entries.get(handle);
    if (entry) entry.references++;
  }

  drop(handle: number): void {
    const entry = this.#entries.get(handle);
    if (!entry || --entry.references > 0) return;
    this.#entries.delete(handle);
    this.#numbers.delete(entry.object);
    this.#unused.push(handle);
    entry.onFree?.();
  }

  /** Frees every object, whatever its references. */
  clear(): void {
    for (const { onFree } of this.#entries.values()) onFree?.();
    this.#entries.clear();
    this.#numbers.clear();
    this.#unused.length = 0;
  }
}
