// Gives the ids of `[[path of a tokenizer.json, texts, limit], ...]`, with the package's tokenizer alone.
import { readdirSync, readFileSync } from "node:fs";
import { URL } from "node:url";

export default async function tokenize(jobs) {
  const dist = new URL("../../js/dist/", import.meta.url);
  const chunk = readdirSync(dist).find((name) => /^tokenizer-.*\.js$/.test(name));
  const { Tokenizer } = await import(new URL(chunk, dist));
  return jobs.map(([path, texts, limit]) => {
    const tokenizer = new Tokenizer(JSON.parse(readFileSync(path, "utf8")), Infinity);
    return texts.map((text) => tokenizer.encode(text, limit));
  });
}
