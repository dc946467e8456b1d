// What tests/test_js_models.py does with the models, the same in Node and in a page. Each scenario gives its findings.
import { Decoder, Encoder, open, Trainer } from "wgflash";

const { AbortController } = globalThis;

/** How a promise ends: "resolved", or the status and sentence of its error. */
const outcome = (promise) =>
  promise.then(
    () => "resolved",
    (error) => `${error.status ?? error.name}: ${error.message}`,
  );

const losses = async (trainer, count) => Promise.all(Array.from({ length: count }, () => trainer.step()));

const scenarios = {
  async embed({ gpu, model, texts, options, encodeOptions }) {
    const progress = [];
    const encoder = await Encoder.load(model, { gpu, ...options, onProgress: (report) => progress.push(report) });
    const calls = [texts, texts[0], []].map((given) => encoder.encode(given, encodeOptions));
    const [rows, first, none] = await Promise.all(calls);
    encoder.dispose();
    const { width, maxLength } = encoder;
    return { rows: rows.map((row) => [...row]), first: [...first], none, width, maxLength, progress };
  },

  /** Each of `loads` may abort when a file's first bytes come, cut the network, or break the cache. */
  async load({ gpu, loads }) {
    const { fetch, Cache } = globalThis;
    const put = Cache?.prototype.put;
    const results = [];
    for (const { model, options, abortAt, offline, cacheIsFull } of loads) {
      const control = new AbortController();
      const downloaded = new Set();
      const onProgress = ({ file, cached }) => {
        if (!cached) downloaded.add(file);
        if (file === abortAt) control.abort();
      };
      globalThis.fetch = offline ? () => Promise.reject(new TypeError("offline")) : fetch;
      if (Cache) Cache.prototype.put = cacheIsFull ? () => Promise.reject(new Error("quota exceeded")) : put;
      const loading = Encoder.load(model, { gpu, onProgress, signal: control.signal, ...options });
      const ended = await outcome(loading.then((made) => made.dispose()));
      results.push({ outcome: ended, downloaded: [...downloaded], buffers: gpu.stats.buffers });
    }
    return results;
  },

  /** The embedding of a text by each model, or the refusal. */
  async embedEach({ gpu, text, models }) {
    const results = [];
    for (const [model, options] of models) {
      const embedding = Encoder.load(model, { gpu, dtype: "f32" }).then((encoder) =>
        encoder.encode(text, options).finally(() => encoder.dispose()),
      );
      results.push(await embedding.then(Array.from, () => outcome(embedding)));
    }
    return results;
  },

  async misuse({ gpu, model }) {
    const circle = [];
    circle.push({ circle });
    const tensor = await gpu.tensor(Float32Array.of(0));
    const wrong = [{ signal: new AbortController() }, { onProgress: true }, { endpoint: 1 }, { dtype: circle }, { gpu: tensor }];
    const loads = [...wrong.map((options) => Encoder.load(model, { gpu, ...options })), Encoder.load(Promise.resolve(model))];
    return Promise.all(loads.map(outcome));
  },

  async loseWhileLoading({ model, file }) {
    const gpu = await open();
    const onProgress = (report) => report.file === file && gpu.device.destroy();
    return outcome(Encoder.load(model, { gpu, onProgress })).finally(() => gpu.dispose());
  },

  async generate({ gpu, model, options, requests }) {
    const decoder = await Decoder.load(model, { gpu, ...options });
    const replies = requests.map(async ([prompt, sampling]) => {
      const pieces = [];
      return { ...(await decoder.generate(prompt, { ...sampling, onText: (piece) => pieces.push(piece) })), pieces };
    });
    const settled = await Promise.all(replies.map((reply) => reply.catch(() => outcome(reply))));
    decoder.dispose();
    return settled;
  },

  async interrupt({ gpu, encoderModel, decoderModel }) {
    const encoder = await Encoder.load(encoderModel, { gpu });
    const decoder = await Decoder.load(decoderModel, { gpu, dtype: "f32" });
    const control = new AbortController();
    const { signal } = control;
    const fail = () => {
      throw new RangeError("from onText");
    };
    const aborted = outcome(decoder.generate("a", { maxTokens: 100, signal, onText: () => control.abort() }));
    const thrown = outcome(decoder.generate("a", { maxTokens: 100, onText: fail }));
    const spared = (await decoder.generate("a", { maxTokens: 6 })).ids;
    const found = { aborted: await aborted, thrown: await thrown, spared };
    found.abortedBefore = await outcome(encoder.encode("a", { signal }));
    found.notText = await outcome(encoder.encode(["a", 1]));

    const pending = [encoder.encode("a"), encoder.encode("b"), decoder.generate("a")].map(outcome);
    await Promise.resolve();
    encoder.dispose();
    decoder.dispose();
    found.disposed = await Promise.all([...pending, outcome(encoder.encode("a")), outcome(decoder.generate("a"))]);

    const doomed = await open();
    const victim = await Decoder.load(decoderModel, { gpu: doomed, dtype: "f32" });
    const reply = outcome(victim.generate("a"));
    doomed.device.destroy();
    found.lost = await reply;
    victim.dispose();
    doomed.dispose();
    return found;
  },

  async train({ gpu, text, options, steps, prompt }) {
    const trainer = await Trainer.create(text, { gpu, ...options });
    const before = await losses(trainer, steps / 2);
    const early = await trainer.generate(prompt, { maxTokens: 4 });
    const [state, after] = await Promise.all([trainer.save(), losses(trainer, steps / 2)]);
    const reply = await trainer.generate(prompt, { maxTokens: 3 * options.context });

    const resumed = await Trainer.create(text.replaceAll("\n", "\r\n"), { gpu, state });
    const resumedEarly = await resumed.generate(prompt, { maxTokens: 4 });
    const again = await losses(resumed, steps / 2);
    const pending = [trainer.step(), trainer.step(), resumed.save()].map(outcome);
    await Promise.resolve();
    trainer.dispose();
    resumed.dispose();

    const damaged = state.map((byte, index) => (index === state.length - 40 ? byte ^ 1 : byte));
    const wrong = [
      [text, { state: damaged }],
      [text, { state: state.subarray(0, -1) }],
      [`${text}!`, { state }],
      [text, { state, width: 16 }],
      ["short", options],
      [text, { ...options, heads: 3 }],
      [text, { layers: -1 }],
    ];
    const refusals = await Promise.all(wrong.map(([other, more]) => outcome(Trainer.create(other, { gpu, ...more }))));
    const disposed = await Promise.all(pending);

    const wild = await Trainer.create(text, { gpu, ...options, lr: 1e38, warmup: 0 });
    const diverged = await Promise.all([losses(wild, 8), wild.save()].map(outcome));
    wild.dispose();
    return { steps: [...before, ...after], again, early, resumedEarly, reply, disposed, refusals, diverged };
  },
};

/** Takes `[[scenario, arguments], ...]`. */
export default async function play(list) {
  const gpu = await open();
  // Memory that is never touched costs nothing, and puts the models' addresses past 2 GiB.
  if (globalThis.process) for (let gibibytes = 0; gibibytes < 2; gibibytes++) gpu.module.allocate(2 ** 30);
  const results = [];
  for (const [name, given] of list) results.push(await scenarios[name]({ gpu, ...given }));
  await (await gpu.tensor(Float32Array.of(0))).read(); // a disposed model lasts until its work on the GPU has ended
  if (gpu.stats.buffers > 0) throw new Error(`${gpu.stats.buffers} buffers were left behind`);
  gpu.dispose();
  return results;
}
