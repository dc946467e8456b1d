// page.mjs SCENARIO SITE HUB uses the page at SITE, a folder or an address, with the folder HUB as its model hub. A
// scenario gets the JSON on standard input. With WGFLASH_SHOTS=FOLDER, it leaves pictures of each part there.
/* global document, GPUDevice */
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import process from "node:process";
import { json } from "node:stream/consumers";
import { URL } from "node:url";

import { serve, withPage } from "./browser.mjs";

const [name, site, hubFolder] = process.argv.slice(2);
const given = await json(process.stdin);
const hub = await serve({ "/": hubFolder });
const folder = site.startsWith("http:") ? site : `${await serve({ "/some/folder/": site })}some/folder/`;
const address = `${folder}index.html?hub=${hub}`;
const MARKUP = '<img src=x onerror="throw 1"><b>bold</b>';
const requests = [];

const fetched = () => requests.filter((request) => request.method() === "GET" && request.url().startsWith(hub));
const button = (page, label) => page.getByRole("button", { name: label, exact: true });
const field = (page, part, label) => page.locator(`#${part}`).getByLabel(label);
const texts = (page, selector) => page.locator(selector).allTextContents();
const keep = (page, rows) => page.evaluate((text) => globalThis.localStorage.setItem("wgflash tuning", text), rows);

async function visit(page) {
  await page.goto(address);
  await page.locator("#checks [type=submit]:enabled, #alert:visible").waitFor();
}

/** Waits for a part's job to end, and gives its last sentence. */
const outcome = (page, part) => page.locator(`#${part} [role=status][aria-busy=false]`).textContent();

async function run(page, part) {
  await page.locator(`#${part} [type=submit]`).click();
  return outcome(page, part);
}

/** Stops a job once `sign` shows that it is under way. */
async function stop(page, part, sign) {
  await page.locator(`#${part} [type=submit]`).click();
  await page.locator(sign).first().waitFor();
  assert.equal(await page.locator("main [type=submit]:enabled").count(), 1);
  await page.keyboard.press("Enter");
  assert.equal(await outcome(page, part), "Stopped.");
}

/** Checks that a phone need not scroll sideways, and that nobody's text became an element. */
async function look(page, part, picture = part) {
  assert.equal(await page.locator("main img, .written *, .matches span *").count(), 0);
  for (const [shape, width, colorScheme] of [
    ["narrow", 360, "dark"],
    ["wide", 1200, "light"],
  ]) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme, reducedMotion: "reduce" });
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= document.documentElement.clientWidth));
    if (!process.env.WGFLASH_SHOTS) continue;
    const path = `${process.env.WGFLASH_SHOTS}/${picture}-${shape}.png`;
    await (part
      ? page.locator(`#${part}`).screenshot({ path, style: "nav { position: static }" })
      : page.screenshot({ path }));
  }
}

async function download(page, part, model, size) {
  await field(page, part, "Model on Hugging Face").fill(model);
  await page.locator(`#${part} [type=submit]`).click();
  assert.ok(
    (await page.getByRole("dialog").textContent()).includes(`${model} is a download of ${size} from 127.0.0.1`),
  );
  assert.deepEqual(fetched(), []);
  await look(page, undefined, "download");
  await button(page, "Download").click();
  return outcome(page, part);
}

const scenarios = {
  async checks(page) {
    assert.equal(await page.locator("#gpu-features li").count(), 4);
    assert.match(await page.locator("#gpu-limits").textContent(), /Workgroup memory\d+ KiB/);
    await look(page, undefined, "top");
    await look(page, "gpu");
    await field(page, "checks", "Cases").selectOption(given.stopped);
    await stop(page, "checks", "#checks .passed");
    await look(page, "checks", "checks-stopped");
    await field(page, "checks", "Cases").selectOption(given.scope);
    assert.equal(await run(page, "checks"), `${given.count} passed, 0 failed and 0 skipped, of ${given.count} cases.`);
    assert.equal(await page.locator("#checks .passed").count(), given.count);
    await look(page, "checks");
  },

  async benchmark(page) {
    await stop(page, "benchmark", "#benchmark .bars li");
    assert.match((await texts(page, "#benchmark .bars li"))[0], /^\d+ × \d+[\d.]+ [MGT]FLOP\/s/);
    if (!given.whole) return;
    assert.match(await run(page, "benchmark"), /^Each result was checked, then timed/);
    assert.equal(await page.locator("#benchmark figure:has(.bar)").count(), 4);
    for (const row of await texts(page, "#benchmark .bars li")) assert.match(row, /\d (.FLOP|.B)\/s[\d.,]+ .?s ±/);
    await look(page, "benchmark");
  },

  async tuning(page) {
    await field(page, "tuning", "Time to spend").selectOption("300");
    await stop(page, "tuning", "#tuning [role=status]:text('timed so far')");
    await keep(
      page,
      "wgflash tuning 1\ndevice any\nmatch any\nrow f16,checked matmul f16,nt batch=1,m=64,n=64,k=64 tiled\n",
    );
    if (given.whole) {
      await field(page, "tuning", "Time to spend").selectOption("20");
      assert.match(await run(page, "tuning"), /^Tuned \d+ shape/);
    }
    await look(page, "tuning");
    await visit(page);
    assert.match(await page.locator("#tuning-summary").textContent(), /^Settings for \d+ shapes? are in use/);
    const [file] = await Promise.all([
      page.waitForEvent("download"),
      page.getByRole("link", { name: "Download" }).click(),
    ]);
    assert.match(await readFile(await file.path(), "utf8"), /^wgflash tuning 1\n[^]*\nrow \S+ matmul f16/);
    await button(page, "Forget").click();
    await page.locator("#tuning-kept").waitFor({ state: "hidden" });
    await visit(page);
    assert.ok(await page.locator("#tuning-kept").isHidden());

    await keep(page, MARKUP);
    await visit(page);
    assert.match(await page.locator("#tuning-summary").textContent(), /^Not all of the remembered tuning can be used/);
  },

  async search(page) {
    const model = field(page, "search", "Model on Hugging Face");
    await model.fill(MARKUP);
    assert.ok((await run(page, "search")).includes(`looks like owner/name, unlike "${MARKUP}"`));
    await model.fill("nobody/nothing");
    assert.match(await run(page, "search"), /^The hub has no public model called nobody\/nothing/);
    requests.length = 0;
    await model.fill(given.model);
    await model.press("Enter");
    await button(page, "Not now").click();
    assert.equal(await outcome(page, "search"), "Stopped.");

    if (given.text) await field(page, "search", "Your text").fill(given.text);
    if (given.query) await field(page, "search", "Look for").fill(given.query);
    assert.match(await download(page, "search", given.model, given.size), /^Searched \d+ passages/);
    const scores = (await texts(page, "#search-results b")).map(Number);
    const passages = await texts(page, "#search-results span");
    assert.deepEqual(passages.slice(0, given.best.length), given.best);
    given.scores?.forEach((score, i) => assert.ok(Math.abs(score - scores[i]) < 0.01, `${scores} for ${given.scores}`));
    await look(page, "search");
    await field(page, "search", "Your text").fill(" \n");
    assert.equal(await run(page, "search"), "There is no text to search.");
    if (!given.revisit) return;

    requests.length = 0;
    await visit(page);
    await model.fill(given.model);
    assert.match(await run(page, "search"), /^Searched 7 passages/);
    assert.deepEqual(fetched(), []);
  },

  async generation(page) {
    if (given.prompt) await field(page, "generation", "Prompt").fill(given.prompt);
    await field(page, "generation", "Temperature").fill("0");
    await field(page, "generation", "Most tokens").fill("12");
    assert.match(await download(page, "generation", given.model, given.size), /^Wrote 12 tokens/);
    assert.ok((await page.locator("#generation-reply").textContent()).startsWith(given.reply));
    await look(page, "generation");
    await field(page, "generation", "Most tokens").fill("500");
    await stop(page, "generation", "#generation [role=status]:text('Writing')");
  },

  async training(page) {
    if (given.text) await field(page, "training", "Text to learn from").fill(given.text);
    await field(page, "training", "Model").selectOption("tiny");
    const curve = page.getByRole("img", { name: /^The loss went/ });
    await field(page, "training", "Steps").fill(String(given.steps ?? 100000));
    if (given.steps) {
      assert.match(await run(page, "training"), /^Trained [\d,]+ parameters/);
      const samples = await texts(page, "#training-samples .written");
      const start = (given.text ?? "The ").slice(0, 4);
      assert.equal(samples.filter((sample) => sample.startsWith(start)).length, 3);
    } else {
      await stop(page, "training", "#training polyline[points*=' ']");
    }
    await page.evaluate(() => new Promise(globalThis.requestAnimationFrame));
    const [first, last] = (await curve.getAttribute("aria-label")).match(/[\d.]+/g).map(Number);
    assert.ok(Math.abs(first - Math.log(256)) < 0.5, `it starts at ${first}`);
    if (given.steps) assert.ok(last < given.below, `it ends at ${last}`);
    await look(page, "training");
    await field(page, "training", "Text to learn from").fill("ab");
    await field(page, "training", "Steps").fill("1"); // the least, whose schedule must not be what is refused
    assert.match(await run(page, "training"), /shorter than one context/);
  },

  async lost(page) {
    await page.workers()[0].evaluate(() => {
      GPUDevice.prototype.createShaderModule = new Proxy(GPUDevice.prototype.createShaderModule, {
        apply: (create, device, args) => (device.destroy(), create.apply(device, args)),
      });
    });
    await run(page, "checks");
    assert.match(await page.getByRole("alert").textContent(), /The GPU was lost/);
    assert.equal(await page.locator("main [type=submit]:enabled").count(), 0);
    await look(page, undefined, "lost");
    await button(page, "Reload the page").click();
    await page.locator("#checks [type=submit]:enabled").waitFor();
  },

  // First in a browser that has no adapter, and then in one that has never heard of WebGPU.
  async missing(page) {
    await page.route("**/assets/*.js", async (route) => {
      const response = await route.fetch();
      await route.fulfill({ response, body: `delete Object.getPrototypeOf(navigator).gpu;${await response.text()}` });
    });
    for (let visits = 0; visits < 2; visits++) {
      assert.match(await page.getByRole("alert").textContent(), /WebGPU is not available in this browser/);
      assert.equal(await page.locator("main [type=submit]:enabled").count(), 0);
      await look(page, undefined, "missing");
      await visit(page);
    }
  },
};

async function play(page) {
  const origins = new Set();
  page.context().on("request", (request) => {
    requests.push(request);
    origins.add(new URL(request.url()).origin);
  });
  await visit(page);
  await scenarios[name](page);
  for (const origin of origins) assert.ok(address.startsWith(`${origin}/`) || hub === `${origin}/`, origin);
}

await withPage(play, { webgpu: name !== "missing" });
