// through-vite.mjs FOLDER shows an application with no configuration on Vite's dev server, then as a production build.
import console from "node:console";
import { join } from "node:path";
import process from "node:process";
import { build, createLogger, createServer } from "vite";

import { serve, withPage } from "./browser.mjs";

const root = process.argv[2];
const warnings = [];
const note = (message) => warnings.push(message);
const options = { root, customLogger: { ...createLogger("silent"), warn: note, warnOnce: note, error: note } };

await build(options);
const server = await (await createServer({ ...options, server: { host: "127.0.0.1", port: 0 } })).listen();
try {
  const addresses = { dev: server.resolvedUrls.local[0], built: await serve({ "/": join(root, "dist") }) };
  const shown = {};
  await withPage(async (page) => {
    for (const [name, address] of Object.entries(addresses)) {
      await page.goto(address);
      shown[name] = JSON.parse(await page.textContent("output"));
    }
  });
  console.log(JSON.stringify({ ...shown, warnings }));
} finally {
  await server.close();
}
