// Checks, the benchmark and tuning, by the library's lab.
import { bench, type Case, check, type Checked, listCases, type Timed, tune, type Tuned } from "wgflash/lab";
import type { Task } from "../protocol.ts";
import { tuningCases, WORKLOADS } from "../workloads.ts";
import { opening } from "./gpu.ts";
import { unloadModels } from "./models.ts";

// The next size is left out if one run of it would take longer than this.
const LONGEST_RUN_US = 100000;
// The smallest sizes would show only a real GPU's cost of starting work.
const SIZES_TOO_SMALL = 2;

export const listChecks: Task<undefined, never, Case[]> = async () => listCases(await opening);

export const runChecks: Task<Case[], Checked, void> = async (cases, report, signal) => {
  const filter = ({ op, name }: Case) => cases.some((wanted) => wanted.op === op && wanted.name === name);
  for await (const result of check(await opening, { filter, signal })) report(result);
};

export const runBenchmark: Task<number, Timed, void> = async (index, report, signal) => {
  const gpu = await opening;
  const workload = WORKLOADS[index];
  if (!workload) return;
  const cases = workload.cases.slice(gpu.info.isSoftware ? 0 : SIZES_TOO_SMALL);
  for await (const result of bench(gpu, { file: { cases }, signal })) {
    report(result);
    if (result.status !== "passed" || (result.timing?.us ?? 0) * workload.growth > LONGEST_RUN_US) break;
  }
};

type TuningEvent = { seconds: number; candidates: number } | (Tuned & { tuning: string });

export const runTuning: Task<number, TuningEvent, void> = async (budget, report, signal) => {
  const gpu = await opening;
  unloadModels();
  const file = { cases: tuningCases(gpu.info.isSoftware) };
  for await (const result of tune(gpu, { file, budget, signal, onProgress: report }))
    report({ ...result, tuning: gpu.tuning });
};

/** Puts these rows in place of all that the device had. */
export const useTuning: Task<string, never, void> = async (rows) => {
  const gpu = await opening;
  unloadModels();
  gpu.resetTuning();
  if (rows) gpu.addTuning(rows);
};
