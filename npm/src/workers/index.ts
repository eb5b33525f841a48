// cupo for Cloudflare Workers.

import "./wasm";

import { Platform } from "../../wasm/cupo";
import { guardFetch } from "../fetch";
import { Gate } from "../gate";
import { serverAt } from "../server";
import type { Identified, Options, Policy, WithCaller } from "../types";
import { Directory } from "./directory";
import { type Namespace, Objects } from "./objects";

export type * from "../types";
export { CupoCounters } from "./counters";

export interface WorkerOptions<Env> extends Options {
  /** The name under which `CupoCounters` is bound. The default is `CUPO_COUNTERS`. */
  binding?: string;
  /** Under `[identity]`: who your own authentication says the caller is. */
  identify?: (request: Request, env: Env, context: ExecutionContext) => Identified;
}

export type FetchHandler<Env> = (
  request: Request & WithCaller,
  env: Env,
  context: ExecutionContext,
) => Response | Promise<Response>;

export type Handlers<Env> = Omit<ExportedHandler<Env>, "fetch"> & { fetch: FetchHandler<Env> };

/**
 * Wraps a fetch handler, or an object that has one, into what a Worker exports. An admitted request has its
 * caller in `request.cupo`. A bad policy throws.
 */
export function withCupo<Env = unknown>(
  policy: Policy,
  handler: FetchHandler<Env> | Handlers<Env>,
  options: WorkerOptions<Env> = {},
): Handlers<Env> {
  const { binding = "CUPO_COUNTERS", identify } = options;
  const handlers = typeof handler === "function" ? { fetch: handler } : handler;
  const gate = new Gate(policy, Platform.Worker, options, () => Date.now());
  gate.checkIdentify(identify);
  const objects = new Objects(gate);
  let directory: Directory | undefined;

  const fetch: FetchHandler<Env> = (request, env, context) => {
    const bindings = env as Record<string, unknown>;
    const namespace = bindings[binding] as Namespace | undefined;
    if (!namespace) throw new Error(`cupo: export the class CupoCounters, and bind it as ${binding}`);
    directory ??= directoryFor(gate, options, bindings);
    const response = guardFetch(gate, request, {
      peer: clientOf(request),
      identify: () => identify?.(request, env, context),
      charge: (charge) => objects.charge(namespace, charge, context),
      search: async () => directory?.search(context),
      handle: (edited) => handlers.fetch(edited, env, context),
    });
    // So that a client that hangs up still pays, and leaves nothing waiting in the WebAssembly.
    const catchUp = () => directory?.catchUp(context);
    context.waitUntil(response.then(catchUp, catchUp));
    return response;
  };
  // A framework's app has other members too, which the platform would take for handlers.
  const isPlain = Object.getPrototypeOf(handlers) === Object.prototype;
  return isPlain ? { ...handlers, fetch } : { fetch };
}

function directoryFor(
  gate: Gate,
  options: Options,
  bindings: Record<string, unknown>,
): Directory | undefined {
  const variable = (name: string) => (typeof bindings[name] === "string" ? bindings[name] : undefined);
  const { server = variable("CUPO_SERVER"), token = variable("CUPO_EDGE_TOKEN"), name = "workers" } = options;
  return server ? new Directory(gate, serverAt(server, token), name) : undefined;
}

/** Cloudflare overwrites `CF-Connecting-IP`. A bare workerd does not, and names the peer in `cf`. */
function clientOf(request: Request): string {
  const peer = (request.cf as { clientIp?: unknown } | undefined)?.clientIp;
  return typeof peer === "string" ? peer : (request.headers.get("cf-connecting-ip") ?? "");
}
