const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/** As C has it: in UTF-8, and ended by a zero. */
export function terminated(text: string): Uint8Array {
  return encoder.encode(`${text}\0`);
}

/**
 * A module's memory. It moves when it grows, so a view lasts only until the next call into the module. Addresses past
 * 2 GiB arrive as negative numbers, which these methods accept.
 */
export class Memory {
  constructor(private readonly source: () => WebAssembly.Memory) {}

  /** For fields and results. WebAssembly is little-endian: `view(address).getUint32(0, true)`. */
  view(address: number): DataView {
    return new DataView(this.source().buffer, address >>> 0);
  }

  bytes(address: number, length: number): Uint8Array {
    return new Uint8Array(this.source().buffer, address >>> 0, length >>> 0);
  }

  /** "" for NULL. */
  string(address: number): string {
    if (address === 0) return "";
    const rest = new Uint8Array(this.source().buffer, address >>> 0);
    return decoder.decode(rest.subarray(0, rest.indexOf(0)));
  }

  /** Cuts the text to fit `room` bytes with its zero. */
  putString(address: number, room: number, text: string): void {
    const target = this.bytes(address, room);
    target[encoder.encodeInto(text, target.subarray(0, room - 1)).written] = 0;
  }
}
