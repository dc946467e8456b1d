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

export type { Message } from "./models/chat.js";
export { Decoder, type DecoderOptions } from "./models/decoder.js";
export { type EncodeOptions, Encoder } from "./models/encoder.js";
export type { Progress } from "./models/files.js";
export type { LoadOptions } from "./models/model.js";
export type { GenerateOptions, Reply } from "./models/reply.js";
export { type Step, Trainer, type TrainerOptions } from "./models/trainer.js";
