import { type Call, disposeNew, type Given, makeCall, type Operator, outputsOf, viewsOf } from "./call.js";
import type { Engine } from "./engine.js";
import { invalid } from "./errors.js";
import { List } from "./lists.js";
import { refuseHostOutputs } from "./operators.js";
import type { Storage } from "./pool.js";
import { Resource } from "./resource.js";
import type { Tensor } from "./tensor.js";

/** An operator bound to its tensors and compiled, so that running it allocates nothing. */
export class Prepared<Outputs = Record<string, Tensor>> extends Resource {
  /** Those that were not given are disposed with this object. */
  readonly outputs: Outputs;
  /** The algorithm chosen. */
  readonly variant: string;
  /** Lines that give its knobs, and why each earlier variant was passed over. */
  readonly explanation: string;
  readonly #engine: Engine;
  readonly #call: Call;
  readonly #list: List;
  readonly #storages: readonly Storage[];

  private constructor(engine: Engine, call: Call) {
    super("prepared operator", engine.owner);
    this.outputs = outputsOf(call) as Outputs;
    this.variant = engine.module.text("wgf_plan_variant", call.plan);
    this.explanation = engine.module.text("wgf_plan_explain", call.plan);
    this.#engine = engine;
    this.#call = call;
    this.#list = new List(engine.module, call.plan, viewsOf(call));
    this.#storages = call.operands.map(({ tensor }) => tensor.storage.retain());
  }

  /** @internal */
  static async create<Made>(engine: Engine, op: Operator, tensors: Given, options: Given): Promise<Prepared<Made>> {
    engine.assertUsable();
    const [call, placed] = engine.driver.isolate(() => makeCall(engine, op, tensors, options));
    let prepared: Prepared<Made> | undefined;
    try {
      refuseHostOutputs(op, call);
      prepared = new Prepared(engine, call);
      await engine.inTurn(prepared.#storages, placed.before(prepared.#list.ready), () => undefined);
      return prepared;
    } catch (error) {
      prepared?.dispose();
      disposeNew(call.operands);
      throw error;
    }
  }

  /** Records it into your pass, whose pipeline and bind group 0 it changes. Submit the pass before disposing this. */
  record(pass: GPUComputePassEncoder): void {
    this.assertUsable();
    if (typeof (pass as Partial<GPUComputePassEncoder> | undefined)?.dispatchWorkgroups !== "function") {
      throw invalid("record: pass must be a GPUComputePassEncoder");
    }
    const { module } = this.#engine;
    const handle = module.handles.add({ pass });
    try {
      module.run("wgf_list_encode", this.#list.address, handle);
    } finally {
      module.handles.drop(handle);
    }
  }

  /** Submits it in a pass of its own, after all earlier calls. */
  async run(): Promise<void> {
    await this.#inTurn((list) => {
      this.#engine.module.run("wgf_list_submit", list);
    });
  }

  /** Runs it `repeats` times in one pass, and gives the GPU's seconds for each. Needs the feature "timestamps". */
  async time(repeats = 1): Promise<number> {
    if (repeats !== repeats >>> 0 || repeats < 1) {
      throw invalid(`time: repeats is ${String(repeats)}, but must be a whole number above 0`);
    }
    const { module } = this.#engine;
    return this.#inTurn(async (list) => {
      const seconds = module.allocate(Float64Array.BYTES_PER_ELEMENT);
      try {
        await module.start("wgf_list_time", list, repeats, seconds);
        return module.memory.view(seconds).getFloat64(0, true) / repeats;
      } finally {
        module.free(seconds);
      }
    });
  }

  async #inTurn<T>(steps: (list: number) => T): Promise<Awaited<T>> {
    this.assertUsable();
    const list = this.#list.retain();
    try {
      return await this.#engine.inTurn(this.#storages, undefined, () => steps(list.address));
    } finally {
      list.release();
    }
  }

  protected release(): void {
    this.#list.release();
    for (const storage of this.#storages) storage.release();
    disposeNew(this.#call.operands);
  }
}
