// A policy and its counters in a Node process.

import { hostname } from "node:os";

import { type Edge, Platform } from "../../wasm/cupo";
import { claimsToJson, explained, Gate, type Surroundings } from "../gate";
import { type Health, serverAt } from "../server";
import { type Parked, readStep, type Step } from "../steps";
import type { Claims, Policy, Spent } from "../types";
import { Batches } from "./batches";
import { Client } from "./client";
import { Feed } from "./feed";
import type { Limiter, LimiterOptions } from "./types";
import { startWasm } from "./wasm";

/** What `spendAgain` returns. */
const NOTHING = 0;
const ADMITTED = 1;

export class ProcessLimiter implements Limiter, Surroundings {
  readonly gate: Gate;
  readonly #edge: Edge;
  readonly #clock: (() => number) | undefined;
  readonly #feed: Feed | undefined;
  readonly #batches: Batches | undefined;
  /** The number of each key's kept charge. Only keys of the policy get one, so it is bounded. */
  #kept = noneKept();
  #numbers = new Float64Array(0);

  constructor(policy: Policy, options: LimiterOptions) {
    startWasm();
    const { server, counters = server, token = process.env.CUPO_EDGE_TOKEN, now } = options;
    const platform = counters === undefined ? Platform.Process : Platform.ProcessWithCounterServer;
    this.gate = new Gate(policy, platform, options, now ?? (() => Date.now()));
    this.#edge = this.gate.edge;
    this.#clock = now;
    if (counters !== undefined) this.#batches = new Batches(this.gate, new Client(serverAt(counters, token)));
    if (server !== undefined) {
      const name = options.name ?? `${hostname()}:${process.pid}`;
      this.#feed = new Feed(this.gate, new Client(serverAt(server, token)), name);
    }
  }

  spend(caller: string | Claims, cost = 1): Spent | Promise<Spent> {
    const kept = typeof caller === "string" ? this.#kept[caller] : undefined;
    if (kept === undefined || cost >>> 0 !== cost) return this.#spendAnew(caller, cost);
    const outcome = this.#edge.spendAgain(kept, cost, this.#clock === undefined ? Date.now() : this.#clock());
    if (outcome === NOTHING) return this.#spendAnew(caller, cost);
    // A view is emptied when the memory grows.
    const numbers = this.#numbers.length === 0 ? this.#viewNumbers() : this.#numbers;
    const allowed = outcome === ADMITTED;
    const reset = numbers[2] ?? null;
    return {
      allowed,
      code: allowed ? null : "rate_limit_exceeded",
      limit: numbers[0] ?? null,
      remaining: numbers[1] ?? null,
      reset,
      retryAfter: allowed ? null : reset,
    };
  }

  load(policy: Policy): void {
    this.gate.load(policy);
    this.#kept = noneKept();
  }

  async ready(): Promise<void> {
    await this.#feed?.ready();
  }

  metrics(): string {
    const counters = healthMetrics(this.#batches?.health);
    return this.#edge.metrics() + healthMetrics(this.#feed?.health) + counters;
  }

  async close(): Promise<void> {
    await this.#batches?.close();
    await this.#feed?.close();
  }

  charge({ ticket }: Parked): Promise<Step> {
    if (!this.#batches) throw new Error("cupo: there is no counter server to charge");
    return this.#batches.charge(ticket);
  }

  #viewNumbers(): Float64Array {
    return (this.#numbers = new Float64Array(startWasm().buffer, this.#edge.numbersAt(), 3));
  }

  #spendAnew(caller: string | Claims, cost: number): Spent | Promise<Spent> {
    if (!Number.isSafeInteger(cost) || cost < 0) throw new RangeError("a cost is a whole number, 0 or more");
    const now = this.gate.now();
    const step = readStep(this.#firstStep(caller, cost, now));
    if (this.#batches) return this.gate.pursue(step, this).then((last) => this.#conclude(last));
    if (typeof caller === "string") {
      const kept = this.#edge.keep(caller, this.#kept[caller], now);
      if (kept !== undefined) this.#kept[caller] = kept;
    }
    return this.#conclude(step);
  }

  #firstStep(caller: unknown, cost: number, now: number): string {
    if (typeof caller === "string") return this.#edge.spend(caller, cost, now);
    if (typeof caller !== "object" || caller === null)
      throw new TypeError("a caller is a key's id, or claims");
    return explained(() => this.#edge.spendAs(claimsToJson(caller), cost, now));
  }

  #conclude(step: Step): Spent {
    if (step.do !== "spent") throw new Error(`cupo: a direct call cannot end in "${step.do}"`);
    if (step.charge) void this.charge(step.charge);
    return step.spent;
  }
}

/** An object finds a string that it has seen before a few nanoseconds sooner than a `Map` does. */
function noneKept(): Record<string, number | undefined> {
  return Object.create(null) as Record<string, number | undefined>;
}

/** The limiter that was given, or a new one for a policy. */
export function limiterFor(source: Policy | Limiter, options: LimiterOptions): ProcessLimiter {
  return source instanceof ProcessLimiter ? source : new ProcessLimiter(source as Policy, options);
}

function healthMetrics(health: Health | undefined): string {
  if (!health) return "";
  const { what } = health;
  return (
    `# TYPE cupo_${what}_down gauge\ncupo_${what}_down ${Number(health.isDown)}\n` +
    `# TYPE cupo_${what}_changes counter\ncupo_${what}_changes ${health.changes}\n`
  );
}
