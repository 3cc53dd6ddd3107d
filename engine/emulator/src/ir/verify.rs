//! The rules that every graph keeps, and that the allocator and the machine rely on.

use super::{Def, Exit, Graph, Inst, Val};

/// The rule that is broken, and where.
pub type Verified = Result<(), String>;

/// Where a value is written: its block, and the number of instructions that have run there.
type Home = Option<(usize, usize)>;

impl Graph {
    /// The rules that hold whatever the module was: all indices are in range, a value has one
    /// writer, and shadows stay apart from values.
    pub fn verify_shape(&self) -> Verified {
        let mut writers = vec![None; self.values.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            let require = |holds: bool, rule: &str| match holds {
                true => Ok(()),
                false => Err(format!("block {index}: {rule}")),
            };
            let edges = match block.exit {
                Exit::End | Exit::Trap { .. } => 0,
                Exit::Jump | Exit::Barrier { .. } => 1,
                Exit::Branch(_) => 2,
            };
            require(block.edges.len() == edges, "its edges do not fit its exit")?;
            let inside = block.edges.iter().all(|edge| edge.target < self.blocks.len());
            require(inside, "an edge leads to no block")?;
            require(block.uses().all(|val| val.index() < writers.len()), "it reads no value")?;
            let mut write = |val: Val, by_move: bool| {
                let def = self.values.get(val.index());
                require(matches!(def, Some(Def::Computed | Def::Shadow)), "it writes a constant")?;
                let earlier = writers[val.index()].replace(by_move);
                let is_only = earlier.is_none_or(|earlier_by_move| earlier_by_move && by_move);
                require(is_only, &format!("{} has two writers", self.val_text(val)))
            };
            for inst in &block.insts {
                inst.results().into_iter().try_for_each(|val| write(val, false))?;
                require(self.fits(inst), &format!("a {} has wrong operands", inst.name()))?;
            }
            for step in block.edges.iter().flat_map(|edge| &edge.moves) {
                write(step.to, true)?;
                let keeps_kind = self.is_shadow(step.to) || !self.is_shadow(step.from);
                require(keeps_kind, "a move makes a value of a shadow")?;
            }
        }
        Ok(())
    }

    /// The rule that a valid module also gives: on every way to a read, the value is written first.
    pub fn verify_order(&self) -> Verified {
        let (homes, tree) = (self.homes()?, self.dominator_tree());
        for (index, block) in self.blocks.iter().enumerate() {
            let Some((own, _)) = tree[index] else { continue };
            let read = |val: Val, position: usize, anywhere: bool| {
                let is_written = match homes[val.index()] {
                    None => !matches!(self.values[val.index()], Def::Computed | Def::Shadow),
                    Some((home, ESCAPED)) => home < index,
                    Some((home, after)) if home == index => after <= position,
                    Some((home, _)) if anywhere => home < index,
                    Some((home, _)) => tree[home].is_some_and(|(at, end)| (at..end).contains(&own)),
                };
                let fault = || format!("block {index}: {} may be unwritten", self.val_text(val));
                is_written.then_some(()).ok_or_else(fault)
            };
            for (position, inst) in block.insts.iter().enumerate() {
                inst.args().into_iter().try_for_each(|val| read(val, position, false))?;
            }
            if let Exit::Branch(condition) = block.exit {
                read(condition, block.insts.len(), false)?;
            }
            for step in block.edges.iter().flat_map(|edge| &edge.moves) {
                // Every way out of a loop takes a copy along, whether or not it has the value.
                read(step.from, block.insts.len(), step.escapes)?;
            }
        }
        Ok(())
    }

    fn fits(&self, inst: &Inst) -> bool {
        let rows = |rows: &super::Rows| rows.values.max(rows.shadows) + rows.len <= self.rows;
        let tracks = |value: Val, shadow: Val| !self.is_shadow(value) && self.is_shadow(shadow);
        match inst {
            Inst::Compute(inst) => {
                let from_shadow = inst.operands.iter().any(|&val| self.is_shadow(val));
                (inst.op.arity()..=4).contains(&inst.operands.len())
                    && (self.is_shadow(inst.result) || !from_shadow)
            }
            Inst::Pair(inst) => inst.outer.pairs_with(inst.inner) && !self.is_shadow(inst.result),
            Inst::Unwritten(inst) => self.is_shadow(inst.shadow),
            Inst::Undefine(inst) => self.is_shadow(inst.shadow),
            Inst::Pack(_) | Inst::Unpack(_) => {
                inst.results().iter().all(|&val| self.is_shadow(val))
            }
            Inst::Load(inst) => inst.access.bytes <= 4 && tracks(inst.value, inst.shadow),
            Inst::Store(inst) => inst.access.bytes <= 4 && !self.is_shadow(inst.value),
            Inst::RowLoad(inst) => rows(&inst.rows) && tracks(inst.value, inst.shadow),
            Inst::RowStore(inst) => rows(&inst.rows) && !self.is_shadow(inst.value),
            Inst::RowReset(inst) => rows(&inst.rows),
            Inst::Shuffle(inst) => tracks(inst.result, inst.result_shadow),
            Inst::Combine(inst) => inst.cluster.is_power_of_two(),
            _ => true,
        }
    }

    /// A value that moves write is at home in their target, and each edge to there must write it.
    fn homes(&self) -> Result<Vec<Home>, String> {
        let mut homes: Vec<Home> = vec![None; self.values.len()];
        let mut entered: Vec<Option<Vec<Val>>> = vec![None; self.blocks.len()];
        for (index, block) in self.blocks.iter().enumerate() {
            for (position, inst) in block.insts.iter().enumerate() {
                for val in inst.results() {
                    homes[val.index()] = Some((index, position + 1));
                }
            }
            for edge in &block.edges {
                let mut written = Vec::new();
                for step in &edge.moves {
                    let home = if step.escapes { (index, ESCAPED) } else { (edge.target, 0) };
                    homes[step.to.index()].get_or_insert(home);
                    written.extend((!step.escapes).then_some(step.to));
                }
                written.sort_unstable();
                if *entered[edge.target].get_or_insert_with(|| written.clone()) != written {
                    return Err(format!("block {}: its edges write different values", edge.target));
                }
            }
        }
        Ok(homes)
    }

    /// For each block that can be reached, its number in a walk of the dominator tree, and the
    /// number after those of the blocks that it dominates.
    fn dominator_tree(&self) -> Vec<Option<(usize, usize)>> {
        let mut parents = vec![None; self.blocks.len()];
        parents[0] = Some(0);
        for (index, block) in self.blocks.iter().enumerate() {
            let is_reached = parents[index].is_some();
            for edge in block.edges.iter().filter(|edge| is_reached && edge.target > index) {
                let (mut a, mut b) = (index, parents[edge.target].unwrap_or(index));
                while a != b {
                    let later = if a > b { &mut a } else { &mut b };
                    *later = parents[*later].expect("a dominator is reached");
                }
                parents[edge.target] = Some(a);
            }
        }
        let children = || (0..).zip(&parents).skip(1).filter_map(|(at, up)| Some((at, (*up)?)));
        let mut sizes = vec![1; parents.len()];
        for (child, parent) in children().collect::<Vec<_>>().into_iter().rev() {
            sizes[parent] += sizes[child];
        }
        let (mut tree, mut free) = (vec![None; parents.len()], vec![1; parents.len()]);
        tree[0] = Some((0, sizes[0]));
        for (child, parent) in children() {
            tree[child] = Some((free[parent], free[parent] + sizes[child]));
            free[child] = free[parent] + 1;
            free[parent] += sizes[child];
        }
        tree
    }
}

/// In place of a position: the value is written on the ways out of a loop, from this block on.
const ESCAPED: usize = usize::MAX;
