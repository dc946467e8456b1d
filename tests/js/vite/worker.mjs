import { work } from "./work.mjs";

work(3, 4).then(globalThis.postMessage, (error) => globalThis.postMessage(error.message));
