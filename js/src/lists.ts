// Plans and lists, and their caches.
import type { Module } from "./module.js";

const MAX_PLANS = 256;
const MAX_LISTS = 128;
const VIEW_BYTES = 24; // of a wgf_view: the buffer, padding, and the offset and size in 64 bits each

export interface View {
  readonly slot: number;
  readonly buffer: GPUBuffer;
  readonly offset: number;
}

/** One run of a plan on some buffers. It is shared by the cache and the calls that have yet to run it. */
export class List {
  readonly address: number;
  /** Rejects if the list cannot run. */
  readonly ready: Promise<void>;
  #users = 1;

  constructor(
    private readonly module: Module,
    plan: number,
    readonly views: readonly View[],
  ) {
    this.address = module.create("wgf_list_create", module.context);
    const count = Math.max(0, ...views.map(({ slot }) => slot + 1));
    const fields = new DataView(new ArrayBuffer(count * VIEW_BYTES));
    const handles = views.map(({ slot, buffer, offset }) => {
      const handle = module.handles.add(buffer);
      fields.setUint32(slot * VIEW_BYTES, handle, true);
      fields.setBigUint64(slot * VIEW_BYTES + 8, BigInt(offset), true);
      return handle;
    });
    try {
      module.run("wgf_list_add", this.address, plan, fields, count);
    } catch (error) {
      this.release();
      throw error;
    } finally {
      for (const handle of handles) module.handles.drop(handle);
    }
    this.ready = module.start("wgf_list_finish", this.address);
  }

  retain(): this {
    this.#users++;
    return this;
  }

  release(): void {
    if (--this.#users === 0) this.module.release("wgf_list_release", this.address);
  }
}

/** Keeps the most recently used. */
class Cache<Value> {
  readonly #values = new Map<string, Value>();

  constructor(
    private readonly most: number,
    private readonly free: (value: Value) => void,
  ) {}

  get size(): number {
    return this.#values.size;
  }

  get(key: string, make: () => Value): Value {
    const value = this.#values.get(key) ?? make();
    this.#values.delete(key);
    this.#values.set(key, value);
    const [oldest] = this.#values.values();
    if (this.size > this.most) this.drop((other) => other === oldest);
    return value;
  }

  drop(isUnwanted: (value: Value) => boolean): void {
    for (const [key, value] of this.#values) {
      if (isUnwanted(value) && this.#values.delete(key)) this.free(value);
    }
  }
}

export class Caches {
  readonly plans = new Cache<number>(MAX_PLANS, (plan) => {
    this.module.release("wgf_plan_release", plan);
  });
  readonly lists = new Cache<List>(MAX_LISTS, (list) => {
    list.release();
  });

  constructor(private readonly module: Module) {}

  /** The plan lasts until the next is asked for. Its key is the desc itself. */
  plan(desc: number): { plan: number; key: string } {
    const { module } = this;
    const key = String.fromCharCode(...module.memory.bytes(desc, module.memory.view(desc).getUint32(0, true)));
    return { plan: this.plans.get(key, () => module.create("wgf_plan_create", module.context, desc)), key };
  }

  clear(): void {
    this.lists.drop(() => true);
    this.plans.drop(() => true);
  }
}
