// What check, bench and tune share. Each run has an instance of the lab's module to itself, on the caller's driver.
import { Context } from "../context.js";
import { invalid } from "../errors.js";
import packed from "../generated/lab.js";
import { Module } from "../module.js";
import type { Selection } from "./cases.js";

export interface RunOptions extends Selection {
  /** Ends the run, which then throws the signal's reason. */
  signal?: AbortSignal;
}

export const RUN_OPTIONS = ["file", "op", "filter", "signal"];

export interface Result {
  readonly name: string;
  readonly op: string;
  readonly status: "passed" | "failed" | "skipped";
  /** Why it did not pass, or has no figures; otherwise empty. */
  readonly message: string;
}

/** Its plans follow the rows that `gpu` has now. Closing it frees all that the run held. */
export async function loadLab(gpu: Context): Promise<Module> {
  if (!((gpu as unknown) instanceof Context)) throw invalid("the first argument must be what open() gives");
  gpu.assertUsable();
  const module = await Module.load(gpu.module.driver, packed);
  const rows = new TextEncoder().encode(gpu.tuning);
  // Whoever added the rows has heard of any that are damaged.
  module.call("wgf_context_add_tuning", module.context, rows, rows.length);
  return module;
}
