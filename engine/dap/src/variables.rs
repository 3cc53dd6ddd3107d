//! Variables: each is an expression, shown in one short line, which unfolds by its parts and then by lane.

use serde::Deserialize;
use serde_json::{Value, json};
use trace_format::{Lane, LaneMask, Space, Type, printable};
use wavedbg_debugger::{Cell, Error, Expression, Outline, Parts, Radix, Row};

use crate::Failure;
use crate::session::{Session, Viewpoint};

/// The room for a value's lanes in its one line.
const WIDTH: usize = 100;
/// The most elements in one answer. A client that pages asks for fewer.
const MAX_ELEMENTS: u64 = 1024;

/// Something that unfolds.
#[derive(Clone)]
pub struct Node {
    at: Viewpoint,
    content: Content,
}

#[derive(Clone)]
enum Content {
    /// Expressions, each with its label.
    List(Vec<(String, String)>),
    Elements(String, u64),
    /// A value that has been read, which unfolds by lane, or by scalar if all lanes share it.
    Rows(String, Vec<Row>),
}

#[derive(Clone, Copy, Default, Deserialize)]
pub struct Format {
    #[serde(default)]
    hex: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scopes {
    frame_id: usize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Variables {
    variables_reference: usize,
    filter: Option<String>,
    start: Option<u64>,
    count: Option<u64>,
    format: Option<Format>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Named {
    variables_reference: Option<usize>,
    name: String,
}

pub fn radix(format: Option<Format>) -> Radix {
    if format.unwrap_or_default().hex { Radix::Hex } else { Radix::Natural }
}

/// A value once if these lanes share it, and else those of the first lanes, with the range of them all.
pub fn summary(rows: &[Row], lanes: LaneMask, radix: Radix, width: usize) -> String {
    if rows.iter().all(|row| row.uniform(lanes).is_some()) {
        return Row::tuple(rows, lanes.first().unwrap_or_default(), radix);
    }
    let mut text = String::new();
    for lane in (0..=lanes.last().unwrap_or_default().0).map(Lane) {
        let own =
            if lanes.contains(lane) { Row::tuple(rows, lane, radix) } else { "·".to_owned() };
        if lane.0 > 0 && text.len() + own.len() > width {
            let range =
                if let [row] = rows { row.extremes(lanes).map(|ends| (row, ends)) } else { None };
            let range = range
                .map(|(row, ends)| format!(" {}", ends.map(|it| row.text(it, radix)).join(" to ")));
            return format!("[{text}, …]{}", range.unwrap_or_default());
        }
        text = text + if lane.0 > 0 { ", " } else { "" } + &own;
    }
    format!("[{text}]")
}

impl Session {
    fn reference(&mut self, at: Viewpoint, content: Content) -> usize {
        self.nodes.push(Node { at, content });
        self.nodes.len()
    }

    pub fn scopes(&mut self, given: Scopes) -> Result<Value, Failure> {
        let at = self.viewpoint(Some(given.frame_id))?;
        let (scope, maps) = (self.scope(at), self.debugger.recording().maps());
        let plain = |name: &str| (name.to_owned(), name.to_owned());
        let locals = scope.step.map(|step| step.frame(at.depth).locals()).unwrap_or_default();
        let locals = locals.iter().map(|part| plain(&part.name)).collect();
        let declared = maps.memories.values().iter().filter(|it| it.space != Space::Addressed);
        let memories = declared.flat_map(|memory| match &maps.types[memory.ty] {
            Type::Struct { members, .. } if memory.name.is_empty() => {
                members.iter().map(|it| &it.name).collect()
            }
            _ => vec![&memory.name],
        });
        let globals =
            memories.chain(maps.constants.iter().map(|it| &it.name)).map(|it| plain(it)).collect();
        let mut wave = ["$active", "$lane", "$thread", "$wave", "$step"].map(plain).to_vec();
        if self.debugger.recording().has_pixels() {
            wave.extend(["$pixel", "$helper"].map(plain));
        }
        let all = [
            ("Locals", Some("locals"), locals),
            ("Memory", None, globals),
            ("Wave", Some("registers"), wave),
        ];
        let scopes = all.map(|(name, hint, list)| {
            json!({"name": name, "presentationHint": hint, "expensive": false,
                "variablesReference": self.reference(at, Content::List(list))})
        });
        Ok(json!({"scopes": scopes}))
    }

    pub fn variables(&mut self, given: Variables) -> Result<Value, Failure> {
        let node = self.nodes.get(given.variables_reference.wrapping_sub(1));
        let Node { at, content } = node.ok_or(Failure::Stale("variable"))?.clone();
        let (radix, start) = (radix(given.format), given.start.unwrap_or(0));
        let count =
            given.count.filter(|count| *count > 0).unwrap_or(MAX_ELEMENTS).min(MAX_ELEMENTS);
        let is_indexed = matches!(content, Content::Elements(..));
        let list: Vec<_> = match content {
            _ if given.filter.is_some_and(|filter| (filter == "indexed") != is_indexed) => {
                Vec::new()
            }
            Content::Rows(name, rows) => {
                return Ok(json!({"variables": self.unfold(at, &name, &rows, radix)}));
            }
            Content::List(list) => {
                list.into_iter().skip(start as usize).take(count as usize).collect()
            }
            Content::Elements(name, len) => (start..len.min(start.saturating_add(count)))
                .map(|index| (format!("[{index}]"), format!("{name}[{index}]")))
                .collect(),
        };
        let variables = list.into_iter().map(|(label, text)| {
            let described = Expression::parse(&text).and_then(|it| self.describe(at, &it, radix));
            let mut variable = described.unwrap_or_else(
                |error| json!({"value": printable(&format!("<{error}>")), "variablesReference": 0}),
            );
            variable["name"] = json!(printable(&label));
            variable["evaluateName"] = json!(text);
            variable
        });
        Ok(json!({"variables": variables.collect::<Value>()}))
    }

    /// The keys of a variable that an evaluation has too, but for the name of its `value`.
    pub fn describe(
        &mut self,
        at: Viewpoint,
        expression: &Expression,
        radix: Radix,
    ) -> Result<Value, Error> {
        let (scope, name) = (self.scope(at), expression.text.clone());
        let Outline { type_name, parts } = scope.outline(expression)?;
        let (content, elements) = match parts {
            Parts::Rows => {
                let rows = scope.evaluate(expression)?;
                return Ok(self.describe_rows(at, expression.stem(), rows, &type_name, radix));
            }
            Parts::Members(members) => {
                let member = |member: String| (member.clone(), format!("{name}.{member}"));
                (Content::List(members.into_iter().map(member).collect()), None)
            }
            Parts::Elements(len) => (Content::Elements(name, len), Some(len.min(i32::MAX as u64))),
        };
        let first = Expression::parse(&format!(
            "{}[0..{}]",
            expression.text,
            elements.unwrap_or(0).min(17)
        ));
        let first = first.and_then(|it| scope.evaluate(&it)).ok().filter(|rows| {
            rows.len() <= 17 && rows.iter().all(|row| row.uniform(scope.present()).is_some())
        });
        let value =
            first.map_or(type_name.clone(), |rows| summary(&rows, scope.present(), radix, WIDTH));
        Ok(
            json!({"value": printable(&value), "type": printable(&type_name), "indexedVariables": elements,
            "variablesReference": self.reference(at, content)}),
        )
    }

    pub fn describe_rows(
        &mut self,
        at: Viewpoint,
        name: &str,
        rows: Vec<Row>,
        ty: &str,
        radix: Radix,
    ) -> Value {
        let lanes = self.scope(at).present();
        let ty = match (ty, rows.as_slice()) {
            ("", [row]) => row.scalar.to_string(),
            _ => ty.to_owned(),
        };
        let mut value = summary(&rows, lanes, radix, WIDTH);
        let active = self.scope(at).step.map(|step| step.mask()).filter(|mask| mask.count() == 1);
        if let Some(lane) = active.and_then(LaneMask::first)
            && rows.iter().any(|row| row.uniform(lanes).is_none())
        {
            value = format!("{} in lane {lane}; {value}", Row::tuple(&rows, lane, radix));
        }
        let is_plain = matches!(rows.as_slice(), [row] if row.uniform(lanes).is_some());
        let reference =
            if is_plain { 0 } else { self.reference(at, Content::Rows(name.to_owned(), rows)) };
        json!({"value": printable(&value), "type": printable(&ty), "variablesReference": reference})
    }

    /// The scalars of a value that has several, and then the lanes of one that varies.
    fn unfold(&mut self, at: Viewpoint, name: &str, rows: &[Row], radix: Radix) -> Vec<Value> {
        let scope = self.scope(at);
        let (lanes, active) = (scope.present(), scope.step.map(|step| step.mask()));
        let mut all = Vec::new();
        for row in rows.iter().filter(|_| rows.len() > 1) {
            let name = format!("{name}{}", row.path);
            let mut scalar = self.describe_rows(at, &name, vec![row.clone()], "", radix);
            scalar["name"] = json!(printable(row.path.trim_start_matches('.')));
            scalar["evaluateName"] = json!(name);
            all.push(scalar);
        }
        let varies = rows.iter().any(|row| row.uniform(lanes).is_none());
        all.extend(lanes.lanes().filter(|_| varies).map(|lane| {
            let is_off = active.is_some_and(|active| !active.contains(lane));
            let is_absent = rows.iter().all(|row| row.cell(lane) == Cell::Inactive);
            let state = if is_off && !is_absent { " (off)" } else { "" };
            json!({"name": format!("lane {lane}{state}"), "value": printable(&Row::tuple(rows, lane, radix)),
                "variablesReference": 0})
        }));
        all
    }

    /// What a data breakpoint on a variable watches.
    pub fn data_id(&self, given: Named) -> Value {
        let node =
            given.variables_reference.and_then(|number| self.nodes.get(number.wrapping_sub(1)));
        let text = match node.map(|node| &node.content) {
            Some(Content::List(list)) => list
                .iter()
                .find(|(label, _)| *label == given.name)
                .map_or(&given.name, |it| &it.1)
                .clone(),
            Some(Content::Elements(name, _)) => format!("{name}{}", given.name),
            Some(Content::Rows(name, _)) => name.clone(),
            None => given.name,
        };
        json!({"dataId": text, "description": printable(&text), "accessTypes": ["write"]})
    }
}
