// Models on the web, kept in the browser's Cache API. Where that is missing or full, they are only downloaded.
import { failed } from "./failures.js";
import type { Hub, Reader, Source } from "./source.js";
import { authorization, chunksOf, escapePath, hubAddress, hubRefusal, isHash, lacksFile, request } from "./source.js";

const CACHE_NAME = "wgflash-models";
const ABSENT = 404;

async function openCache(): Promise<Cache | undefined> {
  try {
    return await caches.open(CACHE_NAME);
  } catch {
    return undefined;
  }
}

async function recall(cache: Cache | undefined, address: string): Promise<Response | undefined> {
  return cache?.match(address).catch(() => undefined);
}

async function remember(cache: Cache | undefined, address: string, response: Response): Promise<void> {
  await cache?.put(address, response).catch(() => undefined);
}

/** A file that the model lacks is noted too, so that no question is left for the network. */
async function noteAbsence(cache: Cache | undefined, address: string, response: Response): Promise<undefined> {
  await response.body?.cancel();
  await remember(cache, address, new Response(null, { status: ABSENT }));
  return undefined;
}

function versionOf(response: Response): string {
  return response.headers.get("ETag") ?? response.headers.get("Last-Modified") ?? "";
}

function sizeOf({ headers }: Response): number | undefined {
  const length = headers.has("Content-Encoding") ? null : headers.get("Content-Length");
  return length === null ? undefined : Number(length);
}

async function readKept<T>(kept: Response, reader: Reader<T>): Promise<T | undefined> {
  return kept.status === ABSENT ? undefined : reader({ chunks: chunksOf(kept), size: sizeOf(kept), cached: true });
}

/** The cache gets the chunks as they pass, and stores nothing unless their stream ends well. */
async function readAndKeep<T>(cache: Cache | undefined, address: string, response: Response, reader: Reader<T>) {
  const size = sizeOf(response);
  let copy: ReadableStreamDefaultController<Uint8Array> | undefined;
  const stop = () => void (copy = undefined);
  const body = new ReadableStream<Uint8Array>({ start: (controller) => void (copy = controller), cancel: stop });
  const headers = { ETag: versionOf(response), ...(size === undefined ? {} : { "Content-Length": String(size) }) };
  const stored = remember(cache, address, new Response(body, { headers })).then(stop);
  try {
    const result = await reader({ chunks: chunksOf(response, (chunk) => copy?.enqueue(chunk)), size, cached: false });
    copy?.close();
    await stored;
    return result;
  } catch (error) {
    copy?.error(error);
    throw error;
  }
}

/** A folder's files may change, so the server is asked each time. The cache serves if they have not, or offline. */
export async function openWebFolder(folder: URL, signal: AbortSignal | undefined): Promise<Source> {
  const cache = await openCache();
  return {
    holds: () => Promise.resolve(false),
    async read(file, reader) {
      const url = new URL(folder);
      url.pathname = url.pathname.replace(/\/?$/, () => `/${escapePath(file)}`);
      const kept = await recall(cache, url.href);
      let response: Response;
      try {
        response = await request(url.href, { signal: signal ?? null });
      } catch (error) {
        if (kept) return readKept(kept, reader);
        throw error;
      }
      // For a missing file, a development server sends its app's page, and a storage bucket may send 403.
      const isPage = response.ok && response.headers.get("Content-Type")?.startsWith("text/html");
      if (isPage || [403, 404].includes(response.status)) return noteAbsence(cache, url.href, response);
      const isUnchanged = kept && versionOf(kept) !== "" && versionOf(kept) === versionOf(response);
      if (response.ok && !isUnchanged) return readAndKeep(cache, url.href, response, reader);
      await response.body?.cancel();
      if (kept) return readKept(kept, reader);
      throw failed(`${url.origin} answers with HTTP status ${response.status}`);
    },
  };
}

/** All files come from the commit that was the latest at the first visit, so a cached one needs no question. */
export async function openWebHub(hub: Hub, model: string, signal: AbortSignal | undefined): Promise<Source> {
  const cache = await openCache();
  const options = { headers: authorization(hub.token), signal: signal ?? null };
  const note = hubAddress(hub, model, "main", "");
  let commit = await (await recall(cache, note))?.text();
  if (commit === undefined) {
    const response = await request(hubAddress(hub, model, "main", "config.json"), { ...options, method: "HEAD" });
    if (!response.ok) throw hubRefusal(hub, response.status);
    const stated = response.headers.get("X-Repo-Commit");
    commit = isHash(stated) ? stated : "main"; // a mirror may hide the header from pages
    await remember(cache, note, new Response(commit));
  }
  const addressOf = (file: string) => hubAddress(hub, model, commit, file);
  return {
    holds: async (file) => (await recall(cache, addressOf(file)))?.ok ?? false,
    async read(file, reader) {
      const address = addressOf(file);
      const kept = await recall(cache, address);
      if (kept) return readKept(kept, reader);
      const response = await request(address, options);
      if (lacksFile(response)) return noteAbsence(cache, address, response);
      if (!response.ok) throw hubRefusal(hub, response.status);
      return readAndKeep(cache, address, response, reader);
    },
  };
}
