// Search and generation. The latest model of each stays on the GPU.
import { Decoder, Encoder, type Progress, type Reply } from "wgflash";
import type { Task } from "../protocol.ts";
import { opening } from "./gpu.ts";

const BATCH = 32; // passages between reports of progress
const MOST_MATCHES = 5;
const PROGRESS_MS = 100;

const names = { search: "", generation: "" };
let encoder: Encoder | undefined;
let decoder: Decoder | undefined;
// Of the passages last searched, so that a new query need not read them again.
let vectors = new Map<string, Float32Array>();

function unload(section: keyof typeof names): void {
  names[section] = "";
  (section === "search" ? encoder : decoder)?.dispose();
  if (section === "search") vectors.clear();
}

/** A model makes its plans as it loads, so it must load again to follow new tuning. */
export function unloadModels(): void {
  unload("search");
  unload("generation");
}

type ModelRequest = { section: keyof typeof names; name: string; hub: string };

export const loadModel: Task<ModelRequest, Progress, void> = async ({ section, name, hub }, report, signal) => {
  if (names[section] === name) return;
  unload(section);
  let reported = -Infinity;
  const onProgress = (progress: Progress): void => {
    if (progress.loaded !== progress.total && performance.now() - reported < PROGRESS_MS) return;
    reported = performance.now();
    report(progress);
  };
  const options = { gpu: await opening, endpoint: hub, onProgress, signal };
  if (section === "search") encoder = await Encoder.load(name, options);
  else decoder = await Decoder.load(name, options);
  names[section] = name;
};

const dot = (a: Float32Array, b: Float32Array): number => a.reduce((sum, value, i) => sum + value * (b[i] ?? 0), 0);
const cosine = (a: Float32Array, b: Float32Array): number => dot(a, b) / (Math.sqrt(dot(a, a) * dot(b, b)) || 1);

type Match = { passage: string; score: number };

export const search: Task<{ passages: string[]; query: string }, number, Match[]> = async (
  { passages, query },
  report,
  signal,
) => {
  if (!encoder) throw new Error("no model is loaded");
  const wanted = new Set(passages);
  vectors = new Map([...vectors].filter(([passage]) => wanted.has(passage)));
  const unread = passages.filter((passage) => !vectors.has(passage));
  while (unread.length > 0) {
    const batch = unread.splice(0, BATCH);
    for (const [i, vector] of (await encoder.encode(batch, { signal })).entries()) vectors.set(batch[i] ?? "", vector);
    report(vectors.size / passages.length);
  }
  const target = await encoder.encode(query, { signal });
  const matches = [...vectors].map(([passage, vector]) => ({ passage, score: cosine(vector, target) }));
  return matches.sort((a, b) => b.score - a.score).slice(0, MOST_MATCHES);
};

type Prompt = { prompt: string; maxTokens: number; temperature: number };

export const generate: Task<Prompt, string, Reply> = async ({ prompt, ...options }, onText, signal) => {
  if (!decoder) throw new Error("no model is loaded");
  // A model that cannot chat goes on from the prompt, which is then part of the text.
  if (!decoder.canChat) onText(prompt);
  const seed = Math.floor(Math.random() * 2 ** 31);
  return decoder.generate(decoder.canChat ? [{ role: "user", content: prompt }] : prompt, {
    ...options,
    seed,
    onText,
    signal,
  });
};
