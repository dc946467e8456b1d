// Models in Node: local folders, and the cache that huggingface_hub and the command line share. @huggingface/hub cannot
// fill that cache: it writes no refs, and spreads a model's files over the commits that last changed each.
/// <reference types="node" />
import { blame, failed, invalid } from "./failures.js";
import type { Hub, Reader, Source } from "./source.js";
import { authorization, chunksOf, hubAddress, hubRefusal, isHash, isHubName } from "./source.js";
import { lacksFile, PUBLIC_HUB, request } from "./source.js";

// Imports of these would make a bundler complain. A page, which never calls this file, gets empty ones.
const builtIn = ((name: string) => globalThis.process?.getBuiltinModule?.(name) ?? {}) as typeof process.getBuiltinModule;
const { randomUUID } = builtIn("node:crypto");
const { createReadStream } = builtIn("node:fs");
const { mkdir, open, readFile, rename, rm, stat, symlink } = builtIn("node:fs/promises");
const { homedir } = builtIn("node:os");
const paths = builtIn("node:path");
const { fileURLToPath } = builtIn("node:url");
const { env } = builtIn("node:process");

const CHUNK_BYTES = 1 << 20;
const MAX_REDIRECTS = 10;

// ---- Files

async function sizeOfFile(path: string): Promise<number | undefined> {
  const found = await stat(path).catch(() => undefined);
  return found?.isFile() ? found.size : undefined;
}

async function isFile(path: string): Promise<boolean> {
  return (await sizeOfFile(path)) !== undefined;
}

async function readWord(path: string): Promise<string> {
  return (await readFile(path, "utf8").catch(() => "")).trim();
}

async function readLocal<T>(path: string, reader: Reader<T>): Promise<T | undefined> {
  const size = await sizeOfFile(path);
  if (size === undefined) return undefined;
  async function* chunks(): AsyncGenerator<Uint8Array> {
    yield* createReadStream(path, { highWaterMark: CHUNK_BYTES });
  }
  return reader({ chunks: chunks(), size, cached: true });
}

/** The file appears whole or not at all, even if several programs write it at once. */
async function writeWhole<T>(path: string, fill: (append: (data: Uint8Array | string) => Promise<void>) => Promise<T>) {
  await mkdir(paths.dirname(path), { recursive: true });
  const draft = `${path}.${randomUUID()}.incomplete`;
  const file = await open(draft, "ax");
  try {
    const result = await fill((data) => file.appendFile(data)).finally(() => file.close());
    await rename(draft, path);
    return result;
  } finally {
    await rm(draft, { force: true });
  }
}

// ---- The environment

function isOn(name: string): boolean {
  return /^(1|on|yes|true)$/i.test(env[name] ?? "");
}

/** The path that a variable gives, else `member` of Hugging Face's home folder. */
function findPath(given: string | undefined, member: string): string {
  const home = env.HF_HOME || paths.join(env.XDG_CACHE_HOME || "~/.cache", "huggingface");
  return (given || paths.join(home, member)).replace(/^~(?=$|[\\/])/, homedir);
}

async function findToken(): Promise<string> {
  if (isOn("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  return env.HF_TOKEN?.trim() || readWord(findPath(env.HF_TOKEN_PATH, "token"));
}

// ---- The hub

interface Description {
  readonly commit: string;
  readonly etag: string;
  readonly size: number;
}

class CachedHub implements Source {
  private commit = "main";
  private readonly root: string;

  constructor(
    private readonly hub: Hub,
    private readonly model: string,
    private readonly signal: AbortSignal | undefined,
  ) {
    const cache = findPath(env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE, "hub");
    this.root = paths.join(cache, `models--${model.replace("/", "--")}`);
  }

  /** All files come from one commit, even if the model changes meanwhile. */
  async findCommit(): Promise<void> {
    const ref = paths.join(this.root, "refs", "main");
    const noted = await readWord(ref);
    if (isHash(noted)) {
      this.commit = noted;
      return;
    }
    try {
      const config = await this.describe("config.json");
      if (!config) throw invalid(`${this.hub.endpoint} has no such model with a config.json`);
      this.commit = config.commit;
      await writeWhole(ref, (append) => append(config.commit));
    } catch (error) {
      const cache = paths.dirname(this.root);
      throw blame(`it is not a folder, is not in the cache at ${cache}, and cannot be downloaded`, error);
    }
  }

  holds(file: string): Promise<boolean> {
    return isFile(this.pathOf(file));
  }

  async read<T>(file: string, reader: Reader<T>, optional: boolean): Promise<T | undefined> {
    if (await this.holds(file)) return readLocal(this.pathOf(file), reader);
    const absence = paths.join(this.root, ".no_exist", this.commit, file);
    if (await isFile(absence)) return undefined;
    let about: Description | undefined;
    try {
      about = await this.describe(file);
    } catch (error) {
      if (!optional || this.signal?.aborted) throw error;
      const cause = (error as Error).message;
      console.warn(`wgflash: assuming that ${this.model} has no ${file}, since the cache has none and ${cause}`);
      return undefined;
    }
    if (about) return this.download(file, about, reader);
    // A cache that cannot be written only costs the same question next time.
    await writeWhole(absence, (append) => append("")).catch(() => undefined);
    return undefined;
  }

  private pathOf(file: string): string {
    return paths.join(this.root, "snapshots", this.commit, file);
  }

  private async ask(address: string, options: RequestInit): Promise<Response> {
    if (isOn("HF_HUB_OFFLINE") || isOn("TRANSFORMERS_OFFLINE")) throw invalid("HF_HUB_OFFLINE is set");
    const token = address.startsWith(`${this.hub.endpoint}/`) ? this.hub.token : undefined;
    const headers = { "Accept-Encoding": "identity", ...authorization(token) }; // so that a length is the file's
    return request(address, { ...options, headers, signal: this.signal ?? null });
  }

  /** The hub describes a large file in the response that redirects to it, so the first value of a header counts. */
  private async describe(file: string): Promise<Description | undefined> {
    let address = hubAddress(this.hub, this.model, this.commit, file);
    let commit, etag, size;
    for (let redirects = 0; !commit || !etag || !size; redirects++) {
      if (redirects > MAX_REDIRECTS) throw failed(`the server redirects more than ${MAX_REDIRECTS} times`);
      const response = await this.ask(address, { method: "HEAD", redirect: "manual" });
      const { headers, ok } = response;
      const next = headers.get("Location");
      if (lacksFile(response)) return undefined;
      if (!ok && !next) throw hubRefusal(this.hub, response.status);
      commit ||= headers.get("X-Repo-Commit");
      etag ||= (headers.get("X-Linked-ETag") ?? (ok ? headers.get("ETag") : null))?.replace(/^W\/|"/g, "");
      size ||= headers.get("X-Linked-Size") ?? (ok ? headers.get("Content-Length") : null);
      if (ok || !next) break;
      address = new URL(next, address).href;
    }
    if (isHash(commit) && isHash(etag) && /^\d+$/.test(size ?? "")) return { commit, etag, size: Number(size) };
    throw failed(`the server gives the commit, ETag and size as ${JSON.stringify([commit, etag, size])}`);
  }

  private async download<T>(file: string, { etag, size }: Description, reader: Reader<T>): Promise<T> {
    const blob = paths.join(this.root, "blobs", etag);
    const result = await writeWhole(blob, async (append) => {
      const response = await this.ask(hubAddress(this.hub, this.model, this.commit, file), {});
      if (!response.ok) throw hubRefusal(this.hub, response.status);
      let received = 0;
      const chunks = chunksOf(response, (chunk) => {
        received += chunk.length;
        return append(chunk);
      });
      const read = await reader({ chunks, size, cached: false });
      if (received !== size) throw failed(`${received} bytes arrived, but the server stated ${size}`);
      return read;
    });
    // The link is relative, so that the cache can be moved. Where there are no links, the blob itself moves.
    const path = this.pathOf(file);
    await mkdir(paths.dirname(path), { recursive: true });
    await symlink(paths.relative(paths.dirname(path), blob), path).catch(() => undefined);
    if (!(await isFile(path))) await rename(blob, path);
    return result;
  }
}

/** A folder wins over a model of the same name. */
export async function openInNode(model: string, given: Partial<Hub>, signal: AbortSignal | undefined): Promise<Source> {
  const folder = model.startsWith("file:") ? fileURLToPath(model) : model;
  const found = await stat(folder).catch(() => undefined);
  if (found?.isDirectory()) {
    return {
      holds: (file) => isFile(paths.join(folder, file)),
      read: (file, reader) => readLocal(paths.join(folder, file), reader),
    };
  }
  if (found) throw invalid("this is a file; a model is a folder, its URL, or a Hugging Face name");
  if (!isHubName(model)) throw invalid("this is neither a folder nor a Hugging Face name of the form OWNER/NAME");
  const endpoint = (given.endpoint ?? (env.HF_ENDPOINT || PUBLIC_HUB)).replace(/\/+$/, "");
  const hub = new CachedHub({ endpoint, token: given.token ?? (await findToken()) }, model, signal);
  await hub.findCommit();
  return hub;
}
