//! From places in the linked text to lines of the user's files, in errors and in the module.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use naga::{Block, Span, Statement};
use spirv::Op;
use wavedbg_spirv::{Id, Instruction, Module, SpirvError, string_words};

use super::directives::Files;
use super::link::Linked;

pub struct Lines<'a> {
    linked: &'a Linked,
    files: &'a Files<'a>,
    /// The offset at which each line starts.
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(linked: &'a Linked, files: &'a Files) -> Self {
        let ends = linked.code.match_indices('\n').map(|(at, _)| at + 1);
        Self { linked, files, starts: [0].into_iter().chain(ends).collect() }
    }

    /// The line of a span, from 0.
    fn index(&self, span: Span) -> Option<usize> {
        let start = span.to_range()?.start;
        Some(self.starts.partition_point(|line| *line <= start) - 1)
    }

    /// One of naga's errors, with each place in the file that holds it.
    pub fn error<'b>(
        &self,
        message: &str,
        labels: impl Iterator<Item = (Span, &'b str)>,
        notes: impl Iterator<Item = String>,
    ) -> String {
        let snippet = |(span, label): (Span, &str)| {
            let (index, range) = (self.index(span)?, span.to_range()?);
            let (file, line) = (*self.linked.origins.get(index)?)?;
            let (start, end) = (self.starts[index], self.starts.get(index + 1)? - 1);
            let marked =
                AnnotationKind::Primary.span(range.start - start..range.end.min(end) - start);
            let text = Snippet::source(&self.linked.code[start..end]).line_start(line as usize);
            Some(text.path(self.files.shown(file)).annotation(marked.label(label.to_owned())))
        };
        let group = Group::with_title(Level::ERROR.primary_title(message))
            .elements(labels.filter_map(snippet))
            .elements(notes.map(|note| Level::NOTE.message(note)));
        Renderer::plain().render(&[group])
    }

    /// naga finds each line by counting from the start of the text, which is slow for a long one. So
    /// each span becomes the number of its line, as an offset into the one line that this returns.
    pub fn shorten(&self, module: &mut naga::Module) -> String {
        let entries = module.entry_points.iter_mut().map(|entry| &mut entry.function);
        for function in module.functions.iter_mut().map(|(_, function)| function).chain(entries) {
            let old: Vec<_> = function.expressions.drain().collect();
            for (_, expression, span) in old {
                function.expressions.append(expression, self.numbered(span));
            }
            self.shorten_block(&mut function.body);
        }
        " ".repeat(self.starts.len() + 2)
    }

    fn numbered(&self, span: Span) -> Span {
        self.index(span).map_or(Span::UNDEFINED, |index| (index + 1..index + 2).into())
    }

    fn shorten_block(&self, block: &mut Block) {
        for (statement, span) in block.span_iter_mut() {
            span.into_iter().for_each(|span| *span = self.numbered(*span));
            match statement {
                Statement::Block(inner) => self.shorten_block(inner),
                Statement::If { accept: first, reject: second, .. }
                | Statement::Loop { body: first, continuing: second, .. } => {
                    self.shorten_block(first);
                    self.shorten_block(second);
                }
                Statement::Switch { cases, .. } => {
                    cases.iter_mut().for_each(|case| self.shorten_block(&mut case.body));
                }
                _ => {}
            }
        }
    }

    /// Gives a module that was written after [`Self::shorten`] its real files and lines.
    pub fn restore(&self, module: &Module) -> Result<Module, SpirvError> {
        let plain = |op, operands| Instruction::new(op, Id::NONE, Id::NONE, operands);
        let (mut instructions, mut names) = (Vec::new(), Vec::new());
        let mut bound = module.bound;
        for inst in module.instructions() {
            match inst.op {
                Op::Source => {
                    names.push(inst.word(2));
                    for source in &self.files.sources[1..] {
                        let name = string_words(&source.name);
                        instructions.push(Instruction::new(Op::String, Id::NONE, Id(bound), name));
                        names.push(bound);
                        bound += 1;
                    }
                    instructions.push(plain(Op::Source, inst.operands[..3].to_vec()));
                }
                Op::SourceContinued => {}
                Op::Line => {
                    // The column counts from 1, and the first stands for no line.
                    let origin = self.linked.origins.get((inst.word(2) as usize).wrapping_sub(2));
                    instructions.push(match origin.copied().flatten() {
                        Some((file, line)) => plain(Op::Line, vec![names[file], line, 0]),
                        None => plain(Op::NoLine, Vec::new()),
                    });
                }
                _ => instructions.push(inst.clone()),
            }
        }
        Module::assemble(module.version, module.generator, bound, instructions)
    }
}
