// Assertions and small helpers that work in Node, pages and workers alike.
import { WgflashError } from "wgflash";

export const Usage = { mapRead: 1, copySrc: 4, copyDst: 8, storage: 128 };

export function equal(actual, expected) {
  const text = (value) => JSON.stringify(ArrayBuffer.isView(value) ? [...value] : value);
  if (text(actual) !== text(expected)) throw new Error(`got ${text(actual)}, not ${text(expected)}`);
}

export function close(actual, expected, tolerance) {
  equal(actual.length, expected.length);
  const at = expected.findIndex((value, index) => !(Math.abs(actual[index] - value) <= tolerance));
  if (at >= 0) throw new Error(`value ${at} is ${actual[at]}, not ${expected[at]}`);
}

/** `attempt` is a promise, or a function that may throw or reject. */
export async function fails(attempt, status, pattern) {
  try {
    await (typeof attempt === "function" ? attempt() : attempt);
  } catch (error) {
    if (error instanceof WgflashError && error.status === status && pattern.test(error.message)) return;
    throw new Error(`expected ${status} and ${pattern}, but got ${error.status}: ${error.stack}`, { cause: error });
  }
  throw new Error(`expected ${status} and ${pattern}, but it succeeded`);
}

/** Multiples of 1/16 in [-1, 1], which every floating type holds exactly. */
export function values(shape, seed = 1) {
  const length = shape.reduce((count, size) => count * size, 1);
  return { shape, data: Float32Array.from({ length }, (_, i) => Math.round(16 * Math.sin(seed * 7 + i * i)) / 16) };
}

/** Runs named functions in turn, and gives "passed" or the error for each. */
export async function runAll(tests, ...args) {
  const outcomes = {};
  for (const [name, test] of Object.entries(tests)) {
    outcomes[name] = await test(...args).then(
      () => "passed",
      (error) => error.stack,
    );
  }
  return outcomes;
}
