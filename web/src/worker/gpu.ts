// The one device that all tasks share.
import { type Context, type DeviceInfo, open } from "wgflash";
import type { Task } from "../protocol.ts";

export const opening: Promise<Context> = open();

export const whenLost = new Promise<string>((resolve) => {
  opening
    .then((gpu) => gpu.device.lost)
    .then(({ message }) => resolve(message.trim() || "the browser gave no reason"))
    .catch(() => undefined); // openGpu reports a failure to open
});

export const openGpu: Task<undefined, never, DeviceInfo> = async () => (await opening).info;
