// Semantic search over the user's text.
import { ask } from "../client.ts";
import { box, byId, make } from "../dom.ts";
import { loadModel } from "../download.ts";
import { count, duration } from "../format.ts";
import { type Job, offerJob } from "../jobs.ts";

const MOST_PASSAGES = 10000;
const MOST_LETTERS = 2000000;

function readPassages(): string[] {
  const text = byId("search-text", HTMLTextAreaElement).value;
  if (text.length > MOST_LETTERS) throw new Error(`this page searches at most ${count(MOST_LETTERS, "character")}`);
  const passages = [...new Set(text.split("\n").map((line) => line.trim()))].filter(Boolean);
  if (passages.length === 0) throw new Error("there is no text to search");
  if (passages.length > MOST_PASSAGES) throw new Error(`this page searches at most ${count(MOST_PASSAGES, "line")}`);
  return passages;
}

async function runSearch(job: Job): Promise<string> {
  const passages = readPassages();
  const query = byId("search-query", HTMLInputElement).value;
  box("search-results").replaceChildren();
  await loadModel("search", job);
  job.show("Reading your text…");
  const started = performance.now();
  const matches = await ask("search", { passages, query }, job.signal, (done) => job.show("Reading your text…", done));
  for (const { passage, score } of matches) {
    const row = make("li", "", make("span", "", passage), make("b", "", score.toFixed(2)));
    row.style.setProperty("--score", `${100 * Math.max(score, 0)}%`);
    box("search-results").append(row);
  }
  const time = duration(1000 * (performance.now() - started));
  return `Searched ${count(passages.length, "passage")} in ${time}. A score of 1 is the same meaning, and 0 is unrelated.`;
}

export const offerSearch = (): void => offerJob("search", runSearch);
