// Times direct decisions, and prints each contender's nanoseconds a call in each round, as JSON.
// Arguments: the number of owners, the number of rounds, and a name and a policy's file for each of cupo's rows.

import { readFileSync } from "node:fs";

import { createLimiter } from "cupo";
import { RateLimiterMemory } from "rate-limiter-flexible";

import { timeTurns } from "./turns.mjs";

const CALLS = 500_000;
const [owners, rounds, ...rows] = process.argv.slice(2);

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

async function contender(name, run, limiter) {
  // Each has its own strings, since using one as a key changes it for whoever comes next.
  const ids = Array.from({ length: Number(owners) }, (_, index) => `key${index}`);
  // In no order, so that nobody's memory is read in sequence.
  let seed = 1;
  const calls = Array.from({ length: CALLS }, () => ids[(seed = (seed * 48271) % 2147483647) % ids.length]);
  await run(limiter, ids);
  const turn = async () => {
    if (!((await run(limiter, calls)) > 0)) throw new Error(`${name} has nothing remaining`);
  };
  return [name, turn];
}

const peer = new RateLimiterMemory({ points: 1e9, duration: 60 });
const contenders = [await contender("rate-limiter-flexible", consume, peer)];
for (let at = 0; at < rows.length; at += 2)
  contenders.push(await contender(rows[at], spend, createLimiter(readFileSync(rows[at + 1]))));
await timeTurns(contenders, Number(rounds), CALLS);
