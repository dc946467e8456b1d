// Prints the gzipped size of each file that the build wrote, and the total for the operators and models: all that
// `import "wgflash"` can load, less the libraries for text. `--json` prints the same as an object.
import console from "node:console";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { gzipSync } from "node:zlib";

import { root } from "./tools.mjs";

const { outputs } = JSON.parse(readFileSync(join(root, "build", "wasm", "bundle.json"), "utf8"));

const counted = new Set(["js/dist/index.js"]);
for (const file of counted) {
  for (const { path, external } of outputs[file].imports) if (!external) counted.add(path);
}

const scripts = Object.keys(outputs).filter((file) => file.endsWith(".js"));
const files = Object.fromEntries(scripts.map((file) => [file, gzipSync(readFileSync(join(root, file))).length]));
const total = [...counted].reduce((sum, file) => sum + files[file], 0);

if (process.argv.includes("--json")) {
  console.log(JSON.stringify({ total, counted: [...counted], files }));
} else {
  const line = (bytes, what) => console.log(`${(bytes / 1000).toFixed(1).padStart(7)} KB  ${what}`);
  for (const file of scripts) line(files[file], counted.has(file) ? file : `${file} (loaded separately)`);
  line(total, "operators and models, gzipped");
}
