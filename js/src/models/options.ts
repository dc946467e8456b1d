// Checks of what callers pass. A number out of range would wrap on its way into WebAssembly.
import { kindOf } from "../arrays.js";
import { invalid } from "./failures.js";
import { asObject, refuse } from "./json.js";

export type ModelDtype = "f16" | "f32";

export const MOST_COUNT = 2 ** 31 - 1;
export const MOST_SEED = 2 ** 32 - 1;

// Options that mean the same wherever they are taken.
const KINDS: Readonly<Record<string, readonly [kind: string, wanted: string]>> = {
  signal: ["AbortSignal", "an AbortSignal, such as controller.signal"],
  onProgress: ["Function", "a function"],
  onText: ["Function", "a function"],
  filter: ["Function", "a function"],
  op: ["String", "a string"],
  endpoint: ["String", "a string"],
  token: ["String", "a string"],
};

/** A misspelt option would otherwise do nothing, silently. */
export function checkOptions(options: object, known: readonly string[]): void {
  const unknown = Object.keys(asObject(options, "options")).find((name) => !known.includes(name));
  if (unknown !== undefined) throw invalid(`there is no option "${unknown}"; there are ${known.join(", ")}`);
  for (const [name, value] of Object.entries(options)) {
    const [kind, wanted] = KINDS[name] ?? [];
    if (wanted && value !== undefined && value !== null && kindOf(value).replace("Async", "") !== kind)
      throw invalid(`${name} is of type ${kindOf(value)}; it must be ${wanted}`);
  }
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
