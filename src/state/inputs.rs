//! What the content of a step's inputs is known by, as far as they have been opened.
//!
//! Every save writes all of it. So beyond the first inputs, those that are done share one digest.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_128;

/// So many inputs stay known one by one, so that a message can name the one that has changed.
const NAMED: usize = 1000;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Inputs {
    count: usize,
    each: BTreeMap<usize, String>,
    /// A sum of digests, so that those of shards add up.
    rest: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    /// Those of other shards are empty.
    Few(Vec<String>),
    Many {
        count: usize,
        each: Vec<(usize, String)>,
        rest: u64,
    },
}

fn digest(index: usize, identity: &str) -> u64 {
    XxHash3_128::oneshot_with_seed(index as u64, identity.as_bytes()) as u64
}

impl Inputs {
    /// Up to the last that was opened.
    pub fn count(&self) -> usize {
        self.count
    }

    /// Notes an input that is being opened. Answers `false` if it was known by something else.
    /// Those before `done` will not be opened again.
    pub fn admit(&mut self, index: usize, identity: String, done: usize) -> bool {
        for (index, identity) in self.each.extract_if(NAMED..done.max(NAMED), |_, _| true) {
            self.rest = self.rest.wrapping_add(digest(index, &identity));
        }
        if index < self.count {
            return self.each.get(&index) == Some(&identity);
        }
        self.count = index + 1;
        self.each.insert(index, identity);
        true
    }

    /// Forgets those from `count` on, none of which may be done.
    pub fn truncate(&mut self, count: usize) {
        self.count = self.count.min(count);
        self.each.retain(|index, _| *index < count);
    }

    /// Takes in those of another shard.
    pub fn join(&mut self, other: &Self) {
        self.count = self.count.max(other.count);
        self.each.extend(other.each.clone());
        self.rest = self.rest.wrapping_add(other.rest);
    }

    /// Tells which input is no longer known by the same `identity`, if any.
    pub fn changed(
        &self,
        identity: impl Fn(usize) -> Result<String>,
        name: impl Fn(usize) -> String,
    ) -> Result<Option<String>> {
        let mut rest = 0_u64;
        for index in 0..self.count {
            let now = identity(index)?;
            match self.each.get(&index) {
                Some(known) if *known != now => return Ok(Some(name(index))),
                Some(_) => {}
                None => rest = rest.wrapping_add(digest(index, &now)),
            }
        }
        Ok((rest != self.rest).then(|| format!("an input file after the first {NAMED}")))
    }
}

impl From<Stored> for Inputs {
    fn from(stored: Stored) -> Self {
        let (count, each, rest) = match stored {
            Stored::Few(all) => (all.len(), all.into_iter().enumerate().collect(), 0),
            Stored::Many { count, each, rest } => (count, each, rest),
        };
        let each = each.into_iter().filter(|it| !it.1.is_empty()).collect();
        Self { count, each, rest }
    }
}

impl From<Inputs> for Stored {
    fn from(inputs: Inputs) -> Self {
        let Inputs {
            count,
            mut each,
            rest,
        } = inputs;
        if count <= NAMED {
            let known = |index| each.remove(&index).unwrap_or_default();
            return Self::Few((0..count).map(known).collect());
        }
        let each = each.into_iter().collect();
        Self::Many { count, each, rest }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(index: usize) -> String {
        format!("xxh128:{index:032x}")
    }

    /// As a shard leaves them that reads 50 inputs ahead of its checkpoint.
    fn saved(indexes: impl Iterator<Item = usize>) -> String {
        let mut inputs = Inputs::default();
        for index in indexes {
            assert!(inputs.admit(index, identity(index), index.saturating_sub(50)));
        }
        serde_json::to_string(&inputs).unwrap()
    }

    fn changed(inputs: &Inputs, now: impl Fn(usize) -> usize) -> Option<String> {
        (inputs.changed(|it| Ok(identity(now(it))), |it| it.to_string())).unwrap()
    }

    #[test]
    fn a_few_inputs_are_a_plain_list() {
        let list = format!(r#"["","{}"]"#, identity(1));
        assert_eq!(saved(1..2), list);
        let mut inputs: Inputs = serde_json::from_str(&list).unwrap();
        assert!(inputs.admit(1, identity(1), 0) && !inputs.admit(1, identity(2), 0));
    }

    #[test]
    fn the_record_does_not_grow_with_the_inputs_that_are_done() {
        let record = saved(0..100_000);
        assert!(record.len() < 60_000, "{}", record.len());
        let mut inputs: Inputs = serde_json::from_str(&record).unwrap();
        assert!(inputs.admit(99_949, identity(99_949), 99_949));
        assert!(!inputs.admit(99_950, identity(0), 99_949));
    }

    #[test]
    fn any_change_shows_also_after_shards() {
        let mut all = Inputs::default();
        for shard in 0..3 {
            all.join(&serde_json::from_str(&saved((shard..3000).step_by(3))).unwrap());
        }
        let unnamed = "an input file after the first 1000";
        assert_eq!((all.count(), changed(&all, |it| it)), (3000, None));
        for (index, told) in [(999, "999"), (1000, unnamed), (2999, "2999")] {
            let now = |it| if it == index { 0 } else { it };
            assert_eq!(changed(&all, now).unwrap(), told);
        }
        let swapped = |it| if it / 2 == 750 { it ^ 1 } else { it };
        assert_eq!(changed(&all, swapped).unwrap(), unnamed);
    }
}
