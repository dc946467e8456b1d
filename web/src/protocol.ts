// What the page and its worker say to each other.

/** Work that the worker does. It reports events as it goes, and ends early when the signal says so. */
export type Task<Request, Event, Result> = (
  request: Request,
  report: (event: Event) => void,
  signal: AbortSignal,
) => Promise<Result>;

export type ToWorker = { kind: "start"; task: string; request: unknown } | { kind: "stop" };

export type FromWorker =
  | { kind: "event"; event: unknown }
  | { kind: "done"; result: unknown }
  | { kind: "failed"; message: string }
  | { kind: "lost"; message: string };
