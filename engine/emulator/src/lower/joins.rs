//! Edges between blocks, and the values that differ by the edge that a lane came along.

use super::Lowering;
use super::value::Value;
use crate::ir::{Edge, Exit, Move, Val};

/// An edge whose target is not open yet.
pub struct Arrival {
    pub block: usize,
    edge: usize,
    /// The thread's variables, then what else the edge hands over.
    pub state: Vec<Value>,
}

/// A loop whose branch back is still to come.
pub struct OpenLoop {
    header: usize,
    /// The places in the state that the loop may change, with their values at its header.
    carried: Vec<(usize, Value)>,
}

impl Lowering<'_> {
    /// Adds an edge to the current block's exit.
    pub(super) fn depart(&mut self, handed: Vec<Value>) -> Arrival {
        let mut state = self.state.clone();
        state.extend(handed);
        self.visited += state.len() / 8;
        let edges = &mut self.b.block().edges;
        edges.push(Edge::default());
        Arrival { edge: edges.len() - 1, block: self.b.current(), state }
    }

    /// Ends the current block with a jump.
    pub(super) fn jump(&mut self, handed: Vec<Value>) -> Arrival {
        self.b.block().exit = Exit::Jump;
        self.depart(handed)
    }

    /// Goes on where the edges meet, with the state that they bring. False if there are none.
    pub(super) fn arrive(&mut self, mut arrivals: Vec<Arrival>) -> bool {
        let current = self.b.current();
        let only = |arrival: &mut Arrival| arrival.block == current;
        if arrivals.len() == 1
            && matches!(self.b.block().exit, Exit::Jump)
            && let Some(arrival) = arrivals.pop_if(only)
        {
            self.b.block().edges.clear();
            self.b.block().exit = Exit::End;
            self.state = arrival.state;
            return true;
        }
        let Some(len) = arrivals.iter().map(|arrival| arrival.state.len()).min() else {
            return false;
        };
        let target = self.b.open(arrivals.iter().map(|arrival| arrival.block));
        for arrival in &arrivals {
            self.edge(arrival).target = target;
        }
        self.state = (0..len).map(|slot| self.meet(&arrivals, slot)).collect();
        true
    }

    /// Begins a loop here. `changes` tells the places in the state that it may change.
    pub(super) fn open_loop(&mut self, changes: impl Fn(usize) -> bool) -> OpenLoop {
        let entry = self.jump(Vec::new());
        let header = self.b.open([entry.block].into_iter());
        self.edge(&entry).target = header;
        self.b.block().loop_location = self.location;
        self.b.block().loop_path = self.b.path;
        let mut carried = Vec::new();
        for slot in (0..entry.state.len()).filter(|&slot| changes(slot)) {
            if self.is_too_large() {
                break;
            }
            self.state[slot] = entry.state[slot].map(|from, def| {
                let to = self.b.graph.add_value(def);
                self.add_move(&entry, to, from);
                to
            });
            carried.push((slot, self.state[slot].clone()));
        }
        OpenLoop { header, carried }
    }

    /// Leads an edge back to a loop's header. False if a pointer would change its variable.
    pub(super) fn close_loop(&mut self, open: &OpenLoop, back: &Arrival) -> bool {
        self.edge(back).target = open.header;
        open.carried.iter().all(|(slot, carried)| match back.state.get(*slot) {
            Some(value) if value.same_shape(carried) => {
                for (to, from) in carried.parts().into_iter().zip(value.parts()) {
                    self.add_move(back, to, from);
                }
                true
            }
            _ => carried.part_count() == 0,
        })
    }

    fn meet(&mut self, arrivals: &[Arrival], slot: usize) -> Value {
        let mut set =
            arrivals.iter().map(|arrival| &arrival.state[slot]).filter(|v| **v != Value::Unset);
        let Some(first) = set.next() else { return Value::Unset };
        if arrivals.iter().all(|arrival| arrival.state[slot] == *first) {
            return first.clone();
        }
        if !set.all(|other| other.same_shape(first)) || self.is_too_large() {
            return Value::Ambiguous;
        }
        let parts: Vec<Vec<Val>> = arrivals.iter().map(|edge| edge.state[slot].parts()).collect();
        self.visited += first.part_count() * arrivals.len() / 8;
        let mut next = 0..;
        first.map(|val, def| {
            let index = next.next().expect("the range has no end");
            let inputs = parts.iter().map(|parts| parts.get(index).copied().unwrap_or(Val::ZERO));
            if inputs.clone().all(|input| input == val) {
                return val;
            }
            let to = self.b.graph.add_value(def);
            arrivals.iter().zip(inputs).for_each(|(edge, from)| self.add_move(edge, to, from));
            to
        })
    }

    fn edge(&mut self, arrival: &Arrival) -> &mut Edge {
        &mut self.b.graph.blocks[arrival.block].edges[arrival.edge]
    }

    fn add_move(&mut self, arrival: &Arrival, to: Val, from: Val) {
        self.b.size += 1;
        self.edge(arrival).moves.push(Move { to, from, escapes: false });
    }
}
