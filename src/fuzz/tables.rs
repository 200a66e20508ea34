//! Tables in each format.

use super::{accepted, resources};
use crate::{Comparison, Input, Rules};

type Options<'a> = &'a [(&'a str, &'a str)];

const LENIENT: [(&str, &str); 2] = [("mode", "PERMISSIVE"), ("mode", "DROPMALFORMED")];
const CSV_OPTIONS: [(&str, &str); 19] = [
    LENIENT[0],
    LENIENT[1],
    ("dialect", "postgres-csv"),
    ("dialect", "postgres-text"),
    ("dialect", "mysql-outfile"),
    ("dialect", "mysql-batch"),
    ("escape", "\\"),
    ("comment", "#"),
    ("header", "false"),
    ("inferSchema", "true"),
    ("sep", ",;"),
    ("quote", ""),
    ("skipRows", "1"),
    ("nullValue", "1"),
    ("lineSep", "\r\n"),
    ("columns", "a,b,c"),
    ("ignoreLeadingWhiteSpace", "true"),
    ("ignoreTrailingWhiteSpace", "true"),
    ("encoding", "shift_jis"),
];

/// CSV and its dialects, after a line of letters that choose options: `a` the first, `b` the second and so on.
pub fn csv(input: &[u8]) -> bool {
    text_with_options(input, "csv", &CSV_OPTIONS)
}

/// JSON, after such a line.
pub fn json(input: &[u8]) -> bool {
    text_with_options(input, "json", &[LENIENT[0], LENIENT[1], ("path", "result.rows")])
}

/// A Parquet file, whose footer, page headers and Snappy we read in part, or else an Arrow file or stream.
pub fn pages(input: &[u8]) -> bool {
    compare_with_itself(input, &[("format", if input.starts_with(b"PAR1") { "parquet" } else { "arrow" })]).is_ok()
}

fn text_with_options(input: &[u8], format: &str, choices: Options) -> bool {
    let Some(end) = memchr::memchr(b'\n', input) else { return false };
    let chosen = choices.iter().zip(b'a'..).filter(|(_, letter)| input[..end].contains(letter));
    let options: Vec<_> = [("format", format)].into_iter().chain(chosen.map(|(option, _)| *option)).collect();
    compare_with_itself(&input[end + 1..], &options).is_ok()
}

/// Whatever can be read equals itself, and is read alike in large pieces and in small ones.
fn compare_with_itself(bytes: &[u8], options: Options) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    // Only its name tells a zip archive from a workbook.
    let file = folder.path().join(if bytes.starts_with(b"PK") { "table.zip" } else { "table" });
    std::fs::write(&file, bytes).unwrap();
    let [whole, in_pieces] = [false, true].map(|force_spill| {
        let input = || options.iter().fold(Input::path(&file), |input, (name, value)| input.option(name, value));
        let mut resources = resources();
        resources.force_spill = force_spill;
        let result = Comparison::new(input(), input()).rules(Rules::default().min_rows(0)).resources(resources).run();
        let message = result.as_ref().err().map(ToString::to_string).unwrap_or_default();
        let report = accepted(result).ok_or(message)?;
        assert!(report.passed(), "{options:?}");
        let dataset = &report.datasets[0];
        let types: Vec<_> = dataset.columns.iter().map(|column| &column.types.source).collect();
        Ok(format!("{:?} {types:?} {:?}", dataset.count, dataset.notes))
    });
    assert_eq!(whole.as_ref().ok(), in_pieces.as_ref().ok(), "{options:?}: {whole:?}, {in_pieces:?}");
    whole
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, RecordBatch};
    use parquet::arrow::ArrowWriter;
    use parquet::file::properties::WriterProperties;

    use super::*;

    const PARQUET: Options = &[("format", "parquet")];

    #[test]
    fn a_page_header_that_only_the_decoder_understands_is_read_under_any_budget() {
        let mut bytes = include_bytes!("../../fixtures/int96.parquet").to_vec();
        // The decoder does not look at the declared type of a page's count of rows.
        let counts = memchr::memmem::find(&bytes, b"\\\x15\x02\x15\x00\x15\x02").unwrap();
        bytes[counts + 5] = 0x1d;
        assert!(compare_with_itself(&bytes, PARQUET).unwrap().contains("source: 1, target: 1"));
    }

    #[test]
    fn a_footer_that_has_lost_its_row_groups_is_not_an_empty_table() {
        let bytes = include_bytes!("../../fixtures/fuzz/pages/lost-row-groups");
        assert!(compare_with_itself(bytes, PARQUET).unwrap_err().contains("footer does not list"));
    }

    #[test]
    fn a_damaged_page_header_in_a_chunk_larger_than_memory_is_called_damage() {
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..3_000_000));
        let (batch, mut bytes) = (RecordBatch::try_from_iter([("id", ids)]).unwrap(), Vec::new());
        let properties = WriterProperties::builder().set_max_row_group_row_count(None).build();
        let mut writer = ArrowWriter::try_new(&mut bytes, batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).and_then(|()| writer.close()).unwrap();
        bytes[4..8].fill(0xff);
        assert!(
            compare_with_itself(&bytes, PARQUET).unwrap_err().contains("damaged (not valid Parquet: a page header")
        );
    }
}
