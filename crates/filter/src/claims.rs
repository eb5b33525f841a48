//! What an earlier filter verified, from the stream's dynamic metadata, which no client can write to.
//!
//! All the metadata is read as one protobuf message. That is one host call, and unlike the host's way of
//! returning a single value it says whether a claim is a text, a number or a list.

use cupo_core::spec::{IdentitySource, IdentitySpec};
use cupo_core::{Claims, Code, SmolStr};
use proxy_wasm::types::MapType;

use crate::host;

// The fields of `google.protobuf.Value`.
const NULL: u64 = 1;
const NUMBER: u64 = 2;
const TEXT: u64 = 3;
const STRUCT: u64 = 5;
const LIST: u64 = 6;
/// A double holds every whole number below this, so two larger ids could arrive as one.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;
const JWT_AUTHN: &str = "envoy.filters.http.jwt_authn";

pub fn read(identity: &IdentitySpec) -> Option<Claims> {
    let metadata = host::property(b"metadata")?;
    let claims = match identity.source {
        IdentitySource::Jwt => field(entry(entry(&metadata, JWT_AUTHN)?, &identity.payload)?, STRUCT)?,
        IdentitySource::ExtAuthz => entry(&metadata, "envoy.filters.http.ext_authz")?,
        IdentitySource::Function => return None,
    };
    let names = [&identity.org, &identity.key, &identity.plan, &identity.scopes];
    // An HTTP service's claims are headers, whose names Envoy puts in lower case.
    let in_any_case = identity.source == IdentitySource::ExtAuthz;
    let mut found = [None; 4];
    for (key, entry) in entries(claims) {
        for (name, found) in names.iter().zip(&mut found) {
            if key == name.as_bytes() || (in_any_case && key.eq_ignore_ascii_case(name.as_bytes())) {
                *found = field(entry, 2);
            }
        }
    }
    let [org, key, plan, scope] = std::array::from_fn(|at| found[at].or_else(|| nested(claims, names[at])));
    let claims = Claims {
        org: org.and_then(id),
        key: key.and_then(id),
        plan: plan.and_then(text),
        scopes: scope.map(scopes).unwrap_or_default(),
    };
    claims.key_id().is_some().then_some(claims)
}

/// The refusal for a token that `jwt_authn` turned down for a reason other than being false.
pub fn excuse(key_header: &str) -> Option<Code> {
    // The token must be the key that failed, or an expired one sent beside each guess would hide them all.
    if let Some(presented) = host::header(MapType::HttpRequestHeaders, key_header) {
        let (scheme, token) = presented.split_at_checked("bearer ".len())?;
        let is_token = token.starts_with(b"eyJ") && !token.contains(&b',');
        if !(is_token && scheme.eq_ignore_ascii_case(b"bearer ")) {
            return None;
        }
    }
    let reason = ["metadata\0filter_metadata", JWT_AUTHN, IdentitySpec::JWT_FAILURE, "message"].join("\0");
    match host::property(reason.as_bytes())?.as_slice() {
        b"Jwt is expired" => Some(Code::ExpiredApiKey),
        b"Jwks remote fetch is failed" => Some(Code::ServiceUnavailable),
        _ => None,
    }
}

/// A claim by a dotted path. A whole name comes first at each level, since it may be a URL with dots in it.
fn nested<'a>(claims: &'a [u8], path: &str) -> Option<&'a [u8]> {
    path.match_indices('.').find_map(|(dot, _)| {
        let (inner, rest) = (field(entry(claims, &path[..dot])?, STRUCT)?, &path[dot + 1..]);
        entry(inner, rest).or_else(|| nested(inner, rest))
    })
}

/// A claim of another type is there but is no id, and the core refuses an empty one.
fn id(value: &[u8]) -> Option<SmolStr> {
    field(value, NULL).is_none().then(|| text(value).unwrap_or_default())
}

fn text(value: &[u8]) -> Option<SmolStr> {
    if let Some(text) = field(value, TEXT) {
        return str::from_utf8(text).ok().map(SmolStr::from);
    }
    let number = f64::from_le_bytes(field(value, NUMBER)?.try_into().ok()?);
    (number.fract() == 0.0 && number.abs() < EXACT_INTEGERS).then(|| (number as i64).to_string().into())
}

fn scopes(value: &[u8]) -> Vec<SmolStr> {
    match field(value, LIST) {
        Some(list) => fields(list).filter_map(|(_, item)| text(item)).collect(),
        None => text(value).unwrap_or_default().split_ascii_whitespace().map(SmolStr::from).collect(),
    }
}

fn entry<'a>(message: &'a [u8], key: &str) -> Option<&'a [u8]> {
    entries(message).find(|&(name, _)| name == key.as_bytes()).and_then(|(_, entry)| field(entry, 2))
}

/// Each key of the map that is field 1 of both `Metadata` and `Struct`, and its entry.
fn entries(message: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    fields(message)
        .filter(|&(number, _)| number == 1)
        .filter_map(|(_, entry)| Some((field(entry, 1)?, entry)))
}

fn field(message: &[u8], wanted: u64) -> Option<&[u8]> {
    fields(message).find(|&(number, _)| number == wanted).map(|(_, bytes)| bytes)
}

/// Each field's number and bytes. A varint field has none.
fn fields(mut message: &[u8]) -> impl Iterator<Item = (u64, &[u8])> {
    std::iter::from_fn(move || {
        let tag = varint(&mut message)?;
        let length = match tag & 7 {
            0 => varint(&mut message).map(|_| 0)?,
            1 => 8,
            2 => varint(&mut message)?.try_into().ok()?,
            _ => return None,
        };
        Some((tag >> 3, message.split_off(..length)?))
    })
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    // Nearly every tag and length is one byte.
    if let [byte @ ..0x80, rest @ ..] = *bytes {
        *bytes = rest;
        return Some((*byte).into());
    }
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}
