//! Inputs and expectations that name a variable of the shader: `--buffer`, `--set` and `--expect`.

use std::sync::Arc;

use trace_format::{BufferId, Type};
use wavedbg_spirv::{Descriptors, SpecConstant};

use super::data::{self, Data};
use super::interface::Uniform;
use super::{Allocation, Inputs, Interface, Variable};
use crate::error::{FrontendError, Result};
use crate::judge::{Comparison, Rule};
use crate::{Assignment, numbers};

/// The most scalars that `--set` gives to one name.
const MAX_UNIFORM_SCALARS: u64 = 1 << 16;

/// Takes the specialization constants out of `settings`, and adds their bits to `values`.
pub fn specialize(
    constants: &[SpecConstant],
    settings: &mut Vec<Assignment>,
    values: &mut Vec<(u32, u64)>,
    notices: &mut Vec<String>,
) -> Result<()> {
    let find = |name: &str| {
        constants.iter().find(|c| c.name.as_deref() == Some(name) || name == format!("id:{}", c.id))
    };
    for given in settings.extract_if(.., |given| find(&given.name).is_some()) {
        let constant = find(&given.name).expect("only known names are taken");
        let bits = numbers::parse(given.value.trim(), constant.scalar)
            .map_err(|problem| FrontendError::input(format!("--set {}", given.name), problem))?;
        values.retain(|(id, _)| *id != constant.id);
        values.push((constant.id, bits));
    }
    for (index, constant) in constants.iter().enumerate() {
        let id = constant.id;
        let is_first = constants[..index].iter().all(|earlier| earlier.id != id);
        let other =
            constants.iter().find(|other| other.id == id && other.default != constant.default);
        if let Some(other) = other.filter(|_| is_first && values.iter().all(|(set, _)| *set != id))
        {
            let show = |c: &SpecConstant| {
                let name =
                    c.name.as_deref().unwrap_or("an unnamed one, such as the workgroup size,");
                format!("{name} is {}", c.scalar.number(c.default))
            };
            notices.push(format!(
                "the constants with id {id} have different defaults: {} and {}; --set id:{id}=VALUE sets them all",
                show(constant),
                show(other)
            ));
        }
    }
    Ok(())
}

/// `--buffer NAME=SPEC`. It replaces what a test or a pipeline put there.
pub fn apply_buffer(inputs: &mut Inputs<'_>, given: &Assignment) -> Result<()> {
    let (variable, element) = find_buffer(inputs, &given.name)?;
    let place = format!("--buffer {}", given.name);
    let Data { size, contents, .. } = data::read(&given.value, &variable.view, &place)?;
    let mut made =
        Allocation::new(variable.buffer_name(element), size, contents, variable.view.clone());
    made.view_is_chosen = true;
    match inputs.at(variable.slot, element) {
        Some(buffer) => {
            let old = &mut inputs.allocations[buffer];
            *old = Allocation { name: old.name.clone(), writable: old.writable, ..made };
            Ok(())
        }
        None => {
            let buffer = inputs.allocate(made)?;
            inputs.bind(variable.slot, element, buffer)
        }
    }
}

/// `--expect NAME=SPEC`, which covers the buffer's first scalars.
pub fn expectation(
    inputs: &mut Inputs<'_>,
    given: &Assignment,
    tolerance: Option<f64>,
) -> Result<Comparison> {
    let (variable, element) = find_buffer(inputs, &given.name)?;
    let place = format!("--expect {}", given.name);
    let Data { size, mut contents, covered } = data::read(&given.value, &variable.view, &place)?;
    let buffer = match inputs.at(variable.slot, element) {
        Some(buffer) => buffer,
        None => inputs.bind_zeros(variable, element, size)?,
    };
    let held = inputs.allocations[buffer].size;
    if covered > held {
        let count = |size| variable.view.scalars(size).count();
        let problem =
            format!("it has {} values, but the buffer holds {}", count(covered), count(held));
        return Err(FrontendError::input(place, problem));
    }
    contents.resize(covered as usize, 0);
    let (expected, view) = (Arc::new(contents), variable.view.clone());
    Ok(Comparison { buffer, expected, view, rule: Rule::Relative(tolerance) })
}

impl Inputs<'_> {
    /// The buffer that a name stands for, once every binding has one.
    pub fn buffer_named(&mut self, name: &str) -> Result<BufferId> {
        let (variable, element) = find_buffer(self, name)?;
        match self.at(variable.slot, element) {
            Some(buffer) => Ok(buffer),
            None => self.bind_zeros(variable, element, 0),
        }
    }
}

/// The variable and the descriptor of `NAME`, `NAME[INDEX]` or `SET.BINDING`.
fn find_buffer<'i>(inputs: &Inputs<'i>, text: &str) -> Result<(&'i Variable, usize)> {
    let interface: &'i Interface = inputs.interface;
    let indexed = text.strip_suffix(']').and_then(|rest| rest.rsplit_once('['));
    let (name, element) =
        indexed.and_then(|(name, index)| Some((name, index.parse().ok()?))).unwrap_or((text, 0));
    // A pipeline has names of its own.
    let holds_it = |v: &&Variable| {
        inputs.at(v.slot, element).is_some_and(|id| inputs.allocations[id].name == text)
    };
    let by_usual_name: Vec<_> = interface.buffers().filter(|v| v.name() == name).collect();
    let by_any_name: Vec<_> =
        interface.buffers().filter(|v| v.names.iter().any(|known| known == name)).collect();
    let choices = [by_usual_name, by_any_name, interface.buffers().filter(holds_it).collect()];
    let Some(found) = choices.into_iter().find(|found| !found.is_empty()) else {
        let show = |v: &Variable| format!("{} ({}.{})", v.name(), v.declared.0, v.declared.1);
        let mut known: Vec<String> = interface.buffers().map(show).collect();
        known.dedup();
        return Err(FrontendError::UnknownName { kind: "buffer", name: text.to_owned(), known });
    };
    let slot = found[0].slot;
    if found.iter().any(|other| other.slot != slot) {
        let names: Vec<_> = found.iter().map(|variable| variable.name()).collect();
        return Err(FrontendError::input(text, format!("it could be any of {}", names.join(", "))));
    }
    let main =
        interface.main_variable(slot).filter(|main| found.iter().any(|v| std::ptr::eq(*v, *main)));
    let variable = main.unwrap_or(found[0]);
    match variable.descriptors {
        Descriptors::One if element > 0 => {
            Err(FrontendError::input(text, "it is no array of buffers"))
        }
        Descriptors::Array(count) if element >= count as usize => {
            Err(FrontendError::input(text, format!("the array has {count} buffers")))
        }
        _ => Ok((variable, element)),
    }
}

/// `--set NAME=VALUE` for a uniform. `others` are the further names that `--set` knows.
pub fn apply_uniform(inputs: &mut Inputs<'_>, given: &Assignment, others: &[String]) -> Result<()> {
    let wrong = |problem: String| FrontendError::input(format!("--set {}", given.name), problem);
    let uniforms = inputs.interface.uniforms();
    let (name, steps) = given.name.split_at(given.name.find('[').unwrap_or(given.name.len()));
    let exact: Vec<_> = uniforms.iter().filter(|uniform| uniform.path == name).collect();
    let ends = |uniform: &&Uniform<'_>| {
        let in_block = |block: &String| {
            let inside = uniform.path.strip_prefix(&format!("{}.", uniform.variable.name()));
            format!("{block}.{}", inside.unwrap_or(&uniform.path)) == name
        };
        uniform.path.ends_with(&format!(".{name}")) || uniform.variable.names.iter().any(in_block)
    };
    let found = if exact.is_empty() { uniforms.iter().filter(ends).collect() } else { exact };
    let uniform = match found[..] {
        [only] => only,
        [] => {
            let leaves = uniforms.iter().filter(|uniform| uniform.is_leaf);
            let known =
                leaves.map(|uniform| uniform.path.clone()).chain(others.iter().cloned()).collect();
            return Err(FrontendError::UnknownName {
                kind: "uniform or constant",
                name: given.name.clone(),
                known,
            });
        }
        _ => {
            let paths: Vec<&str> = found.iter().map(|uniform| &*uniform.path).collect();
            return Err(wrong(format!("it could be any of {}", paths.join(", "))));
        }
    };
    let (types, mut ty, mut offset) = (uniform.types, uniform.ty, uniform.offset);
    for step in steps.split(['[', ']', '.']).filter(|step| !step.is_empty()) {
        let next = match &types[ty] {
            Type::Sequence { element, len, stride, .. } => (step.parse::<u32>().ok())
                .filter(|&index| Some(index) < *len)
                .map(|index| (*element, u64::from(index) * u64::from(*stride))),
            Type::Struct { members, .. } => members
                .iter()
                .find(|member| member.name == step)
                .map(|member| (member.ty, member.offset.into())),
            Type::Scalar(_) | Type::Opaque => None,
        };
        let (inner, shift) =
            next.ok_or_else(|| wrong(format!("{} has no part `{step}`", types.name(ty))))?;
        (ty, offset) = (inner, offset + shift);
    }
    let values: Vec<&str> = given.value.split(',').map(str::trim).collect();
    let count = types.scalar_count(ty);
    if values.len() as u64 != count || count > MAX_UNIFORM_SCALARS {
        return Err(wrong(format!(
            "{} takes {count} values, not {}",
            types.name(ty),
            values.len()
        )));
    }
    for (leaf, text) in types.leaves(ty).into_iter().zip(values) {
        let mut bytes = Vec::new();
        numbers::push(&mut bytes, numbers::parse(text, leaf.scalar).map_err(wrong)?, leaf.scalar);
        inputs.write(uniform.variable.block(), offset + u64::from(leaf.offset), &bytes)?;
    }
    Ok(())
}
