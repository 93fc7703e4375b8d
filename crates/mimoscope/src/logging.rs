//! Prints `tracing` events on standard error.

use std::fmt;

use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, ParseError, Targets};
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormatFields};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;

use crate::terminal::Stderr;

/// Installs the process's subscriber. `verbosity` is the number of `-v` flags.
pub fn install_subscriber(verbosity: u8) -> anyhow::Result<()> {
    let directives = std::env::var("RUST_LOG").unwrap_or_default();
    let (targets, parse_error) = match parse_directives(&directives) {
        Ok(targets) => (targets, None),
        Err(error) => (Targets::new(), Some(error)),
    };
    let default_level = match verbosity {
        0 => targets.default_level().unwrap_or(LevelFilter::WARN),
        1 => targets.default_level().unwrap_or(LevelFilter::DEBUG).max(LevelFilter::DEBUG),
        _ => LevelFilter::TRACE,
    };
    // The layer would report a failed write with `eprintln!`, which then panics.
    let layer = tracing_subscriber::fmt::layer().log_internal_errors(false);
    let layer = layer.with_writer(|| Stderr).event_format(LineFormat);
    let subscriber = tracing_subscriber::registry().with(targets.with_default(default_level));
    tracing::subscriber::set_global_default(subscriber.with(layer))?;
    if let Some(error) = parse_error {
        tracing::warn!("RUST_LOG={directives:?} is ignored: {error}");
    }
    Ok(())
}

fn parse_directives(directives: &str) -> Result<Targets, ParseError> {
    if directives.is_empty() { Ok(Targets::new()) } else { directives.parse() }
}

/// `warning: message` for users; lower levels also show their module and spans.
struct LineFormat;

impl<S, N> FormatEvent<S, N> for LineFormat
where
    S: Subscriber + for<'a> LookupSpan<'a>,
    N: for<'a> FormatFields<'a> + 'static,
{
    fn format_event(
        &self,
        context: &FmtContext<'_, S, N>,
        mut writer: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let label = match *event.metadata().level() {
            Level::ERROR => "error",
            Level::WARN => "warning",
            _ => {
                let format = tracing_subscriber::fmt::format().without_time();
                return format.format_event(context, writer, event);
            }
        };
        write!(writer, "{label}: ")?;
        context.format_fields(writer.by_ref(), event)?;
        writeln!(writer)
    }
}
