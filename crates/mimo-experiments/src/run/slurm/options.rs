//! The `sbatch` options that need escaping or filtering.

use std::ffi::{OsStr, OsString};
use std::path::Path;

/// sbatch's short options that take no value, and so may precede `Q` in one argument.
const SHORT_FLAGS: [char; 7] = ['H', 'h', 'O', 'Q', 's', 'v', 'W'];

/// The options that send a job's log to `directory`, in the file `{stem}{id_pattern}.log`.
pub(super) fn build_log_options(directory: &Path, stem: &str, id_pattern: &str) -> Vec<OsString> {
    let directory = directory.to_string_lossy();
    if !directory.contains('\\') {
        let directory = directory.replace('%', "%%");
        return vec![format!("--output={directory}/{stem}{id_pattern}.log").into()];
    }
    // A backslash turns off `%` expansion in the whole path, so the jobs append to one file.
    let directory = directory.replace('\\', r"\\");
    vec!["--open-mode=append".into(), format!("--output={directory}/{stem}.log").into()]
}

/// `option` without `--quiet`, which would hide the ID of a job that has been submitted.
pub(super) fn remove_quiet(option: &OsStr) -> Option<OsString> {
    let text = option.to_str().unwrap_or_default();
    // getopt accepts any unambiguous prefix of a long option.
    if text.starts_with("--qu") && "--quiet".starts_with(text) {
        return None;
    }
    let Some(letters) = text.strip_prefix('-').filter(|letters| letters.contains('Q')) else {
        return Some(option.to_owned());
    };
    let rest = letters.trim_start_matches(SHORT_FLAGS);
    let flags = letters[..letters.len() - rest.len()].replace('Q', "");
    (!flags.is_empty() || !rest.is_empty()).then(|| format!("-{flags}{rest}").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn remove_quiet_drops_every_spelling_and_keeps_values() {
        for (option, expected) in [
            ("--quiet", None),
            ("--qui", None),
            ("-Q", None),
            ("-HQ", Some("-H")),
            ("-Qt30", Some("-t30")),
            ("-JQueue", Some("-JQueue")),
            ("--qos=Quick", Some("--qos=Quick")),
            ("Q", Some("Q")),
        ] {
            assert_eq!(remove_quiet(option.as_ref()), expected.map(OsString::from), "{option}");
        }
    }
}
