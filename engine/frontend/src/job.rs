//! A shader at one wave size: its builds, its inputs and its expectations.

use std::path::PathBuf;
use std::sync::Arc;

use trace_format::{BufferId, Dispatch, Execution, Judgement, Language, Table};
use wavedbg_spirv::{Constants, EntryPoint, ForeignFeature, Module, SpecConstant};

use crate::compile::{self, Compiled, Compiler, Flavor, Tool, Unit};
use crate::error::{FrontendError, Result};
use crate::inputs::{self, Inputs, Interface};
use crate::judge::{self, Expectation, Memory};
use crate::options::with_wave_size;
use crate::shader::{Recipe, choose_entry, marked_entries};
use crate::slang_test::{Listing, Wanted, bind_inputs};
use crate::{Assignment, Shader, View, scan};

/// The most workgroups in a dispatch.
const MAX_GROUPS: u64 = u32::MAX as u64;

/// Which builds are made, where the language has two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Builds {
    #[default]
    Both,
    /// Without debug information.
    Plain,
    Debug,
}

/// All that is needed to run a shader and to judge the result.
#[derive(Debug)]
pub struct Job {
    /// That of the plain build, or of the only one.
    pub dispatch: Dispatch,
    /// That of the debug build, if there are two. It has the same buffers.
    pub debug: Option<Dispatch>,
    /// The scalars of each buffer.
    pub views: Table<BufferId, View>,
    /// The buffers that are to be written to files.
    pub saves: Vec<(BufferId, PathBuf)>,
    /// What the user should know, such as which inputs got a default.
    pub notices: Vec<String>,
    /// The files that it was made from.
    pub paths: Vec<PathBuf>,
    expectations: Vec<Expectation>,
}

impl Job {
    /// Compares the outputs of a run of either build with the expectations.
    pub fn judge(&self, execution: &Execution) -> Judgement {
        judge::judge(&self.expectations, &Memory { dispatch: &self.dispatch, execution })
    }

    /// Whether anything is expected of a run.
    pub fn has_expectations(&self) -> bool {
        !self.expectations.is_empty()
    }
}

impl Shader {
    /// Compiles the shader and fills its inputs, with `$wave` standing for `wave_size`.
    pub fn job(&self, wave_size: u32, builds: Builds) -> Result<Job> {
        let mut recipe = self.recipe()?;
        recipe
            .unit
            .defines
            .iter_mut()
            .for_each(|define| *define = with_wave_size(define, wave_size));
        let at_size = |given: &Assignment| Assignment {
            value: with_wave_size(&given.value, wave_size),
            ..given.clone()
        };
        let mut settings: Vec<_> = self.options.uniforms.iter().map(at_size).collect();
        let mut notices = Vec::new();
        let compiled = self.build(&recipe.unit, builds, &mut settings, &mut notices)?;
        let modules: Vec<&Module> = compiled.iter().map(|build| &build.module).collect();
        let richest = &compiled[compiled.len() - 1];

        let mut specialization = recipe
            .pipeline
            .as_ref()
            .map_or(Ok(Vec::new()), |pipeline| pipeline.specialization())?;
        let spec_constants = SpecConstant::all(&richest.module);
        inputs::specialize(&spec_constants, &mut settings, &mut specialization, &mut notices)?;
        let constants = Constants::new(modules[0], &specialization);
        let entry = self.entry(&recipe.unit, modules[0])?;
        if ForeignFeature::find(modules[0], &constants, entry.function).is_some() {
            return Err(self.refusal(&recipe.unit, richest));
        }
        let groups = self.groups(&recipe)?;
        let threads = groups
            .iter()
            .chain(&entry.group_size(modules[0], &constants)?)
            .map(|&count| u64::from(count))
            .product();

        let mut interface = Interface::new(&modules, &specialization)?;
        interface.read_texel_channels(&richest.sources);
        if matches!(recipe.language, Language::Slang | Language::Hlsl)
            && !recipe.pipeline.as_ref().is_some_and(|pipeline| pipeline.gives_bindings())
        {
            interface.separate_register_classes(&richest.sources);
        }
        let mut inputs = Inputs::new(&interface, threads);
        let mut paths = richest.paths.clone();
        let mut expectations =
            self.apply_directives(&mut recipe, &richest.reflection, &mut inputs, &mut paths)?;
        for given in &self.options.buffers {
            inputs::apply_buffer(&mut inputs, &at_size(given))?;
        }
        let constant_names = constant_names(&spec_constants, &richest.module);
        for given in &settings {
            inputs::apply_uniform(&mut inputs, given, &constant_names)?;
        }
        for given in &self.options.expectations {
            expectations.push(Expectation::Buffer(inputs::expectation(
                &mut inputs,
                &at_size(given),
                self.options.tolerance,
            )?));
        }
        let save = |given: &Assignment| {
            Ok((inputs.buffer_named(&given.name)?, PathBuf::from(&given.value)))
        };
        let saves = self.options.saves.iter().map(save).collect::<Result<_>>()?;
        let filled = inputs.finish()?;
        notices.extend(filled.notices);

        let words = |module| {
            interface.rebind(module, &Constants::new(module, &specialization)).map(Arc::new)
        };
        let dispatch = Dispatch {
            module: words(modules[0])?,
            entry: entry.name,
            language: recipe.language,
            sources: richest.sources.iter().cloned().collect(),
            groups,
            buffers: filled.buffers,
            bindings: filled.bindings,
            push_constants: filled.push_constants,
            specialization: specialization.clone(),
        };
        let debug = modules.get(1).map(|module| words(module)).transpose()?;
        let debug = debug.map(|module| Dispatch { module, ..dispatch.clone() });
        Ok(Job { dispatch, debug, views: filled.views, saves, notices, paths, expectations })
    }

    /// One build, or the plain and the debug one, compiled side by side.
    fn build(
        &self,
        unit: &Unit,
        builds: Builds,
        settings: &mut Vec<Assignment>,
        notices: &mut Vec<String>,
    ) -> Result<Vec<Compiled>> {
        if let Some(module) = &self.binary {
            return Ok(vec![compile::adopt(module, &unit.path)?]);
        }
        if unit.language == Language::Wgsl {
            return Ok(vec![compile::compile_wgsl(unit, settings)?]);
        }
        let compiler = Compiler::choose(unit.language, &self.options)?;
        let make = |flavor| {
            compile::compile(unit, &compiler, flavor).map_err(|error| explain(error, unit))
        };
        let compiled = match builds {
            Builds::Plain => vec![make(Flavor::Plain)?],
            Builds::Debug => vec![make(Flavor::Debug)?],
            Builds::Both => std::thread::scope(|scope| {
                let debug = scope.spawn(|| make(Flavor::Debug));
                let mut compiled = vec![make(Flavor::Plain)?];
                match debug.join().expect("compiling does not panic") {
                    Ok(debug) => compiled.push(debug),
                    Err(_) => notices.push(format!(
                        "{} fails with debug information, so there are no lines to step; --build debug shows why",
                        compiler.tool.name()
                    )),
                }
                Ok::<_, FrontendError>(compiled)
            })?,
        };
        if (unit.language, compiler.tool) == (Language::Hlsl, Tool::Slangc) {
            notices.extend(compile::slangc_warnings(&compiled[0].module));
        }
        Ok(compiled)
    }

    fn entry(&self, unit: &Unit, module: &Module) -> Result<EntryPoint> {
        let all = EntryPoint::all(module);
        let known =
            all.iter().filter(|entry| entry.is_compute()).map(|entry| entry.name.clone()).collect();
        // A compiler that was told the entry point may rename it.
        let told = matches!(unit.language, Language::Slang | Language::Hlsl);
        let asked = unit.entry.as_deref().filter(|_| !told || all.len() != 1);
        Ok(EntryPoint::find(module, &choose_entry(&unit.shown, asked, known, all.len())?)?)
    }

    /// Names the feature that the shader needs, at the line that a debug build gives it.
    fn refusal(&self, unit: &Unit, compiled: &Compiled) -> FrontendError {
        let find = |module: &Module| {
            let entry = self.entry(unit, module).ok()?;
            ForeignFeature::find(module, &Constants::new(module, &[]), entry.function)
        };
        let with_lines = || {
            find(&self.build(unit, Builds::Debug, &mut Vec::new(), &mut Vec::new()).ok()?[0].module)
        };
        let found = find(&compiled.module);
        let found = if found.as_ref().is_some_and(|found| found.place.is_some()) {
            found
        } else {
            with_lines().or(found)
        };
        let Some(ForeignFeature { what, variable, place }) = found else {
            return FrontendError::unsupported(&unit.shown, "resources other than buffers");
        };
        let place = match place {
            Some((file, line)) if file == unit.main_source().name => {
                format!("{}:{line}", unit.shown)
            }
            Some((file, line)) => format!("{file}:{line}"),
            None => unit.shown.clone(),
        };
        FrontendError::unsupported(
            place,
            variable.map_or(what.to_owned(), |name| format!("{what}, such as `{name}`,")),
        )
    }

    fn groups(&self, recipe: &Recipe) -> Result<[u32; 3]> {
        let own = recipe
            .pipeline
            .as_ref()
            .and_then(|pipeline| pipeline.groups())
            .or_else(|| recipe.compute.as_ref()?.groups);
        let groups = self.options.groups.or(own).unwrap_or([1; 3]);
        match groups.iter().fold(1u64, |count, &axis| count.saturating_mul(axis.into())) {
            1..=MAX_GROUPS => Ok(groups),
            _ => Err(FrontendError::input(
                &recipe.unit.shown,
                format!("a dispatch has 1 to {MAX_GROUPS} workgroups"),
            )),
        }
    }

    /// Applies the file's own inputs and the pipeline's, and gives what they expect.
    fn apply_directives(
        &self,
        recipe: &mut Recipe,
        reflection: &str,
        inputs: &mut Inputs<'_>,
        paths: &mut Vec<PathBuf>,
    ) -> Result<Vec<Expectation>> {
        let mut expectations = Vec::new();
        let mut buffers = bind_inputs(&recipe.test_inputs.entries, reflection, inputs)?;
        if let Some(pipeline) = &recipe.pipeline {
            expectations = pipeline.apply(inputs, std::mem::take(&mut recipe.checks))?;
        }
        if expectations.is_empty()
            && let (Some(test), Some(wanted)) = (&recipe.compute, self.wanted(recipe)?)
        {
            buffers
                .iter_mut()
                .for_each(|(_, scalar)| *scalar = scalar.filter(|_| test.typed_output));
            expectations.push(Expectation::Listing(Listing { buffers, wanted }));
            paths.extend(Wanted::file(test, &recipe.unit.path));
        }
        let given = self.options.buffers.iter().chain(&self.options.expectations);
        let data = given.filter_map(|given| given.value.strip_prefix('@').map(PathBuf::from));
        paths.extend(
            data.chain(self.options.pipeline.clone()).filter_map(|path| path.canonicalize().ok()),
        );
        Ok(expectations)
    }
}

/// A compiler's complaint of an entry point that is not there, as a list of those that are.
fn explain(error: FrontendError, unit: &Unit) -> FrontendError {
    let FrontendError::Compile { messages, .. } = &error else { return error };
    let Some(name) = &unit.entry else {
        let has_none =
            messages.contains("no exported symbols") || messages.contains("missing entry point");
        let problem = "no compute entry point was found; name one with --entry";
        return if has_none { FrontendError::input(&unit.shown, problem) } else { error };
    };
    let (known, all) = marked_entries(unit);
    let is_missing =
        messages.contains("entry point") && !scan::words(unit.code()).any(|word| word == name);
    match choose_entry(&unit.shown, Some(name), known, all) {
        Err(better) if is_missing => better,
        _ => error,
    }
}

/// What `--set` calls the module's specialization constants and overrides.
fn constant_names(constants: &[SpecConstant], module: &Module) -> Vec<String> {
    use spirv::Op::{SpecConstant, SpecConstantFalse, SpecConstantTrue};
    let settable = module
        .globals()
        .iter()
        .filter(|inst| matches!(inst.op, SpecConstant | SpecConstantTrue | SpecConstantFalse));
    let mut names: Vec<String> = settable.filter_map(|inst| module.name(inst.result)).collect();
    names.extend(
        constants
            .iter()
            .filter(|constant| constant.name.is_none())
            .map(|constant| format!("id:{}", constant.id)),
    );
    names
}
