//! What the module of a pipeline tells: its name, its size, and which descriptors it can reach.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use trace_format::{Capture, Dispatch, Summary, WAVE_SIZES};
use wavedbg_frontend::inputs::Interface;
use wavedbg_frontend::{FrontendError, without_paths};
use wavedbg_layer::messages::{Hello, Need, Needs, Program};
use wavedbg_spirv::{
    Constants, Descriptors, EntryPoint, Module, Resource, ResourceKind, with_listing,
};

/// A compute pipeline or a shader object.
pub struct Shader {
    /// The same for all with one module, entry point, specialization and wave size.
    pub key: blake3::Hash,
    /// What all its dispatches have. It has a reason if none can be captured.
    pub summary: Summary,
    /// Without workgroups and inputs.
    pub dispatch: Dispatch,
    /// The bindings that its code mentions, by set and binding.
    pub bindings: BTreeMap<(u32, u32), Used>,
    /// Whether it goes through device addresses, and if so whether it writes there.
    pub writes_addresses: Option<bool>,
}

/// A binding that a shader uses.
pub struct Used {
    /// That of each element's buffer, before its index.
    pub name: String,
    pub descriptors: Descriptors,
    pub writable: bool,
    pub has_views: bool,
    pub has_samplers: bool,
}

impl Shader {
    pub fn new(program: Program, device: &Hello) -> Self {
        let Program { module, entry, mut specialization, name, wave_size: required } = program;
        specialization.sort_unstable();
        let hash = blake3::hash(&module.0);
        let key =
            blake3::hash(format!("{hash} {entry} {specialization:?} {required:?}").as_bytes());
        let wave_size = required.unwrap_or(device.wave_size);
        let summary =
            Summary { entry: entry.clone(), wave_size, finished: true, ..Summary::default() };
        let dispatch = Dispatch { entry, specialization, ..Dispatch::default() };
        let mut shader =
            Self { key, summary, dispatch, bindings: BTreeMap::new(), writes_addresses: None };
        let (name, unnamed) = (without_folders(&name), format!("shader-{:.6}", hash.to_hex()));
        shader.summary.shader = if name.is_empty() { unnamed } else { name.clone() };
        if let Err(error) = shader.reflect(&module.0, name.is_empty()) {
            shader.summary.left_out = Some(format!("its module cannot be read: {error}"));
        } else if !WAVE_SIZES.contains(&wave_size) && shader.summary.uses_waves {
            shader.summary.left_out = Some(format!("wavedbg has no waves of {wave_size} lanes"));
        } else if !WAVE_SIZES.contains(&wave_size) {
            // A program for Vulkan 1.0 has no wave ops, and is told no size.
            shader.summary.wave_size = trace_format::RunOptions::default().wave_size;
        }
        shader.dispatch.capture = Some(Capture {
            name: shader.summary.shader.clone(),
            device: device.device.clone(),
            features: device.features.clone(),
            limits: device.limits.clone(),
            requires_wave_size: required.is_some(),
        });
        shader
    }

    fn reflect(&mut self, bytes: &[u8], is_unnamed: bool) -> Result<(), FrontendError> {
        let (mut module, mut sources) = without_paths(&Module::from_bytes(bytes)?)?;
        let specialization = &self.dispatch.specialization;
        let constants = Constants::new(&module, specialization);
        let entry = EntryPoint::find(&module, &self.dispatch.entry)?;
        let stem = self.summary.shader.chars().take(40);
        let stem: String =
            stem.map(|c| if c.is_alphanumeric() || c == '-' { c } else { '_' }).collect();
        if let Some(file) = sources.first().filter(|_| is_unnamed) {
            self.summary.shader.clone_from(&file.name);
        }
        // A module that cannot be listed may still run, and says then what is wrong with it.
        if let Ok(Some((listed, listing))) = with_listing(&module, &constants, &entry, &stem) {
            (module, sources) = (listed, [listing].into_iter().chain(sources).collect());
        }
        let code = entry.code(&module);
        self.summary.uses_waves = code.iter().any(|inst| inst.is_subgroup_operation());
        self.summary.group_size = entry.group_size(&module, &constants)?;
        let accesses = code.iter().flat_map(|inst| module.addressed_operands(inst));
        self.writes_addresses = accesses.map(|operand| operand.writes).reduce(|a, b| a || b);
        let interface = Interface::new(&[&module], specialization)?;
        let mentioned: HashSet<_> = code.iter().flat_map(|inst| module.id_operands(inst)).collect();
        for resource in Resource::all(&module, &constants) {
            if !mentioned.contains(&resource.id) || resource.kind == ResourceKind::Push {
                continue;
            }
            let name = interface.main_variable(resource.slot).map(|variable| variable.name());
            let used = self.bindings.entry(resource.slot).or_insert_with(|| Used {
                name: name.unwrap_or_default().to_owned(),
                descriptors: resource.descriptors,
                writable: false,
                has_views: false,
                has_samplers: false,
            });
            used.writable |= resource.writable;
            used.has_views |= resource.kind != ResourceKind::Sampler;
            used.has_samplers |= resource.kind.has_sampler();
            if count(resource.descriptors) > count(used.descriptors) {
                used.descriptors = resource.descriptors;
            }
        }
        self.dispatch.module = Arc::new(module.to_words());
        self.dispatch.sources = sources.into_iter().collect();
        Ok(())
    }

    pub fn needs(&self, only_first: bool) -> Needs {
        let need = |(&(set, binding), used): (_, &Used)| Need {
            set,
            binding,
            count: count(used.descriptors),
            writable: used.writable,
        };
        let bindings = self.bindings.iter().map(need).collect();
        Needs { bindings, writes_addresses: self.writes_addresses, only_first }
    }
}

/// The most elements that a shader can reach.
fn count(descriptors: Descriptors) -> u32 {
    match descriptors {
        Descriptors::One => 1,
        Descriptors::Array(count) => count,
        Descriptors::Unbounded => u32::MAX,
    }
}

/// A debug name in which each absolute path is cut down to its last part.
pub fn without_folders(name: &str) -> String {
    let is_start = |(at, _): &(usize, &str)| {
        name[..*at].chars().next_back().is_none_or(|before| !before.is_alphanumeric())
    };
    // A folder's name may have blanks, so all up to the last slash goes.
    match name.match_indices('/').find(is_start).zip(name.rfind('/')) {
        Some(((start, _), end)) if start < end => [&name[..start], &name[end + 1..]].concat(),
        _ => name.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_debug_name_keeps_no_absolute_path() {
        assert_eq!(without_folders("/home/a b/scan.wgsl"), "scan.wgsl");
        assert_eq!(without_folders("module '/srv/x/y.slang' main"), "module 'y.slang' main");
        assert_eq!(without_folders("passes/blur"), "passes/blur");
        assert_eq!(without_folders("read / write"), "read / write");
    }
}
