// What `open` says where there is no adapter; or, with `hide`, in a browser that has no WebGPU at all.
import { open } from "wgflash";

export default function ({ hide }) {
  if (hide) delete globalThis.Navigator.prototype.gpu;
  return open().catch(({ name, status, message }) => ({ name, status, message }));
}
