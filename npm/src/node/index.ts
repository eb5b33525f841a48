// cupo for Node.

import type { IncomingMessage } from "node:http";

import { guardFetch } from "../fetch";
import type { Policy, Spent } from "../types";
import { limiterFor, ProcessLimiter } from "./limiter";
import { guardHttp } from "./middleware";
import type {
  FetchHandler,
  FetchOptions,
  GuardedFetch,
  Limiter,
  LimiterOptions,
  Middleware,
  MiddlewareOptions,
} from "./types";

export type * from "../types";
export type * from "./types";

/** A policy and its counters, for direct calls or to share between servers. A bad policy throws. */
export function createLimiter(
  policy: Policy,
  options?: LimiterOptions & { server?: undefined; counters?: undefined },
): Limiter<Spent>;
export function createLimiter(
  policy: Policy,
  options: LimiterOptions & ({ server: string } | { counters: string }),
): Limiter<Promise<Spent>>;
export function createLimiter(policy: Policy, options: LimiterOptions): Limiter;
export function createLimiter(policy: Policy, options: LimiterOptions = {}): Limiter {
  return new ProcessLimiter(policy, options);
}

/** Middleware for `node:http` and Express. An admitted request has its caller in `request.cupo`. */
export function middleware<Incoming extends IncomingMessage = IncomingMessage>(
  policy: Policy | Limiter,
  options: MiddlewareOptions<Incoming> = {},
): Middleware<Incoming> {
  return guardHttp(limiterFor(policy, options), options.identify);
}

/** Wraps a fetch handler, such as a Hono app. An admitted request has its caller in `request.cupo`. */
export function withCupo<Rest extends unknown[]>(
  policy: Policy | Limiter,
  handler: FetchHandler<Rest> | { fetch: FetchHandler<Rest> },
  options: FetchOptions<Rest> = {},
): GuardedFetch<Rest> {
  const limiter = limiterFor(policy, options);
  const { gate } = limiter;
  const { identify, peer = honoPeer } = options;
  gate.checkIdentify(identify);
  let hasWarned = false;

  const fetch = (request: Request, ...rest: Rest): Promise<Response> => {
    const address = peer(request, ...rest) ?? "";
    if (address === "" && !hasWarned && gate.edge.countsByAddress()) {
      hasWarned = true;
      gate.log(
        "cupo: this server does not say who connected, so such clients share one address; pass `peer`",
      );
    }
    return guardFetch(gate, request, {
      peer: address,
      identify: () => identify?.(request, ...rest),
      charge: (charge) => limiter.charge(charge),
      handle: (edited) =>
        typeof handler === "function" ? handler(edited, ...rest) : handler.fetch(edited, ...rest),
    });
  };
  return Object.assign(fetch, { fetch, limiter });
}

function honoPeer(_: Request, ...[bindings]: unknown[]): string | undefined {
  return (bindings as { incoming?: IncomingMessage } | undefined)?.incoming?.socket.remoteAddress;
}
