//! Whether an object has come to match a partial one.

use serde_json::Value;

/// The path of the first part of `expected` that `actual` lacks. A null expects absence, and each
/// object in a list must match an item of its own, in any order.
pub fn first_mismatch(expected: &Value, actual: &Value) -> Option<String> {
    let here = |matches: bool| (!matches).then(String::new);
    match (expected, actual) {
        (Value::Object(fields), Value::Object(_) | Value::Null) => fields.iter().find_map(|(key, value)| {
            let below = first_mismatch(value, &actual[key])?;
            Some(if below.is_empty() { key.clone() } else { format!("{key}.{below}") })
        }),
        (Value::Array(wanted), Value::Null) => here(wanted.is_empty()),
        (Value::Array(wanted), Value::Array(items))
            if !wanted.is_empty() && wanted.iter().all(Value::is_object) =>
        {
            let mut free: Vec<_> = items.iter().collect();
            here(
                wanted.len() <= items.len()
                    && wanted.iter().all(|wanted| {
                        let found = free.iter().position(|item| first_mismatch(wanted, item).is_none());
                        found.map(|index| free.remove(index)).is_some()
                    }),
            )
        }
        (Value::Number(expected), Value::Number(actual)) if expected.is_f64() || actual.is_f64() => {
            here(expected.as_f64() == actual.as_f64())
        }
        _ => here(expected == actual),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn matches_a_part() {
        let actual = json!({"spec": {"args": ["a", "b"], "containers": [{"name": "x", "image": "1"}, {"name": "y", "image": "2"}]}});
        let mismatch = |spec: Value| first_mismatch(&json!({"spec": spec}), &actual);
        assert_eq!(mismatch(json!({"containers": [{"image": "2"}], "paused": null})), None);
        assert_eq!(
            mismatch(json!({"containers": [{"name": "x", "image": "2"}]})).unwrap(),
            "spec.containers"
        );
        assert_eq!(
            mismatch(json!({"containers": [{"image": "2"}, {"image": "2"}]})).unwrap(),
            "spec.containers"
        );
        assert_eq!(mismatch(json!({"args": ["a"]})).unwrap(), "spec.args");
    }
}
