//! A dispatch that a trace holds, as the inputs of a shader: of its own module, or of the user's source.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use trace_format::{Language, Trace};
use wavedbg_spirv::Module;

use crate::compile::Unit;
use crate::error::Result;
use crate::inputs::Inputs;
use crate::judge::Expectations;
use crate::{Directives, DrawOptions, Format, Options, OwnInputs, Shader, Source};

impl Shader {
    /// The shader at `path` with the workgroups, constants and resources of a stored dispatch. If
    /// `path` is a trace or empty, it is that dispatch's own module.
    pub fn with_stored(path: &Path, options: &Options, stored: &Arc<Trace>) -> Result<Self> {
        let dispatch = &stored.dispatch;
        let draw =
            DrawOptions { stored: dispatch.draw.clone().map(Box::new), ..Default::default() };
        let options = &Options { stage: Some(dispatch.stage()), draw, ..options.clone() };
        let mut source = match path == Path::new("") || wavedbg_files::is_trace(path) {
            true => {
                let format = Format::Shader(Language::SpirV);
                let options = Options { entry: Some(dispatch.entry.clone()), ..options.clone() };
                Source::new(
                    path,
                    &options,
                    format,
                    String::new(),
                    Some(Module::parse(&dispatch.module)?),
                )?
            }
            false => Source::read(path, options)?,
        };
        source.stored = Some(stored.clone());
        let is_required = dispatch.capture.as_ref().is_some_and(|it| it.requires_wave_size);
        let directives = Directives {
            language: if source.binary.is_some() {
                dispatch.language
            } else {
                source.unit.language
            },
            usual_entry: None,
            wave_size: is_required.then_some(stored.options.wave_size),
            groups: Some(dispatch.groups),
            specialization: dispatch.specialization.clone(),
            gives_bindings: true,
            inputs: Box::new(stored.clone()),
        };
        Ok(Self::new(source, directives))
    }
}

impl OwnInputs for Arc<Trace> {
    fn apply(
        &self,
        _: &Unit,
        _: &str,
        inputs: &mut Inputs<'_>,
        _: &mut Vec<PathBuf>,
    ) -> Result<Expectations> {
        inputs.take(&self.dispatch).map(|()| Vec::new())
    }
}
