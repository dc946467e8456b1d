// Numbers, as people read them.

const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

function scaled(amount: number, base: number, units: string[]): string {
  const power = Math.min(Math.max(Math.floor(Math.log2(amount) / Math.log2(base)), 0), units.length - 1);
  return `${threeDigits.format(amount / base ** power)} ${units[power] ?? ""}`;
}

export const bytes = (amount: number): string => scaled(amount, 1000, ["bytes", "kB", "MB", "GB"]);
export const binaryBytes = (amount: number): string => scaled(amount, 1024, ["bytes", "KiB", "MiB", "GiB"]);
export const duration = (us: number): string => scaled(us, 1000, ["µs", "ms", "s"]);
export const flopRate = (tflops: number): string => scaled(tflops * 1e6, 1000, ["MFLOP/s", "GFLOP/s", "TFLOP/s"]);
export const byteRate = (gbps: number): string => `${bytes(gbps * 1e9)}/s`;
export const count = (amount: number, noun: string): string =>
  `${amount.toLocaleString("en")} ${noun}${amount === 1 ? "" : "s"}`;

/** The library's messages start in lower case, and have no full stop. */
export const sentence = (message: string): string =>
  message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/\.?$/, ".");

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
