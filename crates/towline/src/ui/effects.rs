//! What a plan sets off and what harm it foresees, short enough for one screen.

use anstyle::Style;
use towline_engine::{Certainty, Effect, EffectKind, Hazard, ImageChange, Summary, Verb};

use super::text::between_words;
use super::{Text, Ui, style};

const WIDTH: usize = 80;
/// Where the names begin.
const MARGIN: usize = 11;

impl Ui {
    /// A line break, then one or more lines for each effect and hazard. Empty if there is none.
    pub fn effects(&self, summary: &Summary) -> Text {
        let mut text = Text::default();
        let is_bare =
            |effect: &Effect| effect.images.is_empty() && effect.config.is_empty() && effect.details.is_empty();
        for effects in summary.effects.chunk_by(|one, next| one.effect == next.effect && is_bare(one) && is_bare(next))
        {
            let (first, (colour, word)) = (&effects[0], label(effects[0].effect));
            let names = Vec::from_iter(effects.iter().map(|effect| self.name(&effect.object))).join(", ");
            let config = first.config.iter().map(|id| format!("{} changes", self.name(id)));
            let mut details =
                Vec::from_iter(first.images.iter().map(image_change).chain(config).chain(first.details.clone()));
            details.dedup();
            let on_one_line = format!("{names}: {}", details.join("; "));
            if !details.is_empty() && !wrapped(&on_one_line, MARGIN, MARGIN).contains('\n') {
                push(&mut text, (colour, word), &on_one_line, &[]);
            } else if details.len() == 2 && !wrapped(&details.join("; "), 6, 8).contains('\n') {
                push(&mut text, (colour, word), &names, &[details.join("; ")]);
            } else {
                push(&mut text, (colour, word), &names, &details);
            }
        }
        summary.hazards.iter().for_each(|hazard| push_hazard(&mut text, hazard));
        text
    }
}

/// The list of a delete's changes is all that its effects would say.
pub fn has_effects(summary: &Summary) -> bool {
    let is_news = |effect: &Effect| summary.verb != Verb::Delete || effect.effect != EffectKind::Deleted;
    summary.effects.iter().any(is_news) || !summary.hazards.is_empty()
}

fn label(effect: EffectKind) -> (Style, &'static str) {
    match effect {
        EffectKind::Deleted => (style::BAD, "deletes"),
        EffectKind::Replaced => (style::BAD, "replaces"),
        EffectKind::Restarts => (style::CAUTION, "restarts"),
        EffectKind::Starts => (style::GOOD, "starts"),
        EffectKind::NewImage => (style::CAUTION, "upgrades"),
        EffectKind::Scales => (style::CAUTION, "scales"),
        EffectKind::Runs => (style::INFO, "runs"),
        EffectKind::GainsRights => (style::CAUTION, "grants"),
        EffectKind::BecomesPublic => (style::CAUTION, "exposes"),
        _ => (style::CAUTION, "changes"),
    }
}

/// What both have in common before the tag is said once, and a digest is cut to the usual twelve digits.
pub fn image_change(ImageChange { from, to, .. }: &ImageChange) -> String {
    let short = |image: &String| match image.split_once("@sha256:") {
        Some((name, digest)) => format!("{name}@sha256:{digest:.12}"),
        None => image.clone(),
    };
    let (Some(from), to) = (&from.as_ref().map(short), &short(to)) else { return short(to) };
    let tag = |image: &'_ str| {
        let last = image.rfind('/').map_or(0, |slash| slash + 1);
        image[last..].find(':').map_or(0, |colon| last + colon + 1)
    };
    let ((old_name, _), (name, version)) = (from.split_at(tag(from)), to.split_at(tag(to)));
    format!("{from} → {}", if old_name == name && !name.ends_with("sha256:") { version } else { to })
}

/// One that stops the plan is printed again as an error, with its place and its way out.
fn push_hazard(text: &mut Text, hazard @ Hazard { name, diagnostic, .. }: &Hazard) {
    let label = match hazard.certainty {
        Certainty::Certain if hazard.allowed => (style::BAD, "allowed"),
        Certainty::Certain => (style::BAD, "stops"),
        _ => (style::CAUTION, "warning"),
    };
    let details = diagnostic.details.iter().cloned().chain(diagnostic.hint.iter().map(|hint| format!("hint: {hint}")));
    let details = Vec::from_iter(details.filter(|_| !hazard.stops()));
    push(text, label, &format!("[{name}] {}", diagnostic.message), &details);
}

fn push(text: &mut Text, (colour, word): (Style, &str), head: &str, details: &[String]) {
    text.push(style::PLAIN, "\n  ");
    text.push(colour.bold(), &format!("{word:<width$}", width = MARGIN - 2));
    text.push(style::PLAIN, wrapped(head, MARGIN, MARGIN).trim_start());
    for detail in details {
        text.push(style::PLAIN, "\n");
        text.push(style::PLAIN, &wrapped(detail, 6, 8));
    }
}

/// Names, images and paths stay whole, so that they can be searched for and copied.
pub fn wrapped(text: &str, first: usize, others: usize) -> String {
    let (first, others) = (" ".repeat(first), " ".repeat(others));
    textwrap::fill(text, between_words(WIDTH).initial_indent(&first).subsequent_indent(&others))
}
