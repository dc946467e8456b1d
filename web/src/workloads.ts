// The work that the page times and tunes, as cases in the format of docs/cases.md.

type Shapes = Record<string, number[]>;

/** A case on random f16 values. */
function makeCase(name: string, op: string, inputs: Shapes, outputs: Shapes, attrs: object = {}) {
  const tensors = (shapes: Shapes, data: object) =>
    Object.fromEntries(Object.entries(shapes).map(([slot, shape]) => [slot, { dtype: "float16", shape, ...data }]));
  return { name, wgflash: { op }, attrs, inputs: tensors(inputs, { dist: "normal" }), outputs: tensors(outputs, {}) };
}

const matmul = (name: string, m: number, n: number, k: number) =>
  makeCase(name, "matmul", { a: [m, k], b: [n, k] }, { out: [m, n] }, { transpose_b: 1 });

function attention(name: string, tokens: number) {
  const shape = [1, tokens, 8, 64];
  return makeCase(name, "attention", { q: shape, k: shape, v: shape }, { out: shape });
}

const softmax = (name: string, rows: number) => makeCase(name, "softmax", { x: [rows, 1024] }, { out: [rows, 1024] });

export interface Workload {
  title: string;
  subtitle: string;
  bound: "arithmetic" | "memory";
  /** Each is this many times the work of the one before. */
  growth: number;
  cases: object[];
}

export const WORKLOADS: Workload[] = [
  {
    title: "Matrix products",
    subtitle: "Most of a model's arithmetic",
    bound: "arithmetic",
    growth: 8,
    cases: [64, 128, 256, 512, 1024, 2048, 4096].map((n) => matmul(`${n} × ${n}`, n, n, n)),
  },
  {
    title: "Attention",
    subtitle: "Every token looks at every other: 8 heads of 64",
    bound: "arithmetic",
    growth: 4,
    cases: [32, 64, 128, 256, 512, 1024, 2048, 4096].map((tokens) => attention(`${tokens} tokens`, tokens)),
  },
  {
    title: "One token through a layer",
    subtitle: "What limits the speed of writing text",
    bound: "memory",
    growth: 4,
    cases: [256, 512, 1024, 2048, 4096, 8192].map((n) => matmul(`width ${n}`, 1, n, n)),
  },
  {
    title: "Softmax",
    subtitle: "Scores become probabilities, in rows of 1024",
    bound: "memory",
    growth: 4,
    cases: [16, 64, 256, 1024, 4096, 16384].map((rows) => softmax(`${rows} rows`, rows)),
  },
];

/** Sizes from the benchmark, and on a real GPU those of the two default models too. A row also serves nearby shapes. */
export function tuningCases(isSoftware: boolean): object[] {
  if (isSoftware)
    return [
      matmul("Matrix product, 128", 128, 128, 128),
      matmul("One token, width 512", 1, 512, 512),
      softmax("Softmax, 64 rows", 64),
    ];
  return [
    matmul("Matrix product, 2048", 2048, 2048, 2048),
    attention("Attention, 2048 tokens", 2048),
    matmul("One token, width 4096", 1, 4096, 4096),
    matmul("Search, widening", 256, 1536, 384),
    matmul("Search, narrowing", 256, 384, 1536),
    matmul("Generation, a layer", 1, 576, 1536),
    matmul("Generation, the vocabulary", 1, 49152, 576),
    matmul("Training, a layer", 1024, 512, 128),
    softmax("Softmax, 4096 rows", 4096),
  ];
}
