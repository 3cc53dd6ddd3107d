//! A graph as text, for snapshots and for the verifier's reports.
//!
//! `%7` is a value, `?8` a shadow, `$Lane` an input, and a constant is its number.

use std::fmt::{self, Display, Formatter};

use super::operands::{Side, Vals};
use super::{Access, AtomicOp, Combiner, Def, Edge, Exit, Graph, Inst, Rows, Val};
use crate::memory_model::Class;

impl Display for Graph {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (index, block) in self.blocks.iter().enumerate() {
            writeln!(f, "block {index}:")?;
            for inst in &block.insts {
                writeln!(f, "    {}", self.inst_text(inst))?;
            }
            match &block.exit {
                Exit::End => writeln!(f, "    end"),
                Exit::Jump => writeln!(f, "    jump"),
                Exit::Branch(condition) => writeln!(f, "    branch {}", self.val_text(*condition)),
                Exit::Barrier { semantics, .. } if semantics.covers(Class::Buffer) => {
                    writeln!(f, "    barrier with buffers")
                }
                Exit::Barrier { .. } => writeln!(f, "    barrier"),
                Exit::Trap { reason, .. } => writeln!(f, "    trap {reason:?}"),
            }?;
            for edge in &block.edges {
                writeln!(f, "        {}", self.edge_text(edge))?;
            }
        }
        Ok(())
    }
}

impl Graph {
    pub(super) fn val_text(&self, val: Val) -> String {
        match self.values.get(val.index()) {
            Some(Def::Constant(small @ ..=0xffff)) => small.to_string(),
            Some(Def::Constant(bits)) => format!("{bits:#x}"),
            Some(Def::Input(input)) => format!("${input:?}"),
            Some(Def::Shadow) => format!("?{}", val.0),
            Some(Def::Computed) | None => format!("%{}", val.0),
        }
    }

    fn inst_text(&self, inst: &Inst) -> String {
        let (mut results, mut args) = (Vec::new(), Vec::new());
        inst.fields(|side, name, operand| {
            let mut vals = Vals::new();
            operand.values(&mut vals);
            let texts: Vec<String> = vals.iter().map(|&val| self.val_text(val)).collect();
            match (side, inst, &texts[..]) {
                (.., []) => {}
                (Side::Result, ..) => results.extend(texts),
                (_, Inst::Compute(_) | Inst::Pair(_), _) => args.extend(texts),
                (.., [one]) => args.push(format!("{name}: {one}")),
                _ => args.push(format!("{name}: [{}]", texts.join(" "))),
            }
        });
        let equals = if results.is_empty() { "" } else { " = " };
        format!("{}{equals}{}({})", results.join(", "), heading(inst), args.join(", "))
    }

    fn edge_text(&self, edge: &Edge) -> String {
        let moves = edge.moves.iter().map(|step| {
            let how = if step.escapes { "keeps" } else { "=" };
            format!(", {} {how} {}", self.val_text(step.to), self.val_text(step.from))
        });
        format!("to {}{}", edge.target, moves.collect::<String>())
    }
}

/// The name, with the constants that decide what the instruction does.
fn heading(inst: &Inst) -> String {
    let memory = |Access { memory, displacement, bytes, quiet, .. }: &Access| {
        let quiet = if *quiet { ", quiet" } else { "" };
        format!("memory {} + {displacement}, {bytes} bytes{quiet}", memory.0)
    };
    let rows = |Rows { values, len, displacement, .. }: &Rows| {
        format!("rows {values}..{} + {displacement}", values + len)
    };
    let combiner = |Combiner { operator, scalar, .. }: Combiner| format!("{operator:?} {scalar:?}");
    let constants = match inst {
        Inst::Compute(inst) => return format!("{:?}", inst.op),
        Inst::Pair(inst) => return format!("{:?}.{:?}", inst.inner, inst.outer),
        Inst::Wide(_)
        | Inst::Unwritten(_)
        | Inst::Pack(_)
        | Inst::Unpack(_)
        | Inst::Locate(_)
        | Inst::Resolve(_)
        | Inst::Rearrange(_)
        | Inst::Clock(_)
        | Inst::Demote(_)
        | Inst::WholeWave(_)
        | Inst::Within(_)
        | Inst::Partition(_) => return inst.name().to_owned(),
        Inst::MultiplyAdd(inst) => format!("{:?} {:?}", inst.products, inst.sides),
        Inst::Undefine(inst) => format!("{:#x}", inst.origin),
        Inst::Shuffle(inst) => format!("{:#x}", inst.origin),
        Inst::Load(inst) => memory(&inst.access),
        Inst::Store(inst) => memory(&inst.access),
        Inst::Atomic(inst) => match inst.op {
            AtomicOp::Combine(how) => format!("{}, {}", combiner(how), memory(&inst.access)),
            op => format!("{op:?}, {}", memory(&inst.access)),
        },
        Inst::Lookup(inst) => format!("{} entries", inst.table.len()),
        Inst::Descriptor(inst) => format!("memory {}", inst.memory.0),
        Inst::TexelStore(inst) => format!("memory {}", inst.memory.0),
        Inst::TexelValue(inst) => format!("memory {}", inst.memory.0),
        Inst::Size(inst) => format!("memory {}", inst.memory.0),
        Inst::RowLoad(inst) => rows(&inst.rows),
        Inst::RowStore(inst) => rows(&inst.rows),
        Inst::RowReset(inst) => rows(&inst.rows),
        Inst::Across(inst) => format!("{:?}", inst.kind),
        Inst::Combine(inst) => {
            format!("{}, {:?}, {} lanes", combiner(inst.combiner), inst.span, inst.cluster)
        }
        Inst::Used(inst) => format!("{:?}", inst.what),
        Inst::Uniform(inst) => format!("{} lanes", inst.cluster),
        Inst::BadCluster(inst) => format!("{} lanes", inst.size),
        Inst::Fence(inst) => format!("{:?}, wave: {}", inst.semantics, inst.joins_wave),
        Inst::Magnitudes(inst) => format!("from {:#x}", inst.limit),
        Inst::Classified(inst) => inst.operation.name.to_owned(),
        Inst::Probe(inst) => format!("site {}", inst.site.0),
        Inst::Print(inst) => format!("{:?}", inst.call.format),
    };
    format!("{}<{constants}>", inst.name())
}
