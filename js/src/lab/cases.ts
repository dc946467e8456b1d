// Reading and selecting cases. JavaScript parses the JSON, and the program's own reader in C makes cases of it.
import { invalid } from "../errors.js";
import { allocated, type Module } from "../module.js";

export interface Case {
  readonly name: string;
  readonly op: string;
  readonly preset?: string;
}

export interface Selection {
  /** A case file, as text or parsed. The default is the built-in cases. */
  file?: string | object;
  /** Keeps the cases of this operator. In a `file`, it is also the operator of those that state none. */
  op?: string;
  /** Keeps the cases for which this is true. */
  filter?: (candidate: Case) => boolean;
}

/** The names of the built-in files. */
export type Kind = "test" | "bench";

// As in js/native/lab/jansson.h.
const TYPES = { null: 0, boolean: 1, integer: 2, real: 3, string: 4, array: 5, object: 6 };
const MAX_DEPTH = 64;

function parse(file: string | object): unknown {
  // Passing an object through text leaves only what JSON can hold. Case files spell NaN and the infinities as strings.
  const spell = (_: string, value: unknown) => (typeof value === "number" && !isFinite(value) ? String(value) : value);
  try {
    return JSON.parse(typeof file === "string" ? file.replace(/^\uFEFF/, "") : JSON.stringify(file, spell));
  } catch (error) {
    throw invalid(`the case file is not JSON: ${(error as Error).message}`);
  }
}

function build(module: Module, value: unknown, parent = 0, key: string | null = null, depth = 0): number {
  const add = (type: number, number: number, string: string | null = null): number =>
    allocated(module.call("web_json_add", parent, key, type, number, string));
  if (typeof value === "boolean") return add(TYPES.boolean, Number(value));
  if (typeof value === "number") return add(Number.isSafeInteger(value) ? TYPES.integer : TYPES.real, value);
  if (typeof value === "string") return add(TYPES.string, 0, value);
  if (!value) return add(TYPES.null, 0);
  if (depth === MAX_DEPTH) throw invalid(`the case file is nested more than ${String(MAX_DEPTH)} deep`);
  const isList = Array.isArray(value);
  const members = Object.entries(value);
  const json = add(isList ? TYPES.array : TYPES.object, members.length);
  for (const [name, member] of members) build(module, member, json, isList ? null : name, depth + 1);
  return json;
}

function read(module: Module, file: string | object, path: string, op: string | undefined): void {
  const problem = module.call("web_cases_read", build(module, parse(file)), path, op ?? null);
  module.call("web_json_free_all");
  if (problem) throw invalid(module.memory.string(problem));
}

function readBuiltIn(module: Module, kind: Kind, op: string | undefined): void {
  for (let index = 0; module.call("web_case_file_name", index); index++) {
    const path = module.text("web_case_file_name", index);
    const [folder, name] = path.split("/").slice(-2);
    if (name === `${kind}.json` && folder === (op ?? folder))
      read(module, module.text("web_case_file_text", index), path, folder);
  }
}

/** Gives the selected cases by the numbers that C knows them by. A wrong one is refused before any runs. */
export function selectCases(module: Module, kind: Kind, { file, op, filter }: Selection): Map<number, Case> {
  if (file === undefined) readBuiltIn(module, kind, op);
  else read(module, file, "the case file", op);
  const all = JSON.parse(module.text("web_cases_describe")) as Case[];
  if (all.length === 0) throw invalid(`there is no operator "${String(op)}"`);
  const selected = [...all.entries()].filter(([, each]) => each.op === (op ?? each.op) && (filter?.(each) ?? true));
  if (selected.length === 0) throw invalid(`none of the ${String(all.length)} cases is selected`);
  for (const [index, { name }] of file === undefined ? [] : selected) {
    const problem = module.call("web_case_validate", index);
    if (problem) throw invalid(`the case file: case "${name}": ${module.memory.string(problem)}`);
  }
  return new Map(selected);
}
