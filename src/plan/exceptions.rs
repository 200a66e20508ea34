//! What a plan does not compare exactly. It is found from the plan itself, so no way of choosing columns can hide it.

use super::{Names, Pair, Plan, SIDES, SOURCE, Shape, Side, TARGET};
use crate::exception::{Exception, ExceptionKind};
use crate::input::Watch;
use crate::value::{Ambiguity, Domain, Equality, FloatWidth, Interpreter, TextRules, Type, Zone};
use crate::wording::{listed, quoted};

/// The columns of either table that no row of the plan holds.
pub(super) fn unread_columns(names: &Names, sides: &[Side; 2]) -> Exception {
    let read = sides.each_ref().map(|side| side.read.iter().collect::<std::collections::HashSet<_>>());
    let is_unread = |entry: &[Option<usize>; 2]| {
        SIDES.iter().any(|&side| entry[side].is_some_and(|own| !read[side].contains(&own)))
    };
    let unread = names.entries.iter().enumerate().filter(|(_, entry)| is_unread(entry));
    let unread: Vec<_> = unread.map(|(entry, _)| names.name(entry)).collect();
    Exception::left_out(unread.len(), "column", listed(&unread, 20))
}

/// One for each rule that acts before rows are digested, and that some column has a use for.
pub(super) fn of_rules(plan: &Plan) -> Vec<Exception> {
    let exception = |(flag, subject): (&str, &str), applies: &dyn Fn(&Pair) -> bool| {
        let names: Vec<_> = plan.pairs().filter(|pair| applies(pair)).map(|pair| &pair.name).collect();
        let detail = format!("by {flag}, in {}", listed(&names, 20));
        (!names.is_empty()).then(|| Exception::uncounted(ExceptionKind::Forgiven, subject, detail))
    };
    let uses: [fn(&Pair) -> bool; 4] = [may_hold_text, may_hold_text, may_hold_text, may_hold_lists];
    let of_text = TextRules::FLAGS.into_iter().enumerate().map(|(place, rule)| {
        exception(rule, &|pair| pair.equality.interpreters[SOURCE].rules.each()[place] && uses[place](pair))
    });
    of_text.chain([exception(("--type", "spelling"), &is_respelled)]).flatten().collect()
}

/// The ways in which a side's cells may be either of two values.
pub(super) fn ambiguities(
    side: usize,
    name: &str,
    kinds: &[Type; 2],
    shapes: &[Shape; 2],
    equality: &Equality,
    is_read_alike: bool,
) -> Vec<Ambiguity> {
    let (own, other, text, domain) = (&kinds[side], &kinds[1 - side], &shapes[side].text, &equality.domain);
    let Interpreter { conventions, forced, .. } = &equality.interpreters[side];
    let is_dumped = *own == Type::Untyped;
    let has_own_zone = matches!(conventions.zone, Some(Zone::Region(_))) && !matches!(own, Type::Timestamp(_, Some(_)));
    let may_be_text = |kind: &Type| kind.is_text() || *kind == Type::Json;
    let is_text_to_text = kinds.iter().all(may_be_text) && matches!(domain, Domain::Text | Domain::Any);
    let all = [
        (
            Ambiguity::NullOrText,
            is_dumped && text.has_ambiguous_nulls && matches!(domain, Domain::Text | Domain::Any | Domain::Binary),
        ),
        (Ambiguity::SixDigits, is_dumped && text.is_from_mysql && *other == Type::Float(FloatWidth::Single)),
        (Ambiguity::RepeatedTime, has_own_zone && !is_read_alike && domain.has(&Domain::Timestamp)),
        (
            Ambiguity::BareHex,
            domain.has_binary()
                && !forced
                && conventions.binary_format.is_none()
                && !is_read_alike
                && *own != Type::Binary,
        ),
        (
            Ambiguity::RoundedInteger,
            text.is_text_format && matches!(other, Type::Float(_)) && !matches!(own, Type::Float(_)),
        ),
        (
            Ambiguity::BytesOrText,
            *own == Type::Json && !text.is_json && !shapes[side].plain_strings.iter().any(|own| own == name),
        ),
        (
            Ambiguity::TwoReadings,
            side == SOURCE && is_text_to_text && shapes[SOURCE].conventions != shapes[TARGET].conventions,
        ),
    ];
    all.into_iter().filter_map(|(ambiguity, applies)| applies.then_some(ambiguity)).collect()
}

impl Plan {
    /// What the first read of a side is to count, if it starts with the paired columns.
    pub fn watches(&self, side: usize) -> Vec<Watch<'_>> {
        let pairs = self.pairs().enumerate();
        let all =
            pairs.flat_map(|(position, pair)| pair.ambiguities[side].iter().map(move |&own| (position, pair, own)));
        all.map(|(position, pair, ambiguity)| Watch {
            position,
            detail: format!("{}: {}", quoted(&pair.name), ambiguity.reason()),
            is_ambiguous: Box::new(move |cell| ambiguity.is_in(cell.value(&pair.kinds[side]), side, &pair.equality)),
        })
        .collect()
    }
}

fn may_hold_text(pair: &Pair) -> bool {
    let is_text = |kind: &Type| kind.is_text() || matches!(kind, Type::Binary if pair.forced.is_some());
    pair.kinds.iter().any(is_text) || may_hold_lists(pair)
}

fn may_hold_lists(pair: &Pair) -> bool {
    use Domain::*;
    matches!(pair.equality.domain, Any | Json | List(_) | Struct { .. } | Map(..))
}

/// Whether `--type` reads the cells in a way that their own types would not.
fn is_respelled(pair: &Pair) -> bool {
    let [source, target] = [&pair.kinds[SOURCE], &pair.kinds[TARGET]];
    let is_parsed = pair.equality.domain != Domain::Text && (source.is_text() || target.is_text());
    let is_converted =
        Domain::common(source, target) != pair.equality.domain || *source == Type::Json || *target == Type::Json;
    pair.forced.is_some() && (is_parsed || is_converted || source.annotations() != target.annotations())
}
