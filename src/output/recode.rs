//! Cells on their way out: masked, or brought to the type of the column that shows them.

use sha2::{Digest, Sha256};

use crate::cell::{Cell, Cells, push_bytes, push_null, push_text, store};
use crate::error::{Error, Result};
use crate::value::{Type, Value};

/// Replaces values with their salted SHA-256.
#[derive(Clone)]
pub(crate) struct Mask(Sha256);

impl Mask {
    /// If no salt is given, uses `ROWDIFF_MASK_SALT`, or else a random one.
    pub fn new(salt: Option<std::ffi::OsString>) -> Result<Self> {
        match salt.or_else(|| std::env::var_os("ROWDIFF_MASK_SALT")) {
            Some(salt) if !salt.is_empty() => Ok(Self(Sha256::new_with_prefix(salt.as_encoded_bytes()))),
            _ => {
                let mut salt = [0; 32];
                getrandom::fill(&mut salt).map_err(|cause| Error::resource(format!("cannot draw a salt: {cause}")))?;
                Ok(Self(Sha256::new_with_prefix(salt)))
            }
        }
    }

    pub fn hide(&self, value: &Value) -> String {
        let text = value.as_text().map_or_else(|| value.to_string().into(), std::borrow::Cow::Borrowed);
        Value::Binary(self.0.clone().chain_update(&*text).finalize().to_vec().into()).to_string()
    }
}

/// A type that Parquet can store and that is sure to hold every value of all `kinds`; text if there is none.
pub(crate) fn common_type<'a>(kinds: impl IntoIterator<Item = &'a Type>) -> Type {
    let unite = |a: Type, b: &Type| {
        let lossless = a.shares_cells_with(b) || b.shares_cells_with(&a) || a.places().and(b.places()).is_some();
        a.widened(b).filter(|_| lossless)
    };
    kinds
        .into_iter()
        .try_fold(Type::Null, unite)
        .filter(|kind| *kind != Type::Null && fits_parquet(kind))
        .unwrap_or(Type::Text)
}

fn fits_parquet(kind: &Type) -> bool {
    match kind {
        &Type::Decimal { precision, scale } => (0..=precision as i8).contains(&scale),
        Type::List(inner) | Type::Annotated(_, inner) => fits_parquet(inner),
        Type::Map(key, value) => fits_parquet(key) && fits_parquet(value),
        Type::Struct(fields) => !fields.is_empty() && fields.iter().all(|field| fits_parquet(&field.kind)),
        _ => true,
    }
}

/// Puts the cells of rows in another order.
pub(crate) struct Reorder {
    /// The cells that stay neighbours, in their new order.
    runs: Vec<std::ops::Range<usize>>,
}

impl Reorder {
    /// `order` has the old position of every cell, in the new order.
    pub fn new(order: &[usize]) -> Self {
        Self { runs: order.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect() }
    }

    /// The row in its new order, which may be made in `buffer`.
    #[inline]
    pub fn apply<'a>(&self, row: &'a [u8], (starts, buffer): &'a mut (Vec<usize>, Vec<u8>)) -> &'a [u8] {
        if self.runs.len() < 2 {
            return row;
        }
        starts.clear();
        starts.push(0);
        Cells(row).for_each(|cell| starts.push(starts[starts.len() - 1] + cell.0.len()));
        buffer.clear();
        self.runs.iter().for_each(|run| buffer.extend_from_slice(&row[starts[run.start]..starts[run.end]]));
        buffer
    }
}

/// Rewrites the cells of rows, column by column.
#[derive(Clone, Default)]
pub(crate) struct Recoder {
    recodings: Vec<Recoding>,
    changes_something: bool,
}

#[derive(Clone)]
enum Recoding {
    Keep,
    Hide(Type, Box<Mask>),
    Convert(Type, Type),
}

impl Recoder {
    pub fn keeps_cells(&self) -> bool {
        !self.changes_something
    }

    /// Adds a column. `to` is a `common_type` of `from`, or text.
    pub fn add(&mut self, from: &Type, to: &Type, mask: Option<&Mask>) {
        let recoding = match mask {
            Some(mask) => Recoding::Hide(from.clone(), mask.clone().into()),
            None if from.shares_cells_with(to) => Recoding::Keep,
            None => Recoding::Convert(from.clone(), to.clone()),
        };
        self.changes_something |= !matches!(recoding, Recoding::Keep);
        self.recodings.push(recoding);
    }

    /// The row as it is to be written, which may be made in `buffer`.
    #[inline]
    pub fn apply<'a>(&self, row: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        if !self.changes_something {
            return Ok(row);
        }
        buffer.clear();
        self.recodings.iter().zip(Cells(row)).try_for_each(|(recoding, cell)| recoding.apply(cell, buffer))?;
        Ok(buffer)
    }
}

impl Recoding {
    #[inline]
    fn apply(&self, cell: Cell, out: &mut Vec<u8>) -> Result<()> {
        match self {
            _ if cell == Cell::NULL => push_null(out),
            Self::Keep => out.extend_from_slice(cell.0),
            Self::Hide(kind, mask) => push_bytes(mask.hide(&cell.value(kind)).as_bytes(), out),
            Self::Convert(Type::Int { signed: true, .. }, Type::Text) => {
                push_bytes(itoa::Buffer::new().format(cell.int()).as_bytes(), out);
            }
            Self::Convert(from, Type::Text | Type::Untyped) => push_text(cell.value(from), out),
            Self::Convert(from, to) if store(&cell.value(from), to, out) => {}
            Self::Convert(from, _) => return Err(Error::input(format!("a value does not fit its own type, {from}"))),
        }
        Ok(())
    }
}
