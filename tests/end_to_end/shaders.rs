//! Makes GLSL shaders from a seed: nested branches, loops, jumps, calls and wave ops.
//!
//! The specification fixes every mask and value in them. They ask for maximal reconvergence, have no
//! `switch` and no float, read only active lanes, store only to their own words, and always end.

use crate::support::Random;

const VARIABLES: [&str; 3] = ["a", "b", "c"];
/// The words of the output that belong to each thread.
const WORDS: u32 = 4;

const PREAMBLE: &str = "#version 460
#extension GL_EXT_maximal_reconvergence : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_clustered : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_vote : require
layout(binding = 0) buffer Results { uint results[]; };
#define T gl_LocalInvocationIndex
";

pub fn generate(seed: u64) -> String {
    let mut writer =
        Writer { random: Random(seed), text: PREAMBLE.to_owned(), ..Writer::default() };
    let threads = writer.random.pick(&[13, 16, 32, 40, 64]);
    writer.line(format!("layout(local_size_x = {threads}) in;"));
    for number in 0..writer.random.below(3) {
        writer.line(format!("uint f{number}(uint a, inout uint b) {{"));
        writer.body("uint c = a ^ T;", 5, true);
        writer.functions += 1;
    }
    writer.line("void main() [[maximally_reconverges]] {");
    writer.body("uint a = T, b = T * 2654435761u >> 27, c = 1u;", 16, false);
    writer.text
}

#[derive(Default)]
struct Writer {
    random: Random,
    text: String,
    depth: usize,
    /// The statements that the function may still get.
    budget: u32,
    returns_value: bool,
    /// The functions that may be called, and the loops around this place.
    functions: u32,
    loops: u32,
    counters: u32,
}

impl Writer {
    fn line(&mut self, line: impl AsRef<str>) {
        self.text += &format!("{}{}\n", "    ".repeat(self.depth), line.as_ref());
    }

    fn body(&mut self, start: &str, budget: u32, returns_value: bool) {
        (self.budget, self.returns_value, self.depth) = (budget, returns_value, 1);
        self.line(start);
        while self.budget > 0 {
            self.statement();
        }
        self.leave();
        self.depth = 0;
        self.line("}");
    }

    fn leave(&mut self) {
        let value = format!("subgroupAdd(a) + {}", self.random.pick(&["b", "c", "b * c"]));
        match self.returns_value {
            true => self.line(format!("return {value};")),
            false => self.line(format!("results[T * {WORDS}] = {value}; return;")),
        }
    }

    /// The inside of a pair of braces, which may end in a jump.
    fn block(&mut self, may_jump: bool) {
        self.depth += 1;
        for _ in 0..=self.random.below(3).min(self.budget) {
            self.statement();
        }
        match self.random.below(8) {
            0 | 1 if may_jump && self.loops > 0 => self.line("break;"),
            2 | 3 if may_jump && self.loops > 0 => self.line("continue;"),
            4 if may_jump => self.leave(),
            _ => {}
        }
        self.depth -= 1;
    }

    fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        let (target, may_nest) = (self.random.pick(&VARIABLES), self.depth < 5 && self.budget > 0);
        let line = match self.random.below(12) {
            0..=3 if may_nest => return self.branch(),
            4 | 5 if may_nest && self.loops < 3 => return self.repeat(),
            6 | 7 if self.functions > 0 => {
                let (callee, argument) = (self.random.below(self.functions), self.value());
                format!("{target} = f{callee}({argument}, {});", self.random.pick(&VARIABLES))
            }
            8 => {
                format!("results[T * {WORDS} + {}] += {target};", 1 + self.random.below(WORDS - 1))
            }
            9 => {
                format!("{target} = {} ? {} : {};", self.condition(), self.wave_op(), self.value())
            }
            _ => format!("{target} {}= {};", self.random.pick(&["", "+", "^"]), self.wave_op()),
        };
        self.line(line);
    }

    fn branch(&mut self) {
        let condition = self.condition();
        self.line(format!("if ({condition}) {{"));
        self.block(true);
        if self.random.below(2) == 0 {
            self.line("} else {");
            self.block(true);
        }
        self.line("}");
    }

    /// Each loop counts its turns before anything can skip that.
    fn repeat(&mut self) {
        let (i, turns) = (format!("i{}", self.counters), format!("{} % 4u", self.value()));
        let condition = self.condition();
        let (open, close) = match self.random.below(5) {
            0 => (format!("for (uint {i} = 0u; {i} < {turns}; {i}++) {{"), "}".to_owned()),
            1 => {
                let step = format!("{i}++, c += {}", self.wave_op());
                (format!("for (uint {i} = 0u; {i} <= {turns}; {step}) {{"), "}".to_owned())
            }
            2 => (format!("uint {i} = 0u; while ({i}++ < 3u && {condition}) {{"), "}".to_owned()),
            3 => (format!("uint {i} = 0u; do {{"), format!("}} while ({i}++ < {turns});")),
            // A waterfall: each turn serves the lanes with one key, and the others go round again.
            _ => (
                format!(
                    "for (uint {i} = {turns};;) {{ if (subgroupBroadcastFirst({i}) != {i}) continue; if ({i}++ > 2u) break;"
                ),
                self.random.pick(&["}", "break; }"]).to_owned(),
            ),
        };
        (self.counters, self.loops) = (self.counters + 1, self.loops + 1);
        self.line(open);
        self.block(false);
        self.line(close);
        self.loops -= 1;
    }

    fn value(&mut self) -> String {
        let (first, second) =
            (self.random.pick(&["a", "b", "c", "T"]), self.random.pick(&["a", "b", "c", "T"]));
        match self.random.below(4) {
            0 => first.to_owned(),
            1 => format!("({first} + {}u)", self.random.below(9)),
            2 => format!("({first} >> {}u)", 1 + self.random.below(3)),
            _ => format!("({first} {} {second})", self.random.pick(&["+", "-", "*", "^", "|"])),
        }
    }

    fn comparison(&mut self) -> String {
        let divisor = 2 + self.random.below(4);
        let (value, operator) = (self.value(), self.random.pick(&["==", "!=", ">"]));
        format!("({value} + T) % {divisor}u {operator} {}u", self.random.below(divisor - 1))
    }

    fn condition(&mut self) -> String {
        let first = self.comparison();
        match self.random.below(10) {
            0 => self.random.pick(&["subgroupElect()", "!subgroupElect()"]).to_owned(),
            1 => format!("subgroup{}({first})", self.random.pick(&["Any", "All", "AllEqual"])),
            2 => format!(
                "({first} {} {} % 2u == 0u)",
                self.random.pick(&["&&", "||"]),
                self.wave_op()
            ),
            3 => format!("gl_SubgroupInvocationID < {}u", 1 + self.random.below(7)),
            _ => first,
        }
    }

    fn wave_op(&mut self) -> String {
        let value = self.value();
        let operator = self.random.pick(&["Add", "Add", "Mul", "Min", "Max", "And", "Or", "Xor"]);
        let span = self.random.pick(&["", "Inclusive", "Exclusive"]);
        match self.random.below(9) {
            0 => format!("subgroupBallot({}).x", self.comparison()),
            1 => format!("subgroupBallot{span}BitCount(subgroupBallot(true))"),
            2 => format!("subgroupBroadcastFirst({value})"),
            3 => format!("subgroupShuffle({value}, subgroupBallotFindMSB(subgroupBallot(true)))"),
            4 => format!("subgroupClustered{operator}({value}, {}u)", self.random.pick(&[2, 4])),
            _ => format!("subgroup{span}{operator}({value})"),
        }
    }
}
