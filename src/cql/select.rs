//! Whether a SELECT may be cut into token ranges, and the text that does so.

use super::{Kind, Statement};
use crate::row::ident;
use crate::spec::TableName;

const AGGREGATES: [&str; 5] = ["count", "sum", "avg", "min", "max"];

pub struct Select {
    pub statement: Statement,
    pub table: TableName,
    from: usize,
    after_table: usize,
    /// The first token after the conditions.
    tail: usize,
}

impl Select {
    pub fn new(statement: Statement) -> Result<Self, &'static str> {
        let end = statement.len();
        let from = statement
            .find(0..end, &["from"])
            .filter(|_| statement.is(0, "select"));
        let from = from.ok_or("a query that is read from must be a SELECT")?;
        let Some((Some(keyspace), table, after_table)) = statement.qualified_name(from + 1) else {
            return Err("name the table with its keyspace, as in `FROM shop.orders`");
        };
        if statement
            .tokens
            .iter()
            .any(|token| token.kind == Kind::Marker)
        {
            return Err("nothing is bound to a SELECT; write the value, or `{{ name | literal }}`");
        }
        // Of these, only `order`, `limit`, `allow` and `using` are reserved words.
        let pairs = [("group", "by"), ("per", "partition"), ("bypass", "cache")];
        let tail = (after_table..end).find(|&at| {
            statement.is_any(at, &["order", "limit", "allow", "using"])
                || pairs
                    .iter()
                    .any(|(a, b)| statement.is(at, a) && statement.is(at + 1, b))
        });
        let table = TableName { keyspace, table };
        Ok(Self {
            statement,
            table,
            from,
            after_table,
            tail: tail.unwrap_or(end),
        })
    }

    /// Why reading it range by range would give other rows, if it would.
    pub fn obstacle(
        &self,
        partition_key: &[&str],
        own_aggregates: &[String],
    ) -> Option<&'static str> {
        let cql = &self.statement;
        let tail = self.tail..cql.len();
        let restricts_key = (self.after_table..self.tail).any(|at| {
            cql.is(at, "token")
                || cql
                    .name(at)
                    .is_some_and(|name| partition_key.contains(&&*name))
        });
        let aggregates = cql
            .calls(0..self.from)
            .any(|name| AGGREGATES.contains(&&*name) || own_aggregates.contains(&name));
        if restricts_key {
            Some("it restricts the partition key")
        } else if tail
            .clone()
            .any(|at| cql.is(at, "limit") && !cql.is(at - 1, "partition"))
        {
            Some("it has a LIMIT")
        } else if cql.find(tail.clone(), &["order"]).is_some() {
            Some("it has an ORDER BY")
        } else if cql.find(self.after_table..self.tail, &["or"]).is_some() {
            // It would escape the range's AND, and give its rows once for each range.
            Some("it has an OR outside parentheses")
        } else if aggregates {
            // With GROUP BY too: a range without rows may still answer with one row of nulls.
            Some("it aggregates rows")
        } else {
            None
        }
    }

    /// Whether a result column that has a column's name is surely that column.
    pub fn keeps_names(&self) -> bool {
        self.statement.find(0..self.from, &["as"]).is_none()
    }

    /// The text with two markers, for the start and the end of a token range.
    pub fn by_range(&self, partition_key: &[&str]) -> String {
        let key: Vec<_> = partition_key.iter().map(|name| ident(name)).collect();
        let token = format!("token({})", key.join(", "));
        let cql = &self.statement;
        let head = &cql.text[..cql.tokens[self.after_table - 1].span.end];
        let (joint, rest) = if cql.is(self.after_table, "where") {
            (" AND ", self.after_table + 1)
        } else {
            (" ", self.after_table)
        };
        let rest = &cql.text[cql.offset(rest)..];
        format!("{head} WHERE {token} > ? AND {token} <= ?{joint}{rest}")
            .trim_end()
            .to_owned()
    }
}

impl Statement {
    /// The places, among a SELECT's columns, of those that are a `writetime()`.
    pub fn writetimes(&self) -> impl Iterator<Item = usize> {
        let end = self.find(0..self.len(), &["from"]).unwrap_or(0);
        let commas = (0..end).filter(|&at| self.is(at, ",") && self.tokens[at].depth == 0);
        let starts = [0].into_iter().chain(commas).enumerate();
        let is_one =
            |(_, at): &(usize, usize)| self.is(at + 1, "writetime") && self.is(at + 2, "(");
        starts.filter(is_one).map(|(place, _)| place)
    }
}
