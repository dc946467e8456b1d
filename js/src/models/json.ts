// A model's JSON files. Their members are checked as they are read, and a refusal names the member.
import { kindOf } from "../arrays.js";
import { invalid } from "./failures.js";

export type JsonObject = Readonly<Record<string, unknown>>;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && (value as number) >= 0;
}

/** A caller's value may be one that JSON shows as {}, such as a promise, or cannot show at all. */
function show(value: unknown): string {
  if (value === undefined) return "missing";
  if (typeof value === "number") return String(value);
  try {
    if (/^(Object|Array|String|Boolean|Null)$/.test(kindOf(value))) return JSON.stringify(value).slice(0, 100);
  } catch {
    // It holds itself, or a bigint.
  }
  return `of type ${kindOf(value)}`;
}

export function refuse(name: string, value: unknown, wanted: string): never {
  throw invalid(`${name} is ${show(value)}; it must be ${wanted}`);
}

export function asObject(value: unknown, name = "the whole"): JsonObject {
  return isObject(value) ? value : refuse(name, value, "an object");
}

export function asList(value: unknown, name = "the whole"): readonly unknown[] {
  return Array.isArray(value) ? value : refuse(name, value, "a list");
}

export function asText(value: unknown, name: string): string {
  return typeof value === "string" ? value : refuse(name, value, "a string");
}

/** As in all that follow, a member that is null counts as absent. */
export function textIn(json: JsonObject, name: string): string | undefined {
  const value = json[name] ?? undefined;
  return value === undefined ? value : asText(value, name);
}

export function flagIn(json: JsonObject, name: string): boolean | undefined {
  const value = json[name] ?? undefined;
  return value === undefined || typeof value === "boolean" ? value : refuse(name, value, "true or false");
}

/** UTF-8, or the UTF-16 with a byte order mark that some editors on Windows save. */
export function decodeText(bytes: Uint8Array): string {
  const encoding = bytes[0] === 0xff ? "utf-16le" : bytes[0] === 0xfe ? "utf-16be" : "utf-8";
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch {
    throw invalid("this is not Unicode text");
  }
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw invalid(`not valid JSON: ${(error as Error).message}`);
  }
}
