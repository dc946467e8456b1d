/** The library's statuses, in the order of `wgf_status`. */
export const STATUSES = [
  "ok",
  "pending",
  "invalid",
  "unsupported",
  "out of memory",
  "device lost",
  "failed",
  "cancelled",
] as const;

export type Status = Exclude<(typeof STATUSES)[number], "ok" | "pending">;

/** Every failure of the library: one sentence on the cause, and a status to branch on. */
export class WgflashError extends Error {
  override readonly name = "WgflashError";

  constructor(
    readonly status: Status,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

export function invalid(message: string): WgflashError {
  return new WgflashError("invalid", message);
}

/** For a `wgf_status` that is not WGF_OK. */
export function errorOf(number: number, message: string): WgflashError {
  const status = STATUSES[number] ?? "failed";
  return new WgflashError(status === "ok" || status === "pending" ? "failed" : status, message);
}

/** Puts what WebGPU or the engine threw on one line, after `what`. */
export function failure(what: string, cause: unknown, status: Status = "failed"): WgflashError {
  if (cause instanceof WgflashError) return cause;
  const message = (cause as Partial<Error> | null | undefined)?.message ?? String(cause);
  return new WgflashError(status, `${what}: ${message.replace(/\s+/g, " ").trim()}`, { cause });
}
