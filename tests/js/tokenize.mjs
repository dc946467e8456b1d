// Gives the ids of `[[path of a tokenizer.json, texts, limit], ...]`, with the package's tokenizer alone.
import { readFileSync } from "node:fs";
import { fileURLToPath, URL } from "node:url";
import * as library from "@huggingface/tokenizers";
import { buildSync } from "esbuild";

export default async function tokenize(jobs) {
  const source = fileURLToPath(new URL("../../js/src/models/tokenizer.ts", import.meta.url));
  const [{ text: code }] = buildSync({ entryPoints: [source], bundle: true, format: "esm", write: false }).outputFiles;
  const { Tokenizer } = await import(`data:text/javascript,${encodeURIComponent(code)}`);
  return jobs.map(([path, texts, limit]) => {
    const tokenizer = new Tokenizer(library, JSON.parse(readFileSync(path, "utf8")), Infinity);
    return texts.map((text) => tokenizer.encode(text, limit));
  });
}
