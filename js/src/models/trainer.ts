import { Draft } from "./draft.js";
import { blame } from "./failures.js";
import { asText, decodeText, refuse } from "./json.js";
import { type GpuOption, type Host, makeOnGpu, Model } from "./model.js";
import { checkOptions, dtypeNumber, type ModelDtype } from "./options.js";
import { complete, type GenerateOptions, readSampling, type Reply, Transcript } from "./reply.js";
import { readState, Run, SETTING_NAMES } from "./run.js";

/** The options of `wgflash train`, with its defaults. */
export interface TrainerOptions extends GpuOption {
  /** 6 by default. */
  layers?: number | undefined;
  /** 4 by default. */
  heads?: number | undefined;
  /** Of a token's vector; a multiple of heads. 256 by default. */
  width?: number | undefined;
  /** Bytes in a sequence. 128 by default. */
  context?: number | undefined;
  /** Sequences in a step. 16 by default. */
  batch?: number | undefined;
  /** Of the activations. "f16" by default. */
  dtype?: ModelDtype | undefined;
  /** Of the first weights and the batches. 0 by default. */
  seed?: number | undefined;
  /** The learning rate at its height. 0.0003 by default. */
  lr?: number | undefined;
  /** Steps over which the rate rises. 100 by default. */
  warmup?: number | undefined;
  /** The step by which the rate has fallen to a tenth, along a cosine. By default it stays. */
  decaySteps?: number | undefined;
  /** What `save` gave, to go on from. It remembers the options above, of which the last three may change. */
  state?: Uint8Array | ArrayBuffer | undefined;
}

export interface Step {
  /** Counted from 1. */
  readonly step: number;
  /** In nats a byte, before the update. */
  readonly loss: number;
}

function asBytes(value: unknown, name: string, wanted: string): Uint8Array {
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  return value instanceof Uint8Array ? value : refuse(name, value, wanted);
}

/** As the command line reads a file, so that the way a text was saved does not change the run. */
function bytesOfText(given: unknown): Uint8Array {
  const text = typeof given === "string" ? given : decodeText(asBytes(given, "the text", "a string or its bytes"));
  const bytes = new TextEncoder().encode(text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"));
  const DOS_END_OF_FILE = 0x1a;
  return bytes.at(-1) === DOS_END_OF_FILE ? bytes.subarray(0, -1) : bytes;
}

/** Trains a small GPT on the bytes of a text, a step at a time. */
export class Trainer extends Model {
  /** How many the model has. */
  readonly parameters: number;

  readonly #run: Run;
  #stepsDone: number;
  /** The latest decoder for `generate`, and the step whose weights it has. */
  #sampler = { address: 0, step: -1 };

  private constructor(host: Host, run: Run) {
    super("trainer", host);
    this.#run = run;
    this.#stepsDone = run.steps;
    this.parameters = run.description.parameters;
  }

  /** Resolves once the shaders are compiled. */
  static async create(text: string | Uint8Array | ArrayBuffer, options: TrainerOptions = {}): Promise<Trainer> {
    checkOptions(options, ["gpu", "state", ...SETTING_NAMES]);
    const settings = { ...options, dtype: dtypeNumber(options.dtype) || undefined };
    const state = options.state === undefined ? undefined : asBytes(options.state, "state", "what save() gave");
    const bytes = bytesOfText(text);
    return makeOnGpu(options, (host) =>
      Draft.use(host.gpu.module, async (draft) => {
        const saved = await (state && readState(state, draft))?.catch((error: unknown) => {
          throw blame("state", error);
        });
        const run = new Run(draft.module);
        try {
          run.configure(settings, saved?.settings);
          await run.start(bytes, saved);
          if (saved) run.restore(draft);
          return new Trainer(host, run);
        } catch (error) {
          run.release();
          throw error;
        }
      }),
    );
  }

  /** With those before the saved state. */
  get stepsDone(): number {
    return this.#stepsDone;
  }

  /** Learns from one batch. */
  step(): Promise<Step> {
    return this.inTurn(undefined, async (stop) => {
      await this.#run.step();
      stop.throwIfAborted();
      this.#stepsDone = this.#run.steps;
      return { step: this.#stepsDone, loss: this.#run.readLoss() };
    });
  }

  /** The whole state, as a safetensors file. With it and the same text, a trainer goes on with the same losses. */
  save(): Promise<Uint8Array> {
    return this.inTurn(undefined, () => this.#run.save());
  }

  /** Continues a text with what has been learnt so far. Past the context, the model sees only the latest bytes. */
  async generate(prompt = "", options: GenerateOptions = {}): Promise<Reply> {
    const sampling = readSampling(options);
    const promptIds = [...new TextEncoder().encode(asText(prompt, "the prompt") || "\n")];
    return this.inTurn(options.signal, async (stop) => {
      const decoder = await this.#decoder();
      stop.throwIfAborted();
      const context = this.module.call("web_decoder_context_length", decoder);
      const transcript = new Transcript((id) => Uint8Array.of(id), options.onText);
      for (let round = 0n; transcript.ids.length < sampling.maxTokens; round++) {
        const known = promptIds.concat(transcript.ids);
        const request = {
          ...sampling,
          prompt: known.length < context ? known : known.slice(-Math.floor(context / 2)),
          maxTokens: sampling.maxTokens - transcript.ids.length,
          seed: (round << 32n) | sampling.seed,
          stopIds: [],
          stop,
        };
        await complete(this.module, decoder, request, transcript);
      }
      return transcript.finish(promptIds, "length");
    });
  }

  /** @internal */
  protected free(): void {
    this.module.release("wgf_decoder_release", this.#sampler.address);
    this.#run.release();
  }

  async #decoder(): Promise<number> {
    if (this.#sampler.step === this.#stepsDone) return this.#sampler.address;
    const { config, weightCount } = this.#run.description;
    const address = await Draft.use(this.module, async (draft) => {
      draft.configure("web_decoder_configure", config);
      await this.#run.read(draft, weightCount);
      return draft.build("decoder", 0, 0, 0);
    });
    this.module.release("wgf_decoder_release", this.disposed ? address : this.#sampler.address);
    this.#sampler = { address, step: this.#stepsDone };
    return address;
  }
}
