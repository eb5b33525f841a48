// An edge in WebAssembly, and the waiting that it cannot do itself.

import { Edge, type Platform } from "../wasm/cupo";
import { type Parked, readSettled, readStep, type Settled, type Step } from "./steps";
import type { Claims, Identified, Options, Policy } from "./types";

/** What one request may wait for. No promise rejects. */
export interface Surroundings {
  identify?: () => Identified;
  charge(charge: Parked): Promise<Step>;
  search?: () => Promise<void>;
}

/** Clients choose the names of headers, so only this many are remembered. */
const MAX_HEADER_NAMES = 512;

export class Gate {
  readonly edge: Edge;
  readonly log: (line: string) => void;
  readonly now: () => number;
  readonly #file: string;
  readonly #isRead = new Map<string, boolean>();

  constructor(policy: Policy, platform: Platform, options: Options, now: () => number) {
    const log = options.log ?? ((line) => console.warn(line));
    // Later, since an exception or a call back from inside the WebAssembly would leave it half done.
    this.log = (line) => queueMicrotask(() => log(line));
    this.now = now;
    this.#file = options.file ?? "cupo.toml";
    this.edge = explained(() => new Edge(this.#file, this.#text(policy), platform, { warn: this.log }));
  }

  load(policy: Policy): void {
    explained(() => this.edge.load(this.#file, this.#text(policy)));
    this.#isRead.clear();
  }

  /** A header's part of a request's head. Most have none, and are never copied. */
  headLines(name: string, value: string): string {
    let isRead = this.#isRead.get(name);
    if (isRead === undefined) {
      if (this.#isRead.size >= MAX_HEADER_NAMES) this.#isRead.clear();
      this.#isRead.set(name, (isRead = this.edge.readsHeader(name)));
    }
    return isRead ? `\n${name}\n${value}` : "";
  }

  /** A request's first step. `headers` is the `headLines` of them all. */
  request(method: string, target: string, peer: string, headers: string): Step {
    return readStep(this.edge.request(`${method}\n${target}\n${peer}${headers}`, this.now()));
  }

  /** Each of `[identity]` and `identify` does nothing without the other. */
  checkIdentify(identify: unknown): void {
    if (this.edge.hasIdentity() && identify === undefined) {
      throw new Error(`${this.#file}: the policy has [identity]; pass a function as the option \`identify\``);
    }
    if (!this.edge.hasIdentity() && identify !== undefined) {
      throw new Error(`${this.#file}: \`identify\` needs [identity] with source = "function" in the policy`);
    }
  }

  /** Takes a request from `step` to one that does not wait. */
  async pursue(step: Step, around: Surroundings): Promise<Step> {
    for (;;) {
      switch (step.do) {
        case "identity": {
          const claims = await this.#claims(around);
          step = readStep(this.edge.identified(step.ticket, claims, this.now()));
          break;
        }
        case "directory":
          await around.search?.();
          step = readStep(this.edge.searched(step.ticket, this.now()));
          break;
        case "counters":
          step = await around.charge(step);
          break;
        default:
          return step;
      }
    }
  }

  /** Charges the costs that a reply tells. It is called exactly once, with no headers if there is no reply. */
  settle([ticket, names]: [number, string[]], header: (name: string) => string | undefined): Settled {
    const costs = names.map((name) => header(name) ?? "").join("\n");
    return readSettled(this.edge.replied(ticket, costs, this.now()));
  }

  async #claims({ identify }: Surroundings): Promise<string | undefined> {
    try {
      const claims = await identify?.();
      return claims ? claimsToJson(claims) : "null";
    } catch (error) {
      // Its message may quote the caller's token.
      this.log(`cupo: identify threw ${error instanceof Error ? error.name : "a value"}; answering 503`);
      return undefined;
    }
  }

  #text(policy: Policy): string {
    if (typeof policy === "string") {
      if (policy.length < 4096 && /^[^\n#=]+\.toml$/i.test(policy)) {
        throw new TypeError(`"${policy}" is the name of a file; pass the policy's text`);
      }
      return policy;
    }
    if (!ArrayBuffer.isView(policy))
      throw new TypeError("the policy is the text of a cupo.toml, or its bytes");
    try {
      return new TextDecoder("utf-8", { fatal: true, ignoreBOM: false }).decode(policy);
    } catch {
      throw new Error(`${this.#file}: the file is not in UTF-8; save it again with that encoding`);
    }
  }
}

export function claimsToJson({ org, key, plan, scopes }: Claims): string {
  const id = (value: Claims["org"]) => (typeof value === "number" ? String(value) : value);
  const listed = typeof scopes === "string" ? scopes.split(" ").filter(Boolean) : scopes;
  return JSON.stringify({ org: id(org), key: id(key), plan, scopes: listed ?? [] });
}

/** The WebAssembly throws bare strings. */
export function explained<T>(attempt: () => T): T {
  try {
    return attempt();
  } catch (error) {
    throw typeof error === "string" ? new Error(error) : error;
  }
}
