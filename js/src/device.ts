// Opening a device, or adopting one, and learning what it has.
import { kindOf } from "./arrays.js";
import { Driver } from "./driver.js";
import { failure, invalid, WgflashError } from "./errors.js";
import { chooseFeatures, type Facts, type Feature, FEATURES, type Fragment, fragmentWords, readLimits } from "./facts.js";
import type { Module } from "./module.js";
import { checkOptionNames, refuseUnknown } from "./names.js";

export interface OpenOptions {
  /** A device of your own, which is never destroyed. Without one, a device is opened. */
  device?: GPUDevice | undefined;
  /** The adapter of `device`, or the one to open. In Node, part of an adapter's name will do for the latter. */
  adapter?: GPUAdapter | string | undefined;
  /** The default is "high-performance". */
  powerPreference?: GPUPowerPreference | undefined;
  /** Features to leave unused. */
  without?: readonly Feature[] | undefined;
  /** "default" opens the device with WebGPU's default limits, as on a phone. */
  limits?: "best" | "default" | undefined;
  /** Whether the runtime checks bounds. The kernels need no checks, but only a device opened in Node is without. */
  checks?: boolean | undefined;
  /** Plan as if a binding held at most this many bytes, to test splitting. */
  bindingLimit?: number | undefined;
}

const OPTION_NAMES = ["device", "adapter", "powerPreference", "without", "limits", "checks", "bindingLimit"];

function checkOptions(options: OpenOptions): void {
  if (Object(options) === options && "createBuffer" in options) throw invalid("open: give a device as open({ device })");
  checkOptionNames("open", options, OPTION_NAMES);
  const { device, adapter, powerPreference, without = [], limits, bindingLimit } = options;
  refuseUnknown("open", "feature", [without].flat(), FEATURES.map(({ name }) => name));
  refuseUnknown("open", "choice of limits", [limits ?? "best"], ["best", "default"]);
  refuseUnknown("open", "powerPreference", [powerPreference ?? "low-power"], ["high-performance", "low-power"]);
  if (adapter !== undefined && typeof adapter !== "string" && typeof adapter?.requestDevice !== "function") {
    throw invalid(`open: adapter is of type ${kindOf(adapter)}, but must be a GPUAdapter or part of a name`);
  }
  if (device && typeof device.createBuffer !== "function") throw invalid("open: device must be a GPUDevice");
  if (bindingLimit !== undefined && !(Number.isSafeInteger(bindingLimit) && bindingLimit > 0)) {
    throw invalid(`open: bindingLimit is ${String(bindingLimit)}, but must be a whole number above 0`);
  }
}

// ---- Finding WebGPU

const host = globalThis as {
  location?: unknown;
  navigator?: { gpu?: GPU };
  process?: { versions?: { node?: string }; getBuiltinModule?: unknown };
};

/** npm only warns of `engines`. getBuiltinModule is the newest of what the package uses. */
function refuseOldNode(): void {
  const version = host.process?.versions?.node;
  if (!version || host.location || host.process?.getBuiltinModule) return;
  throw new WgflashError("unsupported", `this is Node ${version}, but wgflash needs 20 from 20.16, or 22.3 and later`);
}

// The first three give NVIDIA's GPUs f16 and subgroup matrices. The others turn off what a browser cannot.
const MATRIX_TOGGLES = ["allow_unsafe_apis", "vulkan_enable_f16_on_nvidia", "use_vulkan_memory_model"];
const SPEED_TOGGLES = ["disable_robustness", "disable_workgroup_init", "disable_polyfills_on_integer_div_and_mod"];

// Dawn crashes if one of these is collected while its devices live.
const dawnInstances = new Map<string, GPU>();

async function loadDawn({ adapter, checks }: OpenOptions): Promise<GPU> {
  const flags = [
    `enable-dawn-features=${[...MATRIX_TOGGLES, ...(checks ? [] : SPEED_TOGGLES)].join()}`,
    "disable-dawn-features=timestamp_quantization",
    ...(typeof adapter === "string" ? [`adapter=${adapter}`] : []),
  ];
  const name = "webgpu"; // not a literal, so that bundlers leave it out of pages
  let dawn;
  try {
    dawn = (await import(/* @vite-ignore */ /* webpackIgnore: true */ name)) as { create(flags: string[]): GPU };
  } catch (cause) {
    throw failure("WebGPU is missing: in Node it comes from the package `webgpu`, which did not load", cause, "unsupported");
  }
  const gpu = dawnInstances.get(flags.join()) ?? dawn.create(flags);
  dawnInstances.set(flags.join(), gpu);
  return gpu;
}

async function findAdapter(options: OpenOptions): Promise<{ adapter: GPUAdapter; checks: boolean }> {
  if (typeof options.adapter === "object") return { adapter: options.adapter, checks: options.checks ?? true };
  const builtIn = host.navigator?.gpu;
  if (!builtIn && !host.process?.versions?.node) {
    const sentence = "WebGPU is missing: it needs a browser that has it turned on, and a page on https or localhost";
    throw new WgflashError("unsupported", sentence);
  }
  if (builtIn && options.adapter) throw invalid("open: only Node's `webgpu` package can choose an adapter by name");
  const gpu = builtIn ?? (await loadDawn(options));
  const adapter = await gpu
    .requestAdapter({ powerPreference: options.powerPreference ?? "high-performance" })
    .catch((cause: unknown) => {
      throw failure("WebGPU found no adapter", cause, "unsupported");
    });
  if (adapter) return { adapter, checks: builtIn !== undefined || options.checks === true };
  const advice = builtIn
    ? "the browser may have it turned off for this GPU or its driver"
    : "install a GPU driver (on Linux, Vulkan's: libvulkan1 and your vendor's or mesa-vulkan-drivers)";
  throw new WgflashError("unsupported", `WebGPU found no adapter: ${advice}`);
}

/** The features and limits to ask of an adapter for a device that wgflash will adopt. */
export function deviceDescriptor(
  adapter: GPUAdapter,
  { without = [], limits }: Pick<OpenOptions, "without" | "limits"> = {},
): GPUDeviceDescriptor {
  const chosen = chooseFeatures(adapter.features, without);
  return {
    requiredFeatures: FEATURES.filter(({ name }) => chosen.includes(name)).map(({ webgpu }) => webgpu as GPUFeatureName),
    requiredLimits: limits === "default" ? {} : readLimits(adapter.limits),
  };
}

// ---- Learning

interface MatrixConfig {
  componentType: string;
  resultComponentType: string;
  M: number;
  N: number;
  K: number;
}

type AdapterInfo = Partial<GPUAdapterInfo> & { subgroupMatrixConfigs?: Iterable<MatrixConfig> };

function listFragments({ subgroupMatrixConfigs = [] }: AdapterInfo): Fragment[] {
  const isFloat = (type: string) => type === "f16" || type === "f32";
  return [...subgroupMatrixConfigs].flatMap(({ componentType: input, resultComponentType: result, M, N, K }) =>
    isFloat(input) && isFloat(result) ? [{ input, result, m: M, n: N, k: K }] : [],
  );
}

function learn(device: GPUDevice, info: AdapterInfo, checks: boolean, options: OpenOptions): Facts {
  const limits = readLimits(device.limits);
  limits.maxStorageBufferBindingSize = Math.min(limits.maxStorageBufferBindingSize, options.bindingLimit ?? Infinity);
  return {
    name: info.device ?? "",
    vendor: info.vendor ?? "",
    architecture: info.architecture ?? "",
    driver: info.description ?? "",
    isSoftware: info.isFallbackAdapter === true || info.architecture === "swiftshader",
    checks,
    limits,
    subgroupMinSize: info.subgroupMinSize ?? 0,
    subgroupMaxSize: info.subgroupMaxSize ?? 0,
    features: chooseFeatures(device.features, options.without ?? []),
    fragments: listFragments(info),
  };
}

/** The driver's facts are complete only after `probe`. */
export async function openDriver(options: OpenOptions): Promise<Driver> {
  refuseOldNode();
  checkOptions(options);
  if (options.device) {
    // Before Chrome 132, a device does not know its adapter.
    const own = (options.device as Partial<GPUDevice>).adapterInfo ?? {};
    const info = typeof options.adapter === "object" ? options.adapter.info : own;
    return new Driver(options.device, learn(options.device, info, options.checks ?? true, options));
  }
  const { adapter, checks } = await findAdapter(options);
  const device = await adapter.requestDevice(deviceDescriptor(adapter, options)).catch((cause: unknown) => {
    throw failure("the adapter gave no device", cause);
  });
  return new Driver(device, learn(device, adapter.info, checks, options));
}

// The kernels place invocations by subgroup_id, which came to WGSL later than subgroups did.
const SUBGROUP_PROBE = "enable subgroups; @compute @workgroup_size(64) fn main(@builtin(subgroup_id) id: u32) {}";

// In Node a device lists no shapes, though its adapter does. These are NVIDIA's and AMD's, Apple's, and Intel's.
const COMMON_FRAGMENTS = [
  { m: 16, n: 16, k: 16 },
  { m: 8, n: 8, k: 8 },
  { m: 8, n: 16, k: 16 },
].flatMap((shape): Fragment[] => [
  { input: "f16", result: "f16", ...shape },
  { input: "f16", result: "f32", ...shape },
]);

/** Takes from the facts whatever the device's compiler does not accept as the kernels spell it. */
export async function probe(module: Module): Promise<void> {
  const { driver } = module;
  const { facts } = driver;
  const drop = (...names: Feature[]) => (facts.features = facts.features.filter((name) => !names.includes(name)));
  if (facts.features.includes("subgroups") && !(await driver.accepts(SUBGROUP_PROBE, false))) {
    drop("subgroups", "matrix");
  }
  const isGuess = facts.fragments.length === 0; // and only a whole pipeline tests a shape
  const candidates = !facts.features.includes("matrix") ? [] : isGuess ? COMMON_FRAGMENTS : facts.fragments;
  const accepted = await Promise.all(
    candidates.map((fragment) =>
      driver.accepts(module.text("web_matrix_probe", fragmentWords(fragment), facts.subgroupMaxSize), isGuess),
    ),
  );
  facts.fragments = candidates.filter((_, index) => accepted[index]);
  if (facts.fragments.length === 0) drop("matrix");
}
