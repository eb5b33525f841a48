use std::fs::{self, File};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use cupo_core::spec::Language;

use super::schema;
use crate::secret::Secret;
use crate::{openapi_file, policy_file};

const CAP_ON: &str = "\
# Proxies of yours in front of cupo. Behind a load balancer, 0 would make all clients one address.
trusted_hops = {hops}

# An address that sends this many unknown keys has to wait.
[auth_failures]
max = 20
window = \"60s\"
";
const CAP_OFF: &str = "\
# To make an address wait after many unknown keys, say how many proxies of yours are in front of cupo,
# and uncomment these lines. Behind a load balancer, 0 would make all clients one address.
# trusted_hops = 0
#
# [auth_failures]
# max = 20
# window = \"60s\"
";

/// Start a policy, with a fresh first key, in a folder that has none
#[derive(clap::Args)]
pub struct Args {
    /// The folder to write to, made if it is missing
    #[arg(default_value = ".")]
    dir: PathBuf,

    /// The kind of limit to start from
    #[arg(long, value_enum, default_value_t = Profile::OrgSliding, ignore_case = true)]
    profile: Profile,

    /// The language of messages and docs: es, en, pt, or the tag of another to translate into
    #[arg(long, value_name = "TAG", default_value = "es")]
    language: Language,

    /// How many proxies of yours are in front of cupo; turns on the cap on failed keys
    #[arg(long, value_name = "N")]
    trusted_hops: Option<u8>,

    /// What each secret starts with, the first key's too [default: cupo_]
    #[arg(long, value_name = "PREFIX")]
    key_prefix: Option<String>,

    /// Write the routes from this OpenAPI file
    #[arg(long, value_name = "FILE")]
    openapi: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Profile {
    /// One sliding budget per organisation, sized by its plan
    OrgSliding,
    /// One fixed-minute budget per key
    KeyFixed,
}

pub fn run(args: Args) -> Result<()> {
    let path = args.dir.join(policy_file::DEFAULT);
    if path.exists() {
        bail!("{} already exists; choose another folder", path.display());
    }
    let spec = args.openapi.as_deref().map(openapi_file::load).transpose()?;
    let hops = match args.trusted_hops {
        None if io::stdin().is_terminal() && io::stderr().is_terminal() => ask_for_hops()?,
        given => given,
    };
    let secret = Secret::generate(args.key_prefix.as_deref().unwrap_or(cupo_core::SECRET_PREFIX))?;
    let mut text = policy_text(args.profile, args.language, hops, &secret);
    if let Some(prefix) = &args.key_prefix {
        text = text.replacen("[api]\n", &format!("[api]\nkey_prefix = {}\n", serde_json::json!(prefix)), 1);
    }
    policy_file::parse(&path, &text)?;
    if let Some(spec) = &spec {
        text = openapi_file::fill_in(spec, &path, &text)?;
    }
    let pages = args.dir.join(super::docs::SOURCES);
    cupo_docs::Sources::hand_out(&pages, args.language)
        .with_context(|| format!("cannot write {}", pages.display()))?;
    create(&args.dir, &path, &text).with_context(|| format!("cannot write {}", path.display()))?;

    eprintln!("Wrote {}. This is the secret of its key `first`, shown only now:", path.display());
    secret.show()?;
    eprintln!("Next: cupo run {}", path.display());
    eprintln!("Your customers' docs are in {}: cupo docs {} --serve", pages.display(), path.display());
    if args.language.built_in().is_none() {
        eprintln!(
            "They are in English: translate them, and write the error messages in the policy's [messages]."
        );
    }
    Ok(())
}

fn policy_text(profile: Profile, language: Language, hops: Option<u8>, secret: &Secret) -> String {
    let template = match profile {
        Profile::OrgSliding => include_str!("../../templates/org-sliding.toml"),
        Profile::KeyFixed => include_str!("../../templates/key-fixed.toml"),
    };
    let addresses = hops.map_or_else(|| CAP_OFF.into(), |hops| CAP_ON.replace("{hops}", &hops.to_string()));
    let policy = template.replace("{addresses}", &addresses).replace("{sha256}", &secret.hash().to_string());
    let words = match language.primary() {
        Language::Es => ["Mi API", "MI_API_KEY", "empresa", "soporte", "Gratis", "Pleno", "Supra"],
        Language::Pt => ["Minha API", "MINHA_API_KEY", "empresa", "suporte", "Gratuito", "Pro", "Max"],
        _ => ["My API", "MY_API_KEY", "company", "support", "Free", "Pro", "Scale"],
    };
    let places = ["{name}", "{variable}", "{customer}", "{support}", "{free}", "{medium}", "{large}"];
    let fill = |policy: String, (place, word)| policy.replace::<&str>(place, word);
    let policy = places.into_iter().zip(words).fold(policy.replace("{language}", language.as_str()), fill);
    format!("#:schema ./{}\n\n{policy}", schema::FILE)
}

fn create(dir: &Path, path: &Path, text: &str) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    fs::write(dir.join(schema::FILE), schema::text())?;
    File::create_new(path)?.write_all(text.as_bytes())
}

/// A wrong number could lock every client out, so no answer means no cap.
fn ask_for_hops() -> Result<Option<u8>> {
    eprintln!("cupo can make an address wait after many unknown keys, if it knows how to find the address.");
    loop {
        eprint!("How many proxies of yours will be in front of it (0 for none, Enter to decide later)? ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        match answer.trim() {
            "" => return Ok(None),
            number => match number.parse() {
                Ok(hops) => return Ok(Some(hops)),
                Err(_) => {
                    eprintln!("Type a small whole number: 1 for a load balancer, 2 with a CDN before it.")
                }
            },
        }
    }
}
