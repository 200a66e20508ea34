//! A random table is written in two random ways, and one of them is edited once. That never passes with no exception.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use fastrand::Rng;

use crate::lab::{Lab, parquet_bytes};

/// Each type with different values that are easily taken for one another, or for NULL.
const COLUMNS: [(&str, &[&str]); 7] = [
    (
        "Utf8",
        &["a", "A", "a ", "", "NULL", "null", r"\N", "NA", "a,b", "a\"b", "a\nb", "a\tb", r"a\nb", "é", "e\u{301}"],
    ),
    ("Utf8", &["1", "1.0", "01", "+1", "1e0", "true", "TRUE", "0x41", "2026-01-01", "2026-1-1", "[1]", "[1.0]"]),
    ("Int64", &["0", "1", "-1", "10", "123456790", "123456792"]),
    ("Float64", &["0.1", "0.10000000000000002", "1.5", "-1.5", "15.5"]),
    ("Boolean", &["true", "false"]),
    ("Date32", &["2026-03-04", "2026-04-03", "1970-01-01"]),
    ("Timestamp(ms)", &["2026-03-04T00:00:00", "2026-03-04T00:00:00.001", "2026-03-04T12:00:00"]),
];

const FORMATS: [&str; 11] = [
    "csv",
    "quoted",
    "tsv",
    "jsonl",
    "parquet",
    "arrow",
    "xlsx",
    "postgres-csv",
    "postgres-text",
    "mysql-outfile",
    "mysql-batch",
];

type Row = Vec<Option<String>>;

/// The first column is the key. The last names a row's folder, in a table that has folders.
#[derive(Clone)]
struct Table {
    kinds: Vec<&'static str>,
    rows: Vec<Row>,
}

fn names(count: usize) -> Vec<String> {
    ["id".into()].into_iter().chain((1..count).map(|column| format!("c{column}"))).collect()
}

fn delimited(format: &str, width: usize, rows: &[&Row]) -> String {
    let field = |cell: &Option<String>| {
        let quoted = |text: &str| format!("\"{}\"", text.replace('"', "\"\""));
        match (format, cell) {
            ("quoted", cell) => quoted(cell.as_deref().unwrap_or("")),
            ("csv" | "tsv" | "postgres-csv", None) => String::new(),
            ("csv" | "tsv" | "postgres-csv", Some(text))
                if text.is_empty() || text.contains([',', '"', '\n', '\t']) =>
            {
                quoted(text)
            }
            ("csv" | "tsv" | "postgres-csv", Some(text)) => text.clone(),
            ("mysql-batch", None) => "NULL".into(),
            (_, None) => r"\N".into(),
            (_, Some(text)) => text.replace('\\', r"\\").replace('\n', r"\n").replace('\t', r"\t"),
        }
    };
    let separator = if ["csv", "quoted", "postgres-csv"].contains(&format) { "," } else { "\t" };
    let header: Row = names(width).into_iter().map(Some).collect();
    let line = |row: &&Row| row[..width].iter().map(field).collect::<Vec<_>>().join(separator) + "\n";
    [&header].iter().chain(rows).map(line).collect()
}

fn bytes(format: &str, kinds: &[&str], rows: &[&Row]) -> Vec<u8> {
    let is_bare = |column: usize| ["Int64", "Float64", "Boolean"].contains(&kinds[column]);
    let batch = || {
        let array = |column: usize| -> ArrayRef {
            let texts: StringArray = rows.iter().map(|row| row[column].as_deref()).collect();
            Arc::new(arrow::compute::cast(&texts, &kinds[column].parse().unwrap()).unwrap())
        };
        RecordBatch::try_from_iter_with_nullable(
            names(kinds.len()).into_iter().zip(0..).map(|(name, column)| (name, array(column), true)),
        )
        .unwrap()
    };
    match format {
        "parquet" => parquet_bytes(&batch(), None),
        "arrow" => {
            let mut writer = arrow::ipc::writer::FileWriter::try_new(Vec::new(), &batch().schema()).unwrap();
            writer.write(&batch()).unwrap();
            writer.into_inner().unwrap()
        }
        "jsonl" => {
            let member = |((name, column), cell): ((String, usize), &Option<String>)| match cell {
                Some(text) if is_bare(column) => format!("\"{name}\":{text}"),
                cell => format!("\"{name}\":{}", serde_json::json!(cell)),
            };
            let object = |row: &&Row| {
                names(kinds.len()).into_iter().zip(0..).zip(*row).map(member).collect::<Vec<_>>().join(",")
            };
            rows.iter().map(|row| format!("{{{}}}\n", object(row))).collect::<String>().into()
        }
        #[cfg(feature = "excel")]
        "xlsx" => {
            let mut book = rust_xlsxwriter::Workbook::new();
            let sheet = book.add_worksheet().write_row(0, 0, names(kinds.len())).unwrap();
            for (row, number) in rows.iter().zip(1..) {
                for (text, column) in
                    row[..kinds.len()].iter().zip(0..).filter_map(|(cell, at)| Some((cell.as_ref()?, at)))
                {
                    match (text.parse::<f64>(), is_bare(column.into())) {
                        (Ok(value), true) => sheet.write(number, column, value),
                        (Err(_), true) => sheet.write(number, column, text == "true"),
                        (_, false) => sheet.write(number, column, text),
                    }
                    .unwrap();
                }
            }
            book.save_to_buffer().unwrap()
        }
        _ => delimited(format, kinds.len(), rows).into(),
    }
}

fn suffix(format: &str) -> &str {
    if format.contains('-') || format == "quoted" { "csv" } else { format }
}

/// Writes the table as the files of `folder`, in `k=v` folders if `has_folders`.
fn write(lab: &Lab, folder: &str, table: &Table, format: &str, has_folders: bool) {
    let last = table.kinds.len() - 1;
    for part in ["x", "y"] {
        let rows: Vec<_> = table.rows.iter().filter(|row| row[last].as_deref() == Some(part)).collect();
        let (place, width) = if has_folders { (format!("c{last}={part}/0"), last) } else { (part.into(), last + 1) };
        if !rows.is_empty() {
            lab.file(&format!("{folder}/{place}.{}", suffix(format)), bytes(format, &table.kinds[..width], &rows));
        }
    }
}

#[test]
fn one_edit_never_passes_unremarked() {
    let (seeds, mut clean_passes) = (std::env::var("ROWDIFF_SEEDS").map_or(150, |count| count.parse().unwrap()), 0);
    for seed in 0..seeds {
        let (lab, mut random) = (Lab::new(), Rng::with_seed(seed));
        let formats = [(); 2].map(|()| FORMATS[random.usize(..FORMATS.len())]);
        // A workbook has no empty string, and a file that quotes everything no NULL, so there is nothing to edit.
        let pool = |values: &[&'static str]| -> Vec<Option<String>> {
            let values = values.iter().filter(|text| !text.is_empty() || !formats.contains(&"xlsx"));
            values.map(|text| Some(text.to_string())).chain((!formats.contains(&"quoted")).then_some(None)).collect()
        };
        let columns: Vec<_> = (0..random.usize(1..4)).map(|_| COLUMNS[random.usize(..COLUMNS.len())]).collect();
        let row = |id: usize, random: &mut Rng| -> Row {
            let cells = columns.iter().map(|(_, values)| random.choice(pool(values)).unwrap());
            [Some(id.to_string())].into_iter().chain(cells).chain([Some(["x", "y"][id % 2].into())]).collect()
        };
        let kinds = ["Int64"].into_iter().chain(columns.iter().map(|column| column.0)).chain(["Utf8"]).collect();
        let table = Table { kinds, rows: (0..random.usize(2..7)).map(|id| row(id, &mut random)).collect() };
        let (has_folders, is_set) = ([random.bool(), random.bool()], random.u8(..3) == 0);
        let mut flags = String::from(["-k id", ""][random.usize(..2)]) + if is_set { " --tables" } else { "" };
        for (side, format) in ["source", "target"].into_iter().zip(formats).filter(|(_, format)| format.contains('-')) {
            flags += &format!(" --{side}-option dialect={format} --{side}-option header=true");
        }
        let is_clean_pass = |source: &str, target: &str| {
            let below = if is_set { "" } else { "/t" };
            let done = lab.run(&format!("compare {source}{below} {target}{below} {flags} --json"));
            done.status == 0 && done.json()["exceptions"] == serde_json::json!([])
        };
        write(&lab, "source/t", &table, formats[0], has_folders[0]);
        write(&lab, "target/t", &table, formats[1], has_folders[1]);
        clean_passes += u64::from(is_clean_pass("source", "target"));

        let (mut edited, at, edit) = (table.clone(), random.usize(..table.rows.len()), random.u8(..12));
        let late = Table { rows: vec![row(8, &mut random)], ..table.clone() };
        let late_file = |name: &str| {
            let width = late.kinds.len() - usize::from(has_folders[1]);
            lab.file(
                &format!("edited/{name}.{}", suffix(formats[1])),
                bytes(formats[1], &late.kinds[..width], &[&late.rows[0]]),
            );
        };
        let beside = if has_folders[1] { format!("t/c{}=x", late.kinds.len() - 1) } else { "t".into() };
        match edit {
            0 => drop(edited.rows.remove(at)),
            1 => edited.rows.push(table.rows[at].clone()),
            2 => *edited.rows[at].last_mut().unwrap() = Some(["y", "x"][at % 2].into()),
            3 => late_file(&format!(
                "{beside}/{}",
                ["late", "_late", ".late", "_old/late", "more/late"][random.usize(..5)]
            )),
            4 if is_set => late_file(["u", "_u", ".u"][random.usize(..3)]),
            _ => {
                let column = random.usize(..columns.len());
                let others = pool(columns[column].1).into_iter().filter(|cell| *cell != table.rows[at][column + 1]);
                edited.rows[at][column + 1] = random.choice(others.collect::<Vec<_>>()).unwrap();
            }
        }
        write(&lab, "edited/t", &edited, formats[1], has_folders[1]);
        assert!(
            !is_clean_pass("source", "edited"),
            "seed {seed}: edit {edit} of {formats:?} {flags}: {:?}",
            table.rows[at]
        );
    }
    assert!(clean_passes > seeds / 2, "only {clean_passes} tables passed before their edit");
}
