// Builds wgf_allocate alone for WebAssembly, whose size_t has 32 bits, and tells which of `sizes` it grants.
import { readFileSync } from "node:fs";
import { join } from "node:path";

import { findCompiler, run } from "../../js/scripts/tools.mjs";

export default async function ({ folder, sizes }) {
  const file = join(folder, "array.wasm");
  const flags = ["-O1", "-Isrc", "-mexec-model=reactor", "-Wl,--export=wgf_allocate"];
  run([...findCompiler(), ...flags, "src/base/array.c", "-o", file], "could not compile array.c");
  const { exports } = (await WebAssembly.instantiate(readFileSync(file))).instance;
  exports._initialize();
  return sizes.map(([count, size]) => exports.wgf_allocate(BigInt(count), size) !== 0);
}
