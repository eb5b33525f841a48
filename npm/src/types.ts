/** The text of a policy file, or its bytes. */
export type Policy = string | Uint8Array;

/** Who made an authenticated request. */
export interface Caller {
  org: string | null;
  /** The key's id, never its secret. */
  key: string;
  plan: string | null;
}

/** What your own authentication knows of a caller. */
export interface Claims {
  org?: string | number | null;
  /** Without it, the organisation is its own one key. */
  key?: string | number | null;
  plan?: string | null;
  /** A list, or separated by spaces. Without them the caller has none. */
  scopes?: string | readonly string[] | null;
}

/** Nothing leaves the request to its cupo key. An exception is a 503. */
export type Identified = Claims | null | undefined | Promise<Claims | null | undefined>;

export type Code =
  | "invalid_api_key"
  | "revoked_api_key"
  | "expired_api_key"
  | "account_suspended"
  | "not_in_plan"
  | "credits_exhausted"
  | "rate_limit_exceeded"
  | "service_unavailable";

/** The outcome of a direct call. The numbers are those of the headers, and `null` where there are none. */
export interface Spent {
  /** Always true under `mode = "observe"`, where `code` tells what would have happened. */
  allowed: boolean;
  code: Code | null;
  limit: number | null;
  remaining: number | null;
  /** In seconds. */
  reset: number | null;
  /** In seconds. */
  retryAfter: number | null;
}

/** A request as a wrapped fetch handler gets it. There is no caller on a public route. */
export interface WithCaller {
  cupo?: Caller;
}

export interface Options {
  /** What messages call the policy. The default is `cupo.toml`. */
  file?: string;
  /**
   * The URL of the `cupo serve` that holds the customers. For several, give a list or put commas between them.
   * In a Worker, the default is the variable `CUPO_SERVER`.
   */
  server?: string | readonly string[];
  /** The address of the counter servers. The default is `server`. */
  counters?: string | readonly string[];
  /** The edge token. The default is the variable `CUPO_EDGE_TOKEN`. */
  token?: string;
  /** What the panel calls this edge. The default is `HOST:PID`, or `workers` in a Worker. */
  name?: string;
  /** Where cupo's own messages go. The default is `console.warn`. */
  log?: (line: string) => void;
  /** A line of JSON for each call, with no line break: `true` for `console.log`, or a function that takes it. */
  accessLog?: boolean | ((line: string) => void);
  /** A span for each call, sent to the OpenTelemetry collector at this address. */
  otlp?: string | OtlpOptions;
}

export interface OtlpOptions {
  /** Where the collector takes OTLP over HTTP, such as `http://127.0.0.1:4318`. */
  url: string;
  /** The `service.name` of the spans. The default is `cupo`. */
  service?: string;
  /** The share of new traces to keep, from 0 to 1. The default is 1. */
  sample?: number;
  /** To send with the spans, such as a vendor's API key. */
  headers?: Record<string, string>;
}
