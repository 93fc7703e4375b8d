//! Chooses the samples among the named arrays of an NPZ or MAT file.

use crate::ErrorKind;

/// A numeric array with a name.
pub(crate) struct Variable<T> {
    pub name: String,
    pub shape: Vec<u64>,
    pub contents: T,
}

/// The contents of the variable named `requested`, or else of the only one that is not a scalar.
pub(crate) fn select_variable<T>(
    mut variables: Vec<Variable<T>>,
    requested: Option<&str>,
) -> Result<Variable<T>, ErrorKind> {
    let is_array = |shape: &[u64]| !shape.contains(&0) && shape.iter().any(|&axis| axis > 1);
    variables.retain(|variable| is_array(&variable.shape));
    let index = match requested {
        Some(name) => variables.iter().position(|variable| variable.name == name),
        None => (variables.len() == 1).then_some(0),
    };
    if let Some(index) = index {
        return Ok(variables.swap_remove(index));
    }
    let describe = |variable: &Variable<T>| format!("{:?} {:?}", variable.name, variable.shape);
    let available = variables.iter().map(describe).collect::<Vec<_>>().join(", ");
    Err(match requested {
        _ if variables.is_empty() => ErrorKind::Unsupported(
            "the file holds no numeric array; save the samples as a variable of their own".into(),
        ),
        Some(name) => {
            ErrorKind::Mismatch(format!("there is no array {name:?}; the file holds {available}"))
        }
        None => ErrorKind::AmbiguousVariable(available),
    })
}
