import { Chat, type Message } from "./chat.js";
import type { Draft } from "./draft.js";
import { blame, invalid } from "./failures.js";
import type { ModelFiles } from "./files.js";
import { asObject, isCount, type JsonObject, refuse } from "./json.js";
import { type Host, load, LOAD_OPTIONS, type LoadOptions, Model } from "./model.js";
import { checkOptions, choose, dtypeNumber, whole } from "./options.js";
import { complete, type GenerateOptions, readSampling, type Reply, Transcript } from "./reply.js";
import type { Tokenizer } from "./tokenizer.js";

export interface DecoderOptions extends LoadOptions {
  /** Quantizes the matrices on loading. */
  weights?: "q8_0" | "q4_0" | undefined;
  /** The most tokens of a prompt and its reply, and of all that run at once. The default is the model's, up to 8192. */
  contextLength?: number | undefined;
}

/** What a language model's folder says beside its weights, read as `wgflash generate` reads it. */
interface LanguageModel {
  readonly tokenizer: Tokenizer;
  readonly spell: (id: number) => Uint8Array;
  readonly chat: Chat | undefined;
  readonly startIds: readonly number[];
  readonly stopIds: readonly number[];
}

function idsIn(config: JsonObject, name: string): number[] | undefined {
  const value = config[name] ?? undefined;
  if (value === undefined) return undefined;
  const ids = [value].flat();
  return ids.every(isCount) ? ids : refuse(name, value, "an id, or a list of ids");
}

function readIds(json: unknown) {
  return { start: idsIn(asObject(json), "bos_token_id"), stop: idsIn(asObject(json), "eos_token_id") };
}

async function readLanguageModel(files: ModelFiles, draft: Draft): Promise<LanguageModel> {
  const ids = await files.json("config.json", (json) => {
    draft.configure("web_decoder_configure", asObject(json));
    return readIds(json);
  });
  const laterIds = await files.optionalJson("generation_config.json", readIds);
  const tokenizer = await files.tokenizer(draft.ask("web_decoder_vocab_size"));
  let spell;
  try {
    spell = tokenizer.speller();
  } catch (error) {
    throw blame("tokenizer.json", error);
  }
  const startIds = laterIds?.start ?? ids.start ?? [];
  const stopIds = laterIds?.stop ?? ids.stop ?? [];
  return { tokenizer, spell, chat: await Chat.read(files), startIds, stopIds };
}

/** Generates text with a Llama, Qwen2 or GPT-2 model, or one that `wgflash train` made. */
export class Decoder extends Model {
  /** The most tokens of a prompt and its reply together. */
  readonly contextLength: number;
  /** The model has a chat template, so `generate` takes messages. */
  readonly canChat: boolean;

  readonly #model: LanguageModel;
  readonly #address: number;

  private constructor(host: Host, model: LanguageModel, address: number) {
    super("decoder", host);
    this.#model = model;
    this.#address = address;
    this.contextLength = this.module.call("web_decoder_context_length", address);
    this.canChat = model.chat !== undefined;
  }

  /** @param model a Hugging Face name, the URL of a folder, or in Node a folder */
  static async load(model: string | URL, options: DecoderOptions = {}): Promise<Decoder> {
    checkOptions(options, [...LOAD_OPTIONS, "weights", "contextLength"]);
    const dtype = dtypeNumber(options.dtype);
    const bits = choose("weights", options.weights, { q8_0: 8, q4_0: 4 });
    return load(model, options, async (host, files, draft) => {
      const read = await readLanguageModel(files, draft);
      const asked = options.contextLength;
      const length = asked === undefined ? 0 : whole("contextLength", asked, 2, draft.ask("web_decoder_positions"));
      await files.weights(draft.place);
      return new Decoder(host, read, await draft.build("decoder", dtype, bits, length));
    });
  }

  /** Continues a text, or answers the last of a chat's messages. Calls that overlap share the GPU's steps. */
  async generate(prompt: string | readonly Message[], options: GenerateOptions = {}): Promise<Reply> {
    const sampling = readSampling(options);
    const { spell, startIds, stopIds } = this.#model;
    return this.watched(options.signal, async (stop) => {
      const ids = await this.#tokenize(prompt, this.contextLength + 1);
      if (ids.length > this.contextLength)
        throw invalid(`the prompt has more than the ${this.contextLength} tokens that the context holds`);
      if (ids.length === 0) ids.push(...startIds);
      if (ids.length === 0) throw invalid("the prompt is empty, and the model has no bos_token_id to start from");
      const transcript = new Transcript(spell, options.onText);
      const request = { ...sampling, prompt: ids, stopIds, stop };
      return transcript.finish(ids, await complete(this.module, this.#address, request, transcript));
    });
  }

  /** @internal */
  protected free(): void {
    this.module.release("wgf_decoder_release", this.#address);
  }

  async #tokenize(prompt: string | readonly Message[], limit: number): Promise<number[]> {
    const { tokenizer, chat } = this.#model;
    if (typeof prompt === "string") return tokenizer.encode(prompt, limit);
    if (!Array.isArray(prompt)) refuse("the prompt", prompt, "a string or an array of messages");
    if (!chat) throw invalid("the model has no chat template, in chat_template.jinja or tokenizer_config.json");
    return chat.encode(prompt as readonly Message[], tokenizer, limit);
  }
}
