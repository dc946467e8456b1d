// Builds the package into js/dist. `make js` and npm's `prepare` run this; its arguments go to CMake.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join } from "node:path";
import process from "node:process";
import { gzipSync } from "node:zlib";

import { catalogSource, readCatalog } from "./catalog.mjs";
import { findCmake, findCompiler, findGenerator, findPackages, root, run } from "./tools.mjs";

const build = join(root, "build", "wasm");
const generated = join(root, "js", "src", "generated");
const dist = join(root, "js", "dist");

function compileModules() {
  const cmake = findCmake();
  const isConfigured = ["build.ninja", "Makefile"].some((name) => existsSync(join(build, name)));
  if (!isConfigured) rmSync(build, { recursive: true, force: true });
  const toolchain = () => [
    ...findGenerator(),
    `-DCMAKE_TOOLCHAIN_FILE=${join(root, "cmake", "wasi.cmake")}`,
    `-DCMAKE_C_COMPILER=${findCompiler().join(";")}`,
  ];
  const options = [...(isConfigured ? [] : toolchain()), ...process.argv.slice(2)];
  run([cmake, "-S", root, "-B", build, ...options], "could not configure the WebAssembly build");
  run([cmake, "--build", build, "--parallel", `${availableParallelism()}`], "could not compile to WebAssembly");
}

function generateSources() {
  const write = (name, source) => writeFileSync(join(generated, `${name}.ts`), `// Made by js/scripts/build.mjs.\n${source}`);
  rmSync(generated, { recursive: true, force: true });
  mkdirSync(generated, { recursive: true });
  for (const file of readdirSync(build).filter((name) => name.endsWith(".wasm"))) {
    const packed = gzipSync(readFileSync(join(build, file)), { level: 9 }).toString("base64");
    write(basename(file, ".wasm"), `const packed: string = "${packed}";\nexport default packed;\n`);
  }
  write("catalog", catalogSource(readCatalog(readFileSync(join(build, "main.wasm")))));
}

// Each of the package's exports, js/dist/NAME.js, comes from js/src/NAME.ts.
async function bundle() {
  const { exports } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const entries = Object.values(exports).flatMap((entry) => entry.default ?? []);
  const esbuild = await import("esbuild");
  const { metafile } = await esbuild.build({
    absWorkingDir: root,
    entryPoints: entries.map((path) => path.replace("/dist/", "/src/").replace(/\.js$/, ".ts")),
    outbase: "js/src",
    outdir: dist,
    bundle: true,
    splitting: true,
    packages: "external",
    format: "esm",
    platform: "neutral",
    target: "es2022",
    // Minifying whitespace would drop the comments that tell bundlers to leave Node's imports alone.
    minifySyntax: true,
    minifyIdentifiers: true,
    keepNames: true,
    sourcemap: true,
    metafile: true,
  });
  writeFileSync(join(build, "bundle.json"), JSON.stringify(metafile));
}

// `make lint` checks the types.
function declareTypes() {
  const tsc = [process.execPath, join(root, "node_modules", "typescript", "bin", "tsc"), "--project", "js"];
  run([...tsc, "--noCheck"], "could not write the declarations");
}

findPackages();
compileModules();
generateSources();
rmSync(dist, { recursive: true, force: true });
await bundle();
declareTypes();
