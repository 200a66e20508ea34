//! SQL's logic of true, false and NULL, over all the outcomes that a condition may have.

use std::ops::{BitAnd, BitOr, Not};

use crate::error::Result;

/// The outcomes that are possible. A row whose cells can be read has one, and a row group may have several.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Outcomes {
    pub may_hold: bool,
    pub may_fail: bool,
    pub may_be_null: bool,
}

impl Outcomes {
    pub const NONE: Self = Self { may_hold: false, may_fail: false, may_be_null: false };
    pub const ALL: Self = Self { may_hold: true, may_fail: true, may_be_null: true };
    pub const NULL: Self = Self { may_be_null: true, ..Self::NONE };

    pub fn of(holds: bool) -> Self {
        Self { may_hold: holds, may_fail: !holds, may_be_null: false }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            may_hold: self.may_hold || other.may_hold,
            may_fail: self.may_fail || other.may_fail,
            may_be_null: self.may_be_null || other.may_be_null,
        }
    }
}

impl Not for Outcomes {
    type Output = Self;

    fn not(self) -> Self {
        Self { may_hold: self.may_fail, may_fail: self.may_hold, ..self }
    }
}

impl BitAnd for Outcomes {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        let stays_null = |a: Self, b: Self| a.may_be_null && (b.may_hold || b.may_be_null);
        Self {
            may_hold: self.may_hold && other.may_hold,
            may_fail: self.may_fail || other.may_fail,
            may_be_null: stays_null(self, other) || stays_null(other, self),
        }
    }
}

impl BitOr for Outcomes {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        !(!self & !other)
    }
}

/// Tests of type `T`, joined by the operators of logic.
#[derive(Clone, Debug)]
pub(super) enum Condition<T> {
    Always(Outcomes),
    Test(T),
    Not(Box<Self>),
    /// Takes NULL for false.
    IsTrue(Box<Self>),
    All(Vec<Self>),
    Any(Vec<Self>),
}

impl<T> Condition<T> {
    pub fn negated_if(self, is_negated: bool) -> Self {
        if is_negated { Self::Not(self.into()) } else { self }
    }

    pub fn outcomes<'a>(&'a self, test: &mut impl FnMut(&'a T) -> Outcomes) -> Outcomes {
        let (parts, is_all) = match self {
            Self::Always(outcomes) => return *outcomes,
            Self::Test(own) => return test(own),
            Self::Not(inner) => return !inner.outcomes(test),
            Self::IsTrue(inner) => {
                let inner = inner.outcomes(test);
                return Outcomes { may_fail: inner.may_fail || inner.may_be_null, may_be_null: false, ..inner };
            }
            Self::All(parts) => (parts, true),
            Self::Any(parts) => (parts, false),
        };
        let mut so_far = Outcomes::of(is_all);
        for part in parts {
            so_far = if is_all { so_far & part.outcomes(test) } else { so_far | part.outcomes(test) };
            if so_far == Outcomes::of(!is_all) {
                break;
            }
        }
        so_far
    }

    pub fn try_map<U>(&self, map: &impl Fn(&T) -> Result<U>) -> Result<Condition<U>> {
        let each = |parts: &[Self]| parts.iter().map(|part| part.try_map(map)).collect::<Result<_>>();
        Ok(match self {
            Self::Always(outcomes) => Condition::Always(*outcomes),
            Self::Test(test) => Condition::Test(map(test)?),
            Self::Not(inner) => Condition::Not(inner.try_map(map)?.into()),
            Self::IsTrue(inner) => Condition::IsTrue(inner.try_map(map)?.into()),
            Self::All(parts) => Condition::All(each(parts)?),
            Self::Any(parts) => Condition::Any(each(parts)?),
        })
    }
}
