// What a sentence-transformers folder says beside its weights, read as `wgflash embed` reads it.
import type { Draft } from "./draft.js";
import { invalid, unsupported } from "./failures.js";
import type { ModelFiles } from "./files.js";
import type { JsonObject } from "./json.js";
import { asList, asObject, flagIn, isCount, refuse, textIn } from "./json.js";
import type { Tokenizer } from "./tokenizer.js";

export interface SentenceModel {
  /** The folder of the weights. */
  readonly transformer: ModelFiles;
  readonly tokenizer: Tokenizer;
  readonly maxLength: number;
  readonly normalizes: boolean;
  readonly prompts: ReadonlyMap<string, string>;
  readonly defaultPrompt: string;
  readonly poolsPrompt: boolean;
}

export const UNPOOLED_PROMPT = "include_prompt is false, but wgflash pools over all tokens, a prompt's too";

/** Gives each module's folder. */
function readModules(json: unknown): string[] {
  const order = ["Transformer", "Pooling", "Normalize"];
  const folders = asList(json).map((item, index) => {
    const module = asObject(item, `module ${index}`);
    const type = textIn(module, "type") ?? "";
    if (type.startsWith("sentence_transformers.") && type.split(".").pop() === order[index])
      return textIn(module, "path") ?? "";
    const runs = "wgflash runs a Transformer, a Pooling and a Normalize, in that order";
    throw unsupported(`module ${index} is "${type.slice(0, 200)}"; ${runs}`);
  });
  if (folders.length < 2) throw unsupported("there is no Pooling module");
  return folders;
}

function lengthIn(json: JsonObject, name: string): number | undefined {
  const value = json[name] ?? Infinity;
  if (typeof value === "number" && value >= 2 ** 31) return undefined; // transformers writes 10^30 for no limit
  return isCount(value) && value > 0 ? value : refuse(name, value, "a whole number of at least 1");
}

function readSentenceConfig(json: unknown) {
  const config = asObject(json);
  return { lowers: flagIn(config, "do_lower_case"), length: lengthIn(config, "max_seq_length") };
}

function readPrompts(json: unknown): Pick<SentenceModel, "prompts" | "defaultPrompt"> {
  const config = asObject(json);
  const listed = asObject(config.prompts ?? {}, "prompts");
  const prompts = new Map(Object.keys(listed).map((name) => [name, textIn(listed, name) ?? ""]));
  const usual = textIn(config, "default_prompt_name");
  const defaultPrompt = usual === undefined ? "" : prompts.get(usual);
  return { prompts, defaultPrompt: defaultPrompt ?? refuse("default_prompt_name", usual, "one of the prompts") };
}

/** Without modules.json a model is mean-pooled and not normalized, as sentence-transformers has it. */
export async function readSentenceModel(files: ModelFiles, draft: Draft): Promise<SentenceModel> {
  const [folder = "", pooling, normalize] = (await files.optionalJson("modules.json", readModules)) ?? [];
  const transformer = files.within(folder);
  await transformer.json("config.json", (json) => draft.configure("web_encoder_configure", asObject(json)));
  let [sentence, prompts, poolsPrompt] = [readSentenceConfig({}), readPrompts({}), true];
  if (pooling !== undefined) {
    poolsPrompt = await files.within(pooling).json("config.json", (json) => {
      draft.configure("web_encoder_configure_pooling", asObject(json));
      return flagIn(asObject(json), "include_prompt") ?? true;
    });
    sentence = (await transformer.optionalJson("sentence_bert_config.json", readSentenceConfig)) ?? sentence;
    prompts = (await files.optionalJson("config_sentence_transformers.json", readPrompts)) ?? prompts;
    if (!poolsPrompt && [...prompts.prompts.values()].some(Boolean)) throw unsupported(UNPOOLED_PROMPT);
  }
  const length =
    sentence.length ??
    (await transformer.optionalJson("tokenizer_config.json", (json) => lengthIn(asObject(json), "model_max_length")));
  const maxLength = Math.min(length ?? Infinity, draft.ask("web_encoder_positions"));
  const tokenizer = await transformer.tokenizer(draft.ask("web_encoder_vocab_size"), sentence.lowers);
  if (maxLength <= tokenizer.specialCount)
    throw invalid(`max_seq_length is ${maxLength}, which the special tokens alone fill`);
  return { transformer, tokenizer, maxLength, normalizes: normalize !== undefined, poolsPrompt, ...prompts };
}
