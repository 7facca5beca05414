//! What `--help` ends with.

pub const ALL: &str = "\
Examples:
  rsbulk init --from users.csv --to shop.users   Draft migration.yaml
  rsbulk plan migration.yaml                     See what would run
  rsbulk apply migration.yaml --sandbox          Rehearse it
  rsbulk apply migration.yaml                    Run it, or resume it

`rsbulk COMMAND --help` has more.";

pub const INIT: &str = "\
Examples:
  rsbulk init --from users.csv --to shop.users
  rsbulk init --from 'logs/*.jsonl.gz' --to shop.visits --key site,at
  rsbulk init --from shop.users --to users.parquet --host db1
  rsbulk init --from shop.users --to shop.users --host old1 --to-host new1
  rsbulk init --recipe copy-keyspace";

pub const APPLY: &str = "\
Examples:
  rsbulk apply migration.yaml --sandbox
  rsbulk apply migration.yaml --var keyspace=shop --report report.json
  rsbulk apply migration.yaml --retry-rejects users
  rsbulk apply migrations/

Exit codes:
  0    Everything was done
  1    Rows were rejected, or a count or a verify failed
  2    Stopped at max_errors
  3    Could not run or finish
  130  Interrupted, with progress saved (143 for SIGTERM)";

pub const PLAN: &str = "\
Examples:
  rsbulk plan migration.yaml
  rsbulk plan migration.yaml --rerun users --json";

pub const VALIDATE: &str = "\
Examples:
  rsbulk validate migration.yaml
  rsbulk validate migrations/ --var-file production.yaml";

pub const STATUS: &str = "\
Examples:
  rsbulk status migration.yaml
  rsbulk status migrations/ --json";

pub const SCHEMA: &str = "\
Examples:
  rsbulk schema > spec.schema.json

Then start a spec with `# yaml-language-server: $schema=spec.schema.json`.";

pub const SANDBOX: &str = "\
Examples:
  rsbulk sandbox up
  rsbulk sandbox up --nodes 3 --version 4.1 --auth
  rsbulk sandbox down";

pub const COMPLETIONS: &str = "\
Examples:
  rsbulk completions bash > ~/.local/share/bash-completion/completions/rsbulk
  rsbulk completions zsh > ~/.zfunc/_rsbulk
  rsbulk completions fish > ~/.config/fish/completions/rsbulk.fish";
