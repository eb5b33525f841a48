//! The API behind the edge: its clusters, and the routes that lead to them.

use std::net::IpAddr;
use std::path::Path;
use std::str::FromStr;

use serde_json::{Value, json};

use super::{socket_address, typed};

/// Where Debian, Red Hat, SUSE and macOS keep the authorities that the system trusts.
const CA_BUNDLES: [&str; 4] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
];
/// Envoy's default of 1,024 would answer 503 to calls that the policy admitted and charged.
const MAX_IN_FLIGHT: u32 = 1_000_000;
const PROTOCOL_OPTIONS: &str = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";

#[derive(Clone, Debug)]
pub struct Upstream {
    tls: bool,
    host: String,
    port: u16,
    authority: String,
}

/// An API may speak HTTP/1.1 alone, so only the calls that need HTTP/2 are sure to get it.
#[derive(Clone, Copy)]
enum Traffic {
    Grpc,
    WebSocket,
    Other,
}

impl Traffic {
    /// In the order in which their routes are tried.
    const ALL: [Self; 3] = [Self::Grpc, Self::WebSocket, Self::Other];

    fn cluster(self) -> &'static str {
        match self {
            Self::Grpc => "upstream_grpc",
            Self::WebSocket => "upstream_websocket",
            Self::Other => "upstream",
        }
    }

    fn matcher(self) -> Value {
        match self {
            Self::Grpc => json!({ "prefix": "/", "grpc": {} }),
            Self::WebSocket => json!({ "prefix": "/", "headers": [
                { "name": "upgrade", "string_match": { "exact": "websocket", "ignore_case": true } },
            ]}),
            Self::Other => json!({ "prefix": "/" }),
        }
    }
}

impl Upstream {
    pub(super) fn routes(&self) -> Vec<Value> {
        let route = |traffic: Traffic| {
            // The default timeout of 15 s would cut downloads and streams short.
            let mut action = json!({ "cluster": traffic.cluster(), "timeout": "0s" });
            if self.tls {
                // Servers refuse a Host that differs from the name in the handshake.
                action["host_rewrite_literal"] = self.authority.as_str().into();
                action["append_x_forwarded_host"] = true.into();
            }
            json!({ "match": traffic.matcher(), "route": action })
        };
        Traffic::ALL.map(route).into()
    }

    pub(super) fn clusters(&self) -> Vec<Value> {
        Traffic::ALL.map(|traffic| self.cluster_for(traffic.cluster(), traffic)).into()
    }

    /// The cluster of a service at this address that a filter calls, such as `cupo serve`.
    pub(super) fn server_cluster(&self, name: &str) -> Value {
        let mut cluster = self.cluster_for(name, Traffic::Other);
        // Sooner than `cupo serve` does, so that no call goes out on a connection that is closing.
        cluster["typed_extension_protocol_options"][PROTOCOL_OPTIONS]["common_http_protocol_options"] =
            json!({ "idle_timeout": "60s" });
        cluster
    }

    pub(super) fn grpc_cluster(&self, name: &str) -> Value {
        self.cluster_for(name, Traffic::Grpc)
    }

    pub(super) fn authority(&self) -> &str {
        &self.authority
    }

    fn cluster_for(&self, name: &str, traffic: Traffic) -> Value {
        let (protocols, alpn): (Value, &[&str]) = match traffic {
            Traffic::Grpc => (json!({ "explicit_http_config": { "http2_protocol_options": {} } }), &["h2"]),
            Traffic::Other if self.tls => (json!({ "auto_config": {} }), &["h2", "http/1.1"]),
            _ => (json!({ "explicit_http_config": { "http_protocol_options": {} } }), &["http/1.1"]),
        };
        let mut cluster = json!({
            "name": name,
            "type": "STATIC",
            "connect_timeout": "5s",
            "load_assignment": { "cluster_name": name, "endpoints": [{ "lb_endpoints": [
                { "endpoint": { "address": socket_address(&self.host, self.port) } },
            ]}]},
            "circuit_breakers": { "thresholds": [{
                "max_connections": MAX_IN_FLIGHT,
                "max_pending_requests": MAX_IN_FLIGHT,
                "max_requests": MAX_IN_FLIGHT,
            }]},
            "typed_extension_protocol_options": { PROTOCOL_OPTIONS: typed(PROTOCOL_OPTIONS, protocols) },
        });
        if !self.is_ip() {
            // Tries every address of the name: `localhost` has two, and most servers listen on one.
            cluster["type"] = "LOGICAL_DNS".into();
            cluster["dns_lookup_family"] = "ALL".into();
        }
        if self.tls {
            cluster["transport_socket"] = self.tls_socket(alpn);
        }
        cluster
    }

    /// Envoy accepts any certificate unless it is given both the authorities and the name to expect.
    fn tls_socket(&self, alpn: &[&str]) -> Value {
        let mut context = json!({ "common_tls_context": {
            "alpn_protocols": alpn,
            "tls_params": { "tls_maximum_protocol_version": "TLSv1_3" },
            "validation_context": {
                "trusted_ca": { "filename": ca_bundle() },
                "match_typed_subject_alt_names": [{
                    "san_type": if self.is_ip() { "IP_ADDRESS" } else { "DNS" },
                    "matcher": { "exact": self.host },
                }],
            },
        }});
        if !self.is_ip() {
            context["sni"] = self.host.as_str().into();
        }
        json!({
            "name": "envoy.transport_sockets.tls",
            "typed_config": typed("envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext", context),
        })
    }

    fn is_ip(&self) -> bool {
        self.host.parse::<IpAddr>().is_ok()
    }
}

/// The route of an edge with no upstream: Envoy itself answers whatever the filter lets through.
pub(super) fn demo_routes() -> Vec<Value> {
    let body =
        "{\"demo\": true, \"message\": \"cupo admitted this call. Use --upstream to reach your API.\"}\n";
    vec![json!({
        "match": { "prefix": "/" },
        "direct_response": { "status": 200, "body": { "inline_string": body } },
        "response_headers_to_add": [{
            "header": { "key": "content-type", "value": "application/json" },
            "append_action": "OVERWRITE_IF_EXISTS_OR_ADD",
        }],
    })]
}

fn ca_bundle() -> String {
    std::env::var("SSL_CERT_FILE").ok().filter(|path| !path.is_empty()).unwrap_or_else(|| {
        CA_BUNDLES.into_iter().find(|path| Path::new(path).is_file()).unwrap_or(CA_BUNDLES[0]).into()
    })
}

impl FromStr for Upstream {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let usage = |problem: &str| format!("{problem}; write it as http://HOST:PORT or https://HOST");
        let uri: http::Uri = text.parse().map_err(|_| usage("this is not a URL"))?;
        let tls = match uri.scheme_str() {
            Some("http") => false,
            Some("https") => true,
            _ => return Err(usage("the URL must start with http:// or https://")),
        };
        let authority = uri.authority().ok_or_else(|| usage("the URL has no host"))?;
        if authority.as_str().contains('@') {
            return Err(usage("the URL cannot hold a user or a password"));
        }
        if uri.path() != "/" || uri.query().is_some() {
            return Err(usage("the URL cannot have a path, since requests keep their own"));
        }
        let port = match authority.port_u16() {
            Some(port) if port > 0 => port,
            None if authority.as_str() == authority.host() && tls => 443,
            None if authority.as_str() == authority.host() => 80,
            _ => return Err(usage("the port must be from 1 to 65535")),
        };
        let host = authority.host().trim_matches(['[', ']']).to_ascii_lowercase();
        if host.is_empty() {
            return Err(usage("the URL has no host"));
        }
        Ok(Self { tls, host, port, authority: authority.to_string() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_host_and_port() {
        for (url, host, port) in [
            ("http://127.0.0.1:3000", "127.0.0.1", 3000),
            ("HTTPS://API.example.com/", "api.example.com", 443),
            ("http://[::1]", "::1", 80),
        ] {
            let upstream: Upstream = url.parse().unwrap();
            assert_eq!((upstream.host.as_str(), upstream.port), (host, port));
        }
    }

    #[test]
    fn refuses_what_it_would_have_to_ignore() {
        for url in
            ["localhost:3000", "ftp://a", "http://a/v1", "http://a?b", "http://u:p@a", "http://a:99999"]
        {
            assert!(url.parse::<Upstream>().is_err(), "{url}");
        }
    }
}
