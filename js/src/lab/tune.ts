// Finding the fastest variants and knobs for a device.
import type { Context } from "../context.js";
import { invalid, WgflashError } from "../errors.js";
import { checkOptions } from "../models/options.js";
import { allocated, type Module } from "../module.js";
import { type Case, selectCases } from "./cases.js";
import { measureGrain } from "./clock.js";
import { loadLab, type Result, RUN_OPTIONS, type RunOptions } from "./run.js";

export interface TuneOptions extends RunOptions {
  /** Seconds, for all cases together. The default is 60. */
  budget?: number;
  onProgress?: (progress: { seconds: number; candidates: number }) => void;
}

export interface Tuned extends Result {
  /** Present if the case passed. */
  readonly winner?: {
    readonly variant: string;
    readonly knobs: string;
    readonly us: number;
    /** Its speed over the default's. */
    readonly gain: number;
    /** Its row, as a whole tuning text. */
    readonly tuning: string;
  };
}

const [WAITS, DONE] = [1, 2]; // of lab_tuner_state
const TICK_MS = 200;
// Seconds. With a coarser clock, the finals of one case would take longer than most budgets.
const MAX_GRAIN = 0.01;

async function createTuner(module: Module, options: TuneOptions): Promise<number> {
  const { budget = 60, file, filter } = options;
  if (typeof budget !== "number") throw invalid("budget must be a number of seconds");
  if (!(budget >= 0.1)) throw invalid(`budget is ${String(budget)}, but must be at least 0.1 seconds`);
  const cases = [...selectCases(module, "bench", options)];
  // As in `wgflash tune`, an operator stands for its cases of one preset, if it has any.
  const preset = module.driver.facts.isSoftware ? "smoke" : "model";
  const withPreset = new Set(cases.flatMap(([, each]) => (each.preset === preset ? each.op : [])));
  const isWanted = (each: Case) => file !== undefined || filter || each.preset === preset || !withPreset.has(each.op);
  const indices = Uint32Array.from(cases.flatMap(([index, each]) => (isWanted(each) ? index : [])));

  const grain = await measureGrain(module.driver);
  if (grain > MAX_GRAIN) {
    const error = `${(1000 * grain).toFixed(0)} ms`;
    throw new WgflashError("unsupported", `without timestamps, a timing here may be ${error} off: too much to tune by`);
  }
  return allocated(module.call("web_tuner_create", module.context, indices, indices.length, budget, grain));
}

/** The tuner has deadlines too, so it does not wait for the device alone. */
async function waitForWork(module: Module): Promise<void> {
  let timer;
  await Promise.race([module.polled(), new Promise((resume) => (timer = setTimeout(resume, TICK_MS)))]);
  clearTimeout(timer);
}

/**
 * Tunes bench cases, and yields each result as it comes. By then its row is in `gpu.tuning`. After an abort, the cases
 * under way still get short finals, and so keep what they have found.
 */
export async function* tune(gpu: Context, options: TuneOptions = {}): AsyncGenerator<Tuned> {
  checkOptions(options, [...RUN_OPTIONS, "budget", "onProgress"]);
  const { signal, onProgress } = options;
  const module = await loadLab(gpu);
  try {
    signal?.throwIfAborted();
    const tuner = await createTuner(module, options);
    const started = performance.now();
    for (let state = 0, reported = started; state !== DONE;) {
      if (state === WAITS) await waitForWork(module);
      await module.polled(true);
      if (signal?.aborted) module.call("web_tuner_stop", tuner);
      state = module.call("web_tuner_advance", tuner);
      for (const line of module.text("web_tuner_reports").split("\n").filter(Boolean)) {
        const result = JSON.parse(line) as Tuned;
        if (result.winner) gpu.addTuning(result.winner.tuning);
        yield result;
      }
      if (performance.now() - reported < TICK_MS) continue;
      reported = performance.now();
      onProgress?.({ seconds: (reported - started) / 1000, candidates: module.call("web_tuner_candidates", tuner) });
    }
    signal?.throwIfAborted();
  } finally {
    module.close();
  }
}
