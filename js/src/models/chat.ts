// A model's chat template. Its library loads with the first chat.
import type { Template } from "@huggingface/jinja";

import { invalid } from "./failures.js";
import type { ModelFiles } from "./files.js";
import type { JsonObject } from "./json.js";
import { asObject, asText, isObject } from "./json.js";
import { loadJinja } from "./libraries.js";
import type { Tokenizer } from "./tokenizer.js";

export interface Message {
  /** "system", "user" or "assistant". */
  readonly role: string;
  readonly content: string;
}

const SPECIAL_TOKENS = ["bos_token", "eos_token", "unk_token", "sep_token", "pad_token", "cls_token", "mask_token"];

/** It is a string, or a list of named ones. */
function templateIn({ chat_template: value }: JsonObject): unknown {
  if (!Array.isArray(value)) return value;
  return value.filter(isObject).find(({ name }) => name === "default")?.template;
}

function specialTokensIn(config: JsonObject): JsonObject {
  const textOf = (token: unknown) => (isObject(token) ? token.content : token);
  const entries = SPECIAL_TOKENS.map((name) => [name, textOf(config[name])] as const);
  return Object.fromEntries(entries.filter(([, text]) => typeof text === "string"));
}

export class Chat {
  private template: Template | undefined;

  private constructor(
    private readonly source: string,
    private readonly specialTokens: JsonObject,
  ) {}

  /** Gives undefined for a model without a template. */
  static async read(files: ModelFiles): Promise<Chat | undefined> {
    const config = (await files.optionalJson("tokenizer_config.json", asObject)) ?? {};
    const source = (await files.optionalText("chat_template.jinja")) ?? templateIn(config);
    if (typeof source !== "string" || source === "") return undefined;
    return new Chat(source.replace(/\r\n?/g, "\n"), specialTokensIn(config)); // as jinja2 reads line ends
  }

  /** A special token that a message spells stays text, so that it cannot end the message's turn. @internal */
  async encode(given: readonly Message[], tokenizer: Tokenizer, limit: number): Promise<number[]> {
    if (given.length === 0) throw invalid("a chat needs at least one message");
    const messages = Array.from(given, (message, index) => {
      const quoted = (name: string) => {
        const text = asObject(message, `message ${index}`)[name];
        return tokenizer.quote(asText(text, `message ${index}'s ${name}`));
      };
      return { role: quoted("role"), content: quoted("content") };
    });
    const jinja = await loadJinja();
    const values = { ...this.specialTokens, messages, add_generation_prompt: true, tools: null, documents: null };
    try {
      this.template ??= new jinja.Template(this.source);
      return tokenizer.encodeChat(this.template.render(values), limit);
    } catch (error) {
      throw invalid(`chat_template: ${(error as Error).message}`);
    }
  }
}
