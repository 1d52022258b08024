//! Two stacks with the shape of public ones: a few workloads, many small objects, and megabytes of CRDs.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};
use towline_render::yaml;

use crate::workload::{definition, service};

/// What makes a chart costly to render: it asks for APIs, looks a Secret up, and has random values and the time in it.
const SECRET: &str = r#"{{- $old := lookup "v1" "Secret" .Release.Namespace "admin" }}
apiVersion: v1
kind: Secret
metadata:
  name: admin
  labels: {{- include "labels" . | nindent 4 }}
data:
  password: {{ dig "data" "password" (randAlphaNum 24 | b64enc) $old }}
  since: {{ dig "data" "since" (now | date "2006-01-02" | b64enc) $old }}
{{- if .Capabilities.APIVersions.Has "monitoring.example.com/v1" }}
  monitored: {{ b64enc "yes" }}
{{- end }}
"#;
const HELPERS: &str = r#"{{- define "labels" -}}
app.kubernetes.io/instance: {{ .Release.Name }}
app.kubernetes.io/version: {{ .Chart.Version | quote }}
{{- end }}
"#;

/// Returns the folder of the chart, and that of the manifests.
pub fn write(parent: &Path) -> [PathBuf; 2] {
    let (chart, manifests) = (parent.join("large-chart"), parent.join("operator"));
    write_chart(&chart);
    write_manifests(&manifests);
    [chart, manifests]
}

fn write_chart(folder: &Path) {
    let templates = folder.join("templates");
    fs::create_dir_all(&templates).unwrap();
    fs::write(folder.join("Chart.yaml"), "apiVersion: v2\nname: large\nversion: 1.0.0\n").unwrap();
    fs::write(folder.join("values.yaml"), "tag: '1'\n").unwrap();
    fs::write(templates.join("_helpers.tpl"), HELPERS).unwrap();
    fs::write(templates.join("secret.yaml"), SECRET).unwrap();
    // Helm keeps the chart and its output in one Secret, so these must compress as well as those of real charts do.
    let definitions = (0..4).map(|index| deep_definition(index, 40));
    for (index, object) in definitions.chain(services(12)).enumerate() {
        let text = yaml::to_string(&object)
            .replace("\nmetadata:\n", "\nmetadata:\n  labels: {{- include \"labels\" . | nindent 4 }}\n");
        let text = if object["kind"] == "Deployment" { text.replace(":1\n", ":{{ .Values.tag }}\n") } else { text };
        fs::write(templates.join(format!("{index}.yaml")), text).unwrap();
    }
}

fn write_manifests(folder: &Path) {
    fs::create_dir_all(folder).unwrap();
    let resource = |index: usize| {
        let (kind, name) = (format!("Thing{}", index % 3), format!("thing-{index}"));
        let spec = json!({"part0": {"field0": name}});
        json!({"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
    };
    let objects = (0..10).map(|index| deep_definition(index, 1000)).chain(services(20)).chain((0..30).map(resource));
    for (index, object) in objects.enumerate() {
        fs::write(folder.join(format!("{index}.yaml")), yaml::to_string(&object)).unwrap();
    }
}

fn services(count: usize) -> impl Iterator<Item = Value> {
    (0..count).flat_map(|index| service(index, "", 1)).map(|mut object| {
        object["metadata"].as_object_mut().unwrap().remove("namespace");
        object
    })
}

/// With its fields in groups, since a real schema is a tree of small maps. Its descriptions repeat after `distinct`.
fn deep_definition(index: usize, distinct: usize) -> Value {
    let mut crd = definition(index, 1);
    let fields = crd.pointer_mut("/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties").unwrap();
    let part = |part: usize| {
        let own = (0..4)
            .map(|field| (format!("field{field}"), fields[format!("field{}", (4 * part + field) % distinct)].clone()));
        (format!("part{part}"), json!({"type": "object", "properties": Map::from_iter(own)}))
    };
    *fields = (0..250).map(part).collect();
    crd
}
