// Checks of what callers pass. A number out of range would wrap on its way into WebAssembly.
import { invalid } from "./failures.js";
import { asObject, refuse } from "./json.js";

export type ModelDtype = "f16" | "f32";

export const MOST_COUNT = 2 ** 31 - 1;
export const MOST_SEED = 2 ** 32 - 1;

/** A misspelt option would otherwise do nothing, silently. */
export function checkNames(options: object, known: readonly string[]): void {
  const unknown = Object.keys(asObject(options, "options")).find((name) => !known.includes(name));
  if (unknown !== undefined) throw invalid(`there is no option "${unknown}"; there are ${known.join(", ")}`);
}

export function real(name: string, value: unknown, least: number, most: number): number {
  const fits = typeof value === "number" && value >= least && value <= most;
  return fits ? value : refuse(name, value, `a number from ${least} to ${most}`);
}

export function whole(name: string, value: unknown, least: number, most: number): number {
  const fits = typeof value === "number" && Number.isInteger(value) && value >= least && value <= most;
  return fits ? value : refuse(name, value, `a whole number from ${least} to ${most}`);
}

/** Gives the number of a choice, or 0 for none. */
export function choose(name: string, value: string | undefined, choices: Readonly<Record<string, number>>): number {
  if (value === undefined) return 0;
  const chosen = Object.entries(choices).find(([choice]) => choice === value);
  return chosen?.[1] ?? refuse(name, value, `"${Object.keys(choices).join('" or "')}"`);
}

/** As a `wgf_dtype`. */
export function dtypeNumber(dtype: ModelDtype | undefined): number {
  return choose("dtype", dtype, { f16: 2, f32: 1 });
}
