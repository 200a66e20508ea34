use std::sync::Arc;

use arrow::array::*;
use arrow::buffer::NullBuffer;
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int32Type, i256};
use fastrand::Rng;

use super::*;
use crate::value::{Column, Type};

const ROWS: usize = 200;

/// Arrays of every family, with arbitrary bytes under their NULLs.
fn random_arrays(random: &mut Rng) -> Vec<ArrayRef> {
    let mut nulls = || Some((0..ROWS).map(|_| random.u8(..5) > 0).collect::<NullBuffer>());
    let nulls: Vec<_> = (0..9).map(|_| nulls()).collect();
    let wide: Vec<i128> = (0..ROWS).map(|_| random.i128(..) >> random.u32(2..128)).collect();
    let words: Vec<String> =
        (0..ROWS).map(|_| "é".repeat([0, 1, 6, 7, 24, 25, 126, 127, 400][random.usize(..9)])).collect();
    let (offsets, bytes, _) = StringArray::from_iter_values(&words).into_parts();
    let text: ArrayRef = Arc::new(StringArray::new(offsets, bytes, nulls[0].clone()));
    let ints: ArrayRef = Arc::new(Int32Array::new(wide.iter().map(|&n| n as i32).collect(), nulls[1].clone()));
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>((0..ROWS).map(|row| {
        (row % 7 > 0).then(|| (0..row as i32 % 150).map(|n| (n % 3 > 0).then_some(n << 9)).collect::<Vec<_>>())
    }));
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for (row, word) in words.iter().enumerate() {
        maps.keys().append_value(word);
        maps.values().append_option((row % 2 == 0).then_some(-1));
        maps.append(row % 5 > 0).unwrap();
    }
    let fields = vec![Field::new("a", DataType::Utf8, true), Field::new("b", DataType::Int32, true)];
    vec![
        Arc::new(Int64Array::new(wide.iter().map(|&n| n as i64).collect(), nulls[2].clone())),
        Arc::new(UInt64Array::new(wide.iter().map(|&n| n as u64).collect(), nulls[3].clone())),
        Arc::new(Int8Array::new(wide.iter().map(|&n| n as i8).collect(), None)),
        Arc::new(Float32Array::new(wide.iter().map(|&n| n as f32).collect(), nulls[4].clone())),
        Arc::new(BooleanArray::new(wide.iter().map(|&n| n > 0).collect(), nulls[5].clone())),
        Arc::new(Decimal128Array::new(wide.clone().into(), nulls[6].clone())),
        Arc::new(Decimal256Array::new(
            wide.iter().map(|&n| i256::from_i128(n) * i256::from_i128(n >> 5) * i256::MINUS_ONE).collect(),
            nulls[7].clone(),
        )),
        Arc::new(StructArray::new(fields.into(), vec![text.clone(), ints.clone()], nulls[8].clone())),
        Arc::new(NullArray::new(ROWS)),
        Arc::new(lists),
        Arc::new(maps.finish()),
        cast(&text, &DataType::Utf8View).unwrap(),
        cast(&text, &DataType::Dictionary(DataType::Int16.into(), DataType::LargeUtf8.into())).unwrap(),
        text,
        ints,
    ]
}

fn encode(batch: &Batch) -> Vec<Vec<u8>> {
    let mut rows = Rows::default();
    rows.encode(&batch.vectors().unwrap().iter().collect::<Vec<_>>(), batch.rows);
    (0..batch.rows).map(|row| rows.row(row).to_vec()).collect()
}

#[test]
fn rows_rebuild_into_the_arrays_that_they_came_from() {
    for seed in 0..8 {
        let batch = Batch { columns: random_arrays(&mut Rng::with_seed(seed)), rows: ROWS }.slice(seed as usize, 190);
        let kind = |array: &ArrayRef| Column::from_arrow(&Field::new("", array.data_type().clone(), true)).kind;
        let kinds: Vec<Type> = batch.columns.iter().map(kind).collect();
        let mut builder = BatchBuilder::new(&kinds);
        for row in encode(&batch) {
            builder.push(&row);
            builder.end_row();
            let mut stored = Vec::new();
            assert!(Cells(&row).zip(&kinds).all(|(cell, kind)| store(&cell.value(kind), kind, &mut stored)));
            assert_eq!(stored, row);
        }
        for (built, original) in builder.finish().unwrap().columns.iter().zip(&batch.columns) {
            assert_eq!(built, &cast(original, built.data_type()).unwrap());
        }
    }
}

#[test]
fn the_encoding_is_as_specified() {
    let columns: Vec<ArrayRef> = vec![
        Arc::new(Int16Array::from(vec![Some(128), None])),
        Arc::new(Int64Array::from(vec![128, -1])),
        Arc::new(StringArray::from(vec!["ab", ""])),
    ];
    assert_eq!(encode(&Batch { columns, rows: 2 }), [&[4, 128, 0, 4, 128, 0, 4, b'a', b'b'][..], &[0, 3, 255, 2]]);
}

#[test]
fn a_conversion_refuses_to_lose_anything() {
    let large: ArrayRef = Arc::new(Int64Array::from(vec![(1 << 53) + 1]));
    for narrow in [
        Type::Float(crate::value::FloatWidth::Double),
        Type::Int { bits: 32, signed: true },
        Type::Decimal { precision: 17, scale: 2 },
    ] {
        assert!(convert(&large, &Type::INT64, &narrow).is_err());
    }
    assert!(convert(&large, &Type::INT64, &Type::Decimal { precision: 18, scale: 2 }).is_ok());
}
