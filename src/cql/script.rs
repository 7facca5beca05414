//! Scripts of several statements, and what a statement does.

use super::{Kind, Statement, Unclosed};

/// Cuts a script at its semicolons. Each statement comes with the line on which it starts.
pub fn split(script: &str) -> Result<Vec<(usize, Statement)>, Unclosed> {
    let all = Statement::tokenize(script)?;
    let mut statements = Vec::new();
    let (mut start, mut line, mut counted) = (0, 1, 0);
    for at in 0..=all.len() {
        let in_batch = || all.is(start, "begin") && !(at > start + 2 && all.is(at - 2, "apply"));
        if at == all.len() || (all.is(at, ";") && !in_batch()) {
            if at > start {
                line += script[counted..all.offset(start)].matches('\n').count();
                counted = all.offset(start);
                statements.push((line, all.slice(start..at)));
            }
            start = at + 1;
        }
    }
    Ok(statements)
}

impl Statement {
    pub fn changes_schema(&self) -> bool {
        self.is_any(0, &["create", "alter", "drop"])
    }

    pub fn only_reads(&self) -> bool {
        self.is_any(0, &["select", "use", "describe", "desc", "list"])
    }

    pub fn is_use(&self) -> bool {
        self.is(0, "use")
    }

    /// Whether running it twice leaves what running it once does, as far as its text shows.
    pub fn is_repeatable(&self) -> bool {
        let has_timestamp = self.find(0..self.len(), &["timestamp"]).is_some();
        let edits = |at: usize| match self.spelling(at) {
            "+" => true,
            // Not the sign of a number.
            "-" => {
                self.is(at + 1, "=")
                    || (at > 2 && self.is(at - 2, "=") && self.name(at - 1) == self.name(at - 3))
            }
            "[" => self.name(at.saturating_sub(1)).is_some() || has_timestamp,
            _ => false,
        };
        let is_conditional = self.find(0..self.len(), &["if"]).is_some();
        self.changes_schema()
            || self.only_reads()
            || !(is_conditional || self.is_volatile() || (0..self.len()).any(edits))
    }

    /// The same for statements that differ only in layout, comments, case or a password.
    pub fn canonical(&self) -> String {
        let has_password = self.has_password();
        let word = |at: usize| match self.tokens[at].kind {
            Kind::Text if has_password && self.find(0..at, &["password"]).is_some() => {
                "''".to_owned()
            }
            _ => self
                .name(at)
                .unwrap_or_else(|| self.spelling(at).to_owned()),
        };
        (0..self.len()).map(word).collect::<Vec<_>>().join(" ")
    }

    /// Judged loosely, so that a misspelt statement does not give its password away.
    pub fn has_password(&self) -> bool {
        let defines_role =
            self.is_any(1, &["role", "user"]) && !self.is_any(0, &["select", "update"]);
        let names_password =
            self.changes_schema() && self.find(0..self.len(), &["password"]).is_some();
        (defines_role || names_password) && self.tokens.iter().any(|token| token.kind == Kind::Text)
    }

    /// The text, fit to be printed.
    pub fn redacted(&self) -> String {
        if !self.has_password() {
            return self.text.clone();
        }
        match self.find(0..self.len(), &["with", "password"]) {
            Some(at) => format!("{} …", &self.text[..self.tokens[at].span.end]),
            None => {
                let text = self
                    .tokens
                    .iter()
                    .position(|token| token.kind == Kind::Text);
                self.text[..self.offset(text.unwrap_or(self.len()))].to_owned()
            }
        }
    }

    /// The start of the redacted text, on one line.
    pub fn abridged(&self) -> String {
        let words = self
            .redacted()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        console::truncate_str(&words, 80, "…").into_owned()
    }

    /// The same statement, but any keyspace that it defines has one replica.
    pub fn with_one_replica(&self) -> String {
        let map = || {
            let open = self.find(0..self.len(), &["replication"])? + 2;
            let close = self
                .find(open..self.len(), &["}"])
                .filter(|_| self.is(open, "{"))?;
            Some(self.offset(open)..self.tokens[close].span.end)
        };
        let mut text = self.text.clone();
        if let Some(map) = map().filter(|_| self.is_any(1, &["keyspace", "schema"])) {
            text.replace_range(map, "{'class': 'SimpleStrategy', 'replication_factor': 1}");
        }
        text
    }
}
