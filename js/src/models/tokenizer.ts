// tokenizer.json, giving the ids that the command line does. Its library loads with the first model.
// The library splits text into words, and words into tokens. The stages before those are ours: it cannot quote a
// special token, and ignores single_word.
import type { SequencePreTokenizer, Tokenizer as Stages } from "@huggingface/tokenizers";

import { quoter, readAddedTokens, TokenFinder, unquote } from "./added-tokens.js";
import { bertNormalizer, lowercase } from "./bert-text.js";
import { invalid, unsupported } from "./failures.js";
import type { JsonObject } from "./json.js";
import { asList, asObject, isObject, textIn } from "./json.js";
import type { TokenizerLibrary } from "./libraries.js";

function typeOf(stage: JsonObject): string {
  // Old files state no type for their model.
  const implied = "max_input_chars_per_word" in stage ? "WordPiece" : "merges" in stage ? "BPE" : "Unigram";
  return textIn(stage, "type") ?? implied;
}

function readStage(value: unknown, name: string, types: readonly string[]): JsonObject {
  const stage = asObject(value, name);
  const type = typeOf(stage);
  if (types.includes(type)) return { ...stage, type };
  throw unsupported(`${name} has type "${type.slice(0, 100)}"; wgflash supports only ${types.join(", ")}`);
}

function readNormalizer(value: unknown, lowers: boolean): (text: string) => string {
  const stage = value ? readStage(value, "normalizer", ["BertNormalizer", "NFC"]) : undefined;
  let normalize = (text: string) => text;
  if (stage) normalize = stage.type === "NFC" ? (text) => text.normalize("NFC") : bertNormalizer(stage);
  return lowers ? (text) => lowercase(normalize(text)) : normalize;
}

/** The library's Digits knows only those of ASCII, so a Split takes its place. */
function readSplitters(value: unknown): JsonObject[] {
  const stage = readStage(value, "pre_tokenizer", ["BertPreTokenizer", "ByteLevel", "Digits", "Split", "Sequence"]);
  if (stage.type === "Sequence") return asList(stage.pretokenizers, "pretokenizers").flatMap(readSplitters);
  if (stage.type !== "Digits") return [stage];
  const pattern = { Regex: stage.individual_digits ? "\\p{N}" : "\\p{N}+" };
  return [{ type: "Split", pattern, behavior: "Isolated", invert: false }];
}

function makeStages(library: TokenizerLibrary, json: JsonObject): Stages {
  const model = readStage(json.model, "model", ["WordPiece", "BPE"]);
  const pre_tokenizer = { type: "Sequence", pretokenizers: readSplitters(json.pre_tokenizer) };
  const rest = { post_processor: json.post_processor ?? null, normalizer: null, decoder: null, added_tokens: [] };
  let stages: Stages;
  try {
    stages = new library.Tokenizer({ model, pre_tokenizer, ...rest }, {});
  } catch (error) {
    throw invalid(`this is not a whole tokenizer: ${(error as Error).message}`);
  }
  // JavaScript's \s has U+FEFF and lacks U+0085, unlike Unicode's.
  for (const splitter of (stages.pre_tokenizer as SequencePreTokenizer).tokenizers) {
    if (!(splitter instanceof library.ByteLevelPreTokenizer)) continue;
    const source = splitter.pattern.source.replaceAll("\\s", "\\p{White_Space}").replaceAll("\\S", "\\P{White_Space}");
    splitter.pattern = new RegExp(source, "gu");
  }
  return stages;
}

/** The rest of a long text is then never cut into tokens. */
function take(ids: Iterable<number>, most: number): number[] {
  const taken: number[] = [];
  for (const id of ids) {
    if (taken.length >= most) break;
    taken.push(id);
  }
  return taken;
}

export class Tokenizer {
  /** How many special tokens every text gets. */
  readonly specialCount: number;

  private readonly stages: Stages;
  private readonly normalize: (text: string) => string;
  private readonly quoteNormal: (text: string) => string;
  private readonly rawTokens: TokenFinder;
  private readonly normalTokens: TokenFinder;
  private readonly addedSpellings: ReadonlyMap<number, string>;
  private readonly before: readonly number[];
  private readonly after: readonly number[];
  private readonly decoderType: unknown;

  /** With `lowers`, text is lowercased whatever the file says. */
  constructor(
    private readonly library: TokenizerLibrary,
    json: JsonObject,
    vocabSize: number,
    lowers = false,
  ) {
    this.stages = makeStages(library, json);
    this.normalize = readNormalizer(json.normalizer, lowers);
    this.decoderType = isObject(json.decoder) ? json.decoder.type : undefined;
    const greatest = (this.stages.model?.vocab.length ?? 0) - 1;
    if (greatest >= vocabSize) throw invalid(`ids go up to ${greatest}, but vocab_size in config.json is ${vocabSize}`);

    const added = readAddedTokens(json.added_tokens);
    const raw = added.filter((token) => !token.normalized);
    const normal = added.filter((token) => token.normalized).map((t) => ({ ...t, content: this.normalize(t.content) }));
    this.rawTokens = new TokenFinder(raw);
    this.normalTokens = new TokenFinder(normal);
    this.quoteNormal = quoter([...raw, ...normal]);
    this.addedSpellings = new Map(added.map(({ id, special, content }) => [id, special ? "" : content]));

    // The post-processor shows what it puts round any text, here round one empty token.
    const { post_processor: surround } = this.stages;
    const frame = surround ? surround([""], null, true).tokens : [""];
    const idOf = (token: string) => added.find(({ content }) => content === token)?.id ?? this.idOf(token);
    this.before = frame.slice(0, frame.indexOf("")).map(idOf);
    this.after = frame.slice(frame.indexOf("") + 1).map(idOf);
    this.specialCount = this.before.length + this.after.length;
  }

  /** Drops the end of a text that would have more than `limit` ids. */
  encode(text: string, limit: number): number[] {
    return this.before.concat(take(this.idsOf(text, false), limit - this.specialCount), this.after);
  }

  /** Marks a user's text, so that encodeChat takes any special token that it spells as plain text. */
  quote(text: string): string {
    return this.quoteNormal(this.normalize(text)); // normalizing could otherwise make a special token later
  }

  /** For what a chat template made of quoted texts. The post-processor adds nothing: the template has. */
  encodeChat(text: string, limit: number): number[] {
    return take(this.idsOf(text, true), limit);
  }

  /** Gives the function from an id to its bytes, of which a special token has none. Refuses all but byte-level BPE. */
  speller(): (id: number) => Uint8Array {
    if (this.decoderType !== "ByteLevel")
      throw unsupported(`decoder has type "${String(this.decoderType)}"; wgflash generates only with ByteLevel`);
    const alphabet = Object.entries(new this.library.ByteLevelPreTokenizer({ type: "ByteLevel" }).byte_encoder);
    const byteOf = new Map(alphabet.map(([byte, character]) => [character, Number(byte)]));
    return (id) => {
      const token = this.addedSpellings.get(id) ?? this.stages.id_to_token(id) ?? "";
      const bytes = Array.from(token, (character) => byteOf.get(character) ?? -1);
      return bytes.includes(-1) ? new TextEncoder().encode(token) : Uint8Array.from(bytes); // an added one may be plain
    };
  }

  private idOf(token: string): number {
    const id = this.stages.token_to_id(token);
    if (id === undefined) throw invalid(`the tokenizer's vocabulary lacks its own token "${token}"`);
    return id;
  }

  private idsOf(text: string, isQuoted: boolean): Iterable<number> {
    const ofNormal = (normal: string) => this.idsOfWords(isQuoted ? unquote(normal) : normal);
    return this.rawTokens.cut(text, isQuoted, (raw) => this.normalTokens.cut(this.normalize(raw), isQuoted, ofNormal));
  }

  private *idsOfWords(text: string): Generator<number> {
    // No optional calls: Vite compiles `stage?.()` to `stage.call()`, which the library's stages lack.
    const { pre_tokenizer: split, model } = this.stages;
    if (text === "" || !split || !model) return;
    for (const word of split(text)) for (const token of model([word])) yield this.idOf(token);
  }
}
