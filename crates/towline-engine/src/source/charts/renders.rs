//! The render that is delivered, and those that only show what in it is random or depends on the time.

use std::borrow::Cow;
use std::io;
use std::path::Path;

use serde_json::Value;
use towline_render::internal::each_scalar;
use towline_render::{ChartRequest, Diagnostic, Secret};

use super::archive::Files;
use super::helm::{Helm, Template};
use super::overlay::{self, Overlay};
use super::package::Package;
use super::rendered::Rendered;
use super::{capabilities, clock};
use crate::report::Error;

pub(super) struct Renders {
    /// The first as it was printed.
    pub text: String,
    pub first: Rendered,
    /// At another time, if the chart asks for the time. `None` if it is the same as the first.
    pub second: Option<Rendered>,
    /// If the second is at another time, the objects of one more at that same time.
    pub timeless: Option<Vec<Value>>,
    pub helm_warning: Option<Diagnostic>,
}

impl Renders {
    /// Two runs of `helm` side by side, and a third only if one at another time differs.
    pub async fn of(helm: &Helm, template: &Template<'_>, other_time: Option<&OtherTime>) -> Result<Self, Error> {
        let Some(other_time) = other_time else {
            let (first, second) = futures::join!(helm.template(template), helm.template(template));
            return Self::new(template, first?)?.with_second(template, &second?.0);
        };
        let (first, second) = futures::join!(helm.template(template), other_time.print(helm, template));
        let renders = Self::new(template, first?)?;
        if second.as_ref() == Some(&renders.text) {
            return Ok(renders);
        }
        let parse = |text: Option<String>| template.parse(&text?).ok();
        if let Some(second) = parse(second)
            && let Some(third) = parse(other_time.print(helm, template).await)
        {
            return Ok(Self { second: Some(second), timeless: Some(third.objects), ..renders });
        }
        // The chart refuses that time, and what is random must still be found.
        renders.with_second(template, &helm.template(template).await?.0)
    }

    /// Without the cluster, if the chart prints the same whatever the time, and with the cluster's answers on APIs.
    pub async fn if_same_offline(template: &Template<'_>, answered: &OtherTime) -> Option<Self> {
        let (first, second) =
            futures::join!(Helm::Offline.template(template), answered.print(&Helm::Offline, template));
        Self::new(template, first.ok().filter(|(text, _)| Some(text) == second.as_ref())?).ok()
    }

    fn new(template: &Template<'_>, (text, helm_warning): (String, Option<Diagnostic>)) -> Result<Self, Error> {
        Ok(Self { first: template.parse(&text)?, text, second: None, timeless: None, helm_warning })
    }

    fn with_second(self, template: &Template<'_>, text: &str) -> Result<Self, Error> {
        Ok(Self { second: (text != self.text).then(|| template.parse(text)).transpose()?, ..self })
    }
}

/// A chart and its values, with one fixed time in place of each `now`.
pub(super) struct OtherTime {
    time: String,
    overlay: Overlay,
    request: ChartRequest,
}

impl OtherTime {
    /// `files` are those that every render adds to the chart.
    pub fn new(request: &ChartRequest, chart: &Path, package: &Package, files: Files) -> io::Result<Self> {
        Self::rewriting(request, chart, package, files, |text| text.into())
    }

    /// As [`Self::new`], and the chart finds these APIs and no others.
    pub fn with_apis(
        request: &ChartRequest,
        chart: &Path,
        package: &Package,
        mut files: Files,
        apis: &[String],
    ) -> io::Result<Self> {
        files.extend(capabilities::answers(apis));
        Self::rewriting(request, chart, package, files, capabilities::with_answers)
    }

    fn rewriting(
        request: &ChartRequest,
        chart: &Path,
        package: &Package,
        mut files: Files,
        also: fn(&str) -> Cow<'_, str>,
    ) -> io::Result<Self> {
        let (time, mut request) = (clock::other_time(), request.clone());
        let rewrite = |text: &str| also(&clock::with_time(text, &time)).into_owned();
        files.extend(overlay::rewritten(package, &rewrite)?);
        let mut values = request.values.expose().clone();
        each_scalar(&mut values, &mut |value| {
            if let Some(text) = value.as_str() {
                *value = rewrite(text).into();
            }
        });
        request.values = Secret::new(values);
        Ok(Self { overlay: Overlay::new(chart, files)?, time, request })
    }

    /// `None` if the chart refuses.
    async fn print(&self, helm: &Helm, template: &Template<'_>) -> Option<String> {
        let template = Template { request: &self.request, path: &self.overlay.path, ..template.clone() };
        // Where the expression is printed, it was in text that the chart only passes on.
        Some(helm.template(&template).await.ok()?.0.replace(&self.time, "now"))
    }
}
