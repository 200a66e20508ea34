use arrow::array::AsArray;
use fastrand::Rng;

use super::fast;
use super::fields::SplitText;
use super::lines::CsvLines;
use super::row_format::RowFormat;
use super::syntax::Syntax;
use crate::cell::Cells;
use crate::error::Result;
use crate::input::format::options::ReadOptions;
use crate::input::format::part::LineFormat;
use crate::input::format::text::Boundaries;

type Records = Vec<Vec<Option<Vec<u8>>>>;

/// `options` are `name=value`, with spaces between them.
fn row_format(width: usize, options: &str) -> RowFormat {
    let given: Vec<_> = options.split_whitespace().flat_map(|option| option.split_once('=')).collect();
    let given: Vec<_> = given.into_iter().map(|(name, value)| (name.into(), value.into())).collect();
    let options = ReadOptions::parse(&given, false).unwrap();
    let syntax = Syntax::new(options.separator.as_deref().unwrap_or(","), &options);
    RowFormat { is_raw: syntax.dialect.is_some_and(|dialect| dialect.is_mysql()), syntax, width, named: width }
}

/// Adds the rows of `fields` to a table, and checks that, pre-encoded, they are what their columns encode to.
fn extend(table: &mut Records, fields: &SplitText) -> Result<()> {
    let (rows, columns): (Vec<_>, Vec<_>) = ((0..fields.rows()).collect(), (0..fields.width).collect());
    let batch = fields.batch(&rows, &columns);
    let cell = |row: usize, column: &arrow::array::ArrayRef| {
        column.is_valid(row).then(|| column.as_binary_view().value(row).into())
    };
    table.extend(rows.iter().map(|&row| batch.columns.iter().map(|column| cell(row, column)).collect()));

    let mut random = Rng::with_seed(fields.text.len() as u64);
    let mut columns = columns[random.usize(..fields.width)..].to_vec();
    let shuffled = random.usize(..columns.len());
    random.shuffle(&mut columns[..shuffled]);
    let mut encoded = crate::cell::Rows::default();
    encoded.encode(&fields.batch(&rows, &columns).vectors()?.iter().collect::<Vec<_>>(), rows.len());
    encoded.pad();
    let pre_encoded = fields.pre_encode(0..rows.len(), &columns);
    assert!(pre_encoded.as_binary::<i32>().iter().eq(rows.iter().map(|&row| Some(encoded.row(row)))), "{table:?}");
    Ok(())
}

/// Each line, read by itself, must give the cells of its row.
fn check_lines(fields: &SplitText, row_format: &RowFormat) {
    let format = CsvLines { row_format: row_format.clone(), columns: (0..fields.width).rev().collect() };
    let (lines, rows) = (fields.lines(0..fields.rows()), fields.pre_encode(0..fields.rows(), &format.columns));
    for (line, row) in lines.as_binary::<i64>().iter().flatten().zip(rows.as_binary::<i32>().iter().flatten()) {
        let mut cells = Vec::new();
        format.push_cells(line, &mut cells);
        assert_eq!(cells, Cells(row).take_bytes(fields.width), "{}", line.escape_ascii());
    }
}

fn random_text(random: &mut Rng, alphabet: &str, longest: usize) -> String {
    let alphabet: Vec<char> = alphabet.chars().collect();
    (0..random.usize(..longest)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

/// Reads `text` in pieces, as the cutter would cut it, and counts its doubtful cells.
fn read_in_pieces(text: &[u8], row_format: &RowFormat, doubted: &[&[u8]], random: &mut Rng) -> Result<(Records, u64)> {
    let (mut rows, mut doubtful, mut start, mut end) = (Records::new(), 0, 0, 0);
    loop {
        end = (end + random.usize(1..150)).min(text.len());
        let cut = start + (&row_format.syntax).last_end(&text[start..end], 1, end == text.len())?;
        if cut == start && end == text.len() {
            return Ok((rows, doubtful));
        }
        let decoded = row_format.split(text[start..cut].to_vec(), 1, doubted, &mut |fields| {
            if fields.is_verbatim && doubted.is_empty() {
                check_lines(&fields, row_format);
            }
            extend(&mut rows, &fields)
        })?;
        (start, doubtful) = (cut, doubtful + decoded.irregular.doubtful);
    }
}

/// Whether the quick tokenizer takes the text. Either way, its pieces must be read as the careful one reads the whole.
fn check_shortcuts(text: &[u8], row_format: &RowFormat, doubted: &[&[u8]], random: &mut Rng) -> bool {
    let mut rows = Records::new();
    let careful = row_format.split_with_care(text, 1, doubted, &mut |fields| extend(&mut rows, &fields));
    let careful = careful.ok().map(|irregular| (rows, irregular.doubtful));
    let read = read_in_pieces(text, row_format, doubted, random).ok();
    assert_eq!(read, careful, "{} {:?}", text.escape_ascii(), row_format.syntax);
    fast::split(text, &row_format.syntax, row_format.width).is_some()
}

#[test]
fn what_the_csv_crate_writes_is_read_back_from_any_cuts() {
    let mut random = Rng::with_seed(7);
    for _ in 0..1500 {
        let (width, backslashes) = (random.usize(2..5), random.u8(..4) == 0);
        let alphabet = ["abé 1", "abcdefghé,\"", "ab,\"\n\r"][random.usize(..3)];
        let mut row = || {
            (0..width)
                .map(|column| random_text(&mut random, alphabet, 20) + if column == 0 { "k" } else { "" })
                .collect()
        };
        let rows: Vec<Vec<String>> = (0..12).map(|_| row()).collect();
        let line_end = [::csv::Terminator::CRLF, ::csv::Terminator::Any(b'\n')][random.usize(..2)];
        let style = if random.bool() { ::csv::QuoteStyle::Always } else { ::csv::QuoteStyle::Necessary };
        let mut writer = ::csv::WriterBuilder::new()
            .terminator(line_end)
            .quote_style(style)
            .double_quote(!backslashes)
            .from_writer(vec![]);
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let text = writer.into_inner().unwrap();
        let row_format = row_format(width, if backslashes { r"escape=\" } else { "" });
        let text_of = |cell: Option<Vec<u8>>| String::from_utf8(cell.unwrap_or_default()).unwrap();
        let read = read_in_pieces(&text, &row_format, &[], &mut random).unwrap().0;
        let read: Vec<Vec<String>> = read.into_iter().map(|row| row.into_iter().map(text_of).collect()).collect();
        assert_eq!(read, rows, "{:?}", String::from_utf8_lossy(&text));
    }
}

#[test]
fn on_regular_csv_the_shortcuts_agree_with_the_careful_tokenizer() {
    let (mut random, mut accepted) = (Rng::with_seed(12), 0);
    for _ in 0..3000 {
        let (width, line_end, quotes_all) =
            (random.usize(2..6), ["\n", "\r\n"][random.usize(..2)], random.u8(..4) == 0);
        let mut field = || match random.u8(..60) {
            1..5 => format!("\"{}x\"", random_text(&mut random, "a,\n\"", 40).replace('"', "\"\"")),
            5..7 => "é".repeat(125) + &random_text(&mut random, "a", 8),
            choice if choice == 0 || quotes_all => format!("\"{}\"", random_text(&mut random, "NA", 4)),
            _ => random_text(&mut random, "NA", 4),
        };
        let text: String =
            (0..4).map(|_| (0..width).map(|_| field()).collect::<Vec<_>>().join(",") + line_end).collect();
        let row_format =
            row_format(width, ["", "nullValue=NA nullValue=N", "dialect=postgres-csv nullValue=N"][random.usize(..3)]);
        let doubted = &[&b"NA"[..], b""][random.usize(..3)..];
        accepted += usize::from(check_shortcuts(text.as_bytes(), &row_format, doubted, &mut random));
    }
    assert!(accepted > 2000);
}

#[test]
fn on_arbitrary_text_the_shortcuts_agree_with_the_careful_tokenizer() {
    let (mut random, mut accepted) = (Rng::with_seed(8), 0);
    for _ in 0..30_000 {
        let options = [r"escape=\", "nullValue=a", "nullValue=\"", "nullValue=\"\"", "mode=PERMISSIVE"];
        let options: Vec<_> = options.into_iter().filter(|_| random.u8(..4) == 0).collect();
        let row_format = row_format(random.usize(1..3), &options.join(" "));
        let padding = format!("{}{}\n", "x".repeat(random.usize(50..64)), ",".repeat(row_format.width - 1));
        let text = padding + &random_text(&mut random, "aé,,\"\"\"\n\r\\", 10) + "\n";
        let doubted = &[&b"\""[..], b"a", b""][random.usize(..4)..];
        accepted += usize::from(check_shortcuts(text.as_bytes(), &row_format, doubted, &mut random));
    }
    assert!(accepted > 1500);
}

#[test]
fn on_arbitrary_dumps_the_shortcuts_agree_with_the_careful_tokenizer() {
    let (mut random, mut accepted) = (Rng::with_seed(9), 0);
    for _ in 0..40_000 {
        let dialect = ["postgres-text", "mysql-outfile", "mysql-outfile", "mysql-batch"][random.usize(..4)];
        let options =
            ["quote=\"", "quote=\"", r"lineSep=\r\n", "nullValue=a", "nullValue=", "mode=PERMISSIVE", "escape="];
        let options: Vec<_> = options.into_iter().filter(|_| random.u8(..5) == 0).collect();
        let row_format = row_format(random.usize(1..3), &format!("dialect={dialect} sep=, {}", options.join(" ")));
        let padding = format!("{}{}\r\n", "x".repeat(random.usize(50..64)), ",".repeat(row_format.width - 1));
        let alphabet = if row_format.is_raw { &b"aN0,,\"\"\n\r\\\\\\\xff"[..] } else { b"aN07x,,\"\"\n\r\\\\\\" };
        let mut text = padding.into_bytes();
        text.extend((0..random.usize(..12)).map(|_| alphabet[random.usize(..alphabet.len())]));
        text.extend_from_slice(&b"\r\n"[random.usize(..2)..]);
        accepted += usize::from(check_shortcuts(&text, &row_format, &[], &mut random));
    }
    assert!(accepted > 5000, "{accepted}");
}

#[test]
fn long_runs_of_escapes_are_followed_across_blocks() {
    let (mut random, row_format) = (Rng::with_seed(10), row_format(2, "dialect=mysql-outfile sep=,"));
    for _ in 0..2000 {
        let mut field = || {
            let mut part = || r"\\".repeat(random.usize(..40)) + ["a", r"\,", "\\\n", "\r"][random.usize(..4)];
            part() + &part()
        };
        let text: String = (0..3).map(|_| format!("{},{}\n", field(), field())).collect();
        assert!(check_shortcuts(text.as_bytes(), &row_format, &[], &mut random));
    }
}

#[test]
fn only_blank_lines_may_follow_the_closing_line_wherever_the_cuts_are() {
    let (mut random, row_format) = (Rng::with_seed(11), row_format(1, "dialect=postgres-text"));
    for rows in 0..300 {
        let line_end = ["\n", "\r\n"][rows % 2];
        let text = "\\\\.\n".repeat(rows) + "\\." + &"\n".repeat(random.usize(..200));
        let text = text.replace('\n', line_end);
        let read = read_in_pieces(text.as_bytes(), &row_format, &[], &mut random).unwrap().0;
        assert_eq!(read, vec![vec![Some(br"\.".to_vec())]; rows]);
        assert!(read_in_pieces(format!("{text}{line_end}x").as_bytes(), &row_format, &[], &mut random).is_err());
    }
}
