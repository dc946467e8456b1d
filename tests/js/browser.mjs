// Serves folders on localhost, and drives Chromium, whose WebGPU runs on SwiftShader if there is no GPU.
import { Buffer } from "node:buffer";
import console from "node:console";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import process from "node:process";
import { URL } from "node:url";
import { chromium } from "playwright-core";

const OFFLINE = ["--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"];
const TYPES = { ".html": "text/html", ".js": "text/javascript", ".mjs": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml" };

export function launch({ webgpu = true } = {}) {
  const args = [...OFFLINE, ...(webgpu ? ["--enable-unsafe-webgpu"] : [])];
  return chromium.launch({ executablePath: process.env.WGFLASH_CHROMIUM, args });
}

/** Calls `use` with a new page, and closes the browser afterwards. An exception that the page leaves uncaught fails. */
export async function withPage(use, options) {
  const browser = await launch(options);
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(300_000);
    page.on("console", (message) => console.error(`page: ${message.text()}`));
    const uncaught = new Promise((_, reject) => page.on("pageerror", reject));
    return await Promise.race([use(page), uncaught]);
  } finally {
    await browser.close();
  }
}

/** Serves `{ "/prefix/": folder }`, and at "/" either `html` or a folder's index.html. Gives the server's address. */
export async function serve(folders, html) {
  async function find(path) {
    if (path === "/" && html) return html;
    const [prefix, folder] = Object.entries(folders).find(([start]) => path.startsWith(start));
    return readFile(join(folder, path.slice(prefix.length) || "index.html"));
  }
  const server = createServer(async (request, response) => {
    const path = new URL(request.url, "http://localhost").pathname;
    const body = await find(path).catch(() => undefined);
    response.statusCode = body ? 200 : 404;
    response.setHeader("content-type", TYPES[path === "/" ? ".html" : extname(path)] ?? "application/octet-stream");
    response.setHeader("content-length", Buffer.byteLength(body ?? ""));
    response.setHeader("access-control-allow-origin", "*");
    response.end(body);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${server.address().port}/`;
}
