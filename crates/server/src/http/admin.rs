//! The admin API's operations. One whose name starts with `create` answers 201.

use std::sync::Arc;

use axum::Router;

use super::operations::{Call, Nothing, Operations};
use crate::service::{
    AuditQuery, CounterReset, KeyQuery, KeyUpdate, Listing, NewKey, NewOverride, NewToken, OrgQuery,
    OrgUpdate, RefusalQuery, Rotation, SecretSearch, Subject, UsageQuery,
};
use crate::{ErrorKind, Service};

type Sent<'a, B> = Call<'a, Nothing, B>;

pub fn routes() -> Router<Arc<Service>> {
    let mut api = Operations::new();
    orgs(&mut api);
    keys(&mut api);
    overrides(&mut api);
    counters(&mut api);
    traffic(&mut api);
    administration(&mut api);
    super::ledger::add(&mut api);
    super::transfer::add(&mut api);
    api.into_router()
}

fn orgs(api: &mut Operations) {
    api.add("GET /orgs", "listOrgs", "Search organisations by id, name or plan", |call: Call<OrgQuery>| {
        call.service.orgs(call.actor, &call.query)
    });
    api.add(
        "GET /orgs/{id}",
        "getOrg",
        "Show an organisation, with its numbers and where each comes from",
        |call: Call| call.service.org(call.actor, &call.path[0]),
    );
    api.add("PUT /orgs/{id}", "putOrg", "Create or change an organisation", |call: Sent<OrgUpdate>| {
        call.service.put_org(call.actor, &call.path[0], call.body)
    });
    api.add(
        "DELETE /orgs/{id}",
        "deleteOrg",
        "Delete an organisation that has no active key. Its overrides, counters, credits and usage go \
         with it. Its ledger, its audit entries and its revoked keys stay.",
        |call: Call| call.service.delete_org(call.actor, &call.path[0]),
    );
    api.add("GET /plans", "listPlans", "List the policy's plans", |call: Call| {
        call.service.plans(call.actor).map(Listing::from)
    });
}

fn keys(api: &mut Operations) {
    api.add("GET /keys", "listKeys", "Search keys by id, name or hash", |call: Call<KeyQuery>| {
        call.service.keys(call.actor, &call.query)
    });
    api.add(
        "POST /secrets/search",
        "findSecret",
        "Find the key whose secret is anywhere in a text",
        |call: Sent<SecretSearch>| {
            let found = call.service.find_secret(call.actor, &call.body.text)?;
            found.ok_or_else(|| ErrorKind::NotFound.because("the text holds no secret that a key has or had"))
        },
    );
    api.add("GET /orgs/{id}/keys", "listOrgKeys", "List an organisation's keys", |call: Call<KeyQuery>| {
        let org = call.service.org(call.actor, &call.path[0])?;
        call.service.keys(call.actor, &KeyQuery { org: Some(org.id), ..call.query })
    });
    api.add(
        "POST /orgs/{id}/keys",
        "createOrgKey",
        "Issue a key. Only this reply has its secret.",
        |call: Sent<NewKey>| call.service.create_key(call.actor, Some(&call.path[0]), call.body),
    );
    api.add(
        "POST /keys",
        "createKey",
        "Issue a key with no organisation. Only this reply has its secret.",
        |call: Sent<NewKey>| call.service.create_key(call.actor, None, call.body),
    );
    api.add(
        "GET /keys/{id}",
        "getKey",
        "Show a key, with its numbers and where each comes from",
        |call: Call| call.service.key(call.actor, &call.path[0]),
    );
    api.add(
        "PUT /keys/{id}",
        "putKey",
        "Change a key, or register one that you issued, by its hash. A key never changes organisation, \
         and a secret never passes to another key.",
        |call: Sent<KeyUpdate>| call.service.put_key(call.actor, &call.path[0], call.body),
    );
    api.add("POST /keys/{id}/rotate", "rotateKey", "Give a key a new secret", |call: Sent<Rotation>| {
        call.service.rotate_key(call.actor, &call.path[0], call.body)
    });
    api.add("DELETE /keys/{id}", "revokeKey", "Revoke a key for good", |call: Call| {
        call.service.revoke_key(call.actor, &call.path[0])
    });
}

fn overrides(api: &mut Operations) {
    api.add(
        "GET /orgs/{id}/overrides",
        "listOrgOverrides",
        "List an organisation's overrides that have not ended",
        |call: Call| Ok(Listing::from(call.service.org(call.actor, &call.path[0])?.overrides)),
    );
    api.add(
        "GET /keys/{id}/overrides",
        "listKeyOverrides",
        "List a key's overrides that have not ended",
        |call: Call| Ok(Listing::from(call.service.key(call.actor, &call.path[0])?.overrides)),
    );
    api.add(
        "POST /orgs/{id}/overrides",
        "createOrgOverride",
        "Add an override after the organisation's others",
        |call: Sent<NewOverride>| {
            call.service.add_override(call.actor, Subject::Org(&call.path[0]), call.body)
        },
    );
    api.add(
        "POST /keys/{id}/overrides",
        "createKeyOverride",
        "Add an override after the key's others. It must be of a limit per key.",
        |call: Sent<NewOverride>| {
            call.service.add_override(call.actor, Subject::Key(&call.path[0]), call.body)
        },
    );
    api.add(
        "DELETE /orgs/{id}/overrides/{override}",
        "endOrgOverride",
        "End an organisation's override",
        |call: Call| call.service.end_override(call.actor, Subject::Org(&call.path[0]), &call.path[1]),
    );
    api.add(
        "DELETE /keys/{id}/overrides/{override}",
        "endKeyOverride",
        "End a key's override",
        |call: Call| call.service.end_override(call.actor, Subject::Key(&call.path[0]), &call.path[1]),
    );
}

fn counters(api: &mut Operations) {
    api.add(
        "GET /orgs/{id}/counters",
        "listOrgCounters",
        "Show an organisation's shared counters",
        |call: Call| call.service.counters(call.actor, Subject::Org(&call.path[0])).map(Listing::from),
    );
    api.add(
        "GET /keys/{id}/counters",
        "listKeyCounters",
        "Show the shared counters that a key spends from",
        |call: Call| call.service.counters(call.actor, Subject::Key(&call.path[0])).map(Listing::from),
    );
    api.add(
        "DELETE /orgs/{id}/counters",
        "resetOrgCounters",
        "Reset an organisation's counters. Without `limit`, that includes those of its keys. Resetting a \
         monthly counter closes its period, and leaves credits as they are.",
        |call: Call<CounterReset>| {
            let (org, limit) = (Subject::Org(&call.path[0]), call.query.limit.as_deref());
            call.service.reset_counters(call.actor, org, limit).map(Listing::from)
        },
    );
    api.add(
        "DELETE /keys/{id}/counters",
        "resetKeyCounters",
        "Reset a key's own counters. Resetting a monthly counter closes its period.",
        |call: Call<CounterReset>| {
            let (key, limit) = (Subject::Key(&call.path[0]), call.query.limit.as_deref());
            call.service.reset_counters(call.actor, key, limit).map(Listing::from)
        },
    );
}

fn traffic(api: &mut Operations) {
    api.add("GET /usage", "getUsage", "Count all calls by minute, hour or day", |call: Call<UsageQuery>| {
        call.service.usage(call.actor, None, call.query)
    });
    api.add(
        "GET /orgs/{id}/usage",
        "getOrgUsage",
        "Count an organisation's calls by minute, hour or day",
        |call: Call<UsageQuery>| {
            call.service.usage(call.actor, Some(Subject::Org(&call.path[0])), call.query)
        },
    );
    api.add(
        "GET /keys/{id}/usage",
        "getKeyUsage",
        "Count a key's calls by minute, hour or day",
        |call: Call<UsageQuery>| {
            call.service.usage(call.actor, Some(Subject::Key(&call.path[0])), call.query)
        },
    );
    api.add(
        "GET /limited",
        "listLimited",
        "List the 100 callers that got the most 429s in the last five minutes",
        |call: Call| call.service.limited(call.actor),
    );
    api.add(
        "GET /unidentified",
        "listUnidentified",
        "Rank the other refusals of the last five minutes that had no known caller",
        |call: Call| call.service.unidentified(call.actor),
    );
    api.add(
        "GET /refusals",
        "listRefusals",
        "List refusals, newest first. Similar ones in a row are one item, with a `count`.",
        |call: Call<RefusalQuery>| call.service.refusals(call.actor, &call.query),
    );
    api.add(
        "GET /refusals/{request_id}",
        "explainRefusal",
        "Explain why a call was refused. It names the 20 keys that had spent most of the limit.",
        |call: Call| call.service.explain(call.actor, &call.path[0]),
    );
    api.add(
        "GET /edges",
        "listEdges",
        "List the edges that are running, and where their policies differ",
        |call: Call| call.service.edges(call.actor).map(Listing::from),
    );
}

fn administration(api: &mut Operations) {
    api.add("GET /me", "getActor", "Show this token's name and role", |call: Call| Ok(call.actor.clone()));
    api.add("GET /status", "getStatus", "Show the server's totals", |call: Call| call.service.status());
    api.add(
        "GET /servers",
        "listServers",
        "List the servers that are running, and where their policies differ",
        |call: Call| call.service.servers(call.actor).map(Listing::from),
    );
    api.add("GET /audit", "listAudit", "List who changed what, newest first", |call: Call<AuditQuery>| {
        call.service.audit_log(call.actor, &call.query)
    });
    api.add("GET /tokens", "listTokens", "List the named tokens", |call: Call| {
        call.service.tokens(call.actor).map(Listing::from)
    });
    api.add("POST /tokens", "createToken", "Issue a named token", |call: Sent<NewToken>| {
        call.service.create_token(call.actor, call.body)
    });
    api.add("DELETE /tokens/{name}", "revokeToken", "Revoke a named token", |call: Call| {
        call.service.revoke_token(call.actor, &call.path[0])
    });
}
