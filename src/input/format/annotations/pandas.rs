//! The annotations of pandas's periods and intervals.

use arrow::datatypes::DataType;

pub(super) const KEY: &str = "pandas";

/// The annotation of a column that has a pandas dtype but no extension type. The dtype may be stale, so it counts only
/// if the storage suits it.
pub(super) fn annotation_of_dtype(dtype: &str, storage: &DataType) -> Option<String> {
    match (dtype.strip_suffix(']')?.split_once('[')?, storage) {
        (("period", frequency), DataType::Int64) => Some(period(frequency)),
        (("interval", parameters), DataType::Struct(_)) => parameters
            .rsplit(", ")
            .next()
            .filter(|side| ["left", "right", "both", "neither"].contains(side))
            .map(interval),
        _ => None,
    }
}

/// The annotation of a period. pandas 2.2 renamed several frequencies, so all their names become one.
pub(super) fn period(frequency: &str) -> String {
    let (count, rest) = frequency.split_at(frequency.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(0));
    let (unit, anchor) = rest.split_at(rest.find('-').unwrap_or(rest.len()));
    let unit = match unit {
        "A" | "YE" => "Y",
        "QE" => "Q",
        "ME" => "M",
        "H" => "h",
        "T" => "min",
        "S" => "s",
        "L" => "ms",
        "U" => "us",
        "N" => "ns",
        current => current,
    };
    format!("pandas period[{count}{unit}{anchor}]")
}

pub(super) fn interval(closed: &str) -> String {
    format!("pandas interval closed={closed}")
}
