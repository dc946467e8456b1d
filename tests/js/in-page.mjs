// in-page.mjs MODULE [FOLDER] calls the default export of a module in this folder, in a page, with the JSON on standard
// input, and prints its result. FOLDER is served at /files/.
import console from "node:console";
import { readFileSync } from "node:fs";
import process from "node:process";
import { json } from "node:stream/consumers";
import { fileURLToPath, URL } from "node:url";

import { serve, withPage } from "./browser.mjs";

const [module, files] = process.argv.slice(2);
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

const result = await withPage(async (page) => {
  await page.goto(address);
  return page.evaluate(async ([path, argument]) => (await import(path)).default(argument), [`/tests/js/${module}`, input]);
});
console.log(JSON.stringify(result ?? null));
