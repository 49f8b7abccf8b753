//! Costs are whole hours, which take 100 hours each to accrue, so the time that a test takes has no effect.

use super::{CollectionBudget, CollectionKind, estimate_duration, record_duration};
use crate::gc::collect;
use crate::testing::run_on_vm;
use std::time::Duration;

const HOUR: Duration = Duration::from_hours(1);

#[test]
fn new_budget_allows_a_burst_but_has_no_balance() {
    let budget = CollectionBudget::new();
    assert!(budget.allows_burst(HOUR) && budget.has_accrued(Duration::ZERO) && !budget.has_accrued(HOUR));
}

#[test]
fn charges_accumulate_until_they_exceed_the_burst() {
    let budget = CollectionBudget::new();
    budget.charge(2 * HOUR);
    assert!(budget.allows_burst(3 * HOUR) && !budget.has_accrued(Duration::ZERO));
    budget.charge(2 * HOUR);
    assert!(!budget.allows_burst(3 * HOUR) && budget.allows_burst(5 * HOUR));
}

#[test]
fn promoted_bytes_raise_the_estimate_of_a_major_collection() {
    run_on_vm(|_| {
        record_duration(CollectionKind::Major, Duration::from_nanos(5000), 1 << 20);
        record_duration(CollectionKind::Minor, Duration::from_nanos(70), 300);
        let kinds = [CollectionKind::Minor, CollectionKind::Major];
        assert_eq!(kinds.map(|kind| estimate_duration(kind).as_nanos()), [70, 5300]);
        kinds.into_iter().for_each(collect);
    });
}
