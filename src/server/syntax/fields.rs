//! Field selectors, such as `status.phase!=Running,target=Deployment.apps/shop/web`.

/// A field that Operations can be selected by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Name,
    Namespace,
    Origin,
    Phase,
    Requester,
    Target,
}

const FIELDS: [(&str, Field); 6] = [
    ("metadata.name", Field::Name),
    ("metadata.namespace", Field::Namespace),
    ("status.origin", Field::Origin),
    ("status.phase", Field::Phase),
    ("status.requester", Field::Requester),
    ("target", Field::Target),
];

/// A parsed field selector, whose terms must all hold.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct FieldSelector(Vec<Term>);

#[derive(Clone, Debug, PartialEq)]
struct Term {
    field: Field,
    value: String,
    equal: bool,
}

impl FieldSelector {
    pub fn parse(text: &str) -> Result<Self, String> {
        split(text)?.into_iter().map(term).collect::<Result<_, _>>().map(Self)
    }

    /// Whether an object matches. `has` says whether the object's field has the given value.
    pub fn matches(&self, has: impl Fn(Field, &str) -> bool) -> bool {
        self.0.iter().all(|term| has(term.field, &term.value) == term.equal)
    }

    /// The value that every matching object has in `field`, if the selector fixes one.
    pub fn requires(&self, field: Field) -> Option<&str> {
        self.0.iter().find(|term| term.field == field && term.equal).map(|term| term.value.as_str())
    }
}

/// Splits a selector into its terms: a field's name, a value, and whether the two must be equal.
pub fn split(text: &str) -> Result<Vec<(&str, String, bool)>, String> {
    let mut escaped = false;
    let ends_term = |c: char| {
        let ends = c == ',' && !escaped;
        escaped = c == '\\' && !escaped;
        ends
    };
    let terms = text.split(ends_term).filter(|text| !text.is_empty()).map(|text| {
        let (left, right) =
            text.split_once('=').ok_or_else(|| format!("{text:?} has none of =, == and !="))?;
        Ok(match left.strip_suffix('!') {
            Some(name) => (name, unescape(right)?, false),
            None => (left, unescape(right.strip_prefix('=').unwrap_or(right))?, true),
        })
    });
    terms.collect()
}

fn term((name, value, equal): (&str, String, bool)) -> Result<Term, String> {
    let Some(&(_, field)) = FIELDS.iter().find(|(known, _)| *known == name) else {
        let known = FIELDS.map(|(name, _)| name).join(", ");
        return Err(format!("field label not supported: {name:?}; use one of {known}"));
    };
    if field == Field::Target && value.splitn(3, '/').count() < 2 {
        return Err(format!("the target {value:?} must be KIND.GROUP/NAMESPACE/NAME"));
    }
    Ok(Term { field, value, equal })
}

fn unescape(text: &str) -> Result<String, String> {
    let mut value = String::new();
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        value.push(match c {
            '\\' => chars.next().filter(|c| matches!(c, '\\' | ',' | '=')).ok_or_else(|| {
                format!("in {text:?}, a backslash must be followed by a backslash, ',' or '='")
            })?,
            '=' => return Err(format!("in {text:?}, '=' needs a backslash before it")),
            plain => plain,
        });
    }
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_operators_and_escapes() {
        let selector = FieldSelector::parse(r"status.requester==cn\=a\,o\\,status.phase!=Failed,").unwrap();
        assert_eq!(selector.requires(Field::Requester), Some(r"cn=a,o\"));
        assert_eq!(selector.requires(Field::Phase), None);
        assert!(selector.matches(|field, _| field == Field::Requester));
        assert!(!selector.matches(|_, _| true));
    }

    #[test]
    fn unknown_fields_and_bad_syntax_are_refused() {
        for bad in ["spec.x=1", "metadata.name", "metadata.name=a=b", r"metadata.name=\", "=", "target=web"] {
            assert!(FieldSelector::parse(bad).is_err(), "{bad}");
        }
    }
}
