use std::collections::BTreeMap;
use std::io::{self, Write};

use anyhow::{Result, bail};
use cupo_core::Allowance;
use cupo_core::time::{Duration, SECOND, Timestamp};
use cupo_server::service::{Listing, NewOverride, OverrideView};
use serde::Deserialize;

use crate::admin_api::{AdminApi, OnServer, segment};
use crate::{clock, table};

#[derive(clap::Subcommand)]
pub enum Action {
    Add(Add),
    /// End an override now
    #[command(visible_alias = "remove")]
    End {
        /// Its id, as `add` and `list` show it
        id: String,

        #[command(flatten)]
        subject: Subject,
    },
    /// Show the overrides that are in force or still to come
    List(Subject),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Subject {
    /// The organisation
    #[arg(long, value_name = "ID")]
    org: Option<String>,

    /// The key, for a limit per key
    #[arg(long, value_name = "ID")]
    key: Option<String>,
}

/// Add an override, and print its id
#[derive(clap::Args)]
pub struct Add {
    #[command(flatten)]
    subject: Subject,

    /// The limit [default: the only one]
    #[arg(long, value_name = "NAME")]
    limit: Option<String>,

    /// Raise the number to this, and never lower it: a whole number or `unlimited`
    #[arg(long, value_name = "N", required_unless_present = "max", conflicts_with = "max")]
    at_least: Option<Allowance>,

    /// Replace the number
    #[arg(long, value_name = "N")]
    max: Option<Allowance>,

    /// How long it lasts, as in 6h [default: for good]
    #[arg(long = "for", value_name = "DURATION", conflicts_with = "until")]
    length: Option<Duration>,

    /// When it starts, as in 2030-01-31T18:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    from: Option<Timestamp>,

    /// When it ends
    #[arg(long, value_name = "TIME")]
    until: Option<Timestamp>,

    /// Why, for the panel and the audit log
    #[arg(long)]
    reason: Option<String>,
}

/// What organisations and keys both tell.
#[derive(Deserialize)]
struct Numbers {
    limits: BTreeMap<String, Option<Allowance>>,
}

pub fn run(args: OnServer<Action>) -> Result<()> {
    let api = args.server.api()?;
    match args.action {
        Action::Add(add) => add.run(&api),
        Action::End { id, subject } => {
            let ended: OverrideView =
                api.ask("DELETE", &format!("{}/overrides/{}", subject.path(), segment(&id)))?;
            subject.report(&api, "Ended", &ended.limit)
        }
        Action::List(subject) => {
            let overrides: Listing<OverrideView> =
                api.ask("GET", &format!("{}/overrides", subject.path()))?;
            let row = |each: OverrideView| {
                use table::cell;
                [
                    cell(each.id),
                    each.limit,
                    cell(each.max),
                    cell(each.at_least),
                    cell(each.from),
                    cell(each.until),
                    cell(each.reason),
                ]
            };
            let headings = ["ID", "LIMIT", "MAX", "AT LEAST", "FROM", "UNTIL", "REASON"];
            Ok(table::print(headings, overrides.items.into_iter().map(row))?)
        }
    }
}

impl Add {
    fn run(self, api: &AdminApi) -> Result<()> {
        let Self { subject, limit, at_least, max, length, from, until, reason } = self;
        let names = Vec::from_iter(api.ask::<Numbers>("GET", &subject.path())?.limits.into_keys());
        let limit = match (limit, names.as_slice()) {
            (Some(limit), _) => limit,
            (None, [only]) => only.clone(),
            (None, _) => bail!("say which --limit: {}", names.join(", ")),
        };
        let start = from.map_or_else(|| clock::now().next_multiple_of(SECOND), |from| from.0);
        let until = until.or(length.map(|length| Timestamp(start.saturating_add(length.0))));
        let new = NewOverride { limit, max, at_least, from, until, reason };
        let added: OverrideView = api.send("POST", &format!("{}/overrides", subject.path()), &new)?;
        writeln!(io::stdout(), "{}", table::cell(added.id))?;
        let done = until.map_or("Added, for good".into(), |until| format!("Added, until {until}"));
        subject.report(api, &done, &added.limit)
    }
}

impl Subject {
    fn path(&self) -> String {
        match &self.org {
            Some(org) => format!("/orgs/{}", segment(org)),
            None => format!("/keys/{}", segment(self.key.as_deref().unwrap_or_default())),
        }
    }

    fn report(&self, api: &AdminApi, done: &str, limit: &str) -> Result<()> {
        match api.ask::<Numbers>("GET", &self.path())?.limits.get(limit).copied().flatten() {
            Some(number) => eprintln!("{done}. `{limit}` is now {number}."),
            None => eprintln!("{done}."),
        }
        Ok(())
    }
}
