// Making Express's requests and replies cheap to add properties to.

import type { IncomingMessage, ServerResponse } from "node:http";

/** From Node 24 on, adding a property is cheap already, and a hash table is the slower of the two. */
const ADDING_IS_DEAR = parseInt(process.versions.v8) < 13;

/**
 * Express swaps the prototype of each request and reply, after which V8 builds a new hidden class for every
 * property that anybody adds, at a few microseconds each. In a hash table, adding is cheap for cupo and for all
 * that comes after it.
 */
export function makeCheapToExtend(request: IncomingMessage, response: ServerResponse): void {
  if (!ADDING_IS_DEAR || Object.getPrototypeOf(request) === request.constructor.prototype) return;
  makeHashTable(request, "upgrade");
  makeHashTable(response, "sendDate");
}

function makeHashTable(message: object, property: string): void {
  const properties = message as Record<string, unknown>;
  const value = properties[property];
  delete properties[property];
  properties[property] = value;
}
