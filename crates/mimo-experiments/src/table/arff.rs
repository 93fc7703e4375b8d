//! Weka's attribute-relation file format.

use std::borrow::Cow;
use std::io::BufRead;

use super::TableError;
use super::builder::TableBuilder;

pub(super) fn read_table(source: impl BufRead) -> Result<TableBuilder, TableError> {
    let mut lines = (1..).zip(source.lines());
    let (names, declared) = read_header(&mut lines)?;
    let mut builder = TableBuilder::new(names, false)?;
    declared.iter().for_each(|class| builder.declare_class(class));
    for (line_number, line) in lines {
        let line = line?;
        if line.trim_start().starts_with('{') {
            return Err(TableError::at_line(
                line_number,
                "sparse rows are not supported; save the table in the dense format",
            ));
        }
        let values =
            tokenise_line(&line).map_err(|message| TableError::at_line(line_number, message))?;
        let Some(class) = values.last() else { continue };
        let is_declared = declared.is_empty() || builder.has_class(class);
        builder.push_row(line_number, values.iter().map(AsRef::as_ref))?;
        if !is_declared {
            return Err(TableError::at_line(
                line_number,
                format!("class {class:?} is not declared in the header"),
            ));
        }
    }
    Ok(builder)
}

/// `text` as one ARFF value, quoted and escaped if necessary.
pub(super) fn quote_value(text: &str) -> Cow<'_, str> {
    let is_unquoted = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if !text.is_empty() && text.chars().all(is_unquoted) {
        return text.into();
    }
    let escaped = text.replace('\\', "\\\\").replace('\'', "\\'");
    format!("'{}'", escaped.replace('\n', "\\n").replace('\r', "\\r")).into()
}

/// The attributes' names, and the values that the last one declares.
fn read_header(
    lines: &mut impl Iterator<Item = (u64, std::io::Result<String>)>,
) -> Result<(Vec<String>, Vec<String>), TableError> {
    let (mut names, mut declared) = (Vec::new(), Vec::new());
    for (line_number, line) in lines {
        let line = line?;
        let line = line.trim_start_matches('\u{feff}');
        let tokens =
            tokenise_line(line).map_err(|message| TableError::at_line(line_number, message))?;
        let keyword = tokens.first().map(|token| token.to_ascii_lowercase());
        match (keyword.as_deref(), tokens.as_slice()) {
            (None | Some("@relation"), _) => {}
            (Some("@data"), [_]) => return Ok((names, declared)),
            (Some("@attribute"), [_, name, kind @ ..]) if !kind.is_empty() => {
                names.push(name.to_string());
                let is_nominal = line.contains('{') && !is_type_keyword(kind);
                declared = kind.iter().filter(|_| is_nominal).map(Cow::to_string).collect();
            }
            _ => {
                return Err(TableError::at_line(
                    line_number,
                    "expected @relation, @attribute or @data",
                ));
            }
        }
    }
    Err(TableError("there is no @data line".into()))
}

fn is_type_keyword(tokens: &[Cow<'_, str>]) -> bool {
    let types = ["numeric", "real", "integer", "string"];
    matches!(tokens, [token] if types.iter().any(|name| token.eq_ignore_ascii_case(name)))
}

/// The values of a line, without quotes, braces and comment. A missing value, `?`, is empty.
fn tokenise_line(mut line: &str) -> Result<Vec<Cow<'_, str>>, &'static str> {
    let is_separator = |byte: u8| byte <= b' ' || matches!(byte, b',' | b'{' | b'}');
    let mut tokens = Vec::with_capacity(32);
    loop {
        line = &line[line.bytes().take_while(|&byte| is_separator(byte)).count()..];
        let token;
        (token, line) = match line.bytes().next() {
            None | Some(b'%') => return Ok(tokens),
            Some(quote @ (b'\'' | b'"')) => unquote(&line[1..], quote.into())?,
            Some(_) => {
                let length =
                    line.bytes().take_while(|&byte| !is_separator(byte) && byte != b'%').count();
                let (token, rest) = line.split_at(length);
                (if token == "?" { "" } else { token }.into(), rest)
            }
        };
        tokens.push(token);
    }
}

/// The text up to the closing `quote`, and what follows it.
fn unquote(line: &str, quote: char) -> Result<(Cow<'_, str>, &str), &'static str> {
    let (mut text, mut rest) = (String::new(), line.chars());
    while let Some(character) = rest.next() {
        match character {
            _ if character == quote => return Ok((text.into(), rest.as_str())),
            '\\' => text.extend(rest.next().map(|escaped| match escaped {
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                other => other,
            })),
            _ => text.push(character),
        }
    }
    Err("a quote is not closed")
}
