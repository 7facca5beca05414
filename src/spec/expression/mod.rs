//! What `expr` and `filter` may say. minijinja parses them; `transform` gives them their meaning.

mod arguments;
mod lower;
mod signatures;
mod vocabulary;

use minijinja::machinery::{parse_expr, tokenize};

pub use vocabulary::{
    Arithmetic, Comparison, Control, Function, OfIdentity, OfList, OfNumber, OfRegex, OfText,
    OfTime, Test,
};

use crate::row::FieldRef;

/// These bound the depth of the parser's tree, which is walked and dropped by recursion.
const MAX_TOKENS: usize = 20_000;
const MAX_OPERATORS: usize = 1000;

#[derive(Clone, Debug, PartialEq)]
pub enum Term {
    None,
    Bool(bool),
    /// As it was written, so that `0.1` is exact.
    Number(String),
    Text(String),
    /// An index into `Parsed::fields`.
    Field(usize),
    /// The element at which the innermost `Control::Map` or `Control::Select` stands.
    Element,
    /// An argument that was left out is `None`.
    Call(Function, Vec<Term>),
}

#[derive(Debug)]
pub struct Parsed {
    pub term: Term,
    pub fields: Vec<FieldRef>,
}

pub fn parse(source: &str) -> Result<Parsed, String> {
    check_size(source)?;
    let tree = parse_expr(source).map_err(|e| e.detail().unwrap_or("syntax error").to_owned())?;
    lower::lower(&tree, source)
}

fn check_size(source: &str) -> Result<(), String> {
    use minijinja::machinery::Token::*;
    let (mut tokens, mut operators) = (0, 0);
    for (token, _) in tokenize(source, true, Default::default()).map_while(Result::ok) {
        if matches!(token, VariableEnd) {
            return Err("an expression is written without `{{` and `}}`".into());
        }
        if matches!(token, Assign) && !source.contains('(') {
            return Err("`=` compares nothing; write `==`".into());
        }
        let is_data = matches!(
            token,
            Str(_) | String(_) | Int(_) | Float(_) | Comma | Colon
        );
        tokens += 1;
        operators += usize::from(!is_data);
        if tokens > MAX_TOKENS || operators > MAX_OPERATORS {
            return Err(format!(
                "it may have at most {MAX_OPERATORS} names and operators, and {MAX_TOKENS} parts"
            ));
        }
    }
    Ok(())
}

impl Term {
    /// The first answer of `probe`, from this term and all within it.
    pub fn find<T>(&self, probe: &impl Fn(&Self) -> Option<T>) -> Option<T> {
        probe(self).or_else(|| match self {
            Self::Call(_, arguments) => arguments.iter().find_map(|term| term.find(probe)),
            _ => None,
        })
    }

    pub fn as_text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }
}
