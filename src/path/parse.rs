use std::str::FromStr;

use super::{Filter, Literal, Path, Segment};

pub const MAX_PATH_BYTES: usize = 1024;
pub const MAX_SEGMENTS: usize = 64;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PathError {
    #[error("a path has at most {MAX_PATH_BYTES} bytes and {MAX_SEGMENTS} segments")]
    TooLong,
    #[error(
        "at character {position}: an index cannot be used, since items move; use [*] or a filter such as [?(@.name==\"app\")]"
    )]
    Index { position: usize },
    #[error("at character {position}: expected {expected}")]
    Syntax {
        position: usize,
        expected: &'static str,
    },
}

impl FromStr for Path {
    type Err = PathError;

    fn from_str(text: &str) -> Result<Self, PathError> {
        if text.len() > MAX_PATH_BYTES {
            return Err(PathError::TooLong);
        }
        let mut parser = Parser {
            whole: text.trim_end(),
            rest: text.trim(),
        };
        // kubectl's own templates are in braces, and people paste them.
        let closer = if parser.eat("{") { "}" } else { "" };
        let mut may_be_bare = !parser.eat("$");
        let mut segments = Vec::new();
        while segments.is_empty() || parser.rest != closer {
            let descends = parser.eat("..");
            if descends {
                segments.push(Segment::Descend);
            }
            let is_dotted = descends || parser.eat(".") || may_be_bare;
            segments.push(parser.segment(is_dotted)?);
            may_be_bare = false;
        }
        if segments.len() > MAX_SEGMENTS {
            Err(PathError::TooLong)
        } else {
            Ok(Self { segments })
        }
    }
}

struct Parser<'a> {
    whole: &'a str,
    rest: &'a str,
}

impl Parser<'_> {
    fn segment(&mut self, is_dotted: bool) -> Result<Segment, PathError> {
        if !self.eat("[") {
            return match is_dotted {
                true if self.eat("*") => Ok(Segment::Any),
                true => self.name().map(Segment::Key),
                false => {
                    Err(self.expected("'.' or '['; write a key with other characters as [\"key\"]"))
                }
            };
        }
        let segment = if self.eat("*") {
            Segment::Any
        } else if self.eat("?(") {
            Segment::Filter(self.filter()?)
        } else if self
            .rest
            .starts_with(|next: char| next.is_ascii_digit() || next == '-' || next == ':')
        {
            return Err(PathError::Index {
                position: self.position(),
            });
        } else {
            Segment::Key(self.quoted("*, a quoted key, or a filter such as ?(@.type==\"Ready\")")?)
        };
        self.require("]", "']'")?;
        Ok(segment)
    }

    fn filter(&mut self) -> Result<Filter, PathError> {
        self.require("@", "'@'")?;
        let mut field = Vec::new();
        loop {
            if self.eat(".") {
                field.push(self.name()?);
            } else if self.eat("[") {
                field.push(self.quoted("a quoted key")?);
                self.require("]", "']'")?;
            } else {
                break;
            }
        }
        self.rest = self.rest.trim_start();
        let is_negated = self.eat("!=");
        if !is_negated {
            self.require("==", "'==' or '!='")?;
        }
        self.rest = self.rest.trim_start();
        let (word, after) = self
            .rest
            .split_at(self.rest.find([')', ' ']).unwrap_or(self.rest.len()));
        let literal = match serde_json::from_str(word) {
            Ok(serde_json::Value::Bool(_) | serde_json::Value::Number(_)) => {
                self.rest = after;
                Literal::Other(word.trim().into())
            }
            _ => Literal::String(self.quoted("a quoted string, a number, true or false")?),
        };
        self.require(")", "')'")?;
        Ok(Filter {
            field,
            is_negated,
            literal,
        })
    }

    /// As in kubectl, a backslash makes the next character part of the name: `example\.com/key`.
    fn name(&mut self) -> Result<String, PathError> {
        let mut name = String::new();
        let mut characters = self.rest.chars();
        while let Some(next) = characters
            .next()
            .filter(|next| !next.is_whitespace() && !".[](){}*\"'=!<>,?@".contains(*next))
        {
            name.push(if next == '\\' {
                characters.next().unwrap_or(next)
            } else {
                next
            });
            self.rest = characters.as_str();
        }
        if name.is_empty() {
            Err(self.expected("a field name"))
        } else {
            Ok(name)
        }
    }

    /// A JSON string, or any text between single quotes.
    fn quoted(&mut self, expected: &'static str) -> Result<String, PathError> {
        if self.eat("'") {
            let (text, after) = self
                .rest
                .split_once('\'')
                .ok_or_else(|| self.expected("a closing quote"))?;
            self.rest = after;
            // kubectl needs the dots escaped even here.
            return Ok(text.replace("\\.", "."));
        }
        if !self.rest.starts_with('"') {
            return Err(self.expected(expected));
        }
        let mut strings = serde_json::Deserializer::from_str(self.rest).into_iter::<String>();
        let text = strings
            .next()
            .and_then(Result::ok)
            .ok_or_else(|| self.expected("a closed string with JSON's escapes"))?;
        self.rest = &self.rest[strings.byte_offset()..];
        Ok(text)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn require(&mut self, token: &str, expected: &'static str) -> Result<(), PathError> {
        self.rest = self.rest.trim_start();
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(expected))
        }
    }

    fn position(&self) -> usize {
        self.whole.chars().count() - self.rest.chars().count() + 1
    }

    fn expected(&self, expected: &'static str) -> PathError {
        PathError::Syntax {
            position: self.position(),
            expected,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_kubectl_spellings_and_prints_one() {
        let spellings = [
            (".spec.hosts", "spec.hosts"),
            ("$.spec.limits.*", "spec.limits[*]"),
            ("{.status..usage}", "status..usage"),
            ("..*", "..*"),
            (
                r"metadata.annotations.example\.com/seen-at",
                r#"metadata.annotations["example.com/seen-at"]"#,
            ),
            (r"metadata.labels['a\.b'].c", r#"metadata.labels["a.b"].c"#),
            (
                r#"a[?( @.type == 'Ready' )].b"#,
                r#"a[?(@.type=="Ready")].b"#,
            ),
            (
                r#"a[?(@.x["y.z"]!=80)]..["\"]"]"#,
                r#"a[?(@.x["y.z"]!=80)]..["\"]"]"#,
            ),
        ];
        for (text, printed) in spellings {
            let path: Path = text.parse().expect(text);
            assert_eq!(path.to_string(), printed);
            assert_eq!(printed.parse(), Ok(path));
        }
    }

    #[test]
    fn says_where_and_why_a_path_is_wrong() {
        let mistakes = [
            ("", "at character 1: expected a field name"),
            ("spec.", "at character 6: expected a field name"),
            ("a...b", "at character 4: expected a field name"),
            ("spec.hosts[0]", "at character 12: an index cannot be used"),
            ("a[*", "at character 4: expected ']'"),
            ("status.last*", "at character 12: expected '.' or '['"),
            (
                "a[type=Ready]",
                "at character 3: expected *, a quoted key, or a filter",
            ),
            (
                "a[?(@.type==Ready)]",
                "at character 13: expected a quoted string",
            ),
            ("a[?(@.n>1)]", "at character 8: expected '==' or '!='"),
            (&"a.".repeat(600), "at most 1024 bytes"),
        ];
        for (text, message) in mistakes {
            let error = text.parse::<Path>().expect_err(text).to_string();
            assert!(error.contains(message), "{text}: {error}");
        }
    }
}
