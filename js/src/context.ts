// The object that `open` gives.
import { kindOf, toBytes } from "./arrays.js";
import type { Given, Operator } from "./call.js";
import { openDriver, type OpenOptions, probe } from "./device.js";
import { Engine } from "./engine.js";
import { invalid, WgflashError } from "./errors.js";
import type { Facts } from "./facts.js";
import packed from "./generated/main.js";
import { terminated } from "./memory.js";
import { Module } from "./module.js";
import { checkOptionNames, refuseUnknown } from "./names.js";
import { type OperatorName, type Operators, type OptionsOf, type OutputsOf, runOperator, type TensorsOf } from "./operators.js";
import { Prepared } from "./prepared.js";
import { Resource } from "./resource.js";
import { describeHost, type HostData, type HostTensor, Tensor } from "./tensor.js";

/** The adapter, and what is enabled on the device. */
export type DeviceInfo = Readonly<Facts>;

// In the order of wgf_stats.
const COUNTS = [
  "buffers",
  "bufferBytes",
  "bindGroups",
  "pipelines",
  "buffersMade",
  "bindGroupsMade",
  "pipelinesMade",
  "passes",
  "dispatches",
] as const;

/** Counts for finding leaks, and work that belongs in set-up. The buffers are those of lists and models. */
export type Stats = Record<(typeof COUNTS)[number] | "plans" | "lists" | "idleTensorBytes", number>;

// The methods are added from the catalogue, so that a new operator needs no work here.
const WithOperators = Resource as unknown as abstract new (name: string) => Resource & Operators;

/** The library on one GPUDevice. Each operator is a method. */
export class Context extends WithOperators {
  readonly device: GPUDevice;
  readonly info: DeviceInfo;
  /** The main module. Give `module.driver` to `Module.load` for another on the same device. @internal */
  readonly module: Module;
  readonly #engine: Engine;
  readonly #ownsDevice: boolean;
  readonly #operators: readonly Operator[];

  /** @internal */
  constructor(module: Module, ownsDevice: boolean) {
    super("context");
    this.device = module.driver.device;
    this.info = structuredClone(module.driver.facts);
    this.module = module;
    this.#engine = new Engine(module, this);
    this.#ownsDevice = ownsDevice;
    const catalog = module.call("bridge_catalog");
    this.#operators = (JSON.parse(module.memory.string(catalog)) as { operators: Operator[] }).operators;
    module.free(catalog);
    for (const op of this.#operators) {
      const value = (tensors: Given, options?: Given) => runOperator(this.#engine, op, tensors, options);
      Object.defineProperty(this, op.name, { value });
    }
  }

  /** Puts values on the GPU; or zeros, if only a dtype and shape are given. */
  async tensor(source: HostData | Pick<HostTensor, "dtype" | "shape">): Promise<Tensor> {
    const engine = this.#engine;
    engine.assertUsable();
    const isObject = kindOf(source) === "Object";
    if (isObject && "buffer" in source) throw invalid("the tensor is on the GPU already, and operators take it as it is");
    const isBlank = isObject && "shape" in source && !("data" in source);
    if (isBlank) refuseUnknown("the tensor", "member", Object.keys(source), ["data", "dtype", "shape"]);
    const host = isBlank ? undefined : describeHost(source as HostData, "the tensor");
    const [tensor, made] = engine.driver.isolate(() => {
      const blank = Tensor.allocate(engine, host ?? (source as HostTensor), "the tensor");
      if (host) engine.upload(blank.buffer, 0, toBytes(this.module, host.data, host.dtype));
      else engine.driver.clear([blank.buffer]);
      return blank;
    });
    try {
      await engine.inTurn([tensor.storage], made.result(), () => undefined);
      return tensor;
    } catch (error) {
      tensor.dispose();
      throw error;
    }
  }

  /** Binds an operator to its tensors and compiles it, to run many times or to record into your own passes. */
  async prepare<Name extends OperatorName>(
    name: Name,
    tensors: TensorsOf<Name>,
    options?: OptionsOf<Name>,
  ): Promise<Prepared<OutputsOf<Name, Tensor>>> {
    return Prepared.create(this.#engine, this.#operator(name), tensors, options ?? {});
  }

  #operator(name: string): Operator {
    const op = this.#operators.find((other) => other.name === name);
    if (!op) throw invalid(`there is no operator "${name}"`);
    return op;
  }

  /** Forces the variant or knobs of an operator from now on. With neither, the planner chooses again. */
  force(name: OperatorName, choice: { variant?: string; knobs?: Record<string, number> } = {}): void {
    checkOptionNames("force", choice, ["variant", "knobs"]);
    const { variant, knobs } = choice;
    if (typeof (variant ?? "") !== "string") throw invalid("force: variant must be a string");
    if (kindOf(knobs ?? {}) !== "Object") throw invalid("force: knobs must be an object that gives each by name");
    const settings = knobs && Object.entries(knobs).map(([knob, value]) => `${knob}=${value}`);
    this.#replan("wgf_context_force", this.#operator(name).name, variant ?? null, settings?.join() ?? null);
  }

  /** Merges tuned rows, as `wgflash tune` writes them. If it throws on a damaged line, the sound rows are in use. */
  addTuning(text: string): void {
    if (typeof text !== "string") throw invalid("addTuning: the text must be a string");
    const bytes = terminated(text);
    this.#replan("wgf_context_add_tuning", bytes, bytes.length - 1);
  }

  /** All the rows that were added, as one text. */
  get tuning(): string {
    this.#engine.assertUsable();
    return this.module.text("wgf_context_tuning", this.module.context);
  }

  /** Forgets what was added. With `builtIn: false`, the rows shipped for this GPU are ignored too. */
  resetTuning(options: { builtIn?: boolean } = {}): void {
    checkOptionNames("resetTuning", options, ["builtIn"]);
    this.#replan("wgf_context_reset_tuning", Boolean(options.builtIn ?? true));
  }

  #replan(name: string, ...args: Parameters<Module["run"]>[1][]): void {
    this.#engine.assertUsable();
    this.#engine.caches.clear();
    this.module.run(name, this.module.context, ...args);
  }

  get stats(): Stats {
    this.#engine.assertUsable();
    const { caches, pool } = this.#engine;
    const fields = this.module.memory.view(this.module.call("wgf_context_stats", this.module.context));
    const counts = COUNTS.map((name, index) => [name, Number(fields.getBigUint64(8 * index, true))] as const);
    const cached = { plans: caches.plans.size, lists: caches.lists.size, idleTensorBytes: pool.idleBytes };
    return { ...Object.fromEntries(counts), ...cached } as Stats;
  }

  protected release(): void {
    this.module.driver.close(new WgflashError("cancelled", "the context was disposed"));
    this.#engine.pool.clear();
    if (this.#ownsDevice) this.device.destroy();
  }
}

/** Adopts `options.device`, or opens a device. */
export async function open(options: OpenOptions = {}): Promise<Context> {
  const driver = await openDriver(options);
  try {
    const module = await Module.load(driver, packed);
    await driver.unlessClosed(probe(module));
    return new Context(module, !options.device);
  } catch (error) {
    if (!options.device) driver.device.destroy();
    throw error;
  }
}
