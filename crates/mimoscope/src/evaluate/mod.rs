//! `mimoscope evaluate`.

mod output;

use std::path::{Path, PathBuf};

use anyhow::Context;
use mimo_experiments::{LabelColumn, Table, exclude_training_frames, load_model};
use mimo_identify::Model;
use modclass_ml::{Backend, Backends, cross_validate};

use self::output::{Score, write_plot};
use crate::data::{DataArgs, DataSource, LearnerArgs};
use crate::failure::usage_error;
use crate::output::{OutputFile, OutputKind};
use crate::progress;

/// The name by which `--backend` selects the untrained receiver.
const LIKELIHOOD: &str = "likelihood";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    data: DataArgs,
    /// Those of `train`, and `likelihood` for the untrained receiver [default: committee, adaboost,
    /// c45, mlp, boosted, linfa and smartcore]
    #[arg(long, value_name = "A,B,...", value_delimiter = ',')]
    backend: Vec<String>,
    /// Folds of the cross-validation; a frame's rows stay in one
    #[arg(long, value_name = "K", default_value_t = 10)]
    #[arg(value_parser = clap::value_parser!(u32).range(2..))]
    folds: u32,
    #[command(flatten)]
    learner: LearnerArgs,
    /// Test this saved model on the frames that it was not trained on, instead of cross-validating
    #[arg(long, value_name = "FILE", conflicts_with_all = ["backend", "folds", "LearnerArgs"])]
    #[arg(conflicts_with_all = ["features", "target", "scale_dependent", "phase_dependent"])]
    model: Option<PathBuf>,
    /// Score the model on its training frames too, which overstates its accuracy
    #[arg(long, requires = "model")]
    include_training_frames: bool,
    /// Give a result for each value of this column of the labels, such as snr_db
    #[arg(long, value_name = "COLUMN")]
    by: Option<String>,
    /// Plot the accuracy against that column
    #[arg(long, value_name = "FILE.svg", requires = "by")]
    plot: Option<PathBuf>,
    /// Print one JSON object for each backend, or for each backend and value
    #[arg(long)]
    json: bool,
    #[arg(from_global)]
    force: bool,
}

/// The rows of `DATA`, and the `--by` column.
struct LabelledTable<'a> {
    table: Table,
    column: Option<&'a LabelColumn>,
    /// Whether `column` has a value for each frame, not for each row.
    is_indexed_by_frame: bool,
}

pub fn run(args: &Args) -> anyhow::Result<()> {
    let plot = args.plot.as_ref().map(|path| OutputFile::new(path, OutputKind::Plot, args.force));
    plot.as_ref().map(|file| args.data.check_output(file)).transpose()?;
    let column_name = args.by.as_deref().unwrap_or_default();
    let mut scores = Vec::new();
    let mut report = |score: Score| {
        if args.json { score.print_json(column_name) } else { score.print_text(column_name) }?;
        scores.push(score);
        Ok(())
    };
    match &args.model {
        Some(path) => report(test_model(args, path)?)?,
        None => compare_backends(args, &mut report)?,
    }
    plot.map_or(Ok(()), |file| write_plot(&file, column_name, &scores))
}

fn compare_backends(
    args: &Args,
    report: &mut dyn FnMut(Score) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let backends = Backends::default();
    let mut names: Vec<&str> = args.backend.iter().map(|name| name.trim()).collect();
    if names.is_empty() {
        // A library's further learners are scored only on request, since some take quadratic time.
        names.extend(backends.iter().map(Backend::name).filter(|name| !name.contains(':')));
    }
    let has_likelihood =
        names.extract_if(.., |name| name.eq_ignore_ascii_case(LIKELIHOOD)).count() > 0;
    let selected = args.learner.configure_backends(&backends, &names)?;
    let mut source = args.data.open()?;
    let column = read_column(args, &mut source)?;
    if has_likelihood {
        report(test_likelihood(args, &source)?.split(column.as_ref(), &|frame| frame))?;
    }
    if selected.is_empty() {
        return Ok(());
    }
    let is_indexed_by_frame = source.frames().is_some();
    let table = args.data.load_table(source)?;
    let rows = LabelledTable { table, column: column.as_ref(), is_indexed_by_frame };
    selected.iter().try_for_each(|backend| {
        let (learner, data) =
            (args.learner.build_learner(&**backend, &args.data), &rows.table.data);
        let evaluation = cross_validate(&learner, data, args.folds as usize)
            .with_context(|| args.data.name())?;
        let score = Score::new(backend.name(), data.classes(), evaluation);
        report(rows.split(Score { parameters: Some(backend.parameters()), ..score }))
    })
}

fn test_likelihood(args: &Args, source: &DataSource) -> anyhow::Result<Score> {
    let name = args.data.name();
    let frames = source.frames().ok_or_else(|| {
        usage_error(format!("--backend {LIKELIHOOD} needs samples, but {name} is a table"))
    })?;
    let bar = progress::create_bar("identifying", frames.count());
    let feature_config = args.data.select_feature_config(frames).context(name.clone())?;
    let (classes, evaluation) =
        frames.evaluate_likelihood(&feature_config, &|| bar.inc(1)).context(name)?;
    Ok(Score::new(LIKELIHOOD, &classes, evaluation))
}

fn test_model(args: &Args, path: &Path) -> anyhow::Result<Score> {
    let (model, name) = (load_model(path, &Backends::default())?, args.data.name());
    let mut source = args.data.open()?;
    if !args.include_training_frames {
        source = avoid_training_seed(source, &model, &name);
    }
    let mut column = read_column(args, &mut source)?;
    let (seed, is_indexed_by_frame) =
        (source.frames().and_then(|frames| frames.seed()), source.frames().is_some());
    let mut table = args.data.build_table(source, &|_| Ok(model.feature_config()?.clone()))?;
    let mut excluded_frames = 0;
    if !args.include_training_frames {
        let groups = table.data.groups().to_vec();
        excluded_frames =
            exclude_training_frames(&model, &mut table, seed).context(name.clone())?;
        column = column.map(|column| match is_indexed_by_frame {
            true => column,
            false => column.select_rows(&groups, table.data.groups()),
        });
    }
    if excluded_frames > 0 {
        tracing::warn!("{name}: {excluded_frames} training frames of the model are not scored");
    }
    let classifier = model.classifier();
    let evaluation = classifier.evaluate(&table.data).context(name)?;
    let score = Score::new(classifier.backend(), classifier.classes(), evaluation);
    let rows = LabelledTable { table, column: column.as_ref(), is_indexed_by_frame };
    Ok(rows.split(Score { excluded_frames, ..score }))
}

/// The `--by` column. That of a table is no longer one of its features.
fn read_column(args: &Args, source: &mut DataSource) -> anyhow::Result<Option<LabelColumn>> {
    let Some(name) = &args.by else { return Ok(None) };
    let column = match source {
        DataSource::Table(table) => Some(table.take_column(name)),
        _ => source.frames().map(|frames| frames.read_column(name)),
    };
    column.transpose().with_context(|| args.data.name())
}

impl LabelledTable<'_> {
    fn split(&self, score: Score) -> Score {
        let frames = self.table.data.groups();
        score.split(self.column, &|row| {
            if self.is_indexed_by_frame { frames[row] as usize } else { row }
        })
    }
}

/// A scenario with the model's training seed is simulated from another, as in a sweep.
fn avoid_training_seed(source: DataSource, model: &Model, name: &str) -> DataSource {
    match (source, model.feature_config()) {
        (DataSource::Scenario(grid), Ok(feature_config))
            if grid.overlaps_training(feature_config) =>
        {
            let (training_seed, grid) = (grid.seed(), grid.with_held_out_seed());
            tracing::warn!(
                "{name}: the model was trained on seed {training_seed}, so it is scored on seed {}",
                grid.seed()
            );
            DataSource::Scenario(grid.into())
        }
        (source, _) => source,
    }
}
