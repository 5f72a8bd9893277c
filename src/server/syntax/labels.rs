//! Label selectors, such as `app=web,tier in (a,b),!canary`.

use std::iter::Peekable;

use super::names;

/// A parsed label selector, whose requirements must all hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelSelector(Vec<(String, Test)>);

#[derive(Clone, Debug, PartialEq)]
enum Test {
    Exists,
    Absent,
    In(Vec<String>),
    NotIn(Vec<String>),
    Above(i64),
    Below(i64),
}

impl LabelSelector {
    pub fn parse(text: &str) -> Result<Self, String> {
        let mut tokens = tokens(text).peekable();
        let mut requirements = Vec::new();
        if tokens.peek().is_none() {
            return Ok(Self::default());
        }
        loop {
            requirements.push(requirement(&mut tokens)?);
            match tokens.next() {
                None => return Ok(Self(requirements)),
                Some(",") => {}
                other => return Err(unexpected(other, "',' or the end")),
            }
        }
    }

    /// The keys and values of the labels that every matching object has.
    pub fn required(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(key, test)| match test {
            Test::In(values) if values.len() == 1 => Some((key.as_str(), values[0].as_str())),
            _ => None,
        })
    }

    /// Whether an object matches. `label` gives the object's value for a label key.
    pub fn matches<'a>(&self, label: impl Fn(&str) -> Option<&'a str>) -> bool {
        self.0.iter().all(|(key, test)| {
            let value = label(key);
            let among = |values: &[String]| values.iter().any(|candidate| Some(candidate.as_str()) == value);
            let number = || value.and_then(|value| value.parse::<i64>().ok());
            match test {
                Test::Exists => value.is_some(),
                Test::Absent => value.is_none(),
                Test::In(values) => among(values),
                Test::NotIn(values) => !among(values),
                Test::Above(bound) => number().is_some_and(|number| number > *bound),
                Test::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }
}

const SYMBOLS: [&str; 9] = ["==", "!=", "=", "!", "(", ")", ",", "<", ">"];

fn is_symbol(c: char) -> bool {
    "=!(),<>".contains(c)
}

fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let length = match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => symbol.len(),
            None => rest.find(|c: char| is_symbol(c) || c.is_ascii_whitespace()).unwrap_or(rest.len()),
        };
        let token;
        (token, rest) = rest.split_at(length);
        Some(token).filter(|token| !token.is_empty())
    })
}

fn requirement<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<(String, Test), String> {
    let negated = tokens.next_if_eq(&"!").is_some();
    let key = match tokens.next() {
        Some(word) if !word.starts_with(is_symbol) => word,
        other => return Err(unexpected(other, "a label key")),
    };
    names::qualified(key).map_err(|rule| format!("the label key {key:?} {rule}"))?;
    if negated {
        return Ok((key.into(), Test::Absent));
    }
    let test = match tokens.next_if(|token| *token != ",") {
        None => Test::Exists,
        Some("=" | "==") => Test::In(vec![value(tokens)?]),
        Some("!=") => Test::NotIn(vec![value(tokens)?]),
        Some("in") => Test::In(set(tokens)?),
        Some("notin") => Test::NotIn(set(tokens)?),
        Some(">") => Test::Above(number(tokens)?),
        Some("<") => Test::Below(number(tokens)?),
        other => return Err(unexpected(other, "one of =, ==, !=, in, notin, > and <")),
    };
    Ok((key.into(), test))
}

/// Reads a label value. If there is none, as in `app=`, the value is the empty string.
fn value<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<String, String> {
    let value = tokens.next_if(|token| !token.starts_with(is_symbol)).unwrap_or_default();
    names::label_value(value).map_err(|rule| format!("the label value {value:?} {rule}"))?;
    Ok(value.into())
}

fn number<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<i64, String> {
    let value = value(tokens)?;
    value.parse().map_err(|_| unexpected(Some(&value), "an integer"))
}

fn set<'a>(tokens: &mut Peekable<impl Iterator<Item = &'a str>>) -> Result<Vec<String>, String> {
    if tokens.next_if_eq(&"(").is_none() {
        return Err(unexpected(tokens.next(), "'('"));
    }
    let mut values = Vec::new();
    loop {
        values.push(value(tokens)?);
        match tokens.next() {
            Some(",") => {}
            Some(")") => return Ok(values),
            other => return Err(unexpected(other, "',' or ')'")),
        }
    }
}

fn unexpected(found: Option<&str>, expected: &str) -> String {
    match found {
        Some(token) => format!("found {token:?}, expected {expected}"),
        None => format!("found the end, expected {expected}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn selects(selector: &str) -> bool {
        let labels = [("app", "web"), ("example.com/rank", "7"), ("blank", ""), ("in", "in")];
        let selector = LabelSelector::parse(selector).unwrap();
        selector.matches(|key| labels.iter().find(|label| label.0 == key).map(|label| label.1))
    }

    #[test]
    fn every_operator_selects() {
        let hits = ["", " ", "app", "!x", "app=web", "app == web , blank=", "x!=y", "app in (a, web)"];
        let more = ["x notin (a)", "example.com/rank>6", "example.com/rank<8", "blank in ()", "in in (in)"];
        for selector in hits.into_iter().chain(more) {
            assert!(selects(selector), "{selector}");
        }
        for selector in ["x", "!app", "app=", "x=", "app!=web", "app notin (web)", "app>1", "app,x"] {
            assert!(!selects(selector), "{selector}");
        }
    }

    #[test]
    fn bad_syntax_is_refused() {
        for bad in [",", "a,", "=b", "!", "!a=b", "a in b", "a in (b", "a b", "a=b=c", "a>x", "a>", "é=1"] {
            assert!(LabelSelector::parse(bad).is_err(), "{bad}");
        }
    }
}
