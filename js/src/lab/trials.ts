// Checking cases, and timing them.
import type { Context } from "../context.js";
import { checkOptions } from "../models/options.js";
import { allocated, type Module } from "../module.js";
import { type Kind, selectCases } from "./cases.js";
import { measureGrain } from "./clock.js";
import { loadLab, type Result, RUN_OPTIONS, type RunOptions } from "./run.js";

export interface TrialOptions extends RunOptions {
  /** Gives a result for every variant, and not just for the planner's choice. */
  allVariants?: boolean;
}

export interface Checked extends Result {
  readonly variant: string;
}

export interface Timed extends Checked {
  /** Absent unless the case passed, and the clock could measure it. */
  readonly timing?: {
    /** Microseconds of one run: the median of several batches. */
    readonly us: number;
    /** The batches' interquartile range, over that median. */
    readonly spread: number;
    readonly tflops: number;
    readonly gbps: number;
    readonly clock: "gpu" | "host";
  };
}

const PURPOSES = { test: 0, bench: 1 }; // lab_purpose

// Checks are prepared ahead, so that their shaders compile side by side. That would disturb a timing.
const MAX_PREPARED = { test: 8, bench: 1 };
const MAX_PREPARED_BYTES = 256 << 20;

async function* runCases(module: Module, kind: Kind, options: TrialOptions): AsyncGenerator<Timed> {
  const waiting = [...selectCases(module, kind, options).keys()];
  const grain = kind === "bench" ? await measureGrain(module.driver) : 0;
  const prepared: number[] = [];
  const hasRoom = (): boolean =>
    prepared.length < MAX_PREPARED[kind] &&
    prepared.reduce((bytes, trial) => bytes + module.callReal("web_trial_bytes", trial), 0) < MAX_PREPARED_BYTES;
  for (;;) {
    for (let index; hasRoom() && (index = waiting.shift()) !== undefined;) {
      const allVariants = Boolean(options.allVariants);
      prepared.push(allocated(module.call("web_trial_create", module.context, index, PURPOSES[kind], allVariants)));
    }
    const trial = prepared.shift();
    if (trial === undefined) return;
    await module.start("web_trial_run", trial, grain);
    const results = JSON.parse(module.text("web_trial_results", trial)) as Timed[];
    module.call("web_trial_release", trial);
    yield* results;
  }
}

async function* runTrials(gpu: Context, kind: Kind, options: TrialOptions): AsyncGenerator<Timed> {
  checkOptions(options, [...RUN_OPTIONS, "allVariants"]);
  const { signal } = options;
  const module = await loadLab(gpu);
  const close = (): void => {
    module.close();
  };
  signal?.addEventListener("abort", close);
  try {
    signal?.throwIfAborted();
    yield* runCases(module, kind, options);
  } catch (error) {
    signal?.throwIfAborted();
    throw error;
  } finally {
    signal?.removeEventListener("abort", close);
    close();
  }
}

/** Runs test cases against their stated values, or else the reference, and yields each result as it comes. */
export function check(gpu: Context, options: TrialOptions = {}): AsyncGenerator<Checked> {
  return runTrials(gpu, "test", options);
}

/** Checks bench cases, times them, and yields each result as it comes. */
export function bench(gpu: Context, options: TrialOptions = {}): AsyncGenerator<Timed> {
  return runTrials(gpu, "bench", options);
}
