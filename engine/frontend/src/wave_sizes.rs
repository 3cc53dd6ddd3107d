//! The wave sizes that a file allows: by its test directives, its module, or its `[WaveSize]`.

use spirv::ExecutionMode;
use trace_format::WAVE_SIZES;
use wavedbg_spirv::{EntryPoint, Module};

use crate::error::{FrontendError, Result};
use crate::scan::{self, WaveSizes};
use crate::{Shader, compile};

impl Shader {
    /// The wave sizes that the file allows, rising.
    pub fn wave_sizes(&self) -> Result<Vec<u32>> {
        if !self.source.options.defines.iter().any(|define| define.contains("$wave")) {
            return Ok(self.sizes_at(WAVE_SIZES[0])?.allowed);
        }
        let mut allowed = Vec::new();
        for size in WAVE_SIZES {
            allowed.extend(self.sizes_at(size)?.allowed.contains(&size).then_some(size));
        }
        Ok(allowed)
    }

    /// The size that was `asked` for if the file allows it; else its own, or the nearest to `usual`.
    pub fn wave_size(&self, asked: Option<u32>, usual: u32) -> Result<u32> {
        let likely = asked.unwrap_or(usual);
        let WaveSizes { allowed, preferred } = self.sizes_at(likely)?;
        let wanted = asked.or(preferred).unwrap_or(usual);
        if wanted == likely && allowed.contains(&wanted) {
            return Ok(wanted);
        }
        let allowed = self.wave_sizes()?;
        match allowed.iter().min_by_key(|size| size.abs_diff(wanted)) {
            Some(&nearest) if asked.is_none() => Ok(nearest),
            Some(_) => {
                let allowed: Vec<String> = allowed.iter().map(u32::to_string).collect();
                Err(FrontendError::WaveSize { asked: wanted, allowed: allowed.join(" or ") })
            }
            None => {
                Err(FrontendError::input("[WaveSize]", "it never allows the size that $wave gives"))
            }
        }
    }

    /// What the file allows where `$wave` stands for `size`.
    fn sizes_at(&self, size: u32) -> Result<WaveSizes> {
        let of_module = |module: &Module| {
            let is_chosen = |entry: &EntryPoint| {
                entry.stage() == Some(trace_format::ShaderStage::Compute)
                    && self.source.options.entry.as_ref().is_none_or(|name| *name == entry.name)
            };
            let entry = EntryPoint::all(module).into_iter().find(is_chosen)?;
            entry.mode(module, ExecutionMode::SubgroupSize)?.first().copied()
        };
        if let Some(size) =
            self.directives.wave_size.or_else(|| of_module(self.source.binary.as_ref()?))
        {
            return Ok(WaveSizes::only(size));
        }
        // A file that cannot be preprocessed is reported when it is compiled.
        let Ok(unit) = self.unit_at(size) else {
            return Ok(WaveSizes::any());
        };
        let entries = scan::entries(&unit.preprocessed);
        let chosen = entries.iter().find(|entry| unit.entry.as_deref() == Some(entry.name));
        let arguments = chosen.into_iter().flat_map(|entry| &entry.wave_size);
        let values =
            arguments.map(|argument| compile::evaluate(&unit, argument, &self.source.options));
        Ok(WaveSizes::of_attribute(&values.collect::<Result<Vec<_>>>()?))
    }
}
