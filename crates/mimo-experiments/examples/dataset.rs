//! Writes a dataset in two shards, merges them, and prints each frame's label and power.

use mimo_experiments::{Dataset, Error, Format, Job, Run, Task};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let dir = tempfile::tempdir()?;
    let scenario = "frames = 2\nsymbols = 4096\nsnr_db = 10".parse()?;
    let job = Job { scenario, task: Task::Dataset { format: Format::Npy } };

    // Each shard could as well be another process, on another machine.
    let run = Run::start(dir.path(), &job, Some(2))?;
    run.work(1, |_| ())?;
    run.work(0, |_| ())?;
    println!("iq.npy has the hash {}", run.merge()?.files["iq.npy"].blake3);

    let dataset = Dataset::open(dir.path())?;
    dataset.run(
        |frame| Ok::<_, Error>(frame.mean_power()),
        |index, power| println!("{:>6}  {power:.2}", dataset.labels()[index].modulation),
    )?;
    Ok(())
}
