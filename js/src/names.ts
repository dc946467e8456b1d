// Refusing names that mean nothing. A misspelt one would otherwise be ignored, silently.
import { kindOf } from "./arrays.js";
import { invalid } from "./errors.js";

/** `where` opens the sentence, and `what` is the kind of name. */
export function refuseUnknown(where: string, what: string, names: readonly string[], known: readonly string[]): void {
  const unknown = names.find((name) => !known.includes(name));
  if (unknown !== undefined) throw invalid(`${where}: there is no ${what} "${unknown}"; there are ${known.join(", ")}`);
}

export function checkOptionNames(where: string, options: object, known: readonly string[]): void {
  if (kindOf(options) !== "Object") {
    throw invalid(`${where}: the options are of type ${kindOf(options)}, but must be { ${known.join(", ")} }`);
  }
  refuseUnknown(where, "option", Object.keys(options), known);
}
