//! Calls of `.Capabilities.APIVersions.Has` in templates.
//!
//! Without a cluster, `helm` is much faster, but adds all APIs that it was built with to those that it is told of. So
//! the render that is only compared gets the cluster's answers written in, and shows whether that has mattered.
//! It is also deprived of Helm's own list, so that a use which was not rewritten makes it fail or differ.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::archive::Files;
use super::overlay::rendered_first;

static CALL: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"(?-u)(?:\$\w*)?(?:\.\w+)*\.Capabilities\.APIVersions\.Has\b").ok());

/// Like `Has`, it takes the name last, and so also from a pipe.
const ANSWER: &str = "hasKey (fromJson (include `towline.apis` 0))";

/// In doubt it does. But the schemas of CRDs have the bare word in their descriptions.
pub(super) fn reads_apis(text: &str) -> bool {
    let passes_on_all = text.split(".Capabilities").skip(1).any(|rest| !rest.starts_with('.'));
    passes_on_all || text.match_indices("APIVersions").any(|(at, _)| text[..at].ends_with(['.', '"', '`']))
}

/// The text with the cluster's answer in place of each call. It needs the template of [`answers`].
pub(super) fn with_answers(text: &str) -> Cow<'_, str> {
    match &*CALL {
        Some(call) if reads_apis(text) => call.replace_all(text, ANSWER),
        _ => text.into(),
    }
}

/// Each chart and subchart has one map as `.`, which all its templates share.
const WITHOUT_HELMS_LIST: &str = "\
{{ define `towline.capabilities` }}{{ $kube := .Capabilities.KubeVersion }}\
{{ $kube = dict `Version` $kube.Version `GitVersion` $kube.Version `Major` $kube.Major `Minor` $kube.Minor }}\
{{ $_ := set . `Capabilities` (dict `KubeVersion` $kube `HelmVersion` .Capabilities.HelmVersion) }}\
{{ range .Subcharts }}{{ include `towline.capabilities` . }}{{ end }}{{ end }}\
{{ include `towline.capabilities` . }}";

pub(super) fn answers(apis: &[String]) -> Files {
    let set = Value::from_iter(apis.iter().map(|api| (api.as_str(), true)));
    let template = format!("{{{{ define `towline.apis` }}}}{set}{{{{ end }}}}{WITHOUT_HELMS_LIST}");
    [(rendered_first("apis.yaml"), template.into())].into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_answered_and_any_other_use_stays_to_be_seen() {
        for start in ["", "$", "$root", ".context", "$a.b"] {
            let template = format!("{{{{ if ({start}.Capabilities.APIVersions.Has $api) }}}}");
            assert_eq!(with_answers(&template), format!("{{{{ if ({ANSWER} $api) }}}}"));
        }
        let others = [
            "toJson .Capabilities",
            "has `v1` .Capabilities.APIVersions",
            "with .Capabilities }}{{ .APIVersions.Has `v1`",
            "(.Capabilities.APIVersions).Has `v1`",
            r#"get (toJson .Capabilities | fromJson) "APIVersions""#,
        ];
        others.iter().for_each(|template| assert!(reads_apis(&with_answers(template)), "{template}"));
        assert!(!reads_apis("description: APIVersions specifies the versions"));
    }
}
