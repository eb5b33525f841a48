//! A client of a server's admin API.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cupo_server::service::Listing;
use cupo_server::{ADMIN_TOKEN_VARIABLE, Error};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Long enough for the largest import, or for a change that waits behind one.
const PATIENCE: Duration = Duration::from_secs(600);

/// The flag of the commands that only a server can carry out.
#[derive(clap::Args)]
pub struct Server {
    /// The server, as in http://127.0.0.1:8081; the token comes from CUPO_ADMIN_TOKEN
    #[arg(long, value_name = "URL", global = true)]
    server: Option<String>,
}

impl Server {
    pub fn api(&self) -> Result<AdminApi> {
        AdminApi::new(
            self.server.as_deref().context("say which server, as in --server http://127.0.0.1:8081")?,
        )
    }
}

/// The arguments of such a command that has several actions.
#[derive(clap::Args)]
pub struct OnServer<A: clap::Subcommand> {
    #[command(subcommand)]
    pub action: A,

    #[command(flatten)]
    pub server: Server,
}

pub struct AdminApi {
    agent: ureq::Agent,
    url: String,
    token: String,
}

#[derive(Deserialize)]
struct Failure {
    error: Error,
}

impl AdminApi {
    pub fn new(url: &str) -> Result<Self> {
        let token = std::env::var(ADMIN_TOKEN_VARIABLE).unwrap_or_default().trim().to_owned();
        ensure!(
            !token.is_empty(),
            "set {ADMIN_TOKEN_VARIABLE}; a generated one is in `admin-token`, in the server's data folder"
        );
        let config = ureq::Agent::config_builder()
            .http_status_as_error(false)
            // The token goes to the server that was named, and nowhere else.
            .max_redirects(0)
            .proxy(None)
            .tls_config(crate::tls::settings())
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(PATIENCE));
        let scheme = if url.contains("://") { "" } else { "http://" };
        Ok(Self {
            agent: config.build().into(),
            url: format!("{scheme}{}", url.trim_end_matches('/')),
            token,
        })
    }

    /// A call with no body.
    pub fn ask<T: DeserializeOwned>(&self, method: &str, path: &str) -> Result<T> {
        self.parse(self.exchange(method, path, "application/json", b"")?)
    }

    pub fn send<T: DeserializeOwned>(&self, method: &str, path: &str, body: &impl Serialize) -> Result<T> {
        self.parse(self.exchange(method, path, "application/json", &serde_json::to_vec(body)?)?)
    }

    /// Every page of a list.
    pub fn list<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let (mut items, mut after) = (Vec::new(), Some(String::new()));
        while let Some(position) = after {
            let page: Listing<T> =
                self.ask("GET", &format!("{path}?limit=1000&after={}", segment(&position)))?;
            items.extend(page.items);
            after = page.next;
        }
        Ok(items)
    }

    /// The body of a reply that is no error.
    pub fn exchange(
        &self,
        method: &str,
        path: &str,
        content_type: &str,
        body: &[u8],
    ) -> Result<impl Read + use<>> {
        let request = http::Request::builder()
            .method(method)
            .uri(format!("{}/admin/v1{path}", self.url))
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", content_type)
            .body(body)
            .context("the server's URL or the token cannot be sent")?;
        let reply =
            self.agent.run(request).map_err(|error| anyhow!("no answer from {}: {error}", self.url))?;
        let (status, body) = (reply.status(), reply.into_body().into_reader());
        if status.is_success() {
            return Ok(body);
        }
        let Failure { error } = self.parse(body).with_context(|| format!("status {status}"))?;
        bail!("{}: {error}", serde_json::to_value(error.kind)?.as_str().unwrap_or_default())
    }

    pub fn parse<T: DeserializeOwned>(&self, mut body: impl Read) -> Result<T> {
        let mut bytes = Vec::new();
        body.read_to_end(&mut bytes).with_context(|| format!("{} broke off its answer", self.url))?;
        serde_json::from_slice(&bytes)
            .map_err(|_| anyhow!("{} does not answer as `cupo serve` does", self.url))
    }
}

/// An id, as part of a URL.
pub fn segment(id: &str) -> impl std::fmt::Display {
    utf8_percent_encode(id, NON_ALPHANUMERIC)
}
