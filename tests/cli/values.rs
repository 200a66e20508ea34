use std::sync::Arc;

use arrow::array::{ArrayRef, Int32Builder, ListArray, MapBuilder, StringBuilder, StructArray};
use arrow::datatypes::{Float64Type, Int32Type};

use crate::lab::{Lab, column};

fn one_cell(lab: &Lab, cell: &str) -> String {
    let end = cell.find("):").map_or_else(|| cell.find(':').unwrap(), |bracket| bracket + 1);
    match (&cell[..end], &cell[end + 1..]) {
        ("csv", text) => lab.texts([text]),
        ("json", text) => lab.file("in#.jsonl", format!("{{\"id\":1,\"v\":{text}}}\n")),
        (kind, text) if kind.starts_with("Interval") => lab.arrow(column(kind, text)),
        (kind, text) => lab.values(column(kind, text)),
    }
}

#[test]
fn one_cell_against_another() {
    let lab = Lab::new();
    for case in include_str!("values.cases").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let parts: Vec<_> = case.split(" ; ").chain([""]).collect();
        let (source, target) = (one_cell(&lab, parts[0]), one_cell(&lab, parts[2]));
        let expected = if parts[1] == "==" { [1, 0, 0, 0] } else { [0, 1, 0, 0] };
        assert_eq!(lab.compare(&source, &target, &format!("-k id {}", parts[3])).tally(), expected, "{case}");
        let swapped =
            parts[3].replace("--target-", "--was-").replace("--source-", "--target-").replace("--was-", "--source-");
        assert_eq!(lab.compare(&target, &source, &format!("-k id {swapped}")).tally(), expected, "swapped: {case}");
    }
}

#[test]
fn nested_values_compare_by_their_parts() {
    let lab = Lab::new();
    let floats = |items: &[f64]| -> ArrayRef {
        Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>([Some(items.iter().copied().map(Some))]))
    };
    let wholes: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), Some(2)])]));
    let fields = |fields: [(&str, &str); 2]| -> ArrayRef {
        Arc::new(StructArray::try_from(fields.map(|(name, cell)| (name, column("Int32", cell))).to_vec()).unwrap())
    };
    let map = |entries: [(&str, i32); 2]| -> ArrayRef {
        let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
        for (key, value) in entries {
            map.keys().append_value(key);
            map.values().append_value(value);
        }
        map.append(true).unwrap();
        Arc::new(map.finish())
    };
    let cases = [
        (floats(&[f64::NAN, -0.0]), floats(&[f64::NAN, 0.0]), "", true),
        (floats(&[1.0, 2.0]), wholes.clone(), "", true),
        (floats(&[2.0, 1.0]), wholes.clone(), "", false),
        (floats(&[1.1, 2.0]), wholes, "--tolerance 0.1", true),
        (fields([("p", "1"), ("q", "2")]), fields([("q", "2"), ("p", "1")]), "", true),
        (fields([("p", "1"), ("q", "2")]), fields([("q", "1"), ("p", "2")]), "", false),
        (fields([("p", "1"), ("q", "2")]), fields([("p", "1"), ("r", "2")]), "", false),
        (map([("p", 1), ("q", 2)]), map([("q", 2), ("p", 1)]), "", true),
        (map([("p", 1), ("q", 2)]), map([("q", 1), ("p", 2)]), "", false),
    ];
    for (index, (source, target, flags, equal)) in cases.into_iter().enumerate() {
        let dataset = lab.compare(&lab.values(source), &lab.values(target), &format!("-k id {flags}"));
        assert_eq!(dataset.passed(), equal, "case {index}");
    }
}

#[test]
fn a_large_whole_number_among_fractions_keeps_its_digits() {
    let lab = Lab::new();
    let (source, target) = (lab.texts(["0.5", "1152921504606846976"]), lab.texts(["0.5", "1152921504606847000"]));
    assert_eq!(lab.compare(&source, &target, "-k id --option inferSchema=true").tally(), [1, 1, 0, 0]);
    let json = lab.file("a.jsonl", "{\"id\":1,\"v\":0.5}\n{\"id\":2,\"v\":1152921504606846976}\n");
    assert_eq!(lab.compare(&json, &target, "-k id").tally(), [1, 1, 0, 0]);
}

#[test]
fn text_that_does_not_parse_gets_a_note_with_the_option_that_helps() {
    let lab = Lab::new();
    let dataset = lab.compare(&lab.values(column("Date32", "2024-03-05")), &lab.texts(["03/04/2024"]), "-k id");
    ["'v'", "'03/04/2024'", "dateFormat"].into_iter().for_each(|words| dataset.assert_noted(words));
}

#[test]
fn tolerances_count_what_they_forgive_and_say_where_both_kinds_apply() {
    let lab = Lab::new();
    let flags = "-k id --tolerance v=0 --rel-tolerance 0.1";
    let dataset = lab.same(&lab.texts(["100", "200", "3"]), &lab.texts(["101", "201", "3"]), flags);
    assert_eq!(dataset.0["columns"][0]["tolerated_count"], 2);
    dataset.assert_noted("the general --rel-tolerance also applies to 'v'");
}

#[test]
fn the_same_count_from_1970_in_two_units_is_ambiguous() {
    let lab = Lab::new();
    let [source, target] = [0, 1].map(|_| lab.csv("id,v\na,1700000000\n"));
    let flags = "-k id --source-option timestampFormat=epoch_s --target-option timestampFormat=epoch_ms";
    assert_eq!(lab.same(&source, &target, flags).exceptions(), "ambiguous=1");
}
