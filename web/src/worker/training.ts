// Training a GPT from scratch, with a few pauses to let it write.
import { Trainer, type TrainerOptions } from "wgflash";
import type { Task } from "../protocol.ts";
import { opening } from "./gpu.ts";

// Fractions of the run. Most changes early.
const SAMPLED_AT = [0.05, 0.25, 1];
const PROMPT_LETTERS = 4;

type Request = { text: string; steps: number; options: TrainerOptions };
type Event = { step: number; loss: number } | { step: number; sample: string };

/** Shaders cannot be stopped from compiling, but nobody need wait for them. */
async function unlessStopped(creating: Promise<Trainer>, signal: AbortSignal): Promise<Trainer> {
  const stopped = new Promise((resolve) => signal.addEventListener("abort", resolve));
  await Promise.race([creating, stopped]);
  if (signal.aborted) creating.then((trainer) => trainer.dispose()).catch(() => undefined);
  signal.throwIfAborted();
  return creating;
}

/** Gives the model's number of parameters. */
export const train: Task<Request, Event, number> = async ({ text, steps, options }, report, signal) => {
  const schedule = { warmup: Math.floor(steps / 20), decaySteps: steps };
  const trainer = await unlessStopped(Trainer.create(text, { ...options, ...schedule, gpu: await opening }), signal);
  try {
    const sampledSteps = SAMPLED_AT.map((fraction) => Math.ceil(fraction * steps));
    const prompt = Array.from(text.slice(0, 2 * PROMPT_LETTERS))
      .slice(0, PROMPT_LETTERS)
      .join("");
    while (trainer.stepsDone < steps) {
      signal.throwIfAborted();
      const { step, loss } = await trainer.step();
      report({ step, loss });
      if (!sampledSteps.includes(step)) continue;
      const reply = await trainer.generate(prompt, { maxTokens: 100, temperature: 0.6, topK: 12, signal });
      report({ step, sample: prompt + reply.text });
    }
    return trainer.parameters;
  } finally {
    trainer.dispose();
  }
};
