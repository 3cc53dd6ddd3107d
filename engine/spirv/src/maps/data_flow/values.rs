//! Which scalars of its operands each scalar of an instruction's result is made of.

use spirv::{GlslStd450Op as Glsl, Op};
use trace_format::{NodeId, NodeKind, Offset, Type, TypeId, Way};

use super::Graph;
use super::points::Point;
use crate::{ExtSet, Id, Instruction, PathStep, Source};

/// The most scalars of a result whose sources are listed one by one.
const MAX_LISTED: u32 = 64;

impl Graph<'_, '_> {
    /// How a value that has no event of its own is made.
    pub(super) fn definition(&mut self, id: Id) -> NodeKind {
        let module = self.builder.module;
        let Some(position) = module.position(id) else { return NodeKind::Unknown };
        let Some(function) = self.points.function_at(position) else { return NodeKind::Constant };
        let parameters = &self.bodies[function.0 as usize].function.parameters;
        if let Some(index) = parameters.iter().position(|&parameter| parameter == id) {
            return NodeKind::Argument(function, index as u32);
        }
        let point = self.points.at(self.builder, position);
        let kind =
            point.and_then(|point| self.instruction(&module.instructions()[position], point));
        kind.unwrap_or(NodeKind::Unknown)
    }

    fn instruction(&mut self, inst: &Instruction, point: Point) -> Option<NodeKind> {
        if inst.op == Op::Load && self.is_local(inst.id(0)) {
            return Some(self.read(inst.id(0), point));
        }
        let is_matrix = self.builder.module.op_of(inst.ty) == Op::TypeCooperativeMatrixKHR;
        let mut operand = |at| self.operand(inst.id(at), point);
        Some(match inst.op {
            Op::Load => NodeKind::Unknown,
            Op::Phi => {
                let pairs = inst.operands.as_chunks().0.iter();
                let ways =
                    pairs.filter_map(|&[value, label]| self.way(Id(value), Id(label), point));
                NodeKind::Merge(ways.collect::<Option<_>>()?)
            }
            Op::Select => {
                let [condition, yes, no] = [0, 1, 2].map(operand);
                let detail =
                    self.detail(point, Source::Value(inst.id(0)), self.type_of(inst.id(0)));
                let chosen = self.push(self.count(inst.result), NodeKind::Choice(detail, yes, no));
                NodeKind::Each(vec![chosen, condition])
            }
            Op::CompositeConstruct if is_matrix => self.computed(inst, point),
            Op::CompositeConstruct => {
                NodeKind::Sequence((0..inst.operands.len()).map(operand).collect())
            }
            Op::CompositeExtract => {
                NodeKind::Part(operand(0), self.literal_offset(inst.id(0), inst.words_from(1))?)
            }
            Op::CompositeInsert => NodeKind::Insert(
                operand(1),
                operand(0),
                self.literal_offset(inst.id(1), inst.words_from(2))?,
            ),
            Op::VectorExtractDynamic => {
                NodeKind::Part(operand(0), self.component(inst.id(1), point))
            }
            Op::VectorInsertDynamic => {
                NodeKind::Insert(operand(0), operand(1), self.component(inst.id(2), point))
            }
            _ => self.listed(inst, point).unwrap_or_else(|| self.computed(inst, point)),
        })
    }

    /// None for an edge that cannot be taken, and inside that for one whose events are not known.
    fn way(&mut self, value: Id, label: Id, point: Point) -> Option<Option<Way>> {
        let body = self.bodies[point.function.0 as usize];
        let from = body.flow.index(label)?;
        let value = self.operand(value, self.points.end_of(point.function, from));
        let after = self.points.along(self.builder, body, vec![(from, point.block)]);
        Some(after.map(|after| Way { after, value }))
    }

    pub(super) fn literal_offset(&self, whole: Id, indices: &[u32]) -> Option<Offset> {
        let step = |(sum, ty): (u32, TypeId), &index: &u32| {
            let (step, inner) = PathStep::into(&self.builder.layouts, ty, Id::NONE, Some(index))?;
            let scalars = match step {
                PathStep::Member { scalars, .. } => scalars,
                PathStep::Element { scalars, .. } => scalars.checked_mul(index)?,
            };
            Some((sum.checked_add(scalars)?, inner))
        };
        Some(Offset::Fixed(indices.iter().try_fold((0, self.type_of(whole)), step)?.0))
    }

    fn component(&mut self, index: Id, point: Point) -> Offset {
        let fixed = self.builder.constants.word(index).map(Offset::Fixed);
        let recorded =
            || self.detail(point, Source::Value(index), self.type_of(index)).map(Offset::Recorded);
        fixed.or_else(recorded).unwrap_or(Offset::Unknown)
    }

    fn glsl(&self, inst: &Instruction) -> Option<Glsl> {
        let (set, number) = self.builder.module.extended(inst)?;
        Glsl::from_u32(number).filter(|_| set == ExtSet::Glsl)
    }

    /// The instructions that move scalars about, or that mix some of them.
    fn listed(&mut self, inst: &Instruction, point: Point) -> Option<NodeKind> {
        let first = if inst.op == Op::ExtInst { 2 } else { 0 };
        let [left, right] = [first, first + 1].map(|at| inst.id(at));
        let (count, size) = (self.count(inst.result), self.count(left));
        if !(1..=MAX_LISTED).contains(&count) || !(1..=MAX_LISTED).contains(&size) {
            return None;
        }
        let columns = match self.builder.layouts.types()[self.type_of(left)] {
            Type::Sequence { len: Some(len @ 1..), .. } => len,
            _ => 1,
        };
        // A matrix is its columns, one after the other. `inner` is the length of each dot product.
        let product = |inner: u32, at: u32| {
            let rows = (size / inner).max(1);
            (0..inner)
                .flat_map(|k| [(left, k * rows + at % rows), (right, at / rows * inner + k)])
                .collect()
        };
        let glsl = self.glsl(inst);
        let sources = |at: u32| -> Option<Vec<(Id, u32)>> {
            Some(match inst.op {
                Op::VectorShuffle => match inst.word(2 + at as usize) {
                    u32::MAX => Vec::new(),
                    index if index < size => vec![(left, index)],
                    index => vec![(right, index - size)],
                },
                Op::Transpose => vec![(left, at % columns * (size / columns) + at / columns)],
                Op::Bitcast => (at * size / count..((at + 1) * size).div_ceil(count))
                    .map(|k| (left, k))
                    .collect(),
                Op::OuterProduct => product(1, at),
                Op::VectorTimesMatrix => product(size, at),
                Op::MatrixTimesVector | Op::MatrixTimesMatrix => product(columns, at),
                _ if glsl == Some(Glsl::Cross) => [1, 2]
                    .into_iter()
                    .flat_map(|k| [(left, (at + k) % 3), (right, (at + k) % 3)])
                    .collect(),
                _ => return None,
            })
        };
        let lists: Vec<_> = (0..count).map(sources).collect::<Option<_>>()?;
        let mut nodes = |list: Vec<(Id, u32)>| -> Vec<(NodeId, u32)> {
            list.into_iter().map(|(id, scalar)| (self.operand(id, point), scalar)).collect()
        };
        Some(NodeKind::Listed(lists.into_iter().map(&mut nodes).collect()))
    }

    /// Arithmetic, which works on each component alone unless its operands are larger than its result.
    fn computed(&mut self, inst: &Instruction, point: Point) -> NodeKind {
        let mixes = matches!(
            self.glsl(inst),
            Some(
                Glsl::Normalize
                    | Glsl::Reflect
                    | Glsl::Refract
                    | Glsl::FaceForward
                    | Glsl::MatrixInverse
            )
        );
        let values: Vec<Id> =
            self.builder.module.id_operands(inst).filter(|&id| !self.is_local(id)).collect();
        let (operands, count) = (self.operands(values.into_iter(), point), self.count(inst.result));
        let fits =
            |node: &NodeId| count.is_multiple_of(self.builder.maps.flow.nodes[*node].scalars);
        match operands.iter().all(fits) && !mixes {
            _ if operands.is_empty() => NodeKind::Constant,
            true => NodeKind::Each(operands),
            false => NodeKind::All(operands),
        }
    }
}
