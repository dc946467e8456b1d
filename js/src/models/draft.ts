// A model in the making, in the module's memory: see js/native/draft.h.
import { allocated, type Argument, type Module, outOfMemory } from "../module.js";
import type { JsonObject } from "./json.js";
import { isObject } from "./json.js";
import type { Place, StoredTensor } from "./safetensors.js";

export class Draft {
  private constructor(
    readonly module: Module,
    readonly address: number,
  ) {}

  /** Lends a draft. Its weights are freed afterwards, by when the device has its own. */
  static async use<T>(module: Module, use: (draft: Draft) => Promise<T>): Promise<T> {
    const draft = new Draft(module, allocated(module.call("web_draft_create", module.context)));
    try {
      return await use(draft);
    } finally {
      module.release("web_draft_release", draft.address);
    }
  }

  /** Hands the members of a JSON config to the function `apply`, in the form that `wgf_setting` describes. */
  configure(apply: string, config: JsonObject): void {
    for (const [name, value] of Object.entries(config)) {
      this.addSetting(name, value);
      if (isObject(value)) for (const [inner, item] of Object.entries(value)) this.addSetting(`${name}.${inner}`, item);
    }
    this.module.run(apply, this.address);
  }

  ask(question: string): number {
    return this.module.call(question, this.address);
  }

  /** Gives the address of the weight's bytes, which are yet to be filled. */
  addWeight({ name, dtype, shape, bytes }: StoredTensor): number {
    if (bytes >= 2 ** 31) throw outOfMemory();
    const sizes = BigUint64Array.from(shape, BigInt);
    return allocated(this.module.call("web_draft_add_weight", this.address, name, dtype, sizes, shape.length, bytes));
  }

  /** Each piece gets a new view, since the memory may have grown while it was awaited. */
  readonly place: Place = (tensor) => {
    const address = this.addWeight(tensor);
    return (piece, offset) => {
      this.module.memory.bytes(address + offset, piece.length).set(piece);
    };
  };

  /** Copies the weights to the device, and gives the model once the device is known to have had room. */
  async build(kind: "encoder" | "decoder", ...settings: Argument[]): Promise<number> {
    const { module } = this;
    let model = 0;
    try {
      return await module.driver.watch(() => (model = module.create(`web_${kind}_create`, this.address, ...settings)));
    } catch (error) {
      module.release(`wgf_${kind}_release`, model);
      throw error;
    }
  }

  private addSetting(name: string, value: unknown): void {
    if (value === null) return;
    const text = typeof value === "string" ? value : typeof value === "object" ? JSON.stringify(value) : null;
    allocated(this.module.call("web_draft_add_setting", this.address, name, text, text === null ? Number(value) : 0));
  }
}
