// What a folder, a web server and the hub have in common: they hand out files, a chunk at a time.
import { failed, invalid } from "./failures.js";

export interface Incoming {
  readonly chunks: AsyncIterable<Uint8Array>;
  /** In bytes, if it is known beforehand. */
  readonly size: number | undefined;
  /** The bytes come from this machine. */
  readonly cached: boolean;
}

/** Takes all of a file's chunks, or throws. A download is cached only after its reader has accepted it. */
export type Reader<T> = (file: Incoming) => Promise<T>;

export interface Source {
  /** Gives undefined if the model has no such file. */
  read<T>(file: string, reader: Reader<T>, optional: boolean): Promise<T | undefined>;
  /** Whether the file can be read without the network. */
  holds(file: string): Promise<boolean>;
}

export interface Hub {
  readonly endpoint: string;
  readonly token: string | undefined;
}

export const PUBLIC_HUB = "https://huggingface.co";

export function isHubName(name: string): boolean {
  const parts = name.split("/");
  return parts.length <= 2 && parts.every((part) => /^\w([\w.-]{0,94}\w)?$/.test(part) && !/\.\.|--/.test(part));
}

/** Commits and ETags become parts of paths and addresses. */
export function isHash(text: string | null | undefined): text is string {
  return /^[\w-]{1,128}$/.test(text ?? "");
}

export function escapePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

export function hubAddress(hub: Hub, model: string, revision: string, file: string): string {
  return `${hub.endpoint}/${escapePath(`${model}/resolve/${revision}/${file}`)}`;
}

/** fetch drops this header when it is redirected to another host, as it is for large files. */
export function authorization(token: string | undefined): Record<string, string> {
  if (!token) return {};
  if (!/^[!-~]+$/.test(token)) throw invalid("a token must be one word of ASCII");
  return { Authorization: `Bearer ${token}` };
}

export function lacksFile(response: Response): boolean {
  return response.status === 404 && (response.headers.get("X-Error-Code") ?? "EntryNotFound") === "EntryNotFound";
}

export function hubRefusal(hub: Hub, status: number): Error {
  if (![401, 403, 404].includes(status)) return failed(`${hub.endpoint} answers with HTTP status ${status}`);
  const otherwise = hub.token ? "the token gives no access to it" : "it needs a token";
  return invalid(`${hub.endpoint} has no such model, or ${otherwise} (HTTP status ${status})`);
}

function causeOf(error: unknown): string {
  const { message, cause } = error as Error;
  return cause instanceof Error && cause.message ? cause.message : message;
}

/** Bypasses the browser's HTTP cache, which would keep a second copy. */
export async function request(address: string, options: RequestInit): Promise<Response> {
  const response = await fetch(address, { cache: "no-store", ...options }).catch((error: unknown) => {
    throw failed(`${new URL(address).origin} cannot be reached: ${causeOf(error)}`);
  });
  if (address.startsWith("https:") && response.url.startsWith("http:"))
    throw failed("the server redirects from https to an address that is not secure");
  return response;
}

/** The body of a response. `copy` sees each chunk on its way to the reader. */
export async function* chunksOf(
  response: Response,
  copy?: (chunk: Uint8Array) => unknown,
): AsyncGenerator<Uint8Array> {
  const body = response.body?.getReader();
  if (!body) return;
  try {
    for (;;) {
      const { done, value } = await body.read().catch((error: unknown) => {
        throw failed(`the download broke off: ${causeOf(error)}`);
      });
      if (done) return;
      await copy?.(value);
      yield value;
    }
  } finally {
    body.cancel().catch(() => undefined);
  }
}
