//! Puts `TEST_INPUT` values where slangc's reflection says that their parameters are.

use serde_json::Value as Json;
use trace_format::{BufferId, Compare, Scalar};
use wavedbg_frontend::View;
use wavedbg_frontend::inputs::{Allocation, Block, Class, Inputs, Slot, Variable};
use wavedbg_frontend::{FrontendError, Result};

use super::input::{Buffer, Entry, Value};
use super::texture::Texture;

/// Binds the entries, and gives the `out` buffers in order, each with the scalar that it is made of
/// if it is a structured buffer of scalars, vectors or matrices.
pub fn bind_inputs(
    entries: &[Entry],
    reflection: &str,
    inputs: &mut Inputs<'_>,
) -> Result<Vec<(BufferId, Option<Scalar>)>> {
    let Some(first) = entries.first() else { return Ok(Vec::new()) };
    let unreadable = |error| {
        FrontendError::input(&first.place, format!("slangc's reflection is unreadable: {error}"))
    };
    let program: Json =
        serde_json::from_str(&without_hashed_strings(reflection)).map_err(unreadable)?;
    let globals = inputs.interface.named("globalParams").map(|variable| variable.block());
    let roots = [
        (list(&program["parameters"]), Cursor { block: globals, ..Cursor::new("") }),
        (
            list(&program["entryPoints"][0]["parameters"]),
            Cursor { block: Some(Block::Push), ..Cursor::new("entryPointParams") },
        ),
    ];
    let mut outputs = Vec::new();
    for (position, entry) in entries.iter().enumerate() {
        let mut binder = Binder { inputs, outputs: &mut outputs, place: &entry.place };
        let all = || {
            roots.iter().flat_map(|(parameters, root)| {
                parameters.iter().map(move |parameter| (parameter, root))
            })
        };
        let found = match entry.path.first() {
            Some(name) => all().find(|(parameter, _)| parameter["name"] == **name),
            None => all().nth(position),
        };
        let Some((parameter, root)) = found else {
            let known: Vec<&str> =
                all().filter_map(|(parameter, _)| parameter["name"].as_str()).collect();
            let which = entry
                .path
                .first()
                .map_or(format!("number {}", position + 1), |name| format!("`{name}`"));
            return Err(binder.wrong(format!(
                "the shader has no parameter {which}; it has {}",
                known.join(", ")
            )));
        };
        let mut cursor = root.enter(parameter);
        for step in entry.path.iter().skip(1) {
            cursor = binder.step(cursor, step)?;
        }
        binder.assign(cursor, &entry.value)?;
    }
    Ok(outputs)
}

/// The keys of `hashedStrings` hold escapes that JSON does not have.
fn without_hashed_strings(reflection: &str) -> String {
    let Some((before, rest)) = reflection.split_once("\"hashedStrings\"") else {
        return reflection.to_owned();
    };
    let behind = rest.split_once("\n    }").map_or("}", |(_, behind)| behind);
    format!("{before}\"hashedStrings\": null{behind}")
}

fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

fn number(json: &Json) -> u32 {
    json.as_u64().and_then(|value| value.try_into().ok()).unwrap_or(0)
}

/// What a variable's layout says of one kind of resource.
fn binding<'j>(variable: &'j Json, kind: &str) -> Option<&'j Json> {
    list(&variable["bindings"])
        .iter()
        .chain([&variable["binding"]])
        .find(|binding| binding["kind"] == kind)
}

/// A place among the shader's parameters.
#[derive(Clone)]
struct Cursor<'j> {
    ty: &'j Json,
    /// The name of its variable in the module, if it is a resource.
    name: String,
    slot: Slot,
    /// The index into the descriptor array.
    element: usize,
    /// The set that the next parameter block gets.
    next_set: u32,
    /// Where uniform bytes go; none if the shader does not use that block.
    block: Option<Block>,
    offset: u64,
    is_push: bool,
}

impl<'j> Cursor<'j> {
    fn new(name: &str) -> Self {
        Self {
            ty: &Json::Null,
            name: name.to_owned(),
            slot: (0, 0),
            element: 0,
            next_set: 0,
            block: None,
            offset: 0,
            is_push: false,
        }
    }

    fn kind(&self) -> &'j str {
        self.ty["kind"].as_str().unwrap_or_default()
    }

    fn enter(&self, variable: &'j Json) -> Self {
        let of = |kind, key| binding(variable, kind).map_or(0, |binding| number(&binding[key]));
        let name = match (variable["name"].as_str(), &*self.name) {
            (Some(name), "") => name.to_owned(),
            (Some(name), outer) => format!("{outer}.{name}"),
            (None, outer) => outer.to_owned(),
        };
        Self {
            ty: &variable["type"],
            name,
            slot: (
                self.slot.0.saturating_add(of("descriptorTableSlot", "space")),
                self.slot.1.saturating_add(of("descriptorTableSlot", "index")),
            ),
            next_set: self.next_set.saturating_add(of("subElementRegisterSpace", "index")),
            offset: self.offset.saturating_add(of("uniform", "offset").into()),
            is_push: binding(variable, "pushConstantBuffer").is_some(),
            ..*self
        }
    }
}

struct Binder<'b, 'i> {
    inputs: &'b mut Inputs<'i>,
    outputs: &'b mut Vec<(BufferId, Option<Scalar>)>,
    place: &'b str,
}

impl Binder<'_, '_> {
    fn wrong(&self, problem: String) -> FrontendError {
        FrontendError::input(self.place, problem)
    }

    /// Where the module has the cursor's resource; nowhere, if it is unused.
    fn slot(&self, cursor: &Cursor<'_>, is_constant: bool) -> Option<Slot> {
        let interface = self.inputs.interface;
        // The slots of an entry point's resources are only relative.
        if cursor.name.starts_with("entryPointParams.") {
            return interface.named(&cursor.name).map(|variable| variable.slot);
        }
        let fitting = interface
            .buffers()
            .filter(|v| v.declared == cursor.slot && (v.class() == Class::Constant) == is_constant);
        fitting.min_by_key(|variable| variable.name() != cursor.name).map(|variable| variable.slot)
    }

    /// The contents of a constant buffer or a parameter block; anything else as it is.
    fn open<'j>(&self, mut cursor: Cursor<'j>) -> Cursor<'j> {
        while matches!(cursor.kind(), "constantBuffer" | "parameterBlock") {
            if cursor.kind() == "parameterBlock" {
                cursor.slot = (cursor.next_set, 0);
            }
            let is_push = cursor.is_push
                || binding(&cursor.ty["containerVarLayout"], "pushConstantBuffer").is_some();
            cursor.block = match is_push {
                true => Some(Block::Push),
                false => self.slot(&cursor, true).map(|slot| Block::Buffer(slot, cursor.element)),
            };
            cursor.offset = 0;
            cursor = cursor.enter(&cursor.ty["elementVarLayout"]);
        }
        cursor
    }

    /// A field by its name or position, or an element.
    fn step<'j>(&self, cursor: Cursor<'j>, step: &str) -> Result<Cursor<'j>> {
        let cursor = self.open(cursor);
        let (ty, index) = (cursor.ty, step.parse::<u32>().ok());
        let moved = |ty, stride: u32, index: u32| Cursor {
            ty,
            offset: cursor.offset.saturating_add(u64::from(stride) * u64::from(index)),
            ..cursor.clone()
        };
        let found = match (cursor.kind(), index) {
            ("struct", Some(index)) => {
                list(&ty["fields"]).get(index as usize).map(|field| cursor.enter(field))
            }
            ("struct", None) => list(&ty["fields"])
                .iter()
                .find(|field| field["name"] == step)
                .map(|field| cursor.enter(field)),
            ("array", Some(index)) => {
                let outer = cursor.element.saturating_mul(number(&ty["elementCount"]) as usize);
                let element = outer.saturating_add(index as usize);
                Some(Cursor {
                    element,
                    ..moved(&ty["elementType"], number(&ty["uniformStride"]), index)
                })
            }
            ("vector", Some(index)) => {
                scalar_of(ty).map(|scalar| moved(&ty["elementType"], scalar.bytes(), index))
            }
            ("interface" | "pointer" | "resource", _) => return Err(self.indirect(&cursor)),
            _ => None,
        };
        found.ok_or_else(|| self.wrong(format!("`{}` has no part `{step}`", cursor.name)))
    }

    fn indirect(&self, cursor: &Cursor<'_>) -> FrontendError {
        FrontendError::unsupported(
            self.place,
            match cursor.kind() {
                "interface" => "objects given to parameters of an interface type",
                "resource" => "objects given to buffers",
                _ => "objects given to pointers",
            },
        )
    }

    fn assign(&mut self, cursor: Cursor<'_>, value: &Value) -> Result<()> {
        match value {
            Value::Bytes(bytes) => {
                let cursor = self.open(cursor);
                cursor.block.map_or(Ok(()), |block| self.inputs.write(block, cursor.offset, bytes))
            }
            Value::Parts(_) if cursor.kind() == "interface" => Err(self.indirect(&cursor)),
            Value::Parts(parts) => {
                parts.iter().enumerate().try_for_each(|(index, (name, part))| {
                    let inner =
                        self.step(cursor.clone(), name.as_ref().unwrap_or(&index.to_string()))?;
                    self.assign(inner, part)
                })
            }
            Value::Buffer(buffer) => self.assign_buffer(&cursor, buffer),
            Value::Texture(texture) => self.assign_texture(&cursor, texture),
        }
    }

    /// The data of a buffer, with the addresses of the buffers that it names.
    fn contents(&mut self, buffer: &Buffer) -> Result<Vec<u8>> {
        let mut data = buffer.data.clone();
        for (offset, name) in &buffer.pointers {
            let found = self.inputs.allocations.iter().find(|(_, made)| made.name == *name);
            let (target, _) =
                found.ok_or_else(|| self.wrong(format!("no earlier buffer is named `{name}`")))?;
            data[*offset..offset + 8]
                .copy_from_slice(&self.inputs.address_of(target).to_le_bytes());
        }
        Ok(data)
    }

    /// A buffer for a pointer, or for a handle, which is its index in the heap of descriptors.
    fn assign_address(&mut self, cursor: &Cursor<'_>, buffer: &Buffer) -> Result<()> {
        let interface = self.inputs.interface;
        let name = cursor.name.trim_start_matches("entryPointParams.");
        let pointee = interface.pointer(name).map(|pointer| pointer.view);
        let scalar = pointee.as_ref().and_then(View::only_scalar);
        let view = pointee.unwrap_or_else(|| View::packed(Scalar::Uint(32), 1));
        let made = Allocation::new(name.to_owned(), buffer.size, self.contents(buffer)?, view);
        let id = self.inputs.allocate(Allocation {
            writable: buffer.is_output,
            texel: buffer.format.and_then(|it| it.plain()),
            ..made
        })?;
        let heap = interface.buffers().find(|it| it.name().starts_with("__slang_resource_heap"));
        match (cursor.block, heap.filter(|_| cursor.kind() == "vector")) {
            (Some(block), Some(heap)) => {
                let index = (0..).find(|&at| self.inputs.at(heap.slot, at).is_none()).unwrap_or(0);
                self.inputs.bind(heap.slot, index, id)?;
                self.inputs.write(block, cursor.offset, &(index as u64).to_le_bytes())?;
            }
            (Some(block), None) => self.inputs.point(block, cursor.offset, id)?,
            (None, _) => {}
        }
        self.outputs.extend(buffer.is_output.then_some((id, scalar)));
        Ok(())
    }

    fn assign_texture(&mut self, cursor: &Cursor<'_>, texture: &Texture) -> Result<()> {
        let (interface, is_handle) = (self.inputs.interface, cursor.kind() == "vector");
        if !is_handle && !matches!(cursor.kind(), "resource" | "samplerState") {
            let what = "textures and samplers given to a whole struct or array";
            return Err(FrontendError::unsupported(self.place, what));
        }
        let is_there = |it: &&Variable| match cursor.name.starts_with("entryPointParams.") {
            _ if is_handle => {
                it.name().starts_with("__slang_resource_heap") && texture.suits(it.kind)
            }
            true => it.names.contains(&cursor.name),
            false => it.declared == cursor.slot,
        };
        let is_other = |it: &&Variable| it.name() != cursor.name;
        let image = interface.buffers().filter(is_there).min_by_key(is_other);
        let sampler = interface.samplers().filter(is_there).min_by_key(is_other);
        let mut element = cursor.element;
        if let Some(block) = cursor.block.filter(|_| is_handle) {
            // A handle is an index into a heap of descriptors. That of a pair has both of its halves set.
            element = image.or(sampler).map_or(0, |heap| self.inputs.free_element(heap.slot));
            self.inputs.write(
                block,
                cursor.offset,
                &[(element as u32).to_le_bytes(); 2].concat(),
            )?;
        }
        if let (Some(variable), Some(mut sampler)) = (sampler, texture.sampler) {
            // The runner's samplers have this comparison unless the line names one.
            sampler.compare = sampler.compare.or(variable.compares.then_some(Compare::Never));
            self.inputs.bind_sampler(variable.slot, element, sampler)?;
        }
        let (Some(kind), Some(variable)) = (texture.kind, image) else { return Ok(()) };
        let (image, bytes) =
            texture.image(kind, variable.kind.image().map(|ty| ty.kind), self.place)?;
        let made = Allocation::of_image(variable.buffer_name(element), image, bytes);
        let id = self.inputs.allocate(made)?;
        self.inputs.bind(variable.slot, element, id)
    }

    fn assign_buffer(&mut self, cursor: &Cursor<'_>, buffer: &Buffer) -> Result<()> {
        match cursor.kind() {
            "pointer" | "vector" | "scalar" => return self.assign_address(cursor, buffer),
            "struct" | "array" | "interface" => {
                return Err(FrontendError::unsupported(
                    self.place,
                    "buffers given to a whole struct or array",
                ));
            }
            _ => {}
        }
        let is_typed = cursor.ty["baseShape"] == "structuredBuffer"
            || cursor.ty["baseShape"] == "textureBuffer";
        let scalar = scalar_of(&cursor.ty["resultType"]).filter(|_| is_typed);
        let slot = self.slot(cursor, cursor.kind() == "constantBuffer");
        let variable = slot.and_then(|slot| self.inputs.interface.main_variable(slot));
        let name =
            variable.map_or(cursor.name.clone(), |variable| variable.buffer_name(cursor.element));
        let view = View::packed(scalar.unwrap_or(Scalar::Uint(32)), 1);
        let mut made = Allocation::new(name.clone(), buffer.size, self.contents(buffer)?, view);
        (made.writable, made.texel) = (buffer.is_output, buffer.format.and_then(|it| it.plain()));
        let is_typed = variable.is_some_and(|variable| !variable.kind.is_block());
        if let Some(format) = buffer.format.filter(|_| is_typed && made.texel.is_none()) {
            made.hold_texels(format);
        }
        let id = self.inputs.allocate(made)?;
        if let Some(slot) = slot {
            self.inputs.bind(slot, cursor.element, id)?;
        }
        if let Some(counter) = self.inputs.interface.named(&format!("{}.counter", cursor.name)) {
            let start = buffer.counter.to_le_bytes().to_vec();
            let id = self.inputs.allocate(Allocation::new(
                format!("{name}.counter"),
                4,
                start,
                counter.view.clone(),
            ))?;
            self.inputs.bind(counter.slot, cursor.element, id)?;
        }
        if buffer.is_output {
            self.outputs.push((id, scalar));
        }
        Ok(())
    }
}

/// The scalar of a scalar, vector or matrix type.
fn scalar_of(ty: &Json) -> Option<Scalar> {
    let ty = if ty["kind"] == "vector" || ty["kind"] == "matrix" { &ty["elementType"] } else { ty };
    let name = ty["scalarType"].as_str()?;
    let (kind, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit()).unwrap_or(name.len()));
    match (kind, bits.parse()) {
        ("bool", _) => Some(Scalar::Bool),
        ("int", Ok(bits @ (8 | 16 | 32 | 64))) => Some(Scalar::Int(bits)),
        ("uint", Ok(bits @ (8 | 16 | 32 | 64))) => Some(Scalar::Uint(bits)),
        ("float", Ok(bits @ (16 | 32 | 64))) => Some(Scalar::Float(bits)),
        _ => None,
    }
}
