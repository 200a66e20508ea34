//! Turns SQL into the few forms that a filter has, and refuses the rest by name.

use sqlparser::ast::{self, BinaryOperator, DataType, Expr, InTarget, TimezoneInfo, UnaryOperator};
use sqlparser::dialect::Dialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::like::Like;
use super::logic::{Condition, Outcomes};
use super::order::{Operator, order};
use crate::error::{Error, Result};
use crate::value::{Domain, Interpreter, Value};
use crate::wording::{grouped, printable, quoted, shortened};

/// The parser's tree is as deep as a chain of operators is long, and is dropped by recursion.
const MOST_WORDS: usize = 4000;
const MOST_NESTING: usize = 24;

/// A filter as it was written, before its columns are known.
#[derive(Debug)]
pub(crate) struct Expression {
    /// The columns that it names. Its clauses refer to them by position.
    pub names: Vec<String>,
    pub(super) condition: Condition<Clause>,
}

#[derive(Clone, Debug)]
pub(super) enum Clause {
    Compare(usize, Operator, Literal),
    CompareColumns(usize, Operator, usize),
    In(usize, Vec<Literal>),
    Like(usize, Like),
    IsNull(usize),
}

#[derive(Clone, Debug)]
pub(super) struct Literal {
    pub text: String,
    /// A plain string has none, and so is read as whatever it is compared with.
    pub domain: Option<Domain>,
}

#[derive(Clone)]
enum Operand {
    Column(usize),
    Literal(Literal),
    Null,
}

/// Standard SQL, in which names may also be in Spark's and MySQL's backticks.
#[derive(Debug)]
struct Standard;

impl Dialect for Standard {
    fn is_identifier_start(&self, c: char) -> bool {
        c.is_alphabetic() || c == '_'
    }

    fn is_identifier_part(&self, c: char) -> bool {
        c.is_alphanumeric() || c == '_' || c == '$'
    }
}

fn is_literal(token: &Token) -> bool {
    !matches!(token, Token::Word(_)) && token.to_string().contains(|c: char| c.is_alphanumeric() || c == '\'')
}

impl Expression {
    /// With `redact`, an error repeats nothing of the text, which may hold a masked value.
    pub fn parse(text: &str, redact: bool) -> Result<Self> {
        let invalid = |error: ParserError| match error {
            ParserError::RecursionLimitExceeded => Error::usage(format!("it is nested more than {MOST_NESTING} deep")),
            _ if redact => Error::usage("it is not valid SQL"),
            ParserError::TokenizerError(fault) | ParserError::ParserError(fault) => {
                Error::usage(format!("it is not valid SQL: {}", printable(&shortened(&fault, 200))))
            }
        };
        let tokens = Tokenizer::new(&Standard, text).tokenize().map_err(|error| invalid(error.into()))?;
        let is_flat = |token: &Token| matches!(token, Token::Whitespace(_) | Token::Comma) || is_literal(token);
        if tokens.iter().filter(|token| !is_flat(token)).count() > MOST_WORDS {
            let most = grouped(MOST_WORDS as u64);
            return Err(Error::usage(format!(
                "it has more than {most} names and operators; put a long list of values in IN (...)"
            )));
        }
        let mut parser = Parser::new(&Standard).with_recursion_limit(MOST_NESTING).with_tokens(tokens);
        let tree =
            parser.parse_expr().and_then(|tree| parser.expect_token(&Token::EOF).map(|_| tree)).map_err(invalid)?;
        let mut this = Self { names: Vec::new(), condition: Condition::All(Vec::new()) };
        this.condition = this.condition_of(&tree, 0)?;
        Ok(this)
    }

    /// The text with `…` in place of each literal and comment.
    pub fn without_literals(text: &str) -> String {
        let tokens = Tokenizer::new(&Standard, text).tokenize().unwrap_or_default();
        tokens.iter().map(|token| if is_literal(token) { "…".into() } else { token.to_string() }).collect()
    }

    fn condition_of(&mut self, tree: &Expr, depth: usize) -> Result<Condition<Clause>> {
        if depth > 2 * MOST_NESTING {
            return Err(Error::usage(format!("it is nested more than {MOST_NESTING} deep")));
        }
        let is_true = |inner: Condition<Clause>| Condition::IsTrue(inner.into());
        Ok(match tree {
            Expr::Nested(inner) => self.condition_of(inner, depth + 1)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => self.condition_of(expr, depth + 1)?.negated_if(true),
            Expr::BinaryOp { op: joiner @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let (mut first, mut others) = (tree, Vec::new());
                while let Expr::BinaryOp { left, op, right } = first
                    && op == joiner
                {
                    first = left;
                    others.push(&**right);
                }
                let parts = [first].into_iter().chain(others.into_iter().rev());
                let parts = parts.map(|part| self.condition_of(part, depth + 1)).collect::<Result<_>>()?;
                if *joiner == BinaryOperator::And { Condition::All(parts) } else { Condition::Any(parts) }
            }
            Expr::IsTrue(inner) | Expr::IsNotTrue(inner) | Expr::IsFalse(inner) | Expr::IsNotFalse(inner) => {
                let inner = self.condition_of(inner, depth + 1)?;
                is_true(inner.negated_if(matches!(tree, Expr::IsFalse(_) | Expr::IsNotFalse(_))))
                    .negated_if(matches!(tree, Expr::IsNotTrue(_) | Expr::IsNotFalse(_)))
            }
            _ => self.test_of(tree)?,
        })
    }

    fn test_of(&mut self, tree: &Expr) -> Result<Condition<Clause>> {
        Ok(match tree {
            Expr::BinaryOp { left, op, right } => {
                let operator = operator(op).ok_or_else(|| unsupported(tree))?;
                compare(self.operand(left)?, operator, self.operand(right)?)?
            }
            Expr::IsNull(inner) => is_null(&self.operand(inner)?),
            Expr::IsNotNull(inner) => is_null(&self.operand(inner)?).negated_if(true),
            Expr::IsDistinctFrom(left, right) | Expr::IsNotDistinctFrom(left, right) => {
                let (left, right) = (self.operand(left)?, self.operand(right)?);
                let both_null = Condition::All(vec![is_null(&left), is_null(&right)]);
                let equal = Condition::IsTrue(compare(left, Operator::EQUAL, right)?.into());
                Condition::Any(vec![both_null, equal]).negated_if(matches!(tree, Expr::IsDistinctFrom(..)))
            }
            Expr::Between { expr, negated, low, high } => {
                let (own, low, high) = (self.operand(expr)?, self.operand(low)?, self.operand(high)?);
                let ends = vec![compare(own.clone(), Operator::AT_LEAST, low)?, compare(own, Operator::AT_MOST, high)?];
                Condition::All(ends).negated_if(*negated)
            }
            Expr::In { expr, target: InTarget::List(items), negated, .. } => {
                let (own, mut literals, mut parts) = (self.operand(expr)?, Vec::new(), Vec::new());
                for item in items {
                    match (&own, self.operand(item)?) {
                        (Operand::Column(_), Operand::Literal(literal)) => literals.push(literal),
                        (_, other) => parts.push(compare(own.clone(), Operator::EQUAL, other)?),
                    }
                }
                if let (Operand::Column(column), false) = (own, literals.is_empty()) {
                    parts.push(Condition::Test(Clause::In(column, literals)));
                }
                Condition::Any(parts).negated_if(*negated)
            }
            Expr::Like { negated, any: false, expr, pattern, escape_char }
            | Expr::ILike { negated, any: false, expr, pattern, escape_char } => {
                let malformed = || {
                    Error::usage(
                        "LIKE takes a column, a pattern in quotes, and an ESCAPE of one character that does not end the pattern",
                    )
                };
                let escape = escape_char
                    .as_deref()
                    .map(|own| string(own).and_then(|text| text.parse().ok()).ok_or_else(malformed));
                let escape = escape.transpose()?;
                match (self.operand(expr)?, string(pattern).and_then(|pattern| Like::new(pattern, escape))) {
                    (Operand::Column(column), Some(like)) => {
                        let like = like.ignoring_case_if(matches!(tree, Expr::ILike { .. }));
                        Condition::Test(Clause::Like(column, like)).negated_if(*negated)
                    }
                    _ => return Err(malformed()),
                }
            }
            _ => {
                let truth = Operand::Literal(Literal { text: "true".into(), domain: Some(Domain::Bool) });
                compare(self.operand(tree)?, Operator::EQUAL, truth)?
            }
        })
    }

    fn operand(&mut self, tree: &Expr) -> Result<Operand> {
        let typed = |text: String, domain: Domain| Operand::Literal(Literal { text, domain: Some(domain) });
        let spelled = |text: Option<&str>, kind: &DataType| match (text, domain_of(kind)) {
            (Some(text), Some(domain)) => Ok(typed(text.into(), domain)),
            _ => Err(unsupported(tree)),
        };
        Ok(match tree {
            Expr::Nested(inner) => self.operand(inner)?,
            Expr::Identifier(name) => Operand::Column(self.column(name.value.clone())),
            // Flattened JSON has dots in its names.
            Expr::CompoundIdentifier(parts) => {
                Operand::Column(self.column(parts.iter().map(|part| &*part.value).collect::<Vec<_>>().join(".")))
            }
            Expr::Value(own) => match &own.value {
                ast::Value::Null => Operand::Null,
                ast::Value::Boolean(flag) => typed(flag.to_string(), Domain::Bool),
                ast::Value::Number(digits, false) => typed(digits.clone(), Domain::Number),
                ast::Value::SingleQuotedString(text) => Operand::Literal(Literal { text: text.clone(), domain: None }),
                _ => return Err(unsupported(tree)),
            },
            Expr::UnaryOp { op: sign @ (UnaryOperator::Minus | UnaryOperator::Plus), expr } => {
                match self.operand(expr)? {
                    Operand::Literal(Literal { text, domain: Some(Domain::Number) }) => {
                        typed(format!("{sign}{text}"), Domain::Number)
                    }
                    _ => return Err(unsupported(tree)),
                }
            }
            Expr::TypedString(own) => spelled(own.value.value.clone().into_string().as_deref(), &own.data_type)?,
            Expr::Cast { expr, data_type, format: None, .. } => spelled(string(expr), data_type)?,
            _ => return Err(unsupported(tree)),
        })
    }

    fn column(&mut self, name: String) -> usize {
        self.names.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.names.push(name);
            self.names.len() - 1
        })
    }
}

fn string(tree: &Expr) -> Option<&str> {
    match tree {
        Expr::Value(ast::ValueWithSpan { value: ast::Value::SingleQuotedString(text), .. }) => Some(text),
        _ => None,
    }
}

fn domain_of(kind: &DataType) -> Option<Domain> {
    Some(match kind {
        DataType::Date => Domain::Date,
        DataType::Timestamp(..) | DataType::Datetime(_) => Domain::Timestamp,
        DataType::Time(_, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => Domain::Time,
        DataType::Uuid => Domain::Uuid,
        _ => return None,
    })
}

fn operator(operator: &BinaryOperator) -> Option<Operator> {
    Some(match operator {
        BinaryOperator::Eq => Operator::EQUAL,
        BinaryOperator::NotEq => Operator([true, false, true]),
        BinaryOperator::Lt => Operator([true, false, false]),
        BinaryOperator::Gt => Operator([false, false, true]),
        BinaryOperator::LtEq => Operator::AT_MOST,
        BinaryOperator::GtEq => Operator::AT_LEAST,
        _ => return None,
    })
}

fn is_null(operand: &Operand) -> Condition<Clause> {
    match operand {
        &Operand::Column(column) => Condition::Test(Clause::IsNull(column)),
        other => Condition::Always(Outcomes::of(matches!(other, Operand::Null))),
    }
}

fn compare(left: Operand, operator: Operator, right: Operand) -> Result<Condition<Clause>> {
    Ok(match (left, right) {
        (Operand::Null, _) | (_, Operand::Null) => Condition::Always(Outcomes::NULL),
        (Operand::Column(left), Operand::Column(right)) => {
            Condition::Test(Clause::CompareColumns(left, operator, right))
        }
        (Operand::Column(column), Operand::Literal(own)) => Condition::Test(Clause::Compare(column, operator, own)),
        (Operand::Literal(own), Operand::Column(column)) => {
            Condition::Test(Clause::Compare(column, operator.flipped(), own))
        }
        (Operand::Literal(left), Operand::Literal(right)) => {
            let domain = left.domain.as_ref().or(right.domain.as_ref()).unwrap_or(&Domain::Text);
            let interpreter = Interpreter::plain(Default::default());
            let [left, right] =
                [&left, &right].map(|own| interpreter.interpret(Value::Text((&*own.text).into()), domain));
            let ordering = order(&left, &right).ok_or_else(|| {
                Error::usage("it has a literal where a condition belongs, or compares literals of two types")
            })?;
            Condition::Always(Outcomes::of(operator.holds(ordering)))
        }
    })
}

fn unsupported(tree: &Expr) -> Error {
    let what = match tree {
        Expr::Function(function) => format!("the function {}", quoted(&function.name.to_string())),
        Expr::BinaryOp { op, .. } => format!("the operator {} there", quoted(&op.to_string())),
        Expr::UnaryOp { op, .. } => format!("the operator {} there", quoted(&op.to_string())),
        Expr::Cast { .. } | Expr::TypedString(_) => "a cast, but of a string to DATE, TIME, TIMESTAMP or UUID".into(),
        Expr::In { .. } | Expr::Subquery(_) | Expr::Exists { .. } => "a subquery".into(),
        Expr::Case { .. } => "CASE".into(),
        _ => "that kind of expression".into(),
    };
    Error::usage(format!(
        "it cannot use {what}; a filter has columns, literals such as 5, 'EU' or DATE '2026-01-31', comparisons, IN, BETWEEN, LIKE, IS NULL, AND, OR and NOT"
    ))
}
