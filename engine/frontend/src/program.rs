//! A shader at one wave size and with one choice of constants: its builds and their interface.

use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use trace_format::{Dispatch, Language, ShaderStage, VertexShader};
use wavedbg_spirv::{
    Constants, EntryPoint, ForeignFeature, Layouts, Module, Ports, SpecConstant, borrow_lines,
};

use crate::compile::{self, Compiled, Compiler, Flavor, Unit};
use crate::draws::{Stages, add_variables};
use crate::error::{FrontendError, Result};
use crate::inputs::{self, Interface};
use crate::{Assignment, Shader, entries, scan};

/// Which builds are made, where the language has two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Builds {
    #[default]
    Both,
    /// Without debug information.
    Plain,
    Debug,
}

/// All of a dispatch that does not depend on its inputs.
pub(crate) struct Program {
    /// That of the plain build, or of the only one, with no workgroups and no buffers.
    pub dispatch: Dispatch,
    pub debug: Option<Arc<Vec<u32>>>,
    pub group_size: [u32; 3],
    pub interface: Interface,
    /// None for a compute shader.
    pub stages: Option<Stages>,
    pub reflection: String,
    /// What `--set` calls its specialization constants and overrides.
    pub constant_names: Vec<String>,
    pub notices: Vec<String>,
    /// Its source files.
    pub paths: Vec<PathBuf>,
    /// What it was compiled from.
    key: (Rc<Unit>, Builds),
    /// The settings that went into it.
    constants: Vec<Assignment>,
    /// The names of those that did not.
    uniforms: Vec<String>,
}

/// One shader of a program, compiled.
struct Stage {
    /// The plain build first.
    compiled: Vec<Compiled>,
    entry: EntryPoint,
    group_size: [u32; 3],
    ports: Ports,
    specialization: Vec<(u32, u64)>,
    constant_names: Vec<String>,
    /// Those that name none of its constants.
    settings: Vec<Assignment>,
    notices: Vec<String>,
}

impl Stage {
    fn richest(&self) -> &Compiled {
        &self.compiled[self.compiled.len() - 1]
    }

    fn interface(&self, unit: &Unit) -> Result<Interface> {
        let modules: Vec<&Module> = self.compiled.iter().map(|build| &build.module).collect();
        let mut interface = Interface::new(&modules, &self.specialization)?;
        interface.set_texel_channels(&compile::texel_channels(unit, self.richest()));
        Ok(interface)
    }
}

impl Shader {
    /// Compiles the shader with the constants that `settings` name, and takes those out of `settings`.
    pub(crate) fn program(
        &self,
        wave_size: u32,
        builds: Builds,
        settings: &mut Vec<Assignment>,
    ) -> Result<Rc<Program>> {
        let (unit, mut programs) = (self.unit_at(wave_size)?, self.programs.borrow_mut());
        let fits = |program: &&Rc<Program>| {
            let constants = settings.iter().filter(|given| !program.uniforms.contains(&given.name));
            Rc::ptr_eq(&program.key.0, &unit)
                && program.key.1 == builds
                && constants.eq(&program.constants)
        };
        let program = match programs.iter().find(fits) {
            Some(known) => known.clone(),
            None => {
                programs.push(Rc::new(self.compile(unit, wave_size, builds, settings)?));
                programs[programs.len() - 1].clone()
            }
        };
        settings.retain(|given| program.uniforms.contains(&given.name));
        Ok(program)
    }

    fn compile(
        &self,
        unit: Rc<Unit>,
        wave_size: u32,
        builds: Builds,
        given: &[Assignment],
    ) -> Result<Program> {
        let mut own = self.stage(&unit, builds, given, &self.directives.specialization)?;
        let stage = own.entry.stage().unwrap_or_default();
        if stage != ShaderStage::Fragment && self.vertex.is_some()
            || stage == ShaderStage::Compute && self.source.options.draw.is_given()
        {
            let problem = format!(
                "it is a {} shader, and the options are those of a fragment shader's draw",
                stage.name()
            );
            return Err(FrontendError::input(&unit.shown, problem));
        }
        let before = self.vertex.as_ref().map(|vertex| {
            let (unit, constants) = (vertex.unit_at(wave_size)?, &self.directives.specialization);
            Ok::<_, FrontendError>((vertex.stage(&unit, builds, given, constants)?, unit))
        });
        let mut before = before.transpose()?;
        let mut interface = own.interface(&unit)?;
        let richest = own.richest();
        let (mut sources, mut paths) = (richest.sources.clone(), richest.paths.clone());
        if let Some((vertex, unit)) = &mut before {
            interface.add_stage(vertex.interface(unit)?);
            own.settings.retain(|given| vertex.settings.contains(given));
            own.notices.append(&mut vertex.notices);
            own.constant_names.append(&mut vertex.constant_names);
            for source in &vertex.richest().sources {
                sources.extend(
                    sources.iter().all(|known| known.name != source.name).then(|| source.clone()),
                );
            }
            paths.extend_from_slice(&vertex.richest().paths);
        }
        if matches!(self.directives.language, Language::Slang | Language::Hlsl)
            && !self.directives.gives_bindings
        {
            interface.separate_register_classes(|| {
                let apart =
                    compile::with_registers_apart(&unit, own.richest(), &self.source.options)?;
                Interface::new(&[&apart], &own.specialization).ok()
            });
        }
        let words = |of: &Stage, module: &Module| {
            interface.rebind(module, &Constants::new(module, &of.specialization)).map(Arc::new)
        };
        let vertex = before.map(|(vertex, unit)| {
            let (plain, richest) = (&vertex.compiled[0].module, vertex.richest());
            let with_lines =
                (vertex.compiled.len() > 1).then(|| borrow_lines(plain, &richest.module));
            let shader = VertexShader {
                module: words(&vertex, with_lines.as_ref().unwrap_or(plain))?,
                entry: vertex.entry.name.clone(),
                language: unit.language,
                sources: richest.sources.clone(),
                specialization: vertex.specialization.clone(),
            };
            Ok::<_, FrontendError>((shader, vertex.ports))
        });
        let (vertex, language) = (vertex.transpose()?, self.directives.language);
        let dispatch = Dispatch {
            module: words(&own, &own.compiled[0].module)?,
            entry: own.entry.name.clone(),
            language,
            sources: sources.into_iter().collect(),
            specialization: own.specialization.clone(),
            capture: self.source.stored.as_ref().and_then(|it| it.dispatch.capture.clone()),
            ..Dispatch::default()
        };
        let debug = own.compiled.get(1).map(|debug| words(&own, &debug.module)).transpose()?;
        let reflection = own.richest().reflection.clone();
        let stages = (stage != ShaderStage::Compute)
            .then(|| Stages::new(stage, language, &self.source.options.draw, own.ports, vertex));
        stages.iter().for_each(|stages| add_variables(&mut interface, stages));
        Ok(Program {
            dispatch,
            debug,
            group_size: own.group_size,
            interface,
            stages,
            reflection,
            constant_names: own.constant_names,
            notices: own.notices,
            paths,
            key: (unit, builds),
            constants: given
                .iter()
                .filter(|given| !own.settings.contains(given))
                .cloned()
                .collect(),
            uniforms: own.settings.into_iter().map(|given| given.name).collect(),
        })
    }

    /// `constants` are those that the file itself sets.
    fn stage(
        &self,
        unit: &Unit,
        builds: Builds,
        given: &[Assignment],
        constants: &[(u32, u64)],
    ) -> Result<Stage> {
        let (mut settings, mut notices) = (given.to_vec(), Vec::new());
        let compiled = self.build(unit, builds, &mut settings, &mut notices)?;
        let (plain, richest) = (&compiled[0].module, &compiled[compiled.len() - 1]);
        let mut specialization = constants.to_vec();
        let spec_constants = SpecConstant::all(&richest.module);
        inputs::specialize(&spec_constants, &mut settings, &mut specialization, &mut notices)?;
        let constants = Constants::new(plain, &specialization);
        let entry = self.entry(unit, plain)?;
        if ForeignFeature::find(plain, &constants, entry.function).is_some() {
            return Err(self.refusal(unit, richest));
        }
        let ports = match entry.stage() {
            Some(ShaderStage::Compute) => Ports::default(),
            _ => Ports::new(plain, &constants, &Layouts::new(plain, &constants)?, &entry)?,
        };
        Ok(Stage {
            group_size: entry.group_size(plain, &constants)?,
            constant_names: constant_names(&spec_constants, &richest.module),
            compiled,
            entry,
            ports,
            specialization,
            settings,
            notices,
        })
    }

    /// One build, or the plain and the debug one, compiled side by side.
    fn build(
        &self,
        unit: &Unit,
        builds: Builds,
        settings: &mut Vec<Assignment>,
        notices: &mut Vec<String>,
    ) -> Result<Vec<Compiled>> {
        if let Some(module) = &self.source.binary {
            let mut compiled = compile::adopt(module, &unit.path)?;
            // A stored module has its text beside it.
            if let Some(stored) = self.source.stored.as_ref().map(|it| &it.dispatch)
                && *stored.module == module.to_words()
            {
                (compiled.module, compiled.sources) =
                    (module.clone(), stored.sources.values().to_vec());
            }
            return Ok(vec![compiled]);
        }
        if unit.language == Language::Wgsl {
            return Ok(vec![compile::compile_wgsl(unit, settings)?]);
        }
        let compiler = Compiler::choose(unit.language, &self.source.options)?;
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
                    Ok(mut debug) => {
                        // glslang's debug build may lose the constant that sizes an array.
                        if Layouts::new(&debug.module, &Constants::new(&debug.module, &[])).is_err() {
                            debug.module = borrow_lines(&compiled[0].module, &debug.module);
                        }
                        compiled.push(debug);
                    }
                    Err(_) => notices.push(format!(
                        "{} fails with debug information, so there are no lines to step; --build debug shows why",
                        compiler.tool.name()
                    )),
                }
                Ok::<_, FrontendError>(compiled)
            })?,
        };
        Ok(compiled)
    }

    fn entry(&self, unit: &Unit, module: &Module) -> Result<EntryPoint> {
        let all = EntryPoint::all(module);
        let all: Vec<_> = all.iter().map(|entry| (entry.name.clone(), entry.stage())).collect();
        // A compiler that was told the entry point may rename it.
        let told = matches!(unit.language, Language::Slang | Language::Hlsl);
        let asked = unit.entry.as_deref().filter(|_| !told || all.len() != 1);
        let (name, stage) = entries::choose(&unit.shown, asked, unit.stage, &all)?;
        Ok(EntryPoint::of_stage(module, &name, stage)?)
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
        let place = unit.place(place);
        FrontendError::unsupported(
            place,
            variable.map_or(what.to_owned(), |name| format!("{what}, such as `{name}`,")),
        )
    }
}

/// A compiler's complaint of an entry point that is not there, as a list of those that are.
fn explain(error: FrontendError, unit: &Unit) -> FrontendError {
    let FrontendError::Compile { messages, .. } = &error else { return error };
    let Some(name) = &unit.entry else {
        let has_none =
            messages.contains("no exported symbols") || messages.contains("missing entry point");
        let stage = unit.stage.unwrap_or_default().name();
        let problem = format!("no {stage} entry point was found; name one with --entry");
        return if has_none { FrontendError::input(&unit.shown, problem) } else { error };
    };
    let is_missing = messages.contains("entry point")
        && !scan::words(&unit.preprocessed).any(|word| word == name);
    match entries::choose(&unit.shown, Some(name), unit.stage, &entries::marked(unit)) {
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
