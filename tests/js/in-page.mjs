// in-page.mjs page|worker MODULE [FOLDER] calls the default export of a module in this folder, with the JSON on standard
// input, and prints its result. FOLDER is served at /files/.
import console from "node:console";
import { readFileSync } from "node:fs";
import process from "node:process";
import { json } from "node:stream/consumers";
import { fileURLToPath, URL } from "node:url";
import { build } from "esbuild";

import { serve, withPage } from "./browser.mjs";

const [place, module, files] = process.argv.slice(2);
const root = new URL("../..", import.meta.url);
const { exports } = JSON.parse(readFileSync(new URL("package.json", root), "utf8"));
const imports = {
  ...Object.fromEntries(Object.entries(exports).map(([name, entry]) => [`wgflash${name.slice(1)}`, entry.default ?? entry])),
  "@huggingface/jinja": "./node_modules/@huggingface/jinja/dist/index.js",
  "@huggingface/tokenizers": "./node_modules/@huggingface/tokenizers/dist/tokenizers.mjs",
};
const html = `<!doctype html><link rel="icon" href="data:,"><script type="importmap">${JSON.stringify({ imports })}</script>`;
const address = await serve({ ...(files ? { "/files/": files } : {}), "/": fileURLToPath(root) }, html);
const input = await json(process.stdin);

/** A worker has no import map, so it gets a bundle: inline, which leaves it no address of its own. */
async function callInWorker(page) {
  const contents = `import main from "./${module}"; globalThis.main = main; postMessage("ready");`;
  const stdin = { contents, resolveDir: fileURLToPath(new URL(".", import.meta.url)) };
  const { outputFiles } = await build({ stdin, bundle: true, format: "esm", write: false });
  const start = (source) =>
    new Promise((onmessage, onerror) => {
      const { Blob, Worker } = globalThis;
      const script = globalThis.URL.createObjectURL(new Blob([source], { type: "text/javascript" }));
      globalThis.worker = Object.assign(new Worker(script, { type: "module" }), { onmessage, onerror });
    });
  const [worker] = await Promise.all([page.waitForEvent("worker"), page.evaluate(start, outputFiles[0].text)]);
  return worker.evaluate((argument) => globalThis.main(argument), input);
}

const result = await withPage(async (page) => {
  await page.goto(address);
  if (place === "worker") return callInWorker(page);
  return page.evaluate(async ([path, argument]) => (await import(path)).default(argument), [`/tests/js/${module}`, input]);
});
console.log(JSON.stringify(result ?? null));
