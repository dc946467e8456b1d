// What this GPU offers.
import { box, make } from "../dom.ts";
import { binaryBytes, count } from "../format.ts";
import type { DeviceInfo } from "wgflash";

const FEATURES = [
  { key: "f16", title: "16-bit floats", yes: "Shaders use them directly.", no: "Shaders unpack them by hand." },
  { key: "subgroups", title: "Subgroups", yes: "Threads share values directly.", no: "Threads share through memory." },
  { key: "matrix", title: "Matrix units", yes: "Products run on tensor cores.", no: "Products run on ordinary cores." },
  {
    key: "timestamps",
    title: "Timestamps",
    yes: "The GPU times its own work.",
    no: "The page's clock does the timing.",
  },
] as const;

export function showGpu(gpu: DeviceInfo): void {
  box("gpu-name").textContent =
    gpu.name || `${gpu.vendor} ${gpu.architecture}`.trim() || "A GPU that this browser does not name";
  box("gpu-name").classList.toggle("capitals", !gpu.name && Boolean(gpu.vendor));
  box("gpu-software").hidden = !gpu.isSoftware;
  for (const { key, title, yes, no } of FEATURES) {
    const has = gpu.features.includes(key);
    const answer = make("b", "", has ? "✓ Yes" : "Not here");
    box("gpu-features").append(make("li", has ? "present" : "", make("strong", "", title), answer, has ? yes : no));
  }
  const limits = {
    "Largest buffer": binaryBytes(gpu.limits.maxBufferSize),
    "Workgroup memory": binaryBytes(gpu.limits.maxComputeWorkgroupStorageSize),
    "Largest workgroup": count(gpu.limits.maxComputeInvocationsPerWorkgroup, "thread"),
    "Subgroup size": gpu.subgroupMinSize
      ? [...new Set([gpu.subgroupMinSize, gpu.subgroupMaxSize])].join(" to ")
      : "Unknown",
  };
  for (const [name, value] of Object.entries(limits))
    box("gpu-limits").append(make("div", "", make("dt", "", name), make("dd", "", value)));
}
