//! Values for the inputs that have none, so that the app can be rendered at all. None reaches the chart.

use crate::app::load::Purpose;
use crate::description::inputs::DeclaredInput;
use crate::description::scalars::InputType;
use crate::problems::Problems;
use crate::{App, Error, Facts, Load};

/// An app in which every input has a value.
pub(super) struct Completed {
    pub load: Load,
    pub app: App,
    /// The inputs whose values are made up.
    pub missing: Vec<String>,
}

pub(super) fn complete(load: &Load) -> Result<Completed, Error> {
    let files = load.read(Purpose::Render, &mut Problems::default())?;
    let missing = files.inputs.iter().filter(|(name, slot)| slot.choose(name, None).is_err());
    let missing: Vec<_> = missing.map(|(name, slot)| (name.clone(), candidates(name, slot))).collect();
    let mut load = load.clone();
    let first = load.set.len();
    load.set.extend(missing.iter().map(|(name, candidates)| (name.clone(), candidates[0].clone())));
    let mut fewest = if missing.is_empty() { 0 } else { count_errors(&load) };
    // One wrong value can hide what is wrong with another, which a second round then finds.
    for (index, (_, candidates)) in missing.iter().enumerate().cycle().take(2 * missing.len()) {
        for candidate in &candidates[1..] {
            let mut attempt = load.clone();
            attempt.set[first + index].1.clone_from(candidate);
            if let Some(errors) = (fewest > 0).then(|| count_errors(&attempt)).filter(|errors| *errors < fewest) {
                (load, fewest) = (attempt, errors);
            }
        }
    }
    Ok(Completed { app: App::load(&load)?, load, missing: missing.into_iter().map(|(name, _)| name).collect() })
}

/// Never empty.
fn candidates(name: &str, slot: &DeclaredInput) -> Vec<String> {
    let word = format!("some{}", name.to_lowercase().replace(['_', '-'], ""));
    match slot.declaration.r#type.unwrap_or(InputType::Text) {
        _ if !slot.declaration.choices.is_empty() => slot.declaration.choices.clone(),
        InputType::Text => vec![word.clone(), "3".into(), format!("/{word}"), format!("@{word}"), "true".into()],
        InputType::Integer | InputType::Number => vec!["3".into(), "1".into(), "30000".into()],
        InputType::Boolean => vec!["true".into()],
        InputType::List => vec![format!("[{word}]")],
        InputType::Map => vec!["{}".into()],
    }
}

fn count_errors(load: &Load) -> usize {
    let errors = App::load(load).and_then(|app| app.render(&Facts::default())).err().into_iter();
    errors.flat_map(|error| error.diagnostics).filter(|error| !error.lacks_cluster).count()
}
