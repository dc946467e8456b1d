// "wgflash/lab": the engines of `wgflash check`, `bench` and `tune`, in a WebAssembly module of their own.
import type { Context } from "./context.js";
import { type Case, type Kind, selectCases } from "./lab/cases.js";
import { loadLab } from "./lab/run.js";

export type { Case, Selection } from "./lab/cases.js";
export type { Result, RunOptions } from "./lab/run.js";
export { bench, check, type Checked, type Timed, type TrialOptions } from "./lab/trials.js";
export { tune, type Tuned, type TuneOptions } from "./lab/tune.js";

/** The built-in cases: "test" for those of `check`, and "bench" for those of `bench` and `tune`. */
export async function listCases(gpu: Context, kind: Kind = "test"): Promise<Case[]> {
  const module = await loadLab(gpu);
  try {
    return [...selectCases(module, kind, {}).values()];
  } finally {
    module.close();
  }
}
