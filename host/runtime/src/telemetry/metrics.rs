//! Prometheus metrics. A label's value is a fixed word or a name from the config, so the series are few.

use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use flatrun_kernel::error::Result;
use flatrun_kernel::milestone::Milestone;
use flatrun_kernel::report::{FailedKind, SessionState, Usage};
use flatrun_kernel::setup::{Setup, entry_for};
use flatrun_kernel::spending::Charge;
use flatrun_store::{HOST, Store};
use parking_lot::Mutex;
use prometheus_client::encoding::prometheus_text;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::{Metric, Registry};

use super::spans::int;
use super::{HostFigures, Meter, UNKNOWN};

/// Histogram buckets in seconds, for runs and commits.
const SHORT_BUCKETS: [f64; 11] =
    [0.000_025, 0.000_1, 0.000_25, 0.001, 0.002_5, 0.01, 0.025, 0.1, 0.25, 1.0, 10.0];
/// Histogram buckets in seconds, for turns and work.
const LONG_BUCKETS: [f64; 13] =
    [0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 3600.0, 86_400.0];

const STATES: [(SessionState, &str); 5] = [
    (SessionState::Idle, "idle"),
    (SessionState::Running, "running"),
    (SessionState::Waiting, "waiting"),
    (SessionState::Blocked, "blocked"),
    (SessionState::Paused, "paused"),
];
const FAILED: [FailedKind; 3] = [FailedKind::NeedFix, FailedKind::Aborted, FailedKind::Rejected];
const HEADS_PER_PAGE: usize = 4096;
/// A count of the stored sessions is reused for this many times as long as it took to make.
const COUNT_REUSE_FACTOR: u32 = 100;

/// A label whose value is a fixed word.
type FixedLabel = [(&'static str, &'static str); 1];
/// A label whose value is a name from the config.
type NameLabel = [(&'static str, String); 1];

pub(super) struct Metrics {
    registry: Registry,
    messages: Counter,
    turns: Family<FixedLabel, Counter>,
    turn_seconds: Histogram,
    runs: Family<(NameLabel, FixedLabel), Counter>,
    run_seconds: Family<NameLabel, Histogram>,
    fuel: Family<NameLabel, Counter>,
    work: Family<(NameLabel, FixedLabel), Counter>,
    work_seconds: Family<NameLabel, Histogram>,
    tokens: Family<FixedLabel, Counter>,
    usage: Family<(NameLabel, FixedLabel), Counter>,
    cost: Family<NameLabel, Counter<f64, AtomicU64>>,
    unpriced: Family<NameLabel, Counter>,
    questions: Family<FixedLabel, Counter>,
    folds: Family<FixedLabel, Counter>,
    failures: Family<(FixedLabel, NameLabel), Counter>,
    commit_seconds: Histogram,
    sessions: Family<FixedLabel, Gauge>,
    failed: Family<FixedLabel, Gauge>,
    in_memory: Gauge,
    problems: Gauge,
    next_count: Mutex<Instant>,
}

fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
    registry.register(name, help, metric.clone());
    metric
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix("flatrun");
        let to = &mut registry;
        let short: fn() -> Histogram = || Histogram::new(SHORT_BUCKETS);
        let long: fn() -> Histogram = || Histogram::new(LONG_BUCKETS);
        let by_name = Family::new_with_constructor;
        let build = add(to, "build_info", "Always 1", Family::<FixedLabel, Gauge>::default());
        build.get_or_create(&[("version", env!("CARGO_PKG_VERSION"))]).set(1);
        let metrics = Self {
            messages: add(to, "messages", "Messages admitted", Counter::default()),
            turns: add(to, "turns", "Turns ended", Family::default()),
            turn_seconds: add(to, "turn_duration_seconds", "From a turn's start to its end", long()),
            runs: add(to, "runs", "Runs of a program", Family::default()),
            run_seconds: add(to, "run_duration_seconds", "Time in the sandbox", by_name(short)),
            fuel: add(to, "fuel", "Fuel spent", Family::default()),
            work: add(to, "work", "Seals, and attempts that ended without one", Family::default()),
            work_seconds: add(to, "work_duration_seconds", "Time of one attempt", by_name(long)),
            tokens: add(to, "model_tokens", "Tokens that models reported", Family::default()),
            usage: add(to, "model_usage_tokens", "Tokens by model and kind", Family::default()),
            cost: add(to, "model_cost_usd", "US dollars for the calls that had a price", Family::default()),
            unpriced: add(to, "model_unpriced_tokens", "Tokens that the cost leaves out", Family::default()),
            questions: add(to, "questions", "Conditions raised and approvals asked for", Family::default()),
            folds: add(to, "folds", "Folds ended", Family::default()),
            failures: add(to, "failures", "Faults, Aborts and rejected messages", Family::default()),
            commit_seconds: add(to, "commit_duration_seconds", "Time of one write to the store", short()),
            sessions: add(to, "sessions", "Sessions in the store", Family::default()),
            failed: add(to, "sessions_failed", "Sessions that are failed now", Family::default()),
            in_memory: add(to, "sessions_in_memory", "Sessions that are not asleep", Gauge::default()),
            problems: add(
                to,
                "config_problems",
                "Reasons why the files on disk are not in force",
                Gauge::default(),
            ),
            next_count: Mutex::new(Instant::now()),
            registry,
        };
        // Start each series at zero, since Prometheus's `rate` misses the increase that creates a series.
        for status in ["done", "aborted", "stopped"] {
            drop(metrics.turns.get_or_create(&[("status", status)]));
        }
        metrics
    }
}

impl Metrics {
    fn count_model_call(&self, usage: Usage, charge: &Charge) {
        for (direction, count) in [("input", usage.input_tokens), ("output", usage.output_tokens)] {
            self.tokens.get_or_create(&[("direction", direction)]).inc_by(count);
        }
        let model = [("model", charge.model.clone())];
        // The kinds do not overlap, so that a sum over them is right.
        let in_cache = charge.cached_tokens.saturating_add(charge.cache_write_tokens);
        for (kind, count) in [
            ("uncached", usage.input_tokens.saturating_sub(in_cache)),
            ("cached", charge.cached_tokens),
            ("cache-write", charge.cache_write_tokens),
            ("output", usage.output_tokens),
        ] {
            self.usage.get_or_create(&(model.clone(), [("kind", kind)])).inc_by(count);
        }
        if let Some(usd) = charge.usd() {
            self.cost.get_or_create(&model).inc_by(usd);
        } else {
            let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
            self.unpriced.get_or_create(&model).inc_by(tokens);
        }
    }

    fn count_failures(&self, kind: FailedKind, program: Option<&str>, by: u64) {
        let labels = ([("kind", kind.name())], [("program", program.unwrap_or_default().to_owned())]);
        self.failures.get_or_create(&labels).inc_by(by);
    }

    /// Makes each series exist before its first failure, which an alert on its rate would otherwise miss.
    fn create_failure_series(&self, setup: &Setup) {
        self.count_failures(FailedKind::Rejected, None, 0);
        for program in setup.mappers.iter().chain(&setup.reducer) {
            self.count_failures(FailedKind::NeedFix, Some(&program.name), 0);
            self.count_failures(FailedKind::Aborted, Some(&program.name), 0);
        }
    }

    fn count_sessions(&self, store: &dyn Store) -> Result<()> {
        let mut next = self.next_count.lock();
        let began = Instant::now();
        if began < *next {
            return Ok(());
        }
        let (mut counts, mut failed, mut after) = ([0; STATES.len()], [0; FAILED.len()], HOST.to_owned());
        loop {
            let mut page = store.heads(&after, HEADS_PER_PAGE)?;
            for (count, (state, _)) in counts.iter_mut().zip(STATES) {
                *count += page.iter().filter(|(_, head)| head.state == state).count();
            }
            for (count, kind) in failed.iter_mut().zip(FAILED) {
                let failures = page.iter().filter_map(|(_, head)| head.failed.as_ref());
                *count += failures.filter(|failure| failure.kind == kind).count();
            }
            let Some((last, _)) = page.pop() else { break };
            after = last;
        }
        for (count, (_, state)) in counts.into_iter().zip(STATES) {
            self.sessions.get_or_create(&[("state", state)]).set(int(count as u64));
        }
        for (count, kind) in failed.into_iter().zip(FAILED) {
            self.failed.get_or_create(&[("kind", kind.name())]).set(int(count as u64));
        }
        *next = began + began.elapsed() * COUNT_REUSE_FACTOR;
        Ok(())
    }
}

impl Meter for Metrics {
    fn milestone(&self, milestone: &Milestone, setup: &Setup) {
        let count = |family: &Family<FixedLabel, Counter>, label, word, by| {
            family.get_or_create(&[(label, word)]).inc_by(by);
        };
        match milestone {
            Milestone::MessageAdmitted => {
                self.messages.inc();
            }
            Milestone::TurnEnded { status, took_ms, .. } => {
                count(&self.turns, "status", status.name(), 1);
                self.turn_seconds.observe(seconds(*took_ms));
            }
            Milestone::WorkEnded(info, result) => {
                // A family such as `github_*` takes any name, so its tools are counted together.
                let executor = entry_for(&setup.executors, &info.executor).map_or(UNKNOWN, |(name, _)| name);
                let labels = ([("executor", executor.to_owned())], [("status", result.status)]);
                self.work.get_or_create(&labels).inc();
                if let Some(took_ms) = result.took_ms {
                    self.work_seconds.get_or_create(&labels.0).observe(seconds(took_ms));
                }
                if let Some((usage, charge)) = result.usage.zip(result.charge.as_ref()) {
                    self.count_model_call(usage, charge);
                }
            }
            Milestone::Asked(condition) => count(&self.questions, "condition", condition, 1),
            Milestone::FoldEnded(status) => count(&self.folds, "status", status, 1),
            Milestone::Failed { kind, program } => self.count_failures(*kind, program.as_deref(), 1),
            Milestone::TurnStarted { .. } | Milestone::WorkStarted(_) => {}
        }
    }

    fn run(&self, program: &str, outcome: &'static str, fuel: u64, took: Duration) {
        let labels = ([("program", program.to_owned())], [("outcome", outcome)]);
        self.runs.get_or_create(&labels).inc();
        self.fuel.get_or_create(&labels.0).inc_by(fuel);
        self.run_seconds.get_or_create(&labels.0).observe(took.as_secs_f64());
    }

    fn commit(&self, took: Duration) {
        self.commit_seconds.observe(took.as_secs_f64());
    }

    fn text(&self, store: &dyn Store, host: HostFigures) -> Result<String> {
        self.count_sessions(store)?;
        host.setup.iter().for_each(|setup| self.create_failure_series(setup));
        self.in_memory.set(int(host.sessions_in_memory as u64));
        self.problems.set(int(host.config_problems as u64));
        let mut text = String::new();
        prometheus_text::encode(&mut text, &self.registry).expect("a String takes any write");
        Ok(text)
    }
}

fn seconds(ms: u64) -> f64 {
    Duration::from_millis(ms).as_secs_f64()
}
