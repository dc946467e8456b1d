// Turns the catalogue of src/bridge into TypeScript.
import { Buffer } from "node:buffer";

/** Needs no device, so the module gets imports that do nothing. */
export function readCatalog(wasm) {
  const compiled = new WebAssembly.Module(wasm);
  const imports = {};
  for (const { module, name } of WebAssembly.Module.imports(compiled)) (imports[module] ??= {})[name] = () => 0;
  const { exports } = new WebAssembly.Instance(compiled, imports);
  exports._initialize();
  const address = exports.bridge_catalog();
  const rest = Buffer.from(exports.memory.buffer, address);
  return JSON.parse(rest.toString("utf8", 0, rest.indexOf(0)));
}

function typeOf({ type, choices }) {
  if (type === "enum") return choices.map((choice) => JSON.stringify(choice)).join(" | ");
  return type === "flag" ? "boolean" : "number";
}

function signatureOf({ name, inputs, outputs, options }) {
  const members = (lines) => `{\n${lines.map((line) => `      ${line};\n`).join("")}    }`;
  const isOnRequest = (output) => options.some((option) => option.name === `with_${output}`);
  return `  ${name}: {
    inputs: ${members(inputs.map((input, slot) => `${input}${slot === 0 ? "" : "?"}: true`))};
    outputs: ${members(outputs.map((output) => `${output}${isOnRequest(output) ? "?" : ""}: true`))};
    options: ${members(options.map((option) => `${option.name}?: ${typeOf(option)} | undefined`))};
  };
`;
}

export function catalogSource({ dtypes, operators }) {
  const rows = dtypes.map(({ name, number, bits }) => `  ${name}: { number: ${number}, bits: ${bits} },\n`);
  return `export const DTYPES = {\n${rows.join("")}} as const;

export type Dtype = keyof typeof DTYPES;

export interface Signatures {\n${operators.map(signatureOf).join("")}}
`;
}
