// A request to a `wgf_decoder`, from its options to its text: see js/native/decoder.c.
import { allocated, type Module } from "../module.js";
import { checkOptions, MOST_COUNT, MOST_SEED, real, whole } from "./options.js";

export interface GenerateOptions {
  /** The most tokens in the reply. The default is 256. */
  maxTokens?: number | undefined;
  /** 0 always takes the likeliest token, and is the default; with topK or topP, the default is 1. */
  temperature?: number | undefined;
  /** Samples from so many of the likeliest tokens. */
  topK?: number | undefined;
  /** Samples from the likeliest tokens that add up to this. */
  topP?: number | undefined;
  /** The same seed gives the same reply. The default is a random one. */
  seed?: number | undefined;
  /** Gets the text as it comes, in whole characters. */
  onText?: ((piece: string) => void) | undefined;
  /** Stops the reply, and rejects it with the signal's reason. */
  signal?: AbortSignal | undefined;
}

/** In the order of `wgf_ending`, from 1. */
const ENDINGS = ["stop", "length", "context"] as const;

export interface Reply {
  /** Without the prompt and special tokens. */
  readonly text: string;
  /** With the stop token, if one came. */
  readonly ids: number[];
  readonly promptIds: number[];
  /** What ended it: the model's stop token, maxTokens, or a full context. */
  readonly ending: (typeof ENDINGS)[number];
}

export interface Sampling {
  readonly maxTokens: number;
  readonly temperature: number;
  readonly topK: number;
  readonly topP: number;
  readonly seed: bigint;
}

/** With the defaults of `wgflash generate`. */
export function readSampling(options: GenerateOptions): Sampling {
  checkOptions(options, ["maxTokens", "temperature", "topK", "topP", "seed", "onText", "signal"]);
  const { maxTokens = 256, topK, topP, seed = Math.floor(Math.random() * MOST_SEED) } = options;
  const { temperature = topK === undefined && topP === undefined ? 0 : 1 } = options;
  return {
    maxTokens: whole("maxTokens", maxTokens, 1, MOST_COUNT),
    temperature: real("temperature", temperature, 0, 1000),
    topK: topP === 0 ? 1 : whole("topK", topK ?? 0, 0, MOST_COUNT), // the least that topP keeps; to C, 0 means all
    topP: real("topP", topP ?? 1, 0, 1),
    seed: BigInt(whole("seed", seed, 0, MOST_SEED)),
  };
}

/** Gathers a reply's tokens. A character whose bytes lie in several of them waits for the last. */
export class Transcript {
  readonly ids: number[] = [];
  private text = "";
  private readonly characters = new TextDecoder("utf-8", { ignoreBOM: true });

  constructor(
    private readonly spell: (id: number) => Uint8Array,
    private readonly onText: GenerateOptions["onText"],
  ) {}

  add(id: number): void {
    this.ids.push(id);
    this.write(this.characters.decode(this.spell(id), { stream: true }));
  }

  finish(promptIds: number[], ending: Reply["ending"]): Reply {
    this.write(this.characters.decode());
    return { text: this.text, ids: this.ids, promptIds, ending };
  }

  private write(piece: string): void {
    this.text += piece;
    if (piece) this.onText?.(piece);
  }
}

export interface Request extends Sampling {
  readonly prompt: readonly number[];
  readonly stopIds: readonly number[];
  /** Must abort before the decoder is released. */
  readonly stop: AbortSignal;
}

/** Queues a request among the decoder's others, and adds its tokens to `transcript` as they come. */
export async function complete(module: Module, decoder: number, request: Request, transcript: Transcript) {
  const { prompt, stopIds, maxTokens, temperature, topK, topP, seed, stop } = request;
  stop.throwIfAborted();
  const reply = allocated(module.call("web_reply_create"));
  const cancel = () => {
    module.release("web_reply_cancel", reply, decoder);
    module.polled(true).catch(() => undefined);
  };
  stop.addEventListener("abort", cancel);
  try {
    const lists = [Int32Array.from(prompt), prompt.length, Int32Array.from(stopIds), stopIds.length];
    module.run("web_reply_start", reply, decoder, ...lists, maxTokens, temperature, topK, topP, seed);
    let seen = 0;
    for (let isFirst = true; module.call("web_reply_is_running", reply); isFirst = false) {
      await module.polled(isFirst);
      for (;;) {
        stop.throwIfAborted();
        const id = module.callReal("web_reply_token", reply, seen);
        if (id < 0) break;
        seen++;
        transcript.add(id);
      }
    }
    module.run("web_reply_outcome", reply, module.context);
    return ENDINGS[module.call("web_reply_ending", reply) - 1] ?? "length";
  } catch (error) {
    if (!stop.aborted) cancel(); // onText may have thrown
    throw error;
  } finally {
    stop.removeEventListener("abort", cancel);
    module.release("web_reply_release", reply);
  }
}
