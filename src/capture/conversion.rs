//! Incoming cells as the stored columns hold them.

use crate::cell::{Cell, store};
use crate::error::{Error, Result};
use crate::plan::{Pair, SOURCE, TARGET};
use crate::value::{
    BinaryFormat, CellMatch, Domain, Interpreter, Moment, NANOS_PER_SECOND, TextRules, Type, Value, json,
};
use crate::wording::{quoted, shell_word};

/// Appends the stored cell that equals an incoming one, so that the same input is no change the next time.
#[inline]
pub(super) fn push_stored(pair: &Pair, cell: Cell, out: &mut Vec<u8>) -> Result<()> {
    let is_marked = pair.kinds[TARGET] == Type::Untyped && cell.is_marked();
    let needs_quotes = pair.kinds[SOURCE] == Type::Document && pair.equality.interpreters[TARGET].has_json_strings;
    if cell == Cell::NULL || (pair.kinds[TARGET].shares_cells_with(&pair.kinds[SOURCE]) && !is_marked && !needs_quotes)
    {
        out.extend_from_slice(cell.0);
        return Ok(());
    }
    convert(pair, cell, out)
}

fn convert(pair: &Pair, cell: Cell, out: &mut Vec<u8>) -> Result<()> {
    let (stored, value, start) = (&pair.kinds[SOURCE], pair.value(TARGET, cell), out.len());

    let own = &pair.equality.interpreters[TARGET];
    // The value is stored as it came. The rules are applied to it only in the last attempt, if it fits in no other way.
    let plain = || Interpreter { rules: TextRules::default(), ..own.clone() };
    let domain = match (Domain::common(stored, &pair.kinds[TARGET]), &pair.equality.domain) {
        (Domain::Any, times @ (Domain::Date | Domain::Timestamp)) => times.clone(),
        (domain, _) => domain,
    };
    let attempts: [&dyn Fn() -> Option<Value<'static>>; 7] = [
        &|| match &value {
            Value::Null => Some(Value::Null),
            _ if !stored.is_text() && *stored != Type::Document => None,
            Value::Binary(bytes) => Some(Value::Text(String::from_utf8(bytes.to_vec()).ok()?.into())),
            value => Some(Value::Text(value.to_string().into())),
        },
        &|| json::parse(value.as_text().filter(|_| pair.kinds == [Type::Json, Type::Untyped])?).map(Value::into_owned),
        &|| value.as_text().is_none().then(|| value.clone().into_owned()),
        &|| match domain {
            Domain::Date => own.conventions.date(value.as_text()?.trim()).map(Value::Moment),
            Domain::Timestamp => own.conventions.moment(value.as_text()?.trim()).map(Value::Moment),
            _ => None,
        },
        &|| Some(plain().interpret(value.clone(), &domain).into_owned()),
        &|| match plain().interpret(value.clone(), &domain) {
            Value::Moment(Moment::Instant(nanos)) => Some(Value::Moment(Moment::Local(
                nanos + i128::from(own.conventions.zone().offset_at(nanos)) * NANOS_PER_SECOND,
            ))),
            _ => None,
        },
        &|| Some(own.interpret(value.clone(), &pair.equality.domain).into_owned()),
    ];
    let (name, shown) = (|| quoted(&pair.name), || quoted(&value.to_string()));
    if domain.has_binary() && !own.forced && own.conventions.binary_format.is_none() {
        let cell_as = |interpreter: Interpreter| {
            let mut cell = Vec::new();
            store(&interpreter.interpret(value.clone(), &domain), stored, &mut cell).then_some(cell)
        };
        if cell_as(plain().with_binary_format(BinaryFormat::Hex)).is_some_and(|hex| Some(hex) != cell_as(plain())) {
            return Err(Error::input(format!(
                "column {} is stored as {stored}, and {} could be hex or its own bytes; set the option binaryFormat to hex or raw",
                name(),
                shown()
            )));
        }
    }
    for candidate in attempts.iter().filter_map(|attempt| attempt()) {
        if store(&candidate, stored, out) && pair.match_cells(Cell(&out[start..]), cell) == CellMatch::Equal {
            return Ok(());
        }
        out.truncate(start);
    }
    let advice = match value {
        Value::Binary(_) => format!(
            "those bytes are not UTF-8, so give --type {}, or the option encoding",
            shell_word(&format!("{}=binary", pair.name))
        ),
        Value::Text(ref text) if own.parse_freely(text, &domain).is_some() && own.parse(text, &domain).is_none() => {
            "a string becomes another type only as a cast would spell it, unless --type is given".into()
        }
        _ => "mend the value, or set a reading option such as nullValue or dateFormat".into(),
    };
    Err(Error::input(format!("column {} is stored as {stored}, which cannot hold {}; {advice}", name(), shown())))
}
