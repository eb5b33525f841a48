// Times the middleware on requests made in the process, from their parsed head to their reply's.
// Arguments: the number of rounds, and a JSON list of rows: a name, a policy's file if cupo is in front, a path,
// headers, and how many keys call.

import { readFileSync } from "node:fs";
import { IncomingMessage, ServerResponse } from "node:http";

import { middleware } from "cupo";

import { timeTurns } from "./turns.mjs";

const CALLS = 20_000;
const [rounds, rows] = process.argv.slice(2);
const socket = { remoteAddress: "127.0.0.1" };

function contender({ name, policy, path, headers, keys }) {
  const guard = policy ? middleware(readFileSync(policy)) : (request, response, next) => next();
  const [parsed, raw] = [Object.fromEntries(headers), headers.flat()];
  let sent = 0;
  const call = () => {
    const authorization = `Bearer secret-key${(sent++ * 7919) % keys}`;
    const request = new IncomingMessage(socket);
    request.method = "GET";
    request.url = path;
    request.rawHeaders = [...raw, "Authorization", authorization];
    request.headers = { authorization, ...parsed };
    const response = new ServerResponse(request);
    guard(request, response, () => response.writeHead(204));
    if (response.statusCode !== 204) throw new Error(`${name} answered ${response.statusCode}`);
  };
  const repeat = (times) => {
    for (let made = 0; made < times; made++) call();
  };
  repeat(keys);
  return [name, () => repeat(CALLS)];
}

await timeTurns(JSON.parse(rows).map(contender), Number(rounds), CALLS);
