// A Worker with cupo in front, or with the floor: one call to an object that writes, for each key.
// The variable CONTENDER is `cupo` or `floor`.

import { CupoCounters as Counters, withCupo } from "./cupo.mjs";
import policy from "./cupo.toml";

export class CupoCounters extends Counters {
  count() {
    const { kv } = this.ctx.storage;
    kv.put("calls", (kv.get("calls") ?? 0) + 1);
  }
}

const bare = () => Response.json({ invoices: [] });

async function floor(request, { CUPO_COUNTERS: objects }) {
  await objects.get(objects.idFromName(request.headers.get("authorization"))).count();
  return bare();
}

const contenders = { floor, cupo: withCupo(policy, bare).fetch };

export default { fetch: (request, env, context) => contenders[env.CONTENDER](request, env, context) };
