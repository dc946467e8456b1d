// How far off one reading of the clock may be. Timed batches are made long enough for that not to matter.
import { type Driver, Usage } from "../driver.js";

// Browsers round timestamps, against timing attacks, to at most this.
const TIMESTAMP_GRAIN = 1e-4;
const ROUND_TRIPS = 5;

function stepOfHostClock(): number {
  const started = performance.now();
  let now = started;
  while (now === started) now = performance.now();
  return now - started;
}

/** In seconds. Without timestamps, it includes the wait for the GPU's answer, which some browsers poll for. */
export async function measureGrain(driver: Driver): Promise<number> {
  if (driver.facts.features.includes("timestamps")) return TIMESTAMP_GRAIN;
  const word = driver.createBuffer(4, Usage.copySrc);
  const trips: number[] = [];
  try {
    while (trips.length < ROUND_TRIPS) {
      const started = performance.now();
      await driver.unlessClosed(driver.read(word, 0, word.size, () => undefined).result());
      trips.push(performance.now() - started);
    }
  } finally {
    word.destroy();
  }
  const median = trips.sort((a, b) => a - b)[ROUND_TRIPS >> 1] ?? 0;
  return Math.max(median, stepOfHostClock()) / 1000;
}
