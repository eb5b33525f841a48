//! Why an operation was refused or failed.

use std::fmt;

use cupo_core::Fault;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Error {
    #[serde(rename = "code")]
    pub kind: ErrorKind,
    /// In English, naming the cause.
    pub message: String,
    /// What is wrong with each row of an import.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<RowFault>,
    /// Seconds until the same call is worth making again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// Status 400. The message names the cause.
    InvalidRequest,
    /// Status 401. The token is missing, unknown, expired or revoked.
    InvalidToken,
    /// Status 403. The token's role does not allow it.
    Forbidden,
    /// Status 403. The organisation has as many active keys as its plan allows.
    PlanLimitReached,
    /// Status 404. There is no such thing.
    NotFound,
    /// Status 405. The path has no such operation.
    MethodNotAllowed,
    /// Status 408. The body came too slowly.
    RequestTimeout,
    /// Status 409. The change contradicts what exists, as with an id that is taken or an `idempotency_key` that was
    /// used for something else.
    Conflict,
    /// Status 409. The policy file declares it.
    ReadOnly,
    /// Status 413. The body is past a bound, which the message names.
    BodyTooLarge,
    /// Status 429. Too many wrong tokens came from this address.
    RateLimitExceeded,
    /// Status 500. The database failed, and nothing was changed.
    InternalError,
    /// Status 503. The store or PostgreSQL is unreachable, or the server is too busy.
    ServiceUnavailable,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct RowFault {
    /// `row 12` as a spreadsheet numbers it, or `keys[3]`.
    pub place: String,
    pub message: String,
}

impl ErrorKind {
    pub fn status(self) -> u16 {
        match self {
            Self::InvalidRequest => 400,
            Self::InvalidToken => 401,
            Self::Forbidden | Self::PlanLimitReached => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::RequestTimeout => 408,
            Self::Conflict | Self::ReadOnly => 409,
            Self::BodyTooLarge => 413,
            Self::RateLimitExceeded => 429,
            Self::InternalError => 500,
            Self::ServiceUnavailable => 503,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Error {
        Error { kind: self, message: message.into(), faults: Vec::new(), retry_after: None }
    }
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        ErrorKind::InvalidRequest.because(message)
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        ErrorKind::InternalError.because(cause.to_string())
    }

    pub(crate) fn not_found(noun: &str, id: &str) -> Self {
        let id = if crate::holds_secret(id) { "(a secret, not an id)" } else { id };
        ErrorKind::NotFound.because(format!("there is no {noun} \"{id}\""))
    }

    /// Why the database is away may name its user, which is for the log and for those with a token.
    pub(crate) fn for_unauthenticated(self) -> Self {
        match self.kind {
            ErrorKind::ServiceUnavailable => Self { message: "the database is unavailable".into(), ..self },
            _ => self,
        }
    }

    /// Fails with all of `faults`, if there are any.
    pub(crate) fn unless_empty(faults: impl IntoIterator<Item = Fault>) -> Result<()> {
        let said: Vec<_> =
            faults.into_iter().map(|fault| format!("{} ({})", fault.message, fault.hint)).collect();
        if said.is_empty() { Ok(()) } else { Err(Self::invalid(said.join("; "))) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.faults.iter().try_for_each(|fault| write!(f, "\n  {}: {}", fault.place, fault.message))
    }
}

impl std::error::Error for Error {}
