import { failure, WgflashError } from "../errors.js";

export { invalid } from "../errors.js";

export function unsupported(message: string): WgflashError {
  return new WgflashError("unsupported", message);
}

export function failed(message: string): WgflashError {
  return new WgflashError("failed", message);
}

/** Puts the name of what is at fault before an error's sentence. */
export function blame(what: string, error: unknown): WgflashError {
  if (!(error instanceof WgflashError)) return failure(what, error);
  return new WgflashError(error.status, `${what}: ${error.message}`, { cause: error.cause });
}
