//! One value of the chart, and the values to try it with.

use serde_json::{Value, json};

use crate::manifest::child_pointer;

/// Stands for the release's namespace. No input can have this name.
pub(super) const NAMESPACE: &str = "namespace";

/// Numbers from here on are rare in manifests, and valid even as node ports.
const FIRST_NUMBER: usize = 31_357;

#[derive(Clone, Default)]
pub(super) struct Variable {
    /// The input's name, then the keys down to one value of a map.
    pub path: Vec<String>,
    /// The value that it has in the description.
    pub base: Value,
    pub choices: Vec<Value>,
    pub about: Option<String>,
    pub source: Source,
    pub takes_fractions: bool,
    /// Substitution cannot reproduce its effect on the objects, so the chart allows only its present value.
    pub is_fixed: bool,
    /// Values for which substitution gives other objects than a render does, so the chart refuses them.
    pub excluded: Vec<Value>,
}

/// Where the value comes from when the chart's user gives none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Source {
    #[default]
    Default,
    /// It is written in terms of other inputs.
    Derived,
    Missing,
    Secret,
}

impl Variable {
    pub fn is_namespace(&self) -> bool {
        self.path == [NAMESPACE]
    }

    pub fn name(&self) -> String {
        self.path.join(".")
    }

    /// Values that can be found wherever they land, in the shapes that keys of the description take.
    /// None of them occurs in `taken`.
    pub fn markers(&self, taken: &str) -> Vec<Value> {
        let word = fresh_word(taken);
        let number = (FIRST_NUMBER..).find(|number| !taken.contains(&number.to_string())).unwrap_or_default();
        match self.base {
            Value::String(_) => {
                vec![json!(word), json!(number.to_string()), json!(format!("/{word}")), json!(format!("@{word}"))]
            }
            Value::Number(_) => vec![json!(number)],
            _ => Vec::new(),
        }
    }

    /// Values close to its own, for keys that refuse every marker because they take a range or fixed words.
    pub fn similar_values(&self) -> Vec<Value> {
        let steps = |number: i64| [number.saturating_add(1), number.saturating_sub(1)];
        match &self.base {
            base if !self.choices.is_empty() => self.choices.iter().filter(|choice| *choice != base).cloned().collect(),
            Value::Bool(flag) => vec![json!(!flag)],
            Value::Number(number) => steps(number.as_f64().unwrap_or_default() as i64).map(Value::from).into(),
            Value::String(text) => {
                let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
                match (text.parse::<bool>(), text[..text.len() - unit.len()].parse()) {
                    (Ok(flag), _) => vec![json!((!flag).to_string())],
                    (_, Ok(number)) => steps(number).map(|number| json!(format!("{number}{unit}"))).into(),
                    _ => vec![json!(format!("{text}x"))],
                }
            }
            Value::Array(items) => match items.last() {
                Some(Value::String(last)) => vec![json!([&items[..], &[json!(format!("{last}x"))]].concat())],
                Some(last) => vec![json!([&items[..], std::slice::from_ref(last)].concat()), json!(items[1..])],
                None => Vec::new(),
            },
            Value::Null | Value::Object(_) => Vec::new(),
        }
    }

    /// For each scalar within a list, the lists that differ from it in just that one.
    pub fn item_changes(&self) -> Vec<Vec<Value>> {
        let mut pointers = Vec::new();
        if self.base.is_array() {
            scalar_pointers(&self.base, "", &mut pointers);
        }
        let changes = |pointer: &String| {
            let item = Self { base: self.base.pointer(pointer).cloned().unwrap_or_default(), ..Self::default() };
            let with = |other| {
                let mut list = self.base.clone();
                *list.pointer_mut(pointer)? = other;
                Some(list)
            };
            item.similar_values().into_iter().filter_map(with).collect()
        };
        pointers.iter().map(changes).collect()
    }

    /// Samples of typical values. If the chart is wrong for one, it is wrong for many, and the variable is fixed.
    pub fn ordinary_values(&self) -> Vec<Value> {
        match &self.base {
            _ if !self.choices.is_empty() => self.choices.clone(),
            Value::String(_) if self.is_namespace() => vec![json!("aaa"), json!("zzz")],
            Value::String(_) => ["7", "aaa", "zzz", "Mixed Case.1", &"long".repeat(15)].map(Value::from).into(),
            Value::Number(_) => vec![json!(7), json!(2.5), json!(3_000_000)],
            Value::Array(items) => vec![items.iter().rev().cloned().collect()],
            _ => Vec::new(),
        }
    }

    /// Edge cases, such as 0 or `latest`, that a generator may handle specially.
    pub fn special_values(&self) -> Vec<Value> {
        match &self.base {
            _ if !self.choices.is_empty() || self.is_namespace() => Vec::new(),
            Value::String(_) => ["", "0", "1", "latest"].map(Value::from).into(),
            Value::Number(_) => vec![json!(0), json!(1)],
            Value::Array(_) => vec![json!([])],
            _ => Vec::new(),
        }
    }
}

pub(super) fn scalar_pointers(value: &Value, pointer: &str, found: &mut Vec<String>) {
    let mut child = |key: &str, child| scalar_pointers(child, &child_pointer(pointer, key), found);
    match value {
        Value::Array(items) => items.iter().enumerate().for_each(|(index, item)| child(&index.to_string(), item)),
        Value::Object(map) => map.iter().for_each(|(key, item)| child(key, item)),
        Value::Null => {}
        _ => found.push(pointer.into()),
    }
}

pub(super) fn fresh_word(taken: &str) -> String {
    (0..).map(|number| format!("mark{number}q")).find(|word| !taken.contains(word)).unwrap_or_default()
}

/// The value at a path of keys, which are made as need be.
pub(super) fn place_at<'a>(root: &'a mut Value, path: &[String]) -> &'a mut Value {
    path.iter().fold(root, |parent, key| {
        if !parent.is_object() {
            *parent = json!({});
        }
        &mut parent[key]
    })
}
