use std::fmt::{self, Display, Formatter};

use crate::{Confusion, Evaluation, Metrics};

impl Evaluation {
    /// The accuracy, then each of the `classes` with its metrics and its row of the confusion
    /// matrix, as lines of text.
    pub fn summary(&self, classes: &[String]) -> impl Display {
        fmt::from_fn(move |f| {
            let Self { confusion, voted, fit_seconds, .. } = self;
            write!(f, "{:.2}% of {} rows", 100.0 * confusion.accuracy(), confusion.total())?;
            if voted.total() < confusion.total() {
                write!(f, ", {:.2}% of {} votes", 100.0 * voted.accuracy(), voted.total())?;
            }
            if *fit_seconds > 0.0 {
                write!(f, "; {fit_seconds:.3} s per fit")?;
            }
            write_classes(f, classes, confusion)
        })
    }
}

fn write_classes(f: &mut Formatter<'_>, classes: &[String], confusion: &Confusion) -> fmt::Result {
    let names: Vec<String> =
        classes.iter().map(|name| name.replace(char::is_control, " ")).collect();
    let width = names.iter().map(|name| name.chars().count()).fold("average".len(), usize::max);
    let format_metrics = |Metrics { tp_rate, fp_rate, precision, recall, f_measure }: Metrics| {
        format!("{tp_rate:9.3}{fp_rate:9.3}{precision:11.3}{recall:8.3}{f_measure:11.3}")
    };
    write!(f, "\n  {:width$}  TP rate  FP rate  precision  recall  F-measure  predicted:", "")?;
    names.iter().try_for_each(|name| write!(f, " {name:>width$}"))?;
    for ((name, metrics), counts) in names.iter().zip(confusion.per_class()).zip(confusion.counts())
    {
        write!(f, "\n  {name:width$}{}{:12}", format_metrics(metrics), "")?;
        counts.iter().try_for_each(|count| write!(f, " {count:width$}"))?;
    }
    write!(f, "\n  {:width$}{}", "average", format_metrics(confusion.average()))
}
