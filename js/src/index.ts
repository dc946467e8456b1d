/// <reference types="@webgpu/types" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
export type { HostArray } from "./arrays.js";
export { type Context, type DeviceInfo, open, type Stats } from "./context.js";
export { deviceDescriptor, type OpenOptions } from "./device.js";
export { type Status, WgflashError } from "./errors.js";
export type { Feature } from "./facts.js";
export type { Dtype } from "./generated/catalog.js";
export type { OperatorName, OptionsOf, OutputsOf, TensorsOf } from "./operators.js";
export type { Prepared } from "./prepared.js";
export type { BufferTensor, HostData, HostTensor, Tensor } from "./tensor.js";
