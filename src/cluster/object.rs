//! Parses a watched object.

use std::collections::BTreeMap;

use serde_json::{Value, value::RawValue};

/// Skips `managedFields`, which is half of most objects. It is also the one place in a pod or a
/// workload where a user can nest deeper than serde_json parses.
pub fn parse_without_managers(object: &RawValue) -> Option<Value> {
    let parse = |raw: &RawValue| serde_json::from_str(raw.get()).ok();
    let member = |(key, raw): (String, &RawValue)| {
        if key != "metadata" {
            return Some((key, parse(raw)?));
        }
        let wanted = members(raw)?.into_iter().filter(|(key, _)| key != "managedFields");
        let metadata = wanted.map(|(key, raw)| Some((key, parse(raw)?))).collect::<Option<_>>()?;
        Some((key, Value::Object(metadata)))
    };
    members(object)?.into_iter().map(member).collect::<Option<_>>().map(Value::Object)
}

fn members(object: &RawValue) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(object.get()).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::{json, value::to_raw_value};

    use super::*;

    #[test]
    fn deep_nesting_spoils_an_object_only_outside_its_managed_fields() {
        let deep = (0..200).fold(json!(1), |inner, _| json!({"f:a": inner}));
        let parse = |object: Value| parse_without_managers(&to_raw_value(&object).unwrap());
        let spec = json!({"managedFields": 1});
        assert_eq!(
            parse(json!({"metadata": {"name": "a", "managedFields": [deep]}, "spec": spec})),
            Some(json!({"metadata": {"name": "a"}, "spec": spec}))
        );
        assert_eq!(parse(json!({"metadata": {"name": "a"}, "spec": deep})), None);
    }
}
