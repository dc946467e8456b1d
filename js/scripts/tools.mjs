// Finds what the build needs, and fetches what is missing into the folder of `make setup`. Nothing needs root.
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import process from "node:process";
import { fileURLToPath, URL } from "node:url";

export const root = fileURLToPath(new URL("../..", import.meta.url));
const deps = resolve(root, process.env.WGFLASH_DEPS || ".deps");

export function say(message) {
  process.stderr.write(`wgflash: ${message}\n`);
}

function die(message) {
  say(message);
  process.exit(1);
}

function attempt([program, ...args], options) {
  return spawnSync(program, args, { cwd: root, encoding: "utf8", maxBuffer: 1 << 28, ...options });
}

/** Shows the command's output only if it fails, and then ends the build with `sentence`. */
export function run(command, sentence, options) {
  const { status, stdout, stderr } = attempt(command, options);
  if (status === 0) return;
  process.stderr.write(`${stdout ?? ""}${stderr ?? ""}`);
  die(sentence);
}

const works = (program) => attempt([program, "--version"]).status === 0;

/** Unpacks one of the wheels in scripts/pins/wasm.txt, unless that has been done, and gives its folder. */
function fetchWheel(name, instead) {
  const pins = readFileSync(join(root, "scripts/pins/wasm.txt"), "utf8").replaceAll(/\\\r?\n/g, "");
  const pin = pins.split(/\r?\n/).find((line) => line.startsWith(`${name}==`));
  const folder = join(deps, "wasm", pin.split(" ")[0].replace("==", "-"));
  const done = join(folder, "installed");
  if (existsSync(done)) return folder;
  const python = ["python3", "python"].find((one) => attempt([one, "-m", "pip", "--version"]).status === 0);
  if (!python) die(`building from source needs ${instead}; or Python with pip, to fetch ${name} from PyPI`);
  say(`fetching ${name} from PyPI`);
  rmSync(folder, { recursive: true, force: true });
  inScratch((scratch) => {
    writeFileSync(join(scratch, "pin.txt"), pin);
    const pip = [python, "-m", "pip", "install", "--no-deps", "--no-compile", "--only-binary", ":all:", "--require-hashes"];
    run([...pip, "--target", folder, "-r", join(scratch, "pin.txt")], `could not fetch ${name}: install ${instead}`);
  });
  writeFileSync(done, "");
  return folder;
}

function inScratch(use) {
  const scratch = mkdtempSync(join(tmpdir(), "wgflash-"));
  try {
    return use(scratch);
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}

function linksWasi(compiler) {
  return inScratch((cwd) => {
    writeFileSync(join(cwd, "trial.c"), "#include <stdlib.h>\nint main(void) { return !malloc(1); }\n");
    return attempt([...compiler, "trial.c", "-o", "trial.wasm"], { cwd }).status === 0;
  });
}

/** A command that compiles and links C for wasm32-wasi. WGFLASH_WASM_CC may give one, or "zig" for the pinned one. */
export function findCompiler() {
  const { WGFLASH_WASM_CC: chosen, WASI_SDK_PATH: sdk } = process.env;
  if (chosen && chosen !== "zig") {
    return linksWasi(chosen.split(" ")) ? chosen.split(" ") : die(`WGFLASH_WASM_CC is "${chosen}", which links no WASI program`);
  }
  const clangs = ["clang", ...Array.from({ length: 10 }, (_, older) => `clang-${25 - older}`)];
  const candidates = [
    ...(sdk ? [[join(sdk, "bin", "clang")]] : []),
    ...clangs.map((clang) => [clang, "--target=wasm32-wasi", "--sysroot=/usr"]),
  ];
  const found = chosen ? undefined : candidates.find(linksWasi);
  const instead = "a clang for WASI (on Debian: clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32), or wasi-sdk in WASI_SDK_PATH";
  return found ?? [join(fetchWheel("ziglang", instead), "ziglang", "zig"), "cc", "--target=wasm32-wasi"];
}

export function findCmake() {
  return works("cmake") ? "cmake" : join(fetchWheel("cmake", "CMake 3.20 or later"), "cmake", "data", "bin", "cmake");
}

/** CMake's options for a build tool. */
export function findGenerator() {
  if (works("ninja")) return ["-G", "Ninja"];
  if (process.platform !== "win32" && works("make")) return ["-G", "Unix Makefiles"];
  return ["-G", "Ninja", `-DCMAKE_MAKE_PROGRAM=${join(fetchWheel("ninja", "Ninja or make"), "bin", "ninja")}`];
}

/** npm installs the build's own packages before it prepares a git dependency, but not before `npm pack`. */
export function findPackages() {
  const modules = join(root, "node_modules");
  const fromSetup = join(deps, "node", "node_modules");
  const hasTools = (folder) => ["esbuild", "typescript"].every((name) => existsSync(join(folder, name)));
  if (hasTools(modules)) return;
  if (!existsSync(modules) && hasTools(fromSetup)) {
    rmSync(modules, { force: true }); // a link to a folder that has gone
    symlinkSync(fromSetup, modules, "junction");
    return;
  }
  say("installing the build's npm packages");
  const install = ["npm", "install", "--include=dev", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"];
  // These undo what an outer `npm pack --dry-run` or `npm install --global` has put in the environment.
  run([...install, "--dry-run=false", "--global=false"], "could not install them", { shell: process.platform === "win32" });
}
