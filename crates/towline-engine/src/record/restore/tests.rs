use futures::FutureExt as _;
use serde_json::json;
use towline_render::{Object, ObjectId};

use super::*;

/// Each word is a revision: its verb and its result, as in `apply:failed`, and after a `!` what it holds unproven.
fn record(history: &str) -> Record {
    let revision = |(index, word): (usize, &str)| {
        let mut parts = word.split('!');
        let (verb, result) = parts.next().unwrap().split_once(':').unwrap();
        let unproven: Vec<_> = parts.map(|name| ObjectId::new("", "ConfigMap", None, name)).collect();
        let revision = json!({
            "number": index + 1, "verb": verb, "result": result, "by": "", "started": jiff::Timestamp::UNIX_EPOCH,
            "targets": [], "changes": {}, "unproven": unproven,
        });
        serde_json::from_value(revision).unwrap()
    };
    Record { revisions: history.split(' ').enumerate().map(revision).collect(), ..Record::new().unwrap() }
}

fn chosen(history: &str, number: Option<u64>) -> Option<u64> {
    choose(&record(history), number).ok()
}

#[test]
fn the_default_is_the_last_good_revision_before_the_current() {
    assert_eq!(chosen("apply:succeeded apply:succeeded apply:succeeded", None), Some(2));
    assert_eq!(chosen("apply:unverified apply:failed apply:interrupted apply:running", None), Some(1));
    assert_eq!(chosen("apply:succeeded delete:succeeded apply:failed", None), Some(1));
    assert_eq!(chosen("apply:failed apply:succeeded", None), None);
}

#[test]
fn a_rollback_again_has_the_goal_of_the_first_unless_that_named_its_revision() {
    for result in ["running", "failed", "succeeded"] {
        let mut record = record(&format!("apply:succeeded apply:succeeded rollback:{result}"));
        record.revisions[2].restores = Some(1);
        assert_eq!(record.way_back(), Some(1));
        record.revisions[2].named = true;
        assert_eq!(record.way_back(), Some(2));
    }
}

#[test]
fn a_number_may_name_a_failure_but_no_delete_of_the_whole_app() {
    let history = "apply:failed delete:failed apply:succeeded";
    assert_eq!([1, 2, 3, 4].map(|number| chosen(history, Some(number))), [Some(1), None, Some(3), None]);
}

#[test]
fn trimming_spares_the_way_back() {
    let mut record = record(&format!("apply:succeeded apply:succeeded{}", " apply:failed".repeat(30)));
    record.trim();
    assert_eq!(choose(&record, None).unwrap(), 2);
    assert_eq!(record.revisions.len(), record.declaration.settings.history + 1);
}

#[test]
fn what_a_failed_run_left_in_the_chosen_revision_goes_further_back() {
    let record = record("apply:succeeded apply:failed apply:succeeded!changed!added apply:failed");
    let read = |revision: &Revision| {
        let names = ["changed", "other", "added"].into_iter().take(if revision.number == 1 { 2 } else { 3 });
        let config =
            |name| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "of": revision.number});
        let mut bundle = Bundle::default();
        bundle.entries = names.map(|name| Entry::new(Object::try_from(config(name)).unwrap())).collect();
        bundle
    };
    let restored = record.revision(choose(&record, None).unwrap()).unwrap();
    let mut bundle = read(restored);
    let leave_out =
        leave_out_failures(|revision| std::future::ready(Ok(read(revision))), &record, restored, &mut bundle, &[]);
    leave_out.now_or_never().unwrap().unwrap();
    let objects: Vec<_> =
        bundle.objects().map(|object| format!("{} of {}", object.name(), object.json()["of"])).collect();
    assert_eq!(objects, ["other of 3", "changed of 1"]);
}
