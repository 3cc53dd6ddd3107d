//! One dispatch of a job: a program with its inputs, and what is expected of it.

use std::path::PathBuf;
use std::sync::Arc;

use trace_format::{BufferId, Dispatch, Execution, Judgement, Table};

use crate::draws::Stages;
use crate::error::{FrontendError, Result};
use crate::inputs::{self, Inputs};
use crate::judge::{self, Expectations, Memory, Undefined};
use crate::program::Program;
use crate::{Assignment, Save, Shader, View};

/// The most workgroups in a dispatch.
const MAX_GROUPS: u64 = u32::MAX as u64;

/// All that is needed to run one dispatch and to judge the result.
#[derive(Debug)]
pub struct Task {
    /// That of the plain build, or of the only one. [`crate::Resources::bind`] adds what earlier
    /// dispatches left.
    pub dispatch: Dispatch,
    /// The module of the debug build, if there are two.
    pub debug: Option<Arc<Vec<u32>>>,
    /// The scalars of each buffer.
    pub views: Table<BufferId, View>,
    /// The buffers that are to be written to files, as this dispatch leaves them.
    pub saves: Vec<Save>,
    /// What the user should know, such as which inputs got a default.
    pub notices: Vec<String>,
    pub(crate) expectations: Expectations,
    /// Those of a draw that is not settled yet.
    pub(crate) stages: Option<Stages>,
}

impl Task {
    /// Compares the outputs of a run of either build with the expectations.
    pub fn judge(
        &self,
        dispatch: &Dispatch,
        execution: &Execution,
        undefined: Undefined,
    ) -> Result<Judgement> {
        judge::judge(
            &self.expectations,
            &Memory { dispatch, execution, views: &self.views, undefined },
        )
    }

    /// Whether anything is expected of a run.
    pub fn has_expectations(&self) -> bool {
        !self.expectations.is_empty()
    }
}

/// A task whose inputs are being filled.
pub(crate) struct Draft<'p> {
    program: &'p Program,
    groups: [u32; 3],
    pub inputs: Inputs<'p>,
    pub expectations: Expectations,
}

impl<'p> Draft<'p> {
    /// Begins with the inputs and the expectations of the shader's own directives. The files that
    /// it is made from are added to `paths`.
    pub fn new(
        shader: &Shader,
        program: &'p Program,
        groups: Option<[u32; 3]>,
        paths: &mut Vec<PathBuf>,
    ) -> Result<Self> {
        if groups.is_some() && program.stages.is_some() {
            let problem = "a draw has no workgroups; --target gives its size";
            return Err(FrontendError::input(&shader.source.unit.shown, problem));
        }
        let groups = groups.or(shader.directives.groups).unwrap_or([1; 3]);
        let product =
            |axes: [u32; 3]| axes.iter().fold(1u64, |all, &n| all.saturating_mul(n.into()));
        if !(1..=MAX_GROUPS).contains(&product(groups)) {
            let problem = format!("a dispatch has 1 to {MAX_GROUPS} workgroups");
            return Err(FrontendError::input(&shader.source.unit.shown, problem));
        }
        let threads =
            [0, 1, 2].map(|axis| u64::from(groups[axis]) * u64::from(program.group_size[axis]));
        let threads = program.stages.as_ref().map_or(threads, Stages::threads);
        let mut inputs = Inputs::new(&program.interface, threads);
        paths.extend(program.paths.iter().chain(&shader.source.options.pipeline).cloned());
        let (own, unit) = (&shader.directives.inputs, &shader.source.unit);
        let expectations = own.apply(unit, &program.reflection, &mut inputs, paths)?;
        program.stages.iter().try_for_each(|stages| stages.clear_targets(&mut inputs))?;
        Ok(Self { program, groups, inputs, expectations })
    }

    /// `--set` for a uniform.
    pub fn set(&mut self, given: &Assignment) -> Result<()> {
        inputs::apply_uniform(&mut self.inputs, given, &self.program.constant_names)
    }

    /// Gives zeros to whatever nothing has filled.
    pub fn finish(mut self) -> Result<Task> {
        let draw = self.program.stages.as_ref().map(|it| it.draw(&mut self.inputs)).transpose()?;
        let (program, filled) = (self.program, self.inputs.finish()?);
        Ok(Task {
            dispatch: Dispatch {
                groups: self.groups,
                buffers: filled.buffers,
                bindings: filled.bindings,
                push_constants: filled.push_constants,
                draw,
                ..program.dispatch.clone()
            },
            debug: program.debug.clone(),
            views: filled.views,
            saves: Vec::new(),
            notices: [program.notices.clone(), filled.notices].concat(),
            expectations: self.expectations,
            stages: program.stages.clone(),
        })
    }
}
