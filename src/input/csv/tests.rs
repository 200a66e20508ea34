use arrow::array::AsArray;
use fastrand::Rng;

use super::*;

type Table = Vec<Vec<Option<String>>>;

fn layout(width: usize, escape: Option<u8>) -> Layout {
    let options = ReadOptions { quote: Some(b'"'), escape, ..ReadOptions::default() };
    Layout { syntax: Syntax::new(",", &options), width, named: width, null_value: None }
}

/// Adds the rows of `fields` to a table.
fn extend(table: &mut Table, fields: &Fields, layout: &Layout) -> Result<()> {
    let (rows, columns): (Vec<_>, Vec<_>) = ((0..fields.rows()).collect(), (0..layout.width).collect());
    let batch = fields.batch(&rows, &columns, layout.null_value.as_deref().map(str::as_bytes));
    let cell = |row: usize, column: &arrow::array::ArrayRef| {
        column.is_valid(row).then(|| column.as_string_view().value(row).into())
    };
    table.extend(rows.iter().map(|&row| batch.columns.iter().map(|column| cell(row, column)).collect()));
    Ok(())
}

fn random_text(random: &mut Rng, alphabet: &str, longest: usize) -> String {
    let alphabet: Vec<char> = alphabet.chars().collect();
    (0..random.usize(..longest)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

/// Reads `text` in pieces, as the cutter would cut it.
fn read_in_pieces(text: &[u8], layout: &Layout, random: &mut Rng) -> Result<Table> {
    let (mut rows, mut start, mut end) = (Table::new(), 0, 0);
    while start < text.len() {
        end = (end + random.usize(1..150)).min(text.len());
        let cut = start + (&layout.syntax).last_end(&text[start..end], 1, end == text.len())?;
        layout.split(text[start..cut].to_vec(), 1, &mut |fields| extend(&mut rows, &fields, layout))?;
        start = cut;
    }
    Ok(rows)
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
        let read = read_in_pieces(&text, &layout(width, backslashes.then_some(b'\\')), &mut random).unwrap();
        let read: Vec<Vec<String>> =
            read.into_iter().map(|row| row.into_iter().map(Option::unwrap_or_default).collect()).collect();
        assert_eq!(read, rows, "{:?}", String::from_utf8_lossy(&text));
    }
}

#[test]
fn packed_rows_are_the_rows_that_their_columns_encode_to() {
    let (mut random, mut packed) = (Rng::with_seed(12), 0);
    for _ in 0..4000 {
        let (width, line_end) = (random.usize(2..6), ["\n", "\r\n"][random.usize(..2)]);
        let mut field = || match random.u8(..60) {
            0 => "\"\"".to_string(),
            1..5 => format!("\"{}x\"", random_text(&mut random, "a,\n\"", 40).replace('"', "\"\"")),
            5..7 => "é".repeat(125) + &random_text(&mut random, "a", 8),
            _ => random_text(&mut random, "NA", 4),
        };
        let text: String =
            (0..4).map(|_| (0..width).map(|_| field()).collect::<Vec<_>>().join(",") + line_end).collect();
        let split = fast::split(text.as_bytes(), &layout(width, None).syntax, width);
        let Some(fields) = split.map(|split| Fields::new(text.clone().into(), split.ends, width, split.quoting)) else {
            continue;
        };
        let mut columns: Vec<usize> = (0..width).collect();
        random.shuffle(&mut columns[..width / 2 + 1]);
        let (columns, null_value) = (&columns[random.usize(..width - 1)..], random.bool().then_some(&b"NA"[..]));

        let batch = fields.batch(&(0..fields.rows()).collect::<Vec<_>>(), columns, null_value);
        let mut rows = crate::cell::Rows::default();
        rows.encode(&batch.vectors().unwrap().iter().collect::<Vec<_>>(), batch.rows);
        rows.pad();
        let has_empty = batch.columns.iter().any(|column| column.as_string_view().iter().any(|cell| cell == Some("")));
        let found = fields.pack(0..fields.rows(), columns, null_value);
        assert_eq!(found.is_none(), has_empty, "{text:?}");
        if let Some(found) = found {
            assert!(found.as_binary::<i32>().iter().eq((0..batch.rows).map(|row| Some(rows.row(row)))), "{text:?}");
            packed += 1;
        }
    }
    assert!(packed > 2000);
}

#[test]
fn on_arbitrary_text_the_shortcuts_agree_with_the_careful_tokenizer() {
    let (mut random, mut accepted) = (Rng::with_seed(8), 0);
    for _ in 0..40_000 {
        let mut layout = layout(random.usize(1..3), random.bool().then_some(b'\\'));
        layout.null_value = random.choice([None, Some("a"), Some("\""), Some("\"\"")]).flatten().map(String::from);
        layout.syntax.mode = if random.u8(..4) == 0 { Mode::Permissive } else { Mode::FailFast };
        let padding = format!("{}{}\n", "x".repeat(random.usize(50..64)), ",".repeat(layout.width - 1));
        let text = padding + &random_text(&mut random, "aé,,\"\"\"\n\r\\", 10) + "\n";
        let mut rows = Table::new();
        let careful = layout
            .split_with_care(text.as_bytes(), 1, &mut |fields| extend(&mut rows, &fields, &layout))
            .ok()
            .map(|_| rows);
        assert_eq!(read_in_pieces(text.as_bytes(), &layout, &mut random).ok(), careful, "{text:?}");
        accepted += usize::from(fast::split(text.as_bytes(), &layout.syntax, layout.width).is_some());
    }
    assert!(accepted > 2000);
}
