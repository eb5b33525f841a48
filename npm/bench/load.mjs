// Loads a policy and then loads it again. Prints the milliseconds of each, and the MiB that the process has
// grown by after each, as JSON. Argument: the policy's file.

import { readFileSync } from "node:fs";

import { createLimiter } from "cupo";

const policy = readFileSync(process.argv[2]);
const before = process.memoryUsage.rss();

function measure(load) {
  const start = performance.now();
  load();
  return [performance.now() - start, (process.memoryUsage.rss() - before) / 2 ** 20];
}

let limiter;
const first = measure(() => (limiter = createLimiter(policy)));
console.log(JSON.stringify([...first, ...measure(() => limiter.load(policy))]));
