// The worker. It owns the GPU, and runs the tasks that the page asks for.
import { messageOf } from "../format.ts";
import type { FromWorker, Task, ToWorker } from "../protocol.ts";
import { openGpu, whenLost } from "./gpu.ts";
import { listChecks, runBenchmark, runChecks, runTuning, useTuning } from "./lab.ts";
import { generate, loadModel, search } from "./models.ts";
import { train } from "./training.ts";

const tasks = {
  openGpu,
  listChecks,
  runChecks,
  runBenchmark,
  runTuning,
  useTuning,
  loadModel,
  search,
  generate,
  train,
};
export type Tasks = typeof tasks;

const send = (message: FromWorker): void => postMessage(message);
let controller = new AbortController();

async function run(task: Task<never, unknown, unknown>, request: unknown): Promise<void> {
  controller = new AbortController();
  try {
    const result = await task(request as never, (event) => send({ kind: "event", event }), controller.signal);
    send({ kind: "done", result });
  } catch (error) {
    send({ kind: "failed", message: messageOf(error) });
  }
}

addEventListener("message", ({ data }: MessageEvent<ToWorker>) => {
  if (data.kind === "stop") controller.abort();
  else void run(tasks[data.task as keyof Tasks], data.request);
});

void whenLost.then((message) => send({ kind: "lost", message }));
