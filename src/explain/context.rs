//! What every step of an explanation may consult.

use super::baseline::Sketcher;
use super::min_max::Tracked;
use crate::cell::Cell;
use crate::output::Mask;
use crate::plan::{Plan, SIDES};
use crate::runtime::Runtime;
use crate::value::{Type, Value};
use crate::wording::shortened;

pub(super) struct Context<'a> {
    pub plan: &'a Plan,
    pub runtime: &'a Runtime,
    pub sketcher: Sketcher,
    pub tracked: [Tracked<'a>; 2],
    /// How many of the rows that differ are to be listed.
    pub listed_rows: u64,
    mask: &'a Mask,
}

impl<'a> Context<'a> {
    pub fn new(plan: &'a Plan, mask: &'a Mask, listed_rows: u64, runtime: &'a Runtime) -> Self {
        Self {
            plan,
            listed_rows,
            runtime,
            sketcher: Sketcher::new(plan),
            tracked: SIDES.map(|side| Tracked::new(plan, side)),
            mask,
        }
    }

    /// A cell of a side's row as people may see it. `None` is NULL. Bytes are bare hex, for the caller to mark.
    pub fn show(&self, side: usize, position: usize, cell: Cell) -> Option<String> {
        match cell.value(&self.plan.sides[side].columns[position].kind) {
            Value::Null => None,
            value if self.plan.sides[side].masked[position] => Some(self.mask.hide(&value)),
            Value::Text(text) => Some(text.into_owned()),
            bytes @ Value::Binary(_) => Some(bytes.to_string()),
            value => Some(format!("{value:#}")),
        }
    }

    /// A cell that stands for its row. It is cut short.
    pub fn show_briefly(&self, side: usize, position: usize, cell: Cell) -> Option<String> {
        self.show_marked(side, position, cell).map(|text| shortened(&text, 80))
    }

    /// Like `show`, but bytes come after `0x`.
    pub fn show_marked(&self, side: usize, position: usize, cell: Cell) -> Option<String> {
        let own = &self.plan.sides[side];
        // Rows pair by such a cell as by NULL.
        if own.columns[position].kind == Type::Untyped && cell.is_doubtful() {
            return None;
        }
        let is_binary = !own.masked[position] && matches!(cell.value(&own.columns[position].kind), Value::Binary(_));
        self.show(side, position, cell).map(|text| if is_binary { format!("0x{text}") } else { text })
    }
}
