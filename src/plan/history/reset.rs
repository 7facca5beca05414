//! Which step, by running, undoes the work of a later one.

use super::Action;
use crate::plan::Step;
use crate::spec::{Run, Verb};
use crate::state::{Effect, Record, Touch};

/// The first such step among `earlier`.
pub fn cause(earlier: &[Step], step: &Step) -> Option<usize> {
    let record = step
        .record
        .as_ref()
        .filter(|record| !(Verb::is_check(&record.kind) && record.reached_end()))?;
    let undoes = |cause: &Step, by: &Touch, own: &Touch| {
        // A write that is not repeatable is made again only into an empty table.
        let again = cause.record.is_some() && record.repeatable && own.effect.concerns_rows();
        let is_half_read = own.effect == Effect::Read && !record.reached_end();
        match by.effect {
            Effect::Drop => true,
            Effect::Create => by.id.is_none() || (again && cause.verdict.forced),
            Effect::Truncate => own.effect.concerns_rows(),
            Effect::Write | Effect::Delete => again || is_half_read,
            Effect::Alter => is_half_read || (again && cause.verdict.forced),
            Effect::Read | Effect::Define => false,
        }
    };
    earlier.iter().position(|cause| {
        let on_its_tables = |by: &Touch| {
            let is_undone = |own: &Touch| by.covers(own) && undoes(cause, by, own);
            step.sites()
                .any(|site| site.touches.iter().any(is_undone) && cause.site.shares_cluster(site))
        };
        cause.verdict.action == Action::Run
            && (cause.site.touches.iter().any(on_its_tables)
                || (step.reads_output_of(cause) && record.repeatable))
    })
}

/// A table that would lose rows, or get a write twice, if `step` were reset, and that no earlier
/// step has given a reason for.
pub fn bystander<'a>(earlier: &[Step], step: &'a Step, record: &Record) -> Option<&'a Touch> {
    let runs_since = |it: &&Step| {
        let has_run = it
            .record
            .as_ref()
            .is_some_and(|it| it.ran_at > record.ran_at);
        (has_run || it.verdict.action == Action::Run) && it.site.shares_cluster(&step.site)
    };
    let is_harmed = |own: &&Touch| {
        let is_same = |then: &Touch| then.is_on(own) && then.id == own.id;
        let is_doubled = own.effect == Effect::Write && !record.repeatable;
        let gives_reason = |by: Effect| match by {
            Effect::Truncate | Effect::Drop => true,
            Effect::Read | Effect::Define => false,
            _ => !is_doubled,
        };
        (is_doubled || own.effect.removes_rows())
            && own.id.is_some()
            && record.site.touches.iter().any(is_same)
            && !(earlier.iter().filter(runs_since)).any(|it| it.site.does(gives_reason, own))
    };
    let is_once = step.spec().run != Run::Always;
    step.site.touches.iter().find(is_harmed).filter(|_| is_once)
}
