//! DSBulk's settings, as the command line and its file give them.

mod arguments;
mod file;
mod hocon;
mod table;

use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use indexmap::IndexMap;
use serde_json::Value as Json;

use crate::row::cores;
pub use arguments::Arguments;
pub use table::help;
use table::{Setting, Treatment};

/// A getter takes a name from the table, where `connector.*.` is the chosen connector.
#[derive(Clone, Default)]
pub struct Settings {
    given: IndexMap<String, (&'static Setting, Json)>,
}

fn setting(name: &str) -> &'static Setting {
    Setting::exactly(name).expect("the name is in the table")
}

fn scalar(value: &Json) -> String {
    value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned)
}

impl Settings {
    fn set(&mut self, setting: &'static Setting, name: &str, value: Json) {
        let is_own = setting.is_map() || setting.name.contains('*');
        let name = if is_own { name } else { setting.name };
        match value {
            Json::Null => drop(self.given.shift_remove(name)),
            value => drop(self.given.insert(name.to_owned(), (setting, value))),
        }
    }

    /// Without those of the other connector, which a shared file may hold.
    fn applying(&self) -> impl Iterator<Item = (&String, &(&'static Setting, Json))> {
        let other = match self.is_json() {
            Ok(true) => "connector.csv.",
            _ => "connector.json.",
        };
        self.given
            .iter()
            .filter(move |(name, _)| !name.starts_with(other))
    }

    fn check(&self) -> Result<()> {
        self.connector()?;
        for (_, (setting, value)) in self.applying() {
            // The entry of a map has a name that is not in the table.
            let name = setting.name;
            match setting.treatment {
                Treatment::Lacking(advice) if self.is_changed(name) => {
                    return Err(self.lacking(name, advice));
                }
                Treatment::Used(_) if value.is_array() && !setting.is_list() => {
                    return Err(self.expected(name, "one value, not a list"));
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// A line for each setting that is accepted and has no effect.
    pub fn notices(&self) -> impl Iterator<Item = String> {
        self.applying()
            .filter_map(|(name, (setting, _))| match setting.treatment {
                Treatment::NoEffect(why) => Some(format!("--{name} has no effect: {why}")),
                _ => None,
            })
    }

    fn connector(&self) -> Result<&'static str> {
        self.choice("connector.name", &["csv", "json"])
    }

    pub fn is_json(&self) -> Result<bool> {
        Ok(self.connector()? == "json")
    }

    fn whole_name(&self, name: &str) -> String {
        match name.contains('*') {
            true => name.replace('*', self.connector().unwrap_or("csv")),
            false => name.to_owned(),
        }
    }

    fn value(&self, name: &str) -> Option<&Json> {
        self.given
            .get(&self.whole_name(name))
            .map(|(_, value)| value)
    }

    /// As a message calls it.
    pub fn label(&self, name: &str) -> String {
        match setting(name).shortcut {
            "" => format!("--{}", self.whole_name(name)),
            shortcut => format!("-{shortcut}"),
        }
    }

    pub fn expected(&self, name: &str, what: &str) -> anyhow::Error {
        anyhow!("{}: expected {what}", self.label(name))
    }

    pub fn lacking(&self, name: &str, advice: &str) -> anyhow::Error {
        anyhow!(
            "rsbulk cannot do what {} asks for: {advice}",
            self.label(name)
        )
    }

    /// `None` if it is not given, or is empty.
    pub fn given(&self, name: &str) -> Option<String> {
        self.value(name).map(scalar).filter(|text| !text.is_empty())
    }

    /// Like `given`, where a variable that came out empty would change what the run does.
    pub fn filled(&self, name: &str) -> Result<Option<String>> {
        match (self.value(name), self.given(name)) {
            (Some(_), None) => bail!("{} is empty; fill it in or leave it out", self.label(name)),
            (_, given) => Ok(given),
        }
    }

    pub fn text(&self, name: &str) -> String {
        self.value(name)
            .map_or_else(|| setting(name).default.to_owned(), scalar)
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        match self.value(name) {
            Some(Json::Array(items)) => items.iter().map(scalar).collect(),
            _ => hocon::list(&self.text(name)).unwrap_or_else(|_| vec![self.text(name)]),
        }
    }

    /// Whether it is given, and as something other than its default.
    pub fn is_changed(&self, name: &str) -> bool {
        let (setting, default) = (setting(name), Self::default());
        if setting.is_map() {
            let is_entry = |value: &Json| !matches!(scalar(value).trim(), "" | "{}");
            return (self.given.values()).any(|(own, value)| own.name == name && is_entry(value));
        }
        match setting.is_list() {
            true => self.list(name) != default.list(name),
            false => !self.text(name).eq_ignore_ascii_case(setting.default),
        }
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        match &*self.text(name).to_lowercase() {
            "true" | "yes" | "on" => Ok(true),
            "false" | "no" | "off" => Ok(false),
            _ => Err(self.expected(name, "true or false")),
        }
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<T> {
        let number = self.text(name).trim().parse();
        number.map_err(|_| self.expected(name, "a whole number within its range"))
    }

    /// `None` if it is not given, or is zero or less, which means no limit.
    pub fn limit(&self, name: &str) -> Result<Option<u64>> {
        let number = self.given(name).map(|_| self.number::<i64>(name));
        Ok(number
            .transpose()?
            .filter(|it| *it > 0)
            .map(i64::unsigned_abs))
    }

    /// A number, or so many for each core, as in `0.5C`.
    pub fn per_core(&self, name: &str) -> Result<Option<u64>> {
        let Some(text) = self
            .given(name)
            .filter(|it| !it.eq_ignore_ascii_case("AUTO"))
        else {
            return Ok(None);
        };
        let number = match text.trim().strip_suffix(['C', 'c']) {
            Some(factor) => (factor.trim().parse::<f64>().ok())
                .map(|factor| ((factor * cores() as f64) as u64).max(1)),
            None => text.trim().parse().ok(),
        };
        match number {
            Some(1..=0x7fff_ffff) => Ok(number),
            _ => Err(self.expected(name, "a number above zero, or one for each core such as 4C")),
        }
    }

    pub fn choice(&self, name: &str, words: &[&'static str]) -> Result<&'static str> {
        self.one_of(name, &self.text(name), words)
    }

    pub fn one_of(&self, name: &str, text: &str, words: &[&'static str]) -> Result<&'static str> {
        match words
            .iter()
            .find(|word| word.eq_ignore_ascii_case(text.trim()))
        {
            Some(word) => Ok(word),
            None => Err(self.expected(name, &format!("one of {}", words.join(", ")))),
        }
    }

    /// Fails if `name` and any of `others` are both set.
    pub fn exclusive(&self, name: &str, others: &[&str]) -> Result<()> {
        let is_set = |name: &&&str| self.given(name).is_some() && self.is_changed(name);
        match others.iter().find(is_set).filter(|_| is_set(&&name)) {
            Some(other) => bail!("{} cannot go with {}", self.label(name), self.label(other)),
            None => Ok(()),
        }
    }
}
