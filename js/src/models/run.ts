// A run of training in the module's memory, and its state as bytes: see js/native/trainer.c.
import { allocated, type Module } from "../module.js";
import { Draft } from "./draft.js";
import { failed, invalid, unsupported } from "./failures.js";
import { asObject, type JsonObject, parseJson, textIn } from "./json.js";
import { MOST_COUNT, MOST_SEED, real, whole } from "./options.js";
import { layOutSafetensors, readSafetensors, type StoredTensor } from "./safetensors.js";

const MOST_SIZE = 1 << 24;
const FORMAT = "wgflash trainer";
const FORMAT_VERSION = "1"; // raise it for any change that an older package would misread, and go on reading the older

/** The least and the most of each setting, and whether a run that goes on from a saved state may have another. */
const SETTINGS = {
  layers: { least: 1, most: MOST_SIZE, mayChange: false },
  heads: { least: 1, most: MOST_SIZE, mayChange: false },
  width: { least: 1, most: MOST_SIZE, mayChange: false },
  context: { least: 2, most: MOST_SIZE, mayChange: false },
  batch: { least: 1, most: MOST_SIZE, mayChange: false },
  dtype: { least: 1, most: 2, mayChange: false },
  seed: { least: 0, most: MOST_SEED, mayChange: false },
  lr: { least: 0, most: 1e38, mayChange: true },
  warmup: { least: 0, most: MOST_COUNT, mayChange: true },
  decaySteps: { least: 0, most: MOST_COUNT, mayChange: true },
};

export const SETTING_NAMES = Object.keys(SETTINGS);

interface Description {
  readonly parameters: number;
  /** The first so many tensors are the model's. */
  readonly weightCount: number;
  readonly config: JsonObject;
  readonly tensors: readonly StoredTensor[];
}

/** What a saved state says beside its tensors. */
export interface Notes {
  readonly settings: JsonObject;
  readonly textDigest: string | undefined;
}

/** Reads a saved state's tensors into `draft`. */
export async function readState(state: Uint8Array, draft: Draft): Promise<Notes> {
  const notes = await readSafetensors([state], draft.place);
  if (notes.format !== FORMAT) throw invalid("this is not what a Trainer saves");
  if (notes.format_version !== FORMAT_VERSION)
    throw unsupported(`it has format version ${String(notes.format_version)}; use a newer wgflash`);
  const settings = textIn(notes, "settings") ?? "";
  if (notes.checksum !== checksumOf(draft, settings)) throw invalid("it is damaged: its checksum does not match");
  return { settings: asObject(parseJson(settings)), textDigest: textIn(notes, "text_digest") };
}

function checksumOf(draft: Draft, settings: string): string {
  return String(draft.module.callReal("web_draft_checksum", draft.address, settings));
}

function diverged(step: number, what: string): Error {
  return failed(`the run has diverged: at step ${step}, ${what} is not finite; try a lower lr`);
}

export class Run {
  readonly #address: number;
  #settings: Record<string, number> = {};
  #description: Description | undefined;

  constructor(private readonly module: Module) {
    this.#address = allocated(module.call("web_run_create"));
  }

  release(): void {
    this.module.release("web_run_release", this.#address);
  }

  get description(): Description {
    const read = () => this.module.memory.string(allocated(this.module.call("web_run_describe", this.#address)));
    return (this.#description ??= JSON.parse(read()) as Description);
  }

  get steps(): number {
    return this.module.callReal("web_run_steps", this.#address);
  }

  /** Takes each setting from those `given`, or else from those `saved`, or else the default of `wgflash train`. */
  configure(given: JsonObject, saved: JsonObject = {}): void {
    for (const [name, { least, most, mayChange }] of Object.entries(SETTINGS)) {
      const value = given[name] ?? saved[name];
      const checked = value === undefined ? -1 : (name === "lr" ? real : whole)(name, value, least, most);
      if (!mayChange && name in saved && value !== saved[name])
        throw invalid(`${name} differs from that of the saved state; leave it out`);
      this.#settings[name] = this.module.callReal("web_run_settle", this.#address, name, checked);
    }
    const { warmup = 0, decaySteps = 0 } = this.#settings;
    if (decaySteps > 0 && decaySteps <= warmup)
      throw invalid(`decaySteps is ${decaySteps}, but must be more than warmup, ${warmup}`);
  }

  /** Makes the first weights, and compiles. */
  async start(text: Uint8Array, saved: Notes | undefined): Promise<void> {
    const { module } = this;
    module.memory.bytes(allocated(module.call("web_run_add_text", this.#address, text.length)), text.length).set(text);
    if (saved && saved.textDigest !== this.#textDigest())
      throw invalid("the text differs from that of the saved state");
    await module.start("web_run_start", this.#address, module.context);
  }

  step(): Promise<void> {
    return this.module.start("web_run_step", this.#address);
  }

  /** Of the latest step. */
  readLoss(): number {
    const loss = this.module.callReal("web_run_loss", this.#address);
    if (!Number.isFinite(loss)) throw diverged(this.steps, "the loss");
    return loss;
  }

  /** Copies the first `count` tensors into an empty draft, and gives their addresses. */
  async read(draft: Draft, count: number): Promise<number[]> {
    const addresses = this.description.tensors.slice(0, count).map((tensor) => draft.addWeight(tensor));
    const reads = addresses.map((_, index) => this.module.start("web_run_read", this.#address, draft.address, index));
    await Promise.allSettled(reads); // C writes to the draft until the last has ended
    await Promise.all(reads);
    return addresses;
  }

  restore(draft: Draft): void {
    this.module.run("web_run_write", this.#address, draft.address);
  }

  /** Refuses the state of a run that has diverged, since it might replace a sound one. */
  save(): Promise<Uint8Array> {
    this.readLoss();
    const { module, steps } = this;
    const { tensors } = this.description;
    const settings = JSON.stringify(this.#settings);
    const notes = { format: FORMAT, format_version: FORMAT_VERSION, settings, text_digest: this.#textDigest() };
    return Draft.use(module, async (draft) => {
      const addresses = await this.read(draft, tensors.length);
      const { file, parts } = layOutSafetensors(tensors, { ...notes, checksum: checksumOf(draft, settings) });
      for (const [index, part] of parts.entries()) {
        part.set(module.memory.bytes(addresses[index] as number, part.length));
        const { name, dtype } = tensors[index] as StoredTensor;
        const floats = new Float32Array(part.buffer, part.byteOffset, part.length / 4);
        if (dtype === "F32" && !floats.every(Number.isFinite)) throw diverged(steps, name);
      }
      return file;
    });
  }

  #textDigest(): string {
    return String(this.module.callReal("web_run_text_digest", this.#address));
  }
}
