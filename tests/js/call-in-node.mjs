// call-in-node.mjs MODULE calls the default export of a module in this folder with the JSON on standard input, and
// prints its result.
import console from "node:console";
import process from "node:process";
import { json } from "node:stream/consumers";

const { default: main } = await import(`./${process.argv[2]}`);
console.log(JSON.stringify(await main(await json(process.stdin))));
