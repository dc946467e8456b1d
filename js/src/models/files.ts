// The files of a model, wherever it is. Each is fetched only when it is asked for.
import { blame, invalid, unsupported } from "./failures.js";
import { asObject, decodeText, parseJson, refuse } from "./json.js";
import { loadTokenizers } from "./libraries.js";
import { openInNode } from "./node-source.js";
import type { Place } from "./safetensors.js";
import { readSafetensors } from "./safetensors.js";
import type { Incoming, Reader, Source } from "./source.js";
import { isHubName, PUBLIC_HUB } from "./source.js";
import { Tokenizer } from "./tokenizer.js";
import { openWebFolder, openWebHub } from "./web-source.js";

const MAX_TEXT_BYTES = 64 << 20;

export interface Progress {
  /** Its path within the model. Files come one after another, and the weights last. */
  readonly file: string;
  /** Bytes so far. */
  readonly loaded: number;
  /** Undefined until the last report, if the server does not tell. */
  readonly total: number | undefined;
  /** The bytes come from this machine. */
  readonly cached: boolean;
}

export interface FetchOptions {
  onProgress?: ((progress: Progress) => void) | undefined;
  /** Rejects the load with the signal's reason. */
  signal?: AbortSignal | undefined;
  /** A mirror of the hub. In Node, the default is HF_ENDPOINT. */
  endpoint?: string | undefined;
  /** For a private model on the hub. In Node, the default is HF_TOKEN. */
  token?: string | undefined;
}

async function openSource(model: string, { endpoint, token, signal }: FetchOptions): Promise<Source> {
  if (/^https?:/i.test(model)) return openWebFolder(new URL(model), signal);
  if (!("location" in globalThis)) return openInNode(model, { ...(endpoint ? { endpoint } : {}), token }, signal);
  // An inline worker has no folder, and in a sandbox no origin either.
  const base = location.protocol === "blob:" && location.origin !== "null" ? location.origin : location.href;
  if (/^(\.{0,2}\/|[a-z-]+:)/i.test(model)) return openWebFolder(new URL(model, base), signal);
  if (!isHubName(model))
    throw invalid('this is neither a URL, a path such as "./model", nor a name such as OWNER/NAME');
  const address = new URL(endpoint ?? PUBLIC_HUB, base).href.replace(/\/+$/, "");
  return openWebHub({ endpoint: address, token }, model, signal);
}

async function readText({ chunks }: Incoming): Promise<string> {
  const parts: Uint8Array[] = [];
  let length = 0;
  for await (const chunk of chunks) {
    length += chunk.length;
    if (length > MAX_TEXT_BYTES) throw invalid(`it has more than ${MAX_TEXT_BYTES} bytes`);
    parts.push(chunk);
  }
  return decodeText(new Uint8Array(await new Blob(parts as BlobPart[]).arrayBuffer()));
}

function listShards(index: unknown): string[] {
  const entries = Object.entries(asObject(asObject(index).weight_map, "weight_map"));
  if (entries.length === 0) refuse("weight_map", {}, "an object that is not empty");
  const files = entries.map(([name, file]) => (typeof file === "string" ? file : refuse(name, file, "a file's name")));
  return [...new Set(files)];
}

/** "./a//b" is "a/b", as a file system has it. The refusals are those of `wgf_is_inner_path`. */
function plainPath(path: string): string {
  const parts = path.split("/").filter((part) => part !== "" && part !== ".");
  if (parts.length > 0 && !parts.includes("..") && !/^\/|[\\:\p{Cc}]/u.test(path)) return parts.join("/");
  throw invalid(`the file "${path.slice(0, 200)}" is not a plain path within the model's folder`);
}

export class ModelFiles {
  private constructor(
    private readonly source: Source,
    private readonly options: FetchOptions,
    private readonly prefix: string,
  ) {}

  static async open(model: string, options: FetchOptions): Promise<ModelFiles> {
    return new ModelFiles(await openSource(model, options), options, "");
  }

  within(folder: string): ModelFiles {
    return folder === "" ? this : new ModelFiles(this.source, this.options, `${this.prefix}${folder}/`);
  }

  /** Gives what `use` makes of a JSON file. Whatever it throws gets the file's name. */
  async json<T>(file: string, use: (json: unknown) => T): Promise<T> {
    return this.required(file, await this.readJson(file, use, false)).value;
  }

  /** Gives undefined if there is no such file. */
  async optionalJson<T>(file: string, use: (json: unknown) => T): Promise<T | undefined> {
    return (await this.readJson(file, use, true))?.value;
  }

  optionalText(file: string): Promise<string | undefined> {
    return this.read(file, readText, true);
  }

  /** Left out of the declarations, since the library's own fail under `nodenext`. @internal */
  async tokenizer(vocabSize: number, lowers?: boolean): Promise<Tokenizer> {
    const library = await loadTokenizers();
    return this.json("tokenizer.json", (json) => new Tokenizer(library, asObject(json), vocabSize, lowers));
  }

  /** Streams the tensors of model.safetensors, or of the shards that its index lists, to where `place` says. */
  async weights(place: Place): Promise<void> {
    const [single, index] = ["model.safetensors", "model.safetensors.index.json"];
    const read = (file: string) => this.read(file, ({ chunks }) => readSafetensors(chunks, place), false);
    const holds = (file: string) => this.source.holds(plainPath(this.prefix + file));
    const isIndexAtHand = !(await holds(single)) && (await holds(index));
    if (!isIndexAtHand && (await read(single))) return;
    const shards = await this.readJson(index, listShards, false);
    if (!shards) {
      throw unsupported(
        `there is no ${single}, and wgflash reads no other weights, such as pytorch_model.bin or ONNX; ` +
          "save the model again with transformers",
      );
    }
    for (const shard of shards.value) this.required(shard, await read(shard));
  }

  private required<T>(file: string, found: T | undefined): T {
    if (!found) throw invalid(`there is no ${this.prefix}${file}`);
    return found;
  }

  private readJson<T>(file: string, use: (json: unknown) => T, optional: boolean) {
    return this.read(file, async (incoming) => ({ value: use(parseJson(await readText(incoming))) }), optional);
  }

  private async read<T>(file: string, reader: Reader<T>, optional: boolean): Promise<T | undefined> {
    const path = plainPath(this.prefix + file);
    const watched: Reader<T> = (incoming) => reader({ ...incoming, chunks: this.watch(path, incoming) });
    try {
      return await this.source.read(path, watched, optional);
    } catch (error) {
      throw blame(path, error);
    }
  }

  private async *watch(file: string, { chunks, size, cached }: Incoming): AsyncGenerator<Uint8Array> {
    const { onProgress, signal } = this.options;
    let loaded = 0;
    let total = size;
    for await (const chunk of chunks) {
      signal?.throwIfAborted();
      loaded += chunk.length;
      if (loaded > (total ?? Infinity)) total = undefined; // a page is not always told that a file is compressed
      onProgress?.({ file, loaded, total, cached });
      yield chunk;
    }
    if (loaded !== total) onProgress?.({ file, loaded, total: loaded, cached });
  }
}
