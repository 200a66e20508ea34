//! JSON Lines, objects one after another, or one array of objects.
//!
//! A field may first appear in the last row, so the columns come from a survey of every row.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::MOST_COLUMNS;
use super::feed::Feed;
use super::infer::Guess;
use super::options::Mode;
use super::part::{
    Cutter, Decoded, EachBatch, Irregular, Part, Piece, Request, Size, batch_rows, changed_while_read, wrong_piece,
};
use super::text::{Boundaries, TextSource, check_utf8, error_at};
use crate::cell::{BatchBuilder, push_bytes, push_null, store};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::value::json::{Members, unquote};
use crate::value::{Column, Decimal, MOST_NESTING, Number, Type, Value};
use crate::wording::{grouped, quoted};

pub(super) struct JsonPart {
    source: TextSource,
    /// With a lenient mode, a file of lines is cut at line ends, so that a broken line spoils only itself.
    by_line: bool,
    mode: Mode,
    /// Shared by all the files of a table.
    schema: Arc<OnceLock<Schema>>,
}

#[derive(Default)]
pub(super) struct Schema {
    columns: Vec<Column>,
    positions: HashMap<String, usize>,
}

impl JsonPart {
    pub fn new(source: TextSource, head: &[u8], mode: Mode, schema: Arc<OnceLock<Schema>>) -> Self {
        let first_line =
            head.trim_ascii_start().split(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii_end();
        Self {
            source,
            by_line: mode != Mode::FailFast && !first_line.starts_with(b"[") && first_line != b"{",
            mode,
            schema,
        }
    }

    /// Calls `each` with the fields of every object in the piece.
    fn objects(
        &self,
        bytes: &[u8],
        line: u64,
        mut each: impl FnMut(Members, usize) -> Result<()>,
    ) -> Result<Irregular> {
        let (text, mut position, mut irregular) = (check_utf8(bytes, line, "")?, 0, Irregular::default());
        let between = |c: char| c.is_ascii_whitespace() || (!self.by_line && matches!(c, ',' | '[' | ']'));
        while let Some(gap) = text[position..].find(|c| !between(c)) {
            let start = position + gap;
            if self.by_line {
                position = text[start..].find('\n').map_or(text.len(), |end| start + end);
                match (serde_json::from_str(&text[start..position]), self.mode) {
                    (Ok(members), _) => each(members, start)?,
                    (Err(_), Mode::Permissive) => irregular.repaired += each(Members(Vec::new()), start).map(|()| 1)?,
                    (Err(_), _) => irregular.dropped += 1,
                }
                continue;
            }
            let mut objects = serde_json::Deserializer::from_str(&text[start..]).into_iter();
            let members = objects.next().unwrap_or(Ok(Members(Vec::new()))).map_err(|cause| {
                let reason = cause.to_string();
                let reason = reason.rsplit_once(" at line ").map_or(&*reason, |(reason, _)| reason);
                error_at(
                    bytes,
                    line + cause.line().saturating_sub(1) as u64,
                    start,
                    format!("this is not valid JSON ({reason}){LENIENT_HINT}"),
                )
            })?;
            position = start + objects.byte_offset();
            each(members, start)?;
        }
        Ok(irregular)
    }
}

const LENIENT_HINT: &str = "; the option mode=DROPMALFORMED skips such lines";

/// A scalar as its value, and anything else as an empty list.
fn shallow(raw: &str) -> Value<'_> {
    let scalar = match raw.as_bytes()[0] {
        b'n' => Some(Value::Null),
        b't' | b'f' => Some(Value::Bool(raw == "true")),
        b'"' => unquote(raw).ok().map(Value::Text),
        b'[' | b'{' => None,
        _ => Decimal::parse(raw).map(|decimal| Value::Number(Number::Exact(decimal))),
    };
    scalar.unwrap_or(Value::List(Vec::new()))
}

impl Part for JsonPart {
    fn columns(&self) -> &[Column] {
        self.schema.get().map_or(&[], |schema| &schema.columns)
    }

    fn size(&self) -> Option<Size> {
        self.source.size().map(|size| Size { rows: size.rows.max(size.bytes / 500), bytes: size.bytes })
    }

    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        self.source.cutter(Grammar { by_line: self.by_line, expecting: Expecting::Anything }, runtime)
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        let (Piece::Text { bytes, line, .. }, Some(schema)) = (piece, self.schema.get()) else {
            return Err(wrong_piece());
        };
        let mut builder = BatchBuilder::new(request.columns.iter().map(|&index| &schema.columns[index].kind));
        let (mut cells, mut row, most_rows) = (Vec::new(), 0, batch_rows(request.columns.len() * 16, &runtime.budget));
        let irregular = self.objects(&bytes, line, |Members(members), _| {
            row += 1;
            if request.rows.is_some_and(|wanted| row > wanted.len() || !wanted.value(row - 1)) {
                return Ok(());
            }
            let mut values = vec![None; schema.columns.len()];
            for (place, (name, raw)) in members.into_iter().enumerate() {
                let in_order = schema.columns.get(place).is_some_and(|column| column.name == name);
                let index =
                    if in_order { place } else { *schema.positions.get(&*name).ok_or_else(changed_while_read)? };
                values[index] = Some(raw).filter(|&raw| raw != "null");
            }
            cells.clear();
            for &index in request.columns {
                match (values[index], &schema.columns[index].kind) {
                    (None, _) => push_null(&mut cells),
                    (Some(raw), Type::Json) => push_bytes(raw.as_bytes(), &mut cells),
                    (Some(raw), kind) => {
                        store(&shallow(raw), kind, &mut cells).then_some(()).ok_or_else(changed_while_read)?
                    }
                }
            }
            builder.push(&cells);
            builder.end_row();
            if builder.rows == most_rows { each(builder.finish()?) } else { Ok(()) }
        })?;
        each(builder.finish()?)?;
        Ok(Decoded { irregular, stretches: None })
    }
}

/// What a survey knows of one field.
struct Sighting {
    /// The piece, the position in it and the place in the object where it first appears.
    first: (usize, usize, usize),
    last_object: (usize, usize),
    guess: Guess,
}

/// The fields of some rows in the order of their first appearance, each with what was seen of it.
pub(crate) type JsonFields = Vec<(String, Guess)>;

/// Reads every row of `parts` to set the schema that they share, with the `known` fields first.
/// `feed` cuts those same parts.
pub(super) fn survey(parts: &[&JsonPart], feed: &Feed, known: JsonFields, runtime: &Runtime) -> Result<JsonFields> {
    let too_wide = || Error::input(format!("it has more columns than the limit of {}", grouped(MOST_COLUMNS as u64)));
    let surveys = runtime.on_each_thread(|| {
        let (mut seen, mut name_bytes) = (HashMap::<String, Sighting>::new(), 0);
        feed.drain(|cut| {
            let Piece::Text { bytes, line, .. } = &cut.piece else { return Err(wrong_piece()) };
            let see = |Members(members): Members, start: usize| {
                for (place, (name, raw)) in members.into_iter().enumerate() {
                    let sighting = match seen.get_mut(&*name) {
                        Some(known) if known.last_object == (cut.index, start) => {
                            return Err(error_at(
                                bytes,
                                *line,
                                start,
                                format!("the field {} appears twice in one object", quoted(&name)),
                            ));
                        }
                        Some(known) => known,
                        None => {
                            name_bytes += name.len();
                            runtime.budget.check_record(name_bytes)?;
                            let sighting = Sighting {
                                first: (cut.index, start, place),
                                last_object: (0, 0),
                                guess: Guess::default(),
                            };
                            (seen.len() < MOST_COLUMNS)
                                .then(|| seen.entry(name.into()).or_insert(sighting))
                                .ok_or_else(too_wide)?
                        }
                    };
                    sighting.last_object = (cut.index, start);
                    sighting.guess.see(&shallow(raw));
                }
                Ok(())
            };
            parts[cut.part].objects(bytes, *line, see).map(drop)
        })?;
        Ok(seen)
    })?;
    let mut sightings: Vec<_> = surveys.into_iter().flatten().collect();
    sightings.sort_by_key(|(_, sighting)| sighting.first);
    let (mut schema, mut guesses) = (Schema::default(), Vec::<Guess>::new());
    for (name, guess) in known.into_iter().chain(sightings.into_iter().map(|(name, sighting)| (name, sighting.guess))) {
        let index = *schema.positions.entry(name.clone()).or_insert(guesses.len());
        if index == guesses.len() {
            guesses.push(Guess::default());
            schema.columns.push(Column::new(name, Type::Null));
        }
        guesses[index].merge(guess);
        schema.columns[index].kind = match guesses[index].kind() {
            Some(Type::Int { .. }) => Type::INT64,
            kind => kind.unwrap_or(Type::Json),
        };
    }
    let fields = schema.columns.iter().map(|column| column.name.clone()).zip(guesses).collect();
    parts.first().map(|part| part.schema.get_or_init(|| schema));
    Ok(fields)
}

/// Checks what stands between the objects, and finds their ends by counting brackets.
struct Grammar {
    by_line: bool,
    expecting: Expecting,
}

#[derive(Clone, Copy, PartialEq)]
enum Expecting {
    /// An object or an array, or the end of the text.
    Anything,
    FirstItem,
    Item,
    Comma,
}

impl Boundaries for Grammar {
    const HINT: &'static str = ". Each row must be an object of its own, on a line or in one array";

    fn last_end(&mut self, bytes: &[u8], line: u64, last: bool) -> Result<usize> {
        if self.by_line {
            let end = if last { bytes.len() } else { memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1) };
            return Ok(end);
        }
        let (mut position, fail) = (0, |at: usize, message: &str| Err(error_at(bytes, line, at, message)));
        while let Some(&byte) = bytes.get(position) {
            use Expecting::*;
            self.expecting = match (byte, self.expecting) {
                (b' ' | b'\t' | b'\n' | b'\r', same) => same,
                (b'[', Anything) => FirstItem,
                (b',', Comma) => Item,
                (b']', FirstItem | Comma) => Anything,
                (b'{', Anything | FirstItem | Item) => match object_end(bytes, position) {
                    Ok(Some(end)) => {
                        position = end;
                        if self.expecting == Anything { Anything } else { Comma }
                    }
                    Ok(None) if last => {
                        return fail(
                            position,
                            &format!("an object is not closed; the file may be cut short{LENIENT_HINT}"),
                        );
                    }
                    Ok(None) => return Ok(position),
                    Err((at, fault)) => return fail(at, &fault),
                },
                (_, Comma) => {
                    return fail(position, "this is not valid JSON (a comma or ] must follow an object in an array)");
                }
                _ => return fail(position, &format!("a JSON object must start here, one for each row{LENIENT_HINT}")),
            };
            position += 1;
        }
        if last && self.expecting != Expecting::Anything {
            fail(position, "the JSON array is not closed; the file may be cut short")
        } else {
            Ok(position)
        }
    }
}

/// The position of the brace that closes the object at `start`, if it is in `bytes`.
fn object_end(bytes: &[u8], start: usize) -> std::result::Result<Option<usize>, (usize, String)> {
    let (mut position, mut depth, mut in_string) = (start, 0, false);
    while let Some(&byte) = bytes.get(position) {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => position += 1,
            (b'\n', true) => {
                return Err((position, format!("this is not valid JSON (a string is not closed){LENIENT_HINT}")));
            }
            (b'{' | b'[', false) if depth > MOST_NESTING => {
                return Err((position, format!("nesting deeper than the limit of {MOST_NESTING}")));
            }
            (b'{' | b'[', false) => depth += 1,
            (b'}' | b']', false) if depth == 1 => return Ok(Some(position)),
            (b'}' | b']', false) => depth -= 1,
            _ => {}
        }
        position += 1;
    }
    Ok(None)
}
