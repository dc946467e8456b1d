// What planning knows of a device: what is enabled on it, not what its adapter could offer.

export type Feature = "f16" | "subgroups" | "matrix" | "timestamps";

/** Each with its name in WebGPU and its WGF_FEATURE_ bit. A feature's needs come before it. */
export const FEATURES: readonly { name: Feature; webgpu: string; bit: number; needs: readonly Feature[] }[] = [
  { name: "f16", webgpu: "shader-f16", bit: 1, needs: [] },
  { name: "subgroups", webgpu: "subgroups", bit: 2, needs: [] },
  { name: "matrix", webgpu: "chromium-experimental-subgroup-matrix", bit: 4, needs: ["f16", "subgroups"] },
  { name: "timestamps", webgpu: "timestamp-query", bit: 16, needs: [] },
];

/** A product that the matrix units compute: [m, k] times [k, n]. */
export interface Fragment {
  readonly input: "f16" | "f32";
  readonly result: "f16" | "f32";
  readonly m: number;
  readonly n: number;
  readonly k: number;
}

/** The limits that the kernels gain from. */
export const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "minStorageBufferOffsetAlignment",
  "minUniformBufferOffsetAlignment",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupsPerDimension",
] as const;

export type Limits = Record<(typeof LIMITS)[number], number>;

export interface Facts {
  /** Of the adapter. A browser may leave any of these four empty. */
  readonly name: string;
  readonly vendor: string;
  readonly architecture: string;
  readonly driver: string;
  readonly isSoftware: boolean;
  /** Whether the runtime checks bounds, as a browser always does. */
  readonly checks: boolean;
  readonly limits: Readonly<Limits>;
  /** 0 if the adapter does not say. */
  readonly subgroupMinSize: number;
  readonly subgroupMaxSize: number;
  features: readonly Feature[];
  fragments: readonly Fragment[];
}

/** Those of `offered` that we use, less `without` and what depends on it. */
export function chooseFeatures(offered: GPUSupportedFeatures, without: readonly Feature[]): Feature[] {
  const chosen: Feature[] = [];
  for (const { name, webgpu, needs } of FEATURES) {
    const isWanted = !without.includes(name) && needs.every((need) => chosen.includes(need));
    if (isWanted && offered.has(webgpu)) chosen.push(name);
  }
  return chosen;
}

export function readLimits(limits: GPUSupportedLimits): Limits {
  return Object.fromEntries(LIMITS.map((name) => [name, limits[name]])) as Limits;
}

/** The fields of a `wgf_fragment`. */
export function fragmentWords({ input, result, m, n, k }: Fragment): Uint32Array {
  return Uint32Array.of(input === "f32" ? 1 : 2, result === "f32" ? 1 : 2, m, n, k);
}

/** The names that src/driver/web asks for. */
export function factsByName(facts: Facts): Readonly<Record<string, unknown>> {
  const { limits, features } = facts;
  return {
    ...facts,
    ...limits,
    backend: "webgpu",
    featureBits: FEATURES.reduce((bits, { name, bit }) => (features.includes(name) ? bits | bit : bits), 0),
    maxWorkgroupSize: Math.min(limits.maxComputeInvocationsPerWorkgroup, limits.maxComputeWorkgroupSizeX),
  };
}
