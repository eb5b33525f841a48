//! Customers that a server holds, added to a policy for a command that has no server.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use cupo_core::Policy;
use cupo_server::transfer::Tables;

use crate::policy_file;

#[derive(clap::Args)]
pub struct Exported {
    /// Customers and keys besides the policy's, as `cupo export` writes them
    #[arg(long, value_name = "CSV")]
    customers: Option<PathBuf>,
}

impl Exported {
    /// The policy at `path`, with these customers too.
    pub fn load_with(&self, path: &Path) -> Result<Policy> {
        let policy = policy_file::load(path)?;
        let Some(file) = &self.customers else { return Ok(policy) };
        let read = || anyhow::Ok(Tables::from_csv(&std::fs::read(file)?, &policy.rules)?);
        let Tables { orgs, keys } = read().with_context(|| format!("cannot read {}", file.display()))?;
        let mut spec = policy.to_spec();
        // A server's key may belong to an organisation of the policy's, which its row then names.
        spec.orgs.extend(orgs.into_iter().filter(|org| policy.directory.org(&org.id).is_none()));
        spec.keys.extend(keys);
        Policy::new(spec).map_err(|faults| {
            let faults: Vec<_> = faults.iter().take(5).map(ToString::to_string).collect();
            anyhow!("{} does not fit {}:\n  {}", file.display(), path.display(), faults.join("\n  "))
        })
    }
}
