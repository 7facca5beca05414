//! `rsbulk apply`.

use std::path::PathBuf;

use anyhow::Result;

use super::outcome::{ReportFile, conclude, not_run};
use super::rehearsal::Rehearsal;
use super::signals::Signals;
use super::specs::Specs;
use crate::engine;
use crate::plan::{Choices, Plan, Planner};
use crate::report::{Console, Report};
use crate::row::Stopped;
use crate::spark::Spark;
use crate::spec::Purpose;

#[derive(clap::Args)]
pub struct Apply {
    #[command(flatten)]
    specs: Specs,
    #[command(flatten)]
    choices: Choices,
    /// Rehearse on throwaway Cassandra nodes, with state and outputs in a temporary folder
    #[arg(long, conflicts_with_all = ["retry_rejects", "accept_unknown", "shard"])]
    sandbox: bool,
    #[command(flatten)]
    report: ReportFile,
    /// Serve Prometheus metrics at this port of the loopback address, or at HOST:PORT
    #[arg(long, value_name = "ADDRESS")]
    metrics: Option<String>,
    /// Where the steps that move rows run. Default: in this process
    #[arg(long, conflicts_with_all = ["shard", "sandbox", "dry_run"])]
    runner: Option<Runner>,
    /// The rsbulk that the runner's machines can run. Default: this one
    #[arg(long, value_name = "FILE", requires = "runner")]
    runner_binary: Option<PathBuf>,
    /// Options for spark-submit
    #[arg(last = true, value_name = "OPTION", requires = "runner")]
    runner_options: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Runner {
    /// As tasks of Apache Spark, through your spark-submit
    Spark,
}

impl Apply {
    pub async fn run(self, console: &Console) -> Result<u8> {
        let signals = Signals::listen()?;
        let mut report = Report::default();
        let mut rehearsal = None;
        let outcome = self
            .attempt(console, &signals, &mut report, &mut rehearsal)
            .await;
        conclude(outcome, console, &signals, &mut report);
        if let Some(rehearsal) = rehearsal {
            rehearsal.end(&report);
        }
        self.report.end(&report)
    }

    async fn attempt(
        &self,
        console: &Console,
        signals: &Signals,
        report: &mut Report,
        rehearsal: &mut Option<Rehearsal>,
    ) -> Result<()> {
        self.report.begin(console)?;
        let mut specs = self.specs.load(Purpose::Run)?;
        report.steps = specs
            .iter()
            .flat_map(|it| it.spec.steps.iter().map(|step| not_run(it, step)))
            .collect();
        if let Some(address) = &self.metrics {
            console.serve_metrics(address).await?;
        }
        let interrupt = &signals.interrupt;
        if self.sandbox {
            let staged = interrupt.run_until_cancelled(Rehearsal::stage(&mut specs, &self.choices));
            *rehearsal = Some(staged.await.ok_or(Stopped)??);
        }
        let planner = interrupt
            .run_until_cancelled(Planner::connect(specs, self.choices.clone()))
            .await
            .ok_or(Stopped)??;
        report.steps = planner
            .steps()
            .iter()
            .map(|it| not_run(&it.loaded, it.spec()))
            .collect();
        let stores = planner.stores();
        let plan = async {
            if !self.choices.dry_run {
                planner.lock().await?;
                // A step without history needs no folder, and may run where none can be made.
                for folder in stores.iter().filter_map(|store| store.folder.make("").ok()) {
                    console.log_to(&folder.join("run.log"))?;
                }
            }
            let plan = planner.plan().await?;
            anyhow::Ok((self.start_runner(&plan).await?, plan))
        };
        let plan = interrupt
            .run_until_cancelled(plan)
            .await
            .unwrap_or(Err(Stopped.into()));
        if let Ok((spark, plan)) = &plan {
            engine::run_on(spark.as_ref(), plan, console, interrupt, report).await;
            if let Some(spark) = spark {
                spark.stop().await;
            }
        }
        for store in &stores {
            store.release().await;
        }
        plan.map(drop)
    }

    /// Before the first step, so that nothing is written if Spark is out of reach.
    async fn start_runner(&self, plan: &Plan) -> Result<Option<Spark>> {
        let mut due =
            (plan.steps.iter()).filter(|it| it.verdict.action.works() && it.kind() != "cql");
        let (Some(Runner::Spark), Some(step)) = (self.runner, due.next()) else {
            return Ok(None);
        };
        let mut clusters = plan
            .steps
            .iter()
            .flat_map(|it| it.loaded.spec.clusters.values());
        anyhow::ensure!(
            clusters.all(|it| it.username.is_none() || it.password.is_some()),
            "a task has no terminal to ask on; set `password: {{ env: NAME }}` or `password: {{ file: PATH }}`"
        );
        let binary = self
            .runner_binary
            .clone()
            .map_or_else(std::env::current_exe, Ok)?;
        let log = step.store.folder.make("")?.join("spark.log");
        Spark::start(&self.runner_options, &binary, log)
            .await
            .map(Some)
    }
}
