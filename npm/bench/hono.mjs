// A Hono app with nothing in front, or with cupo.
// Arguments: `bare` or `cupo`, the port and the policy's file.

import { readFileSync } from "node:fs";

import { serve } from "@hono/node-server";
import { withCupo } from "cupo";
import { Hono } from "hono";

const [contender, port, file] = process.argv.slice(2);
const app = new Hono().get("/public/v1/invoices", (context) => context.json({ invoices: [] }));
const fetch = contender === "cupo" ? withCupo(readFileSync(file), app) : app.fetch;
serve({ fetch, port: Number(port), hostname: "127.0.0.1" });
