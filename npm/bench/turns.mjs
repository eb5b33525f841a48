/**
 * Gives each contender a turn of `calls` calls in each round, and prints the nanoseconds a call of each turn, as
 * JSON by name. A contender is a name and the function that takes its turn.
 */
export async function timeTurns(contenders, rounds, calls) {
  const times = Object.fromEntries(contenders.map(([name]) => [name, []]));
  // Two rounds for the compiler to settle.
  for (let round = -2; round < rounds; round++) {
    for (const [name, turn] of contenders.reverse()) {
      const start = performance.now();
      await turn();
      if (round >= 0) times[name].push(((performance.now() - start) * 1e6) / calls);
    }
  }
  console.log(JSON.stringify(times));
}
