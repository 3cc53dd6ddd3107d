//! Inputs and expectations that name a variable of the shader: `--buffer`, `--set` and `--expect`.

use trace_format::{BufferId, Type, TypeId};
use wavedbg_spirv::{Descriptors, SpecConstant};

use super::data::{self, Data};
use super::interface::Uniform;
use super::{Allocation, Block, Inputs, Interface, Variable};
use crate::error::{FrontendError, Result};
use crate::images::{self, ImageComparison, Part};
use crate::judge::{Comparison, Expectation};
use crate::{Assignment, Tolerance, View, numbers};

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

/// `--buffer NAME=SPEC` or `--image NAME=SPEC`. It replaces what a test or a pipeline put there.
pub fn apply_buffer(inputs: &mut Inputs<'_>, given: &Assignment) -> Result<()> {
    if let Some(pointer) = inputs.interface.pointer(&given.name) {
        return inputs.fill_pointer(&pointer, given).map(drop);
    }
    let (variable, element) = find_buffer(inputs, &given.name)?;
    let place = format!("--{} {}", given.noun(), given.name);
    let Data { size, contents, image, .. } =
        super::contents(given, &variable.view, inputs.threads, &place)?;
    let mut made =
        Allocation::new(variable.buffer_name(element), size, contents, variable.view.clone());
    made.image = image;
    made.view_is_chosen = true;
    // Other descriptors may have slices of a stored buffer, which stay as they are.
    match inputs.at(variable.slot, element).filter(|_| !inputs.is_stored) {
        Some(buffer) => {
            let old = &mut inputs.allocations[buffer];
            *old = Allocation {
                name: old.name.clone(),
                writable: old.writable,
                address: old.address,
                ..made
            };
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
    tolerance: Tolerance,
) -> Result<Box<dyn Expectation>> {
    let place = format!("--expect {}", given.name);
    if let Some(pointer) = inputs.interface.pointer(&given.name) {
        let data = data::read(&given.value, &pointer.view, &place)?;
        let buffer = inputs.pointee(&pointer, data.size)?;
        let held = inputs.allocations[buffer].size;
        return Ok(Box::new(Comparison::new(
            &place,
            (buffer, held),
            pointer.view,
            data,
            tolerance,
        )?));
    }
    let (name, part) = Part::split(&given.name);
    let (variable, element) = find_buffer(inputs, name)?;
    let wanted =
        variable.view.wanted.filter(|_| variable.view.is_image() && part == Part::default());
    if inputs.at(variable.slot, element).is_none()
        && let Some(image) = wanted.and_then(|wanted| images::shape_of_file(&given.value, &wanted))
    {
        inputs.bind_image(variable, element, image)?;
    }
    if variable.view.is_image() || inputs.at(variable.slot, element).is_some() {
        let (buffer, view) = inputs.buffer_named(name)?;
        if let Some(view) = part.view(&view, &place)? {
            return Ok(Box::new(ImageComparison::new(
                &place,
                buffer,
                view,
                &given.value,
                tolerance,
            )?));
        }
    }
    part.view(&variable.view, &place)?;
    let data = data::read(&given.value, &variable.view, &place)?;
    let buffer = match inputs.at(variable.slot, element) {
        Some(buffer) => buffer,
        None => inputs.bind_zeros(variable, element, data.size)?,
    };
    let held = inputs.allocations[buffer].size;
    Ok(Box::new(Comparison::new(&place, (buffer, held), variable.view.clone(), data, tolerance)?))
}

impl Inputs<'_> {
    /// Gives new contents to the buffer of a descriptor. What `--set` wrote into it stays.
    pub(crate) fn refill(
        &mut self,
        variable: &Variable,
        element: usize,
        given: &Assignment,
    ) -> Result<()> {
        let place = format!("{} {}", given.noun(), given.name);
        let Data { size, mut contents, image, .. } =
            super::contents(given, &variable.view, self.threads, &place)?;
        let block = Block::Buffer(variable.slot, element);
        let buffer = self.at(variable.slot, element).expect("the descriptor has a buffer");
        let old = &mut self.allocations[buffer];
        for (_, range) in self.written.iter().filter(|(written, _)| *written == block) {
            let range = range.start as usize..old.contents.len().min(range.end as usize);
            contents.resize(contents.len().max(range.end), 0);
            contents[range.clone()].copy_from_slice(&old.contents[range]);
        }
        (old.size, old.contents) = (size.max(contents.len() as u64), contents);
        old.image = image;
        self.written.push((block, 0..old.size));
        Ok(())
    }

    /// The buffer that a name stands for, and the view that the name picks.
    pub fn buffer_named(&mut self, name: &str) -> Result<(BufferId, View)> {
        if let Some(pointer) = self.interface.pointer(name) {
            return Ok((self.pointee(&pointer, 0)?, pointer.view));
        }
        let (variable, element) = find_buffer(self, name)?;
        let buffer = match self.buffer_from_start(variable.slot, element, name)? {
            Some(buffer) => buffer,
            None => self.bind_zeros(variable, element, 0)?,
        };
        Ok((
            buffer,
            self.allocations[buffer].image.map_or_else(|| variable.view.clone(), View::of_image),
        ))
    }
}

/// The variable and the descriptor of `NAME`, `NAME[INDEX]` or `SET.BINDING`.
pub fn find_buffer<'i>(inputs: &Inputs<'i>, text: &str) -> Result<(&'i Variable, usize)> {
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
        let show = |v: &Variable| match v.declared {
            (set, _) if trace_format::is_draw_set(set) => v.name().to_owned(),
            (set, binding) => format!("{} ({set}.{binding})", v.name()),
        };
        let mut known: Vec<String> = interface.buffers().map(show).collect();
        known.dedup();
        known.extend(interface.pointers().into_iter().map(|pointer| pointer.name));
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

/// The uniform that a name begins with, and the type and the offset of the part that it names.
/// `others` are the further names that `--set` knows.
pub(super) fn find_uniform<'u, 'i>(
    uniforms: &'u [Uniform<'i>],
    text: &str,
    others: &[String],
) -> Result<(&'u Uniform<'i>, TypeId, u64)> {
    let wrong = |problem: String| FrontendError::input(format!("--set {text}"), problem);
    let (name, steps) = text.split_at(text.find('[').unwrap_or(text.len()));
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
                name: text.to_owned(),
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
    Ok((uniform, ty, offset))
}

/// `--set NAME=VALUE` for a uniform. `others` are the further names that `--set` knows.
pub fn apply_uniform(inputs: &mut Inputs<'_>, given: &Assignment, others: &[String]) -> Result<()> {
    let wrong = |problem: String| FrontendError::input(format!("--set {}", given.name), problem);
    if let Some(pointer) = inputs.interface.pointer(&given.name)
        && inputs.set_pointer(&pointer, &given.value)?
    {
        return Ok(());
    }
    let uniforms = inputs.interface.uniforms();
    let (uniform, ty, offset) = find_uniform(&uniforms, &given.name, others)?;
    let types = uniform.types;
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
