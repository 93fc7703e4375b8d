//! Tables as people and programs save them.

use mimo_experiments::{Table, TableFormat};
use modclass_ml::Dataset;
use proptest::prelude::*;

const CLEAN: &str = "frame,a,b,class\n0,1.5,-2,BPSK\n0,0.25,1000,BPSK\n1,3,4e-9,16QAM\n";

fn read_table(name: &str, contents: impl AsRef<[u8]>) -> Result<Table, String> {
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join(name), contents).unwrap();
    Table::read(&directory.path().join(name)).map_err(|error| error.to_string())
}

fn read_clean_table() -> Table {
    read_table("t.csv", CLEAN).unwrap()
}

#[test]
fn the_last_column_is_the_class_and_frames_are_groups() {
    let Table { data, class_column, feature_config } = read_clean_table();
    assert_eq!((data.features(), class_column.as_str()), (&["a".into(), "b".into()][..], "class"));
    assert_eq!(data.values(), [1.5, -2.0, 0.25, 1000.0, 3.0, 4e-9]);
    assert_eq!((data.labels(), data.groups()), (&[0, 0, 1][..], &[0, 0, 1][..]));
    assert_eq!((data.classes(), feature_config), (&["BPSK".into(), "16QAM".into()][..], None));
}

/// A quote makes the reader sequential.
#[test]
fn blocks_parsed_in_parallel_give_the_sequential_table_and_errors() {
    let create_row = |i: usize| format!("f{};{}.5;c{}\r\n", i / 3 % 5000, i % 977, i / 100);
    let rows: Vec<String> = (0..20_000).map(create_row).collect();
    let many_classes: String = (0..100).map(|i| format!("f0;1.5;other{i}\n")).collect();
    for (inserted, error_line) in [
        ("", None),
        ("f1;x;c1\n", Some(15_002)),
        ("f1;2,5;c1\n", Some(15_002)),
        (&many_classes[..], Some(15_702)),
    ] {
        let body = [&rows[..15_000].concat(), inserted, &rows[15_000..].concat()].concat();
        let [parallel, sequential] = ["frame", "\"frame\""].map(|name| {
            let table = read_table("t.csv", format!("{name};a;class\n{body}"));
            table.map_err(|message| message.split_once("t.csv").unwrap().1.to_owned())
        });
        assert!(parallel == sequential, "{inserted:?}");
        match (parallel, error_line) {
            (Ok(table), None) => assert_eq!(table.data.labels().len(), rows.len()),
            (Err(message), Some(line)) => {
                assert!(message.contains(&format!("line {line}:")), "{message}")
            }
            _ => panic!("unexpected result for {inserted:?}"),
        }
    }
}

#[test]
fn a_csv_as_users_save_it_is_the_clean_table() {
    let semicolons = CLEAN.replace(',', ";");
    let indexed =
        CLEAN.lines().zip(["", "0", "1", "2"]).map(|(row, index)| format!("{index},{row}\n"));
    for saved in [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\n\n,,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(',', " , "),
        CLEAN.replace(',', "\t"),
        CLEAN.replacen("BPSK", "bpsk", 1).replace("16QAM", "QAM-16"),
        format!("Features of run 7\n\n{CLEAN}"),
        format!("Features of run 7,,,\n{CLEAN}"),
        format!("\u{feff}Run 7;;;\r\n{}", semicolons.replace('.', ",").replace('\n', "\r\n")),
        format!("sep=;\n{semicolons}"),
        indexed.collect(),
    ] {
        assert_eq!(read_table("T.CSV", &saved), Ok(read_clean_table()), "{saved:?}");
    }
}

#[test]
fn a_table_without_names_loses_no_row() {
    for saved in ["5,6,1\n7,8,2.0\n9,0,2\n", "0,1,2\n5,6,1\n7,8,2.0\n9,0,2\n"] {
        let data = read_table("t.csv", saved).unwrap().data;
        assert_eq!(data.values(), [5.0, 6.0, 7.0, 8.0, 9.0, 0.0]);
        assert_eq!(data.labels(), [0, 1, 1]);
    }
}

#[test]
fn an_arff_may_have_comments_quotes_and_any_letter_case() {
    let arff = "\u{feff}% By Weka\r\n@RELATION 'run 7'\r\n\r\n@Attribute frame INTEGER\r\n\
        @attribute 'a' real % a comment\r\n@attribute\t\"b\"\tNumeric\r\n\
        @attribute class{BPSK, '16QAM'}\r\n@DATA\r\n\
        0, 1.5, -2, 'BPSK'\r\n% 0,0,0,BPSK\r\n0,.25,1E3,BPSK\r\n\r\n1,3,4e-9,\"16QAM\" % last";
    assert_eq!(read_table("t.arff", arff), Ok(read_clean_table()));
}

#[test]
fn errors_name_their_file_and_line() {
    let arff = "@relation r\n@attribute a numeric\n@attribute c {x,y}\n@data\n1,x\n";
    let unlabelled: String = (0..40).map(|row| format!("{row},{row}.5\n")).collect();
    let cases = [
        ("t.csv", CLEAN.replace("0.25", "NaN"), "line 3: column \"a\": \"NaN\" is not a finite"),
        ("t.csv", CLEAN.replace("0.25", "1e39"), "line 3: column \"a\": \"1e39\" is not a finite"),
        ("t.csv", CLEAN.replace("0.25", ""), "line 3: column \"a\": the value is missing"),
        ("t.csv", CLEAN.replace("0.25", "0,25"), "line 3: 5 values for 4 columns"),
        ("t.csv", "a;b;c\n1,5;2;x\n1.000;2;y\n".into(), "line 3: column \"a\": \"1.000\" is ambig"),
        ("t.csv", "class,a,b\nx,1,2\n".into(), "\"x\" is not a number; only the last column is"),
        ("t.csv", unlabelled, "the last column must be the class"),
        ("t.csv", "a,b,class\n".into(), "no row of numbers"),
        ("t.csv", String::new(), "no row of numbers"),
        ("t.arff", format!("{arff}?,y"), "line 6: column \"a\": the value is missing"),
        ("t.arff", format!("{arff}2,z"), "line 6: class \"z\" is not declared"),
        ("t.arff", format!("{arff}2,'y"), "line 6: a quote is not closed"),
        ("t.arff", format!("{arff}{{0 2, 1 y}}"), "line 6: sparse rows"),
        ("t.arff", CLEAN.into(), "line 1: expected @relation"),
    ];
    for (name, contents, cause) in cases {
        let message = read_table(name, &contents).unwrap_err();
        assert!(message.contains(name) && message.contains(cause), "{message}");
    }
}

/// The same table as CSV and as ARFF. The last of `names` is the class.
fn format_tables(names: &[&str], rows: &[String]) -> [(&'static str, String); 2] {
    let (class, features) = names.split_last().unwrap();
    let attributes: String =
        features.iter().map(|name| format!("@attribute '{name}' numeric\n")).collect();
    let rows = rows.join("\n");
    [
        ("t.csv", format!("{}\n{rows}\n", names.join(","))),
        ("t.arff", format!("{attributes}@attribute {class} string\n@data\n{rows}\n")),
    ]
}

/// Reads a table sorted by class, with `cells` in the column `name` between two features.
fn read_with_column(name: &str, cells: impl Iterator<Item = impl ToString>) -> [Dataset; 2] {
    let format_row =
        |(row, cell): (usize, String)| format!("{row}.5,{cell},-{row}.25,{}", row.min(20) / 20);
    let rows: Vec<_> = cells.map(|cell| cell.to_string()).enumerate().map(format_row).collect();
    format_tables(&["a", name, "b", "class"], &rows)
        .map(|(file_name, contents)| read_table(file_name, contents).unwrap().data)
}

#[test]
fn a_column_that_numbers_the_rows_is_skipped() {
    let datasets = [
        read_with_column("n", 0..40),
        read_with_column("n", 1..=10),
        read_with_column("n", (0..40).rev().map(|row| 1000 * row)),
        read_with_column("n", (0..40).map(|row| format!("{:e}", f64::from(row)))),
        read_with_column("above single precision", 20_270_000_001u64..20_270_000_041),
        read_with_column("shuffled", (0..40).map(|row| row * 17 % 40)),
        read_with_column("filtered", (0..90).filter(|row| row % 3 != 0)),
        read_with_column("shuffled and filtered", (0..60).map(|row| row * 37 % 100)),
        read_with_column("ID", [7, 900, 31].into_iter()),
        read_with_column("Unnamed: 0", (0..40).map(|row| row % 20)),
        read_with_column("Unnamed: 0.1", 0..3),
    ];
    for (case, data) in datasets.as_flattened().iter().enumerate() {
        assert_eq!(data.features(), ["a", "b"], "case {}", case / 2);
        assert_eq!(data.values()[..6], [0.5, -0.25, 1.5, -1.25, 2.5, -2.25]);
    }
}

#[test]
fn a_column_of_integer_measurements_is_a_feature() {
    let datasets = [
        read_with_column("too few rows", 0..9),
        read_with_column("snr_db", (0..40).map(|row| row % 8 * 5)),
        read_with_column("sorted with ties", (0..40).map(|row| row / 2)),
        read_with_column("sorted and sparse", (0..40).map(|row| row * row * row)),
        read_with_column("frequency", (0..40).map(|row| row * 7_654_321 % 1_000_003)),
        read_with_column("index", (0..40).map(|row| 0.5 + f64::from(row) / 10.0)),
    ];
    for data in datasets.as_flattened() {
        assert_eq!(data.features().len(), 3, "{:?}", data.features());
    }
}

#[test]
fn a_table_of_row_numbers_alone_is_an_error() {
    let rows: Vec<_> = (0..40).map(|row| format!("{row},{}", row / 20)).collect();
    for (name, contents) in format_tables(&["n", "class"], &rows) {
        assert!(read_table(name, contents).unwrap_err().contains("no column is a feature"));
    }
}

#[test]
fn a_missing_class_or_frame_is_an_error_that_names_the_line() {
    for marker in ["NA", "?", "#N/A", "NaN", "nan", "<NA>", "NULL", "\"\"", "\"NA\""] {
        for (column, row) in
            [("class", format!("0,1,{marker}")), ("frame", format!("{marker},1,x"))]
        {
            let tables = format_tables(&["frame", "a", "class"], &[row, "1,2,y".into()]);
            for ((name, contents), line) in tables.into_iter().zip([2, 5]) {
                let message = read_table(name, contents).unwrap_err();
                let expected = format!("line {line}: column {column:?}: the value is missing");
                assert!(message.contains(&expected), "{marker}: {message}");
            }
        }
    }
}

#[test]
fn line_numbers_count_every_terminator_and_empty_line() {
    for terminator in ["\n", "\r\n", "\r"] {
        for ending in ["", terminator] {
            let lines = ["a,class", "1,\"two", "lines\"", "", "", "2,NA"];
            let message = read_table("t.csv", lines.join(terminator) + ending).unwrap_err();
            assert!(message.contains("line 6:"), "{terminator:?}: {message}");
        }
    }
}

fn write_to_string(table: &Table, format: TableFormat) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    table.write(file.path(), format).unwrap();
    std::fs::read_to_string(file.path()).unwrap()
}

fn build_table(feature: String, classes: Vec<String>, values: Vec<f32>) -> Table {
    let labels = (0..values.len()).map(|row| row % classes.len()).collect();
    let data = Dataset::new(vec![feature], classes, values, labels).unwrap();
    Table { data, class_column: "class".into(), feature_config: None }
}

#[test]
fn written_csv_escapes_formulas() {
    let table = build_table("@x".into(), vec!["=1+1".into(), "-3".into()], vec![1.0, 2.0]);
    assert_eq!(
        write_to_string(&table, TableFormat::Csv),
        "frame,\"'@x\",class\n0,1.0,\"'=1+1\"\n1,2.0,-3\n"
    );
}

const SPECIAL_CHARACTER_TEXT: &str = r#"[=+@'"<%{?é][a-z =,;'"\\%{}|<>\n\t]{0,8}[x,"']"#;

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]
    #[test]
    fn any_text_and_number_round_trips(
        feature in SPECIAL_CHARACTER_TEXT,
        classes in prop::collection::btree_set(SPECIAL_CHARACTER_TEXT, 2..4),
        values in prop::collection::vec(prop::num::f32::NORMAL | prop::num::f32::SUBNORMAL, 4..9),
    ) {
        let table = build_table(feature, classes.into_iter().collect(), values);
        for (name, format) in [("t.csv", TableFormat::Csv), ("t.arff", TableFormat::Arff)] {
            prop_assert_eq!(read_table(name, write_to_string(&table, format)), Ok(table.clone()));
        }
    }

    #[test]
    fn arbitrary_contents_do_not_panic(
        header in "(@attribute a real\n@attribute b \\{x\\}\n(@data\n)?)?",
        rest in "[0-9a-b.,;'\"%{}?\n\r\t é-]{0,40}",
    ) {
        for name in ["t.csv", "t.arff"] {
            match read_table(name, format!("{header}{rest}")) {
                Ok(table) => prop_assert!(!table.data.values().is_empty()),
                Err(message) => prop_assert!(message.contains(name)),
            }
        }
    }
}
