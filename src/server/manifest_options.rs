//! The query parameters that stand in for an Operation's own fields when the body is plain manifests.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::query::Query;
use crate::api::options::{SpecOption, ValueType, parse_approval};
use crate::api::{Check, OperationSpec, ReleaseOptions, Source};
use crate::k8s::Refusal;

/// A parameter's name, OpenAPI type and description.
pub type Parameter = (&'static str, &'static str, &'static str);

pub static PARAMETERS: LazyLock<Vec<Parameter>> = LazyLock::new(|| {
    let describe = |prefix: &str, option: &'static SpecOption| -> Parameter {
        let kind = match option.value {
            ValueType::Switch => "boolean",
            ValueType::Number | ValueType::Seconds => "integer",
            ValueType::Choice(_) | ValueType::Checks | ValueType::Gate => "string",
        };
        (&option.name, kind, format!("{prefix}.{}.", option.name).leak())
    };
    let mut all = vec![
        ("name", "string", "With plain manifests: the name of the Operation."),
        ("generateName", "string", "With plain manifests: a prefix for the name of the Operation."),
    ];
    all.extend(OperationSpec::options().iter().map(|it| describe("With plain manifests: spec", it)));
    all.extend([
        (
            "ignoreField",
            "string",
            "With plain manifests: one of each change's ignoreFields. It can be repeated.",
        ),
        (
            "label",
            "string",
            "With plain manifests: a label of the Operation, as KEY=VALUE. It can be repeated.",
        ),
        (
            "source",
            "string",
            "With plain manifests: a field of spec.source, as KEY=VALUE. It can be repeated.",
        ),
        ("release", "string", "With plain manifests: spec.release.name."),
    ]);
    all.extend(ReleaseOptions::options().iter().map(|it| describe("With release: spec.release", it)));
    all.push((
        "sourceDigest",
        "string",
        "With plain manifests: stands for them when a repeat is recognized.",
    ));
    all
});

/// Reads a spec, as yet without changes, from the query.
pub fn spec(query: &Query) -> Result<OperationSpec, Refusal> {
    let is_of_release = |name: &&str| ReleaseOptions::options().iter().any(|it| it.name == *name);
    // An empty name is passed on and refused later. It is most likely a shell variable that was not set, and must
    // not silently turn pruning off.
    let release = match (query.all("release").next(), query.names().find(is_of_release)) {
        (Some(name), _) => read(query, ReleaseOptions::options(), json!({"name": name}))?,
        (None, Some(stray)) => return Err(Refusal::bad_request(format!("{stray} needs release"))),
        (None, None) => Value::Null,
    };
    let mut source = None;
    for pair in query.all("source") {
        let set = source.get_or_insert_with(Source::default).set(pair);
        set.map_err(|why| Refusal::bad_request(format!("source {why}")))?;
    }
    let spec = json!({"release": release, "source": source, "fieldManager": query.text("fieldManager")});
    serde_json::from_value(read(query, OperationSpec::options(), spec)?)
        .map_err(|error| Refusal::internal(error.to_string()))
}

/// Adds the value of each option to `fields`. One that is not given is null, which is read as its default.
fn read(query: &Query, options: &[SpecOption], mut fields: Value) -> Result<Value, Refusal> {
    for SpecOption { name, value, .. } in options {
        fields[name] = match value {
            ValueType::Switch => json!(query.strict_flag(name)?),
            ValueType::Number | ValueType::Seconds => json!(query.number::<u32>(name)?),
            ValueType::Choice(all @ [others @ .., last])
                if query.text(name).is_some_and(|it| !all.contains(&it)) =>
            {
                return Err(Refusal::bad_request(format!("{name} must be {} or {last}", others.join(", "))));
            }
            ValueType::Choice(_) => json!(query.text(name)),
            ValueType::Checks => {
                let lists: Result<Vec<_>, _> = query.all(name).map(Check::parse_list).collect();
                json!(lists.map_err(|why| Refusal::bad_request(format!("{name}: {why}")))?.concat())
            }
            // An empty value is refused. It is most likely a shell variable that was not set.
            ValueType::Gate => {
                let approval = query.all(name).next().map(parse_approval).transpose();
                json!(approval.map_err(|why| Refusal::bad_request(format!("{name} {why}")))?)
            }
        };
    }
    Ok(fields)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_value_of_every_option_reaches_the_field_of_its_name() {
        for (options, parent) in [(OperationSpec::options(), ""), (ReleaseOptions::options(), "/release")] {
            for SpecOption { name, value, .. } in options {
                let values = match value {
                    ValueType::Switch => vec![json!(true)],
                    ValueType::Number | ValueType::Seconds => vec![json!(7)],
                    ValueType::Choice(all) => all.iter().map(|it| json!(it)).collect(),
                    ValueType::Checks | ValueType::Gate => continue,
                };
                // The first choice is the default, which a spec may leave out.
                let default = matches!(value, ValueType::Choice(_)).then(|| &values[0]);
                for value in &values {
                    let query = Query::parse(&format!("release=shop&{name}={value}").replace('"', ""));
                    let read = json!(spec(&query).unwrap());
                    assert_eq!(read.pointer(&format!("{parent}/{name}")).or(default), Some(value), "{name}");
                }
            }
        }
    }

    #[test]
    fn checks_and_an_approval_are_given_as_text() {
        let read =
            json!(spec(&Query::parse("verify=http:80/a,metric:m&verify=http:81&approval=-1")).unwrap());
        assert_eq!(
            read["verify"],
            json!([{"http": {"port": 80, "path": "/a"}}, {"metric": "m"}, {"http": {"port": 81}}])
        );
        assert_eq!(read["approval"], json!({"beforeStage": -1}));
        assert!(["verify=", "approval=", "approval=yes"].iter().all(|it| spec(&Query::parse(it)).is_err()));
    }

    #[test]
    fn no_option_gives_the_defaults_and_a_bad_one_is_named() {
        let read = |query| spec(&Query::parse(query)).map_err(|refusal| refusal.message);
        assert_eq!(read(""), Ok(OperationSpec::default()));
        assert_eq!(read("release=").unwrap().release, Some(ReleaseOptions::default()));
        for (query, message) in [
            ("onFailure=keep", "onFailure must be Keep or Rollback"),
            ("release=a&ifBusy=Later", "ifBusy must be Supersede, Wait or Refuse"),
            ("renderedRevision=2", "renderedRevision needs release"),
            ("deleteData=yes", r#"deleteData must be true or false, not "yes""#),
            ("stableSeconds=-1", r#"stableSeconds must be a whole number in range, not "-1""#),
        ] {
            assert_eq!(read(query), Err(message.into()));
        }
    }
}
