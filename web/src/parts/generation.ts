// Text generation, streamed.
import { ask } from "../client.ts";
import { box, byId } from "../dom.ts";
import { loadModel } from "../download.ts";
import { count, duration } from "../format.ts";
import { type Job, offerJob } from "../jobs.ts";

const ENDINGS = { stop: "", length: " It reached your limit.", context: " It filled the model's context." };

async function runGeneration(job: Job): Promise<string> {
  const request = {
    prompt: byId("generation-prompt", HTMLTextAreaElement).value,
    maxTokens: byId("generation-tokens", HTMLInputElement).valueAsNumber,
    temperature: byId("generation-temperature", HTMLInputElement).valueAsNumber,
  };
  box("generation-reply").replaceChildren();
  await loadModel("generation", job);
  job.show("Writing…");
  const started = performance.now();
  const reply = await ask("generate", request, job.signal, (piece) => box("generation-reply").append(piece));
  return `Wrote ${count(reply.ids.length, "token")} in ${duration(1000 * (performance.now() - started))}.${ENDINGS[reply.ending]}`;
}

export const offerGeneration = (): void => offerJob("generation", runGeneration);
