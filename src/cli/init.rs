//! `rsbulk init`.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result, ensure};

use super::print;
use crate::init::Request;
use crate::storage::shown;

pub async fn run(request: Request) -> Result<()> {
    let (path, name) = (&request.output, shown(&request.output));
    if path == "-" {
        return print(&request.draft().await?);
    }
    ensure!(
        !path.exists(),
        "{name} exists; remove it, or name another file with --output"
    );
    let draft = request.draft().await?;
    let written = File::create_new(path).and_then(|mut it| it.write_all(draft.as_bytes()));
    written.with_context(|| format!("cannot write {name}"))?;
    tracing::info!("Wrote {name}. Read it through, and then run `rsbulk plan {name}`");
    Ok(())
}
