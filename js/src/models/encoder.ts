import { invalid, unsupported } from "./failures.js";
import { asText, refuse } from "./json.js";
import { type Host, load, LOAD_OPTIONS, type LoadOptions, Model } from "./model.js";
import { checkOptions, dtypeNumber } from "./options.js";
import { readSentenceModel, type SentenceModel, UNPOOLED_PROMPT } from "./sentence-model.js";

export interface EncodeOptions {
  /** Goes before each text, in place of the model's default prompt: E5's "passage: ", say. */
  prompt?: string | undefined;
  /** Chooses one of the model's own prompts, such as "query". */
  promptName?: string | undefined;
  signal?: AbortSignal | undefined;
}

/** Texts end to end, as `wgf_encoder_run` takes them. */
interface Batch {
  readonly ids: number[];
  readonly starts: number[];
}

/** Embeds texts with a BERT model of sentence-transformers. */
export class Encoder extends Model {
  /** The most tokens of a text. The rest of a longer one is left out. */
  readonly maxLength: number;

  readonly #model: SentenceModel;
  readonly #address: number;

  private constructor(
    host: Host,
    model: SentenceModel,
    address: number,
    /** The length of an embedding. */
    readonly width: number,
  ) {
    super("encoder", host);
    this.#model = model;
    this.#address = address;
    this.maxLength = model.maxLength;
  }

  /** @param model a Hugging Face name, the URL of a folder, or in Node a folder */
  static async load(model: string | URL, options: LoadOptions = {}): Promise<Encoder> {
    checkOptions(options, LOAD_OPTIONS);
    const dtype = dtypeNumber(options.dtype);
    return load(model, options, async (host, files, draft) => {
      const read = await readSentenceModel(files, draft);
      await read.transformer.weights(draft.place);
      const address = await draft.build("encoder", dtype, read.normalizes);
      return new Encoder(host, read, address, draft.ask("web_encoder_width"));
    });
  }

  /** Gives a text's embedding, or one for each of many texts, which is far quicker than a call for each. */
  encode(text: string, options?: EncodeOptions): Promise<Float32Array>;
  encode(texts: readonly string[], options?: EncodeOptions): Promise<Float32Array[]>;
  async encode(given: string | readonly string[], options: EncodeOptions = {}): Promise<unknown> {
    if (typeof given === "string") return (await this.encode([given], options))[0];
    if (!Array.isArray(given)) refuse("texts", given, "a string or an array of strings");
    const texts = Array.from(given, (text: unknown, index) => asText(text, `text ${index}`));
    const prompt = this.#choosePrompt(options);
    return this.inTurn(options.signal, async (stop) => {
      const embeddings: Float32Array[][] = [];
      let running: Promise<unknown> | undefined;
      // Each batch is tokenized while the GPU works on the one before.
      for (const batch of this.#batches(texts, prompt)) {
        await running;
        stop.throwIfAborted();
        running = this.#run(batch).then((rows) => embeddings.push(rows));
      }
      await running;
      return embeddings.flat();
    });
  }

  /** The ids that `encode` gives the model for a text, special tokens included. */
  tokenize(text: string, options: EncodeOptions = {}): number[] {
    return this.#model.tokenizer.encode(this.#choosePrompt(options) + asText(text, "text"), this.maxLength);
  }

  /** @internal */
  protected free(): void {
    this.module.release("wgf_encoder_release", this.#address);
  }

  #choosePrompt(options: EncodeOptions): string {
    checkOptions(options, ["prompt", "promptName", "signal"]);
    const { prompt, promptName } = options;
    const { prompts, defaultPrompt, poolsPrompt } = this.#model;
    if (prompt !== undefined && promptName !== undefined) throw invalid("prompt and promptName exclude each other");
    if (prompt && !poolsPrompt) throw unsupported(UNPOOLED_PROMPT);
    if (promptName === undefined) return asText(prompt ?? defaultPrompt, "prompt");
    const names = [...prompts.keys()].join(", ") || "it has none";
    return prompts.get(promptName) ?? refuse("promptName", promptName, `one of the model's (${names})`);
  }

  *#batches(texts: readonly string[], prompt: string): Generator<Batch> {
    const room = this.module.call("web_encoder_batch_tokens", this.#address);
    let batch: Batch = { ids: [], starts: [0] };
    for (const text of texts) {
      const ids = this.#model.tokenizer.encode(prompt + text, this.maxLength);
      if (batch.ids.length + ids.length > room) {
        yield batch;
        batch = { ids: [], starts: [0] };
      }
      for (const id of ids) batch.ids.push(id);
      batch.starts.push(batch.ids.length);
    }
    if (batch.starts.length > 1) yield batch;
  }

  async #run({ ids, starts }: Batch): Promise<Float32Array[]> {
    const { module } = this;
    const count = starts.length - 1;
    const rowBytes = 4 * this.width;
    const input = Int32Array.from(ids.concat(starts));
    const block = module.allocate(input.byteLength + count * rowBytes); // C uses all of it until it calls back
    const rows = block + input.byteLength;
    try {
      module.memory.bytes(block, input.byteLength).set(new Uint8Array(input.buffer));
      await module.start("wgf_encoder_run", this.#address, block, block + 4 * ids.length, count, rows);
      const rowAt = (index: number) => module.memory.bytes(rows + index * rowBytes, rowBytes).slice();
      return Array.from({ length: count }, (_, index) => new Float32Array(rowAt(index).buffer));
    } finally {
      module.free(block);
    }
  }
}
