// Times direct decisions, and prints each contender's nanoseconds a call in each round, as JSON.
// Arguments: the number of owners, the number of rounds, and a name and a policy's file for each of cupo's rows.

import { readFileSync } from "node:fs";

import { createLimiter } from "cupo";
import { RateLimiterMemory } from "rate-limiter-flexible";

import { timeTurns } from "./turns.mjs";

const CALLS = 500_000;
const [owners, rounds, ...rows] = process.argv.slice(2);

// In no order, so that neither side's memory is read in sequence.
const ids = Array.from({ length: Number(owners) }, (_, index) => `key${index}`);
let seed = 1;
const calls = Array.from({ length: CALLS }, () => ids[(seed = (seed * 48271) % 2147483647) % ids.length]);

async function consume(limiter, keys) {
  let remaining = 0;
  for (let call = 0; call < keys.length; call++)
    remaining += (await limiter.consume(keys[call])).remainingPoints;
  return remaining;
}

function spend(limiter, keys) {
  let remaining = 0;
  for (let call = 0; call < keys.length; call++) {
    const spent = limiter.spend(keys[call]);
    if (!spent.allowed) throw new Error(`refused: ${spent.code}`);
    remaining += spent.remaining;
  }
  return remaining;
}

const contenders = [["rate-limiter-flexible", consume, new RateLimiterMemory({ points: 1e9, duration: 60 })]];
for (let at = 0; at < rows.length; at += 2)
  contenders.push([rows[at], spend, createLimiter(readFileSync(rows[at + 1]))]);

for (const [, run, limiter] of contenders) await run(limiter, ids);
const turn = (name, run, limiter) => async () => {
  if (!((await run(limiter, calls)) > 0)) throw new Error(`${name} has nothing remaining`);
};
await timeTurns(
  contenders.map((contender) => [contender[0], turn(...contender)]),
  Number(rounds),
  CALLS,
);
