//! A file that has lost its objects, as after a failed `generate > file`, prunes nothing. One that is deleted does.

use std::collections::HashMap;
use std::path::Path;

use towline_render::{Diagnostic, FileWithoutObjects, ObjectId, Place};

use crate::plan::read::Input;
use crate::record::{Item, Standing, Store};
use crate::report::Error;

const MOST_NAMED: usize = 5;

pub(crate) async fn refuse_emptied_files(input: &Input<'_>, retiring: &[Item]) -> Result<(), Error> {
    let files = &input.bundle.files_without_objects;
    let leaving: Vec<_> = retiring.iter().filter(|item| item.standing == Standing::Declared).collect();
    if files.is_empty() || leaving.is_empty() {
        return Ok(());
    }
    // Format 1 has an object's file only in the revision. If that is lost, any file may have been the one.
    let mut places = Some(HashMap::new());
    if leaving.iter().any(|item| item.file.is_none()) {
        places = read_places(input).await?;
    }
    let came_from = |item: &Item, file: &FileWithoutObjects| match (&item.file, &places) {
        (Some(name), _) => *name == file.name,
        (None, Some(places)) => places.get(&item.id).is_some_and(|place| Path::new(&place.path).ends_with(&file.name)),
        (None, None) => true,
    };
    let refusal = |file: &FileWithoutObjects| {
        let held: Vec<_> =
            leaving.iter().filter(|item| came_from(item, file)).map(|item| item.id.to_string()).collect();
        let mut names = held.iter().take(MOST_NAMED).cloned().collect::<Vec<_>>().join(", ");
        names.extend((held.len() > MOST_NAMED).then(|| format!(" and {} more", held.len() - MOST_NAMED)));
        (!held.is_empty()).then(|| {
            Diagnostic::new(format!("this file holds no objects any more, and held {names}"))
                .at(Place::new(&file.path, 1, 1))
                .hint("restore it; or, to prune what it held, delete the file")
        })
    };
    Error::unless_any(files.iter().filter_map(refusal).collect())
}

/// Where the current revision's objects were declared, unless it cannot be read.
async fn read_places(input: &Input<'_>) -> Result<Option<HashMap<ObjectId, Place>>, Error> {
    match Store::new(input.api, input.app()).read_current(&input.base).await {
        Err(Error::Record { .. }) => Ok(None),
        bundle => {
            let entries = bundle?.entries.into_iter();
            Ok(Some(entries.filter_map(|entry| Some((entry.object.id(), entry.origin.place?))).collect()))
        }
    }
}
