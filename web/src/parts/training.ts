// Training a small GPT, with its loss curve and samples of what it writes.
import { LossCurve } from "../charts.ts";
import { ask } from "../client.ts";
import { box, byId, make } from "../dom.ts";
import { count, duration } from "../format.ts";
import { type Job, offerJob } from "../jobs.ts";
import story from "../story.txt?raw";

const SIZES = {
  tiny: { layers: 1, heads: 2, width: 64, context: 32, batch: 2, lr: 0.003 },
  small: { layers: 3, heads: 4, width: 128, context: 64, batch: 16, lr: 0.002 },
  medium: { layers: 6, heads: 4, width: 256, context: 128, batch: 16, lr: 0.001 },
};

const text = byId("training-text", HTMLTextAreaElement);
const size = byId("training-size", HTMLSelectElement);
const stepsField = byId("training-steps", HTMLInputElement);

async function runTraining(job: Job): Promise<string> {
  const steps = stepsField.valueAsNumber;
  const options = SIZES[size.value as keyof typeof SIZES];
  const curve = new LossCurve(steps);
  for (const id of ["training-curve", "training-samples"]) box(id).replaceChildren();
  job.show("Building the model, and compiling its kernels…");
  const started = performance.now();
  let lastLoss = NaN;
  const parameters = await ask("train", { text: text.value, steps, options }, job.signal, (event) => {
    if ("sample" in event) {
      const caption = make("small", "", `What it writes after ${count(event.step, "step")}`);
      box("training-samples").prepend(make("li", "", caption, make("p", "written", event.sample)));
      return;
    }
    if (event.step === 1) box("training-curve").append(curve.element);
    curve.add((lastLoss = event.loss));
    job.show(`Step ${event.step} of ${steps}: the loss is ${event.loss.toFixed(2)}.`, event.step / steps);
  });
  const time = duration(1000 * (performance.now() - started));
  return `Trained ${count(parameters, "parameter")} for ${count(steps, "step")} in ${time}, to a loss of ${lastLoss.toFixed(2)}.`;
}

export function offerTraining(isSoftware: boolean): void {
  text.value ||= story;
  if (isSoftware) {
    size.value = "tiny";
    stepsField.value = "200";
  }
  offerJob("training", runTraining);
}
