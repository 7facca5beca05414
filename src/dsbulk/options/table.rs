//! Every setting that DSBulk has, from `table.txt`.

use std::fmt::Write;
use std::sync::LazyLock;

use anyhow::{Result, bail, ensure};

use crate::row::closest;

#[derive(Clone, Copy, Debug)]
pub struct Setting {
    pub name: &'static str,
    pub shortcut: &'static str,
    pub default: &'static str,
    pub treatment: Treatment,
}

#[derive(Clone, Copy, Debug)]
pub enum Treatment {
    Used(&'static str),
    Alias(&'static str),
    /// With the reason.
    NoEffect(&'static str),
    /// With advice.
    Lacking(&'static str),
}

pub static SETTINGS: LazyLock<Vec<Setting>> = LazyLock::new(|| {
    let lines = include_str!("table.txt").lines();
    let setting = |line: &'static str| {
        let mut cells = line.splitn(4, '|').map(str::trim);
        let [name, shortcut, default, meaning] = [(); 4].map(|()| cells.next().unwrap_or_default());
        let treatment = match meaning.split_at(1) {
            (">", other) => Treatment::Alias(other),
            ("~", why) => Treatment::NoEffect(why),
            ("!", advice) => Treatment::Lacking(advice),
            _ => Treatment::Used(meaning),
        };
        Setting {
            name,
            shortcut,
            default,
            treatment,
        }
    };
    lines
        .filter(|it| !it.starts_with('#'))
        .map(setting)
        .collect()
});

impl Setting {
    pub fn is_list(&self) -> bool {
        self.default.starts_with('[')
    }

    /// Whether it stands for every name below its own too.
    pub fn is_map(&self) -> bool {
        self.default == "{}"
    }

    pub fn exactly(name: &str) -> Option<&'static Self> {
        let of_both = ["connector.csv.", "connector.json."]
            .iter()
            .find_map(|prefix| name.strip_prefix(prefix));
        let is_it = |it: &&Self| {
            it.name == name || of_both.is_some() && it.name.strip_prefix("connector.*.") == of_both
        };
        match SETTINGS.iter().find(is_it)? {
            Self {
                treatment: Treatment::Alias(other),
                ..
            } => Self::exactly(other),
            setting => Some(setting),
        }
    }

    /// DSBulk passes over a misspelled name, and so does something other than what was asked.
    pub fn named(name: &str) -> Result<&'static Self> {
        if let Some(setting) = Self::exactly(name) {
            return Ok(setting);
        }
        let mut maps = SETTINGS.iter().filter(|it| it.is_map());
        let map =
            maps.find(|it| (name.strip_prefix(it.name)).is_some_and(|it| it.starts_with('.')));
        let names: Vec<String> = (SETTINGS.iter())
            .flat_map(|it| ["csv", "json"].map(|connector| it.name.replace('*', connector)))
            .collect();
        // The driver has more settings than the table, so only a near miss counts as a slip.
        let is_slip =
            |meant: &&str| name.starts_with("driver.") && strsim::osa_distance(name, meant) <= 2;
        match (map, closest(name, names.iter().map(String::as_str))) {
            (Some(map), meant) if meant.filter(is_slip).is_none() => Ok(map),
            (_, Some(meant)) => bail!("there is no setting --{name}; did you mean --{meant}?"),
            _ => bail!("there is no setting --{name}; --help lists them"),
        }
    }

    pub fn with_shortcut(shortcut: &str) -> Option<&'static Self> {
        SETTINGS
            .iter()
            .find(|it| !shortcut.is_empty() && it.shortcut == shortcut)
    }
}

/// The settings that have an effect: all, or those whose names start with `section`.
pub fn help(verb: &str, section: &str) -> Result<String> {
    let mut lines = String::new();
    for setting in SETTINGS.iter() {
        let names = ["csv", "json"].map(|connector| setting.name.replace('*', connector));
        let Treatment::Used(meaning) = setting.treatment else {
            continue;
        };
        if names.iter().any(|name| name.starts_with(section)) {
            let name = setting.name.replace('*', "{csv,json}");
            match setting.shortcut {
                "" => write!(lines, "  --{name}\n      {meaning}")?,
                shortcut => write!(lines, "  -{shortcut}, --{name}\n      {meaning}")?,
            }
            match setting.default {
                "" | "[]" | "{}" => writeln!(lines)?,
                default => writeln!(lines, " [default: {default}]")?,
            }
        }
    }
    ensure!(!lines.is_empty(), "no setting starts with `{section}`");
    let example = match verb {
        "load" => "-url users.csv",
        "unload" => "-url export/ -c json",
        _ => "-stats ranges",
    };
    Ok(format!(
        "Usage: rsbulk {verb} [SETTING VALUE]...

The settings are DSBulk's. Those that only concern its JVM are accepted with a notice.

Examples:
  rsbulk {verb} -h db1 -k shop -t users {example}
  rsbulk {verb} -f job.conf --print-spec > migration.yaml

Options:
  -f FILE\n      Take settings from a HOCON file; the command line overrides it
  --print-spec\n      Print the job as a spec for `rsbulk apply`, without secrets, and do not run it
  --report FILE\n      Write the status and counts to this file, as JSON
  --help SECTION\n      Show only the settings of a section, such as codec or driver
{lines}"
    ))
}
