//! Screening: all that later stages need of a request, read in one pass.

use std::net::{IpAddr, Ipv4Addr};

use smallvec::SmallVec;
use smol_str::SmolStr;

use crate::reply::RequestId;
use crate::spec::Route;
use crate::{Claims, KeyHash, Rules};

/// A screened request. It holds no secret.
#[derive(Clone, Debug)]
pub struct Call {
    pub passage: Passage,
    /// The index of its route in the policy.
    pub route: Option<usize>,
    /// What it spends of each limit.
    pub cost: u64,
    pub is_me: bool,
    pub credential: Credential,
    /// Unspecified where nothing counts by address, or the host knows none.
    pub client: IpAddr,
    /// The proxy's, where that is a UUID.
    pub request_id: Option<RequestId>,
    pub is_grpc: bool,
    /// The value for `Access-Control-Allow-Origin`, if the request came from an allowed origin.
    pub allowed_origin: Option<SmolStr>,
    /// The `x-cupo-*` headers that the client sent.
    pub forged_headers: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passage {
    AmbiguousPath,
    Preflight,
    Public,
    NeedsKey,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    Missing,
    Key(KeyHash),
    /// Two different keys, which count as an unknown one.
    Conflicting,
    /// The gateway has already authenticated the caller.
    Verified(Box<Claims>),
}

/// The request headers that screening reads.
enum Header {
    Key,
    RequestId,
    ContentType,
    Origin,
    RequestMethod,
    Forged,
}

impl Call {
    /// Work that is not HTTP: it matches no route.
    pub fn direct(credential: Credential, cost: u64) -> Self {
        Self {
            passage: Passage::NeedsKey,
            route: None,
            cost,
            is_me: false,
            credential,
            client: Ipv4Addr::UNSPECIFIED.into(),
            request_id: None,
            is_grpc: false,
            allowed_origin: None,
            forged_headers: Vec::new(),
        }
    }
}

impl Rules {
    /// Reads a request. `target` is the path and query as they were sent, and header names come in any
    /// case. `client` is called only if the address matters, since a host may pay to learn it.
    pub fn screen<'a>(
        &self,
        method: &[u8],
        target: &[u8],
        headers: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
        client: impl FnOnce() -> Option<IpAddr>,
    ) -> Call {
        self.screen_verified(method, target, headers, client, || None)
    }

    /// As [`screen`](Self::screen), for a host that may have verified the caller itself. `claims` is called
    /// only under a policy with `[identity]`, and what it gives comes before any key.
    pub fn screen_verified<'a>(
        &self,
        method: &[u8],
        target: &[u8],
        headers: impl IntoIterator<Item = (&'a [u8], &'a [u8])>,
        client: impl FnOnce() -> Option<IpAddr>,
        claims: impl FnOnce() -> Option<Claims>,
    ) -> Call {
        let mut call = Call::direct(Credential::Missing, 1);
        // Read only if no claims come first, since a token is a thousand bytes.
        let mut key_headers = SmallVec::<[&[u8]; 2]>::new();
        let (mut origin, mut asks_method) = (None, false);
        for (name, value) in headers {
            match self.header_named(name) {
                Some(Header::Key) => key_headers.push(value),
                Some(Header::RequestId) => call.request_id = RequestId::parse(value),
                Some(Header::ContentType) => {
                    call.is_grpc =
                        matches!(value.strip_prefix(b"application/grpc"), Some([] | [b'+' | b';', ..]));
                }
                Some(Header::Origin) => origin = Some(value),
                Some(Header::RequestMethod) => asks_method = true,
                Some(Header::Forged) => call.forged_headers.push(name.to_vec()),
                None => {}
            }
        }
        call.allowed_origin = origin.and_then(|origin| self.allow_origin(origin));

        let Some(found) = self.router.find(self.routes(), method, target) else {
            call.passage = Passage::AmbiguousPath;
            return call;
        };
        (call.route, call.is_me) = (found.route, found.is_me);
        let route = self.route_of(&call);
        call.cost = route.map_or(1, |route| route.cost.into());
        let counts_address = if method == b"OPTIONS" && origin.is_some() && asks_method {
            call.passage = Passage::Preflight;
            false
        } else if route.is_some_and(|route| route.public) {
            call.passage = Passage::Public;
            self.counts_by_address()
        } else {
            let claims = self.spec().identity.as_ref().and_then(|_| claims());
            call.credential = match claims {
                Some(claims) => Credential::Verified(claims.into()),
                None => Secrets::of(&key_headers, self.api().key_header.is_none()).credential(),
            };
            self.spec().auth_failures.is_some()
        };
        if counts_address && let Some(address) = client() {
            call.client = address;
        }
        call
    }

    /// Whether [`screen`](Self::screen) looks at a header, for a host that pays for each one that it passes.
    pub fn screens_header(&self, name: &[u8]) -> bool {
        self.header_named(name).is_some()
    }

    #[inline(always)]
    fn header_named(&self, name: &[u8]) -> Option<Header> {
        let is = |known: &str| name.eq_ignore_ascii_case(known.as_bytes());
        if is(&self.key_header) {
            Some(Header::Key)
        } else if is("x-request-id") {
            Some(Header::RequestId)
        } else if is("content-type") {
            Some(Header::ContentType)
        } else if is("origin") {
            Some(Header::Origin)
        } else if is("access-control-request-method") {
            Some(Header::RequestMethod)
        } else {
            is_cupos(name).then_some(Header::Forged)
        }
    }

    pub fn route_of(&self, call: &Call) -> Option<&Route> {
        self.routes().get(call.route?)
    }

    fn allow_origin(&self, origin: &[u8]) -> Option<SmolStr> {
        let allowed = &self.api().cors_origins;
        if allowed.iter().any(|listed| listed.trim_end_matches('/').as_bytes().eq_ignore_ascii_case(origin)) {
            return str::from_utf8(origin).ok().map(SmolStr::from);
        }
        allowed.iter().any(|listed| listed == "*").then(|| SmolStr::new_static("*"))
    }
}

/// `_` counts as `-`, since CGI and its heirs cannot tell them apart.
pub(crate) fn is_cupos(name: &[u8]) -> bool {
    matches!(name, [b'x' | b'X', b'-' | b'_', c, u, p, o, b'-' | b'_', ..] if [*c, *u, *p, *o].eq_ignore_ascii_case(b"cupo"))
}

#[derive(Default)]
struct Secrets<'a> {
    first: Option<&'a [u8]>,
    conflict: bool,
}

impl<'a> Secrets<'a> {
    fn of(headers: &[&'a [u8]], is_bearer: bool) -> Self {
        let mut secrets = Self::default();
        headers.iter().for_each(|value| secrets.read(value, is_bearer));
        secrets
    }

    /// Hosts join repeated headers with a comma, which an imported secret may also hold.
    fn read(&mut self, mut value: &'a [u8], is_bearer: bool) {
        let starts_another = |rest: &[u8]| match is_bearer {
            true => {
                let scheme =
                    rest.trim_ascii_start().iter().take(32).position(|byte| !byte.is_ascii_alphanumeric());
                scheme.is_some_and(|end| end > 0 && rest.trim_ascii_start()[end] == b' ')
            }
            false => rest.starts_with(b" "),
        };
        while !value.is_empty() {
            let comma = (0..value.len()).find(|&at| value[at] == b',' && starts_another(&value[at + 1..]));
            let item = value[..comma.unwrap_or(value.len())].trim_ascii();
            value = comma.map_or(&[], |comma| &value[comma + 1..]);
            let secret = if is_bearer { bearer_token(item) } else { item };
            if !secret.is_empty() {
                self.conflict |= self.first.replace(secret).is_some_and(|earlier| earlier != secret);
            }
        }
    }

    fn credential(&self) -> Credential {
        match self.first {
            None => Credential::Missing,
            Some(_) if self.conflict => Credential::Conflicting,
            Some(secret) => Credential::Key(KeyHash::of(secret)),
        }
    }
}

fn bearer_token(credentials: &[u8]) -> &[u8] {
    match credentials.split_at_checked("bearer".len()) {
        Some((scheme, [b' ' | b'\t', token @ ..])) if scheme.eq_ignore_ascii_case(b"bearer") => {
            token.trim_ascii()
        }
        _ => &[],
    }
}
