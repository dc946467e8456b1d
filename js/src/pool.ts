// Buffers for tensors. They are reused, which also lets a steady loop find its lists in the cache.
import { type Driver, Usage } from "./driver.js";
import { WgflashError } from "./errors.js";

const MAX_IDLE_BYTES = 256 << 20;
const MAX_IDLE = 256;

/** A buffer, shared by its tensor and the calls that have yet to run on it. */
export class Storage {
  #users = 1;

  constructor(
    readonly buffer: GPUBuffer,
    /** Absent if the buffer is the caller's. */
    readonly pool?: Pool,
  ) {}

  retain(): this {
    this.#users++;
    return this;
  }

  release(): void {
    if (--this.#users === 0) this.pool?.giveBack(this.buffer);
  }
}

export class Pool {
  #idle: GPUBuffer[] = []; // longest idle first
  readonly #serials = new WeakMap<GPUBuffer, number>();
  #lastSerial = 0;
  readonly #doubted = new WeakSet<GPUBuffer>();
  // By serial. Weak, so that a tensor that is dropped undisposed can still be collected.
  readonly #made = new Map<number, WeakRef<GPUBuffer>>();
  readonly #collected = new FinalizationRegistry<number>((serial) => this.#made.delete(serial));

  constructor(
    private readonly driver: Driver,
    private readonly onDestroy: (buffer: GPUBuffer) => void,
  ) {}

  get idleBytes(): number {
    return this.#idle.reduce((bytes, { size }) => bytes + size, 0);
  }

  /** A number that no other buffer, ours or the caller's, will ever have. */
  serial(buffer: GPUBuffer): number {
    const serial = this.#serials.get(buffer) ?? ++this.#lastSerial;
    this.#serials.set(buffer, serial);
    return serial;
  }

  /** The buffer may hold old values. `name` opens the sentence of a refusal. */
  take(bytes: number, name: string): Storage {
    const size = Math.max(4, 4 * Math.ceil(bytes / 4));
    const limit = this.driver.facts.limits.maxBufferSize;
    if (size > limit) {
      throw new WgflashError("unsupported", `${name} has ${bytes} bytes, beyond this device's maxBufferSize of ${limit}`);
    }
    // The oldest that fits, so that the same calls get the same buffers whatever the order of their return.
    const [idle] = this.#idle.filter((one) => one.size === size).sort((a, b) => this.serial(a) - this.serial(b));
    this.#idle = this.#idle.filter((other) => other !== idle);
    return new Storage(idle ?? this.#make(size), this);
  }

  #make(size: number): GPUBuffer {
    const buffer = this.driver.createBuffer(size, Usage.storage | Usage.copySrc | Usage.copyDst);
    this.#made.set(this.serial(buffer), new WeakRef(buffer));
    this.#collected.register(buffer, this.serial(buffer));
    return buffer;
  }

  /** After a failure: the buffer may be one that the device had no memory for, so it will not be reused. */
  doubt(buffer: GPUBuffer): void {
    this.#doubted.add(buffer);
  }

  giveBack(buffer: GPUBuffer): void {
    if (this.driver.failure || this.#doubted.has(buffer) || buffer.size > MAX_IDLE_BYTES) {
      this.#destroy(buffer);
      return;
    }
    this.#idle.push(buffer);
    while (this.#idle.length > MAX_IDLE || this.idleBytes > MAX_IDLE_BYTES) this.#destroy(this.#idle.shift());
  }

  /** Destroys the buffers in use too, since an adopted device outlives its context. */
  clear(): void {
    this.#idle = [];
    for (const made of this.#made.values()) this.#destroy(made.deref());
  }

  #destroy(buffer: GPUBuffer | undefined): void {
    if (!buffer) return;
    this.#made.delete(this.serial(buffer));
    this.onDestroy(buffer);
    buffer.destroy();
  }
}
