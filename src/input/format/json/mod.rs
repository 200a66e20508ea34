//! JSON Lines, objects one after another, or one array of objects.
//!
//! A field may first appear in the last row, so the columns come from a survey of every row.

mod objects;

use std::any::Any;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use super::feed::Feed;
use super::guess::Guess;
use super::options::Mode;
use super::part::{Cutter, Decoded, EachBatch, Part, Piece, Request, Size, all_dropped, batch_rows, wrong_piece};
use super::part::{MOST_COLUMNS, too_many_columns};
use super::reader::{Format, HEAD_BYTES, Open, Opening, TextFile};
use super::text::{TextSource, error_at};
use crate::cell::{BatchBuilder, Cell, push_bytes, store};
use crate::error::Result;
use crate::input::storage::{changed_while_read, first_array};
use crate::runtime::Runtime;
use crate::value::json::{Members, number, unquote};
use crate::value::{Column, Type, Value};
use crate::wording::quoted;
use objects::{Grammar, each_object};

pub(super) const FORMAT: Format = Format {
    name: "json",
    extensions: &["json", "jsonl", "ndjson"],
    recognises: looks_like_json,
    open: Open::Text { open: JsonPart::open, is_read_twice: true, is_delimited: false },
};

/// A bracket alone is not enough, since `[id],[name]` is a CSV header.
fn looks_like_json(head: &[u8]) -> bool {
    let mut marks = head.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'{'), Some(b'"' | b'}')) | (Some(b'['), Some(b'{' | b']')))
}

struct JsonPart {
    source: TextSource,
    mode: Mode,
    /// Errors show no names from the file.
    redact: bool,
    /// Shared by all the files of a table.
    schema: Arc<OnceLock<JsonSchema>>,
    wrapped_in: Option<String>,
}

#[derive(Default)]
struct JsonSchema {
    columns: Vec<Column>,
    positions: HashMap<String, usize>,
}

impl JsonPart {
    fn open(TextFile { blob, text, head }: TextFile, opening: &mut Opening) -> Result<Option<Arc<dyn Part>>> {
        let source = TextSource::new(blob, text, &head, head.len() < HEAD_BYTES);
        // In an array, there is no telling where the next row starts after a broken one.
        let mode = if head.trim_ascii_start().starts_with(b"[") { Mode::FailFast } else { opening.options.mode };
        Ok(Some(Arc::new(Self {
            source,
            mode,
            redact: opening.options.redact,
            schema: opening.shared.state(),
            wrapped_in: first_array(&head),
        })))
    }
}

/// Parses a scalar. A list or an object is not parsed, and an empty list stands in for it.
fn shallow(raw: &str) -> Value<'_> {
    let scalar = match raw.as_bytes()[0] {
        b'n' => Some(Value::Null),
        b't' | b'f' => Some(Value::Bool(raw == "true")),
        b'"' => unquote(raw).ok().map(Value::Text),
        b'[' | b'{' => None,
        _ => number(raw).map(Value::Number),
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

    fn wrapped_in(&self) -> Option<String> {
        self.wrapped_in.clone()
    }

    fn cutter<'a>(&'a self, runtime: &'a Runtime) -> Result<Box<dyn Cutter<'a> + 'a>> {
        self.source.cutter(Grammar::new(self.mode), runtime)
    }

    fn decode(&self, piece: Piece, request: Request, runtime: &Runtime, each: EachBatch) -> Result<Decoded> {
        let (Piece::Text { bytes, line, .. }, Some(schema)) = (piece, self.schema.get()) else {
            return Err(wrong_piece());
        };
        let mut builder = BatchBuilder::new(request.columns.iter().map(|&index| &schema.columns[index].kind));
        let mut places = vec![None; schema.columns.len()];
        request.columns.iter().enumerate().for_each(|(place, &index)| places[index] = Some(place));
        let (columns, mut cell, mut row) = (request.columns.len(), Vec::new(), 0);
        let irregular = each_object(&bytes, line, self.mode, |Members(members), _| {
            row += 1;
            if request.rows.is_some_and(|wanted| row > wanted.len() || !wanted.value(row - 1)) {
                return Ok(());
            }
            for (place, (name, raw)) in members.into_iter().enumerate() {
                let in_order = schema.columns.get(place).is_some_and(|column| column.name == name);
                let index =
                    if in_order { place } else { *schema.positions.get(&*name).ok_or_else(changed_while_read)? };
                let Some(column) = places[index].filter(|_| raw != "null") else { continue };
                cell.clear();
                match &schema.columns[index].kind {
                    Type::Json => push_bytes(raw.as_bytes(), &mut cell),
                    kind => store(&shallow(raw), kind, &mut cell).then_some(()).ok_or_else(changed_while_read)?,
                }
                builder.set(column, Cell(&cell)).then_some(()).ok_or_else(changed_while_read)?;
            }
            builder.rows += 1;
            let is_full = builder.rows >= batch_rows(columns + builder.columns_in_use * 12, columns, &runtime.budget);
            if is_full { each(builder.finish_sparse()?) } else { Ok(()) }
        })?;
        each(builder.finish_sparse()?)?;
        Ok(Decoded { irregular, row_offsets: None })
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

/// If the parts of `feed` are JSON, reads every row to set the schema that they share, with the `known` fields first.
pub(in crate::input) fn survey(feed: &Feed, known: JsonFields, runtime: &Runtime) -> Result<JsonFields> {
    let parts: Vec<&JsonPart> = feed.parts().filter_map(|part| (part as &dyn Any).downcast_ref()).collect();
    if parts.is_empty() {
        return Ok(known);
    }
    let surveys = runtime.on_each_thread(|| {
        let (mut seen, mut name_bytes, mut malformed) = (HashMap::<String, Sighting>::new(), 0, 0);
        feed.drain(|cut| {
            let Piece::Text { bytes, line, .. } = &cut.piece else { return Err(wrong_piece()) };
            let see = |Members(members): Members, start: usize| {
                for (place, (name, raw)) in members.into_iter().enumerate() {
                    let sighting = match seen.get_mut(&*name) {
                        Some(known) if known.last_object == (cut.index, start) => {
                            let field = if parts[cut.part].redact {
                                "a field".into()
                            } else {
                                format!("the field {}", quoted(&name))
                            };
                            return Err(error_at(bytes, *line, start, format!("{field} appears twice in one object")));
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
                                .ok_or_else(too_many_columns)?
                        }
                    };
                    sighting.last_object = (cut.index, start);
                    sighting.guess.see_json(&shallow(raw));
                }
                Ok(())
            };
            each_object(bytes, *line, parts[cut.part].mode, see)
                .map(|irregular| malformed += irregular.dropped + irregular.repaired)
        })?;
        Ok((seen, malformed))
    })?;
    let has_malformed = surveys.iter().any(|&(_, malformed)| malformed > 0);
    let mut sightings: Vec<_> = surveys.into_iter().flat_map(|(seen, _)| seen).collect();
    if has_malformed && sightings.is_empty() && known.is_empty() {
        return Err(all_dropped());
    }
    sightings.sort_by_key(|(_, sighting)| sighting.first);
    let (mut schema, mut guesses) = (JsonSchema::default(), Vec::<Guess>::new());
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
