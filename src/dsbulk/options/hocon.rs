//! Values as the command line has them: HOCON, with its quotes and brackets left out at will.

use anyhow::{Context, Result, ensure};

/// A string, whose quotes may be left out. What is no escape, such as `\d`, stays as it is.
pub fn text(typed: &str) -> String {
    let between = |quote| typed.strip_prefix(quote)?.strip_suffix(quote);
    if let Some(raw) = between("\"\"\"") {
        return raw.to_owned();
    }
    let is_one_string = quoted_length(typed) == Some(typed.len());
    let mut rest = between("\"").filter(|_| is_one_string).unwrap_or(typed);
    let mut text = String::new();
    while let Some(at) = rest.find('\\') {
        text += &rest[..at];
        rest = &rest[at..];
        // A plain escape, a \u, or a surrogate pair.
        let escape = [2, 6, 12].into_iter().find_map(|length| {
            let json = format!("\"{}\"", rest.get(..length)?);
            Some((serde_json::from_str::<String>(&json).ok()?, length))
        });
        let (meant, length) = escape.unwrap_or(("\\".to_owned(), 1));
        text += &meant;
        rest = &rest[length..];
    }
    text + rest
}

/// A list, whose brackets and quotes may be left out.
pub fn list(typed: &str) -> Result<Vec<String>> {
    let typed = typed.trim();
    let inside = typed.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
    let (mut rest, mut items) = (inside.unwrap_or(typed).trim_start(), Vec::new());
    while !rest.is_empty() {
        let quoted = match rest.starts_with('"') {
            true => quoted_length(rest).context("a quote is never closed")?,
            false => 0,
        };
        let end = rest[quoted..]
            .find([',', '\n'])
            .map_or(rest.len(), |at| quoted + at);
        let item = rest[..end].trim_end();
        ensure!(
            !item.is_empty(),
            "an entry is missing; write empty text as \"\""
        );
        items.push(text(item));
        rest = rest.get(end + 1..).unwrap_or_default().trim_start();
    }
    Ok(items)
}

/// The length of the string in double quotes that `text` starts with.
fn quoted_length(text: &str) -> Option<usize> {
    let mut escaped = false;
    let closes = |byte: u8| {
        let closes = byte == b'"' && !escaped;
        escaped = byte == b'\\' && !escaped;
        closes
    };
    Some(text.strip_prefix('"')?.bytes().position(closes)? + 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guides_spellings_mean_what_they_say() {
        for (typed, meant) in [(r"\t", "\t"), (r#"\""#, "\""), ("\"", "\""), (r"\\", "\\")] {
            assert_eq!(text(typed), meant);
        }
        assert_eq!(text(r#""a b"=c, d="E""#), r#""a b"=c, d="E""#);
        assert_eq!(text(r"C:\dir\u00e9"), "C:\\dir\u{e9}");
        assert_eq!(
            list("127.0.0.3, 127.0.0.4").unwrap(),
            ["127.0.0.3", "127.0.0.4"]
        );
        assert_eq!(list(r#"["::1"]"#).unwrap(), ["::1"]);
        assert_eq!(list(r#""", 007, "a,b""#).unwrap(), ["", "007", "a,b"]);
    }

    #[test]
    fn a_key_that_would_overflow_the_stack_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "a.".repeat(30_000) + "a = 1").unwrap();
        let error = super::super::file::read(file.path()).unwrap_err();
        assert!(error.to_string().contains("more than 64 parts"));
    }

    #[test]
    fn any_quoted_text_reads_back_and_nothing_panics() {
        let mut random = fastrand::Rng::with_seed(9);
        let alphabet: Vec<char> = "\"\\,[] \n\tua0é😀\0".chars().collect();
        for _ in 0..5000 {
            let mut word = || -> String {
                let length = random.usize(..8);
                (0..length)
                    .filter_map(|_| random.choice(&alphabet))
                    .collect()
            };
            let words = [word(), word()];
            assert_eq!(
                text(&serde_json::Value::from(&*words[0]).to_string()),
                words[0]
            );
            assert_eq!(
                list(&serde_json::to_string(&words).unwrap()).unwrap(),
                words
            );
            drop((text(&words[0]), list(&words[1])));
        }
    }
}
