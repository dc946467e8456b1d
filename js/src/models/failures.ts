import { failure, WgflashError } from "../errors.js";

export { invalid } from "../errors.js";

export function unsupported(message: string): WgflashError {
  return new WgflashError("unsupported", message);
}

export function failed(message: string): WgflashError {
  return new WgflashError("failed", message);
}

export function outOfMemory(): WgflashError {
  return new WgflashError("out of memory", "the host is out of memory: a WebAssembly module holds at most 4 GiB");
}

/** Puts the name of what is at fault before an error's sentence. */
export function blame(what: string, error: unknown): WgflashError {
  if (!(error instanceof WgflashError)) return failure(what, error);
  return new WgflashError(error.status, `${what}: ${error.message}`, { cause: error.cause });
}
