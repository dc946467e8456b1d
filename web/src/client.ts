// The page's end of the worker, which does all the GPU's work, one task at a time.
import type { FromWorker, Task, ToWorker } from "./protocol.ts";
import type { Tasks } from "./worker/main.ts";

type Parts<Name extends keyof Tasks> =
  Tasks[Name] extends Task<infer Request, infer Event, infer Result>
    ? { request: Request; event: Event; result: Result }
    : never;

const worker = new Worker(new URL("./worker/main.ts", import.meta.url), { type: "module" });
const send = (message: ToWorker): void => worker.postMessage(message);

let current:
  { onEvent: (event: never) => void; resolve: (result: never) => void; reject: (error: Error) => void } | undefined;

/** Settles with the reason once the worker can do no more. */
export const lost = new Promise<string>((resolve) => {
  function giveUp(message: string): void {
    current?.reject(new Error(message));
    resolve(message);
  }
  worker.onerror = (event) => giveUp(event.message || "the page's worker did not load");
  worker.onmessage = ({ data }: MessageEvent<FromWorker>) => {
    if (data.kind === "event") current?.onEvent(data.event as never);
    else if (data.kind === "done") current?.resolve(data.result as never);
    else if (data.kind === "failed") current?.reject(new Error(data.message));
    else giveUp(data.message);
  };
});

export async function ask<Name extends keyof Tasks>(
  task: Name,
  request: Parts<Name>["request"],
  signal?: AbortSignal,
  onEvent: (event: Parts<Name>["event"]) => void = () => undefined,
): Promise<Parts<Name>["result"]> {
  signal?.throwIfAborted();
  const stop = (): void => send({ kind: "stop" });
  signal?.addEventListener("abort", stop);
  try {
    return await new Promise((resolve, reject) => {
      current = { onEvent, resolve, reject };
      send({ kind: "start", task, request });
    });
  } finally {
    current = undefined;
    signal?.removeEventListener("abort", stop);
  }
}
