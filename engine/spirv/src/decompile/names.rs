//! The names of a listing, and the declarations at its top.

use rustc_hash::FxHashSet;
use spirv::{BuiltIn, Decoration, Op, StorageClass};
use trace_format::Type;

use super::Listing;
use crate::{EntryPoint, Id, Instruction, SpecConstant};

impl Listing<'_> {
    /// Gives `id` the name that the module has for it if that is free, and else this one.
    pub(super) fn name(&mut self, id: Id, fallback: String) -> String {
        let tame = |name: String| -> String {
            let plain = name.split('(').next().unwrap_or_default().chars().take(60);
            plain.map(|c| if c.is_alphanumeric() { c } else { '_' }).collect()
        };
        // glslang calls each copy of an argument `param`, which maps take for a temporary.
        let own = self.module.name(id).map(tame).filter(|name| name != "param" && !name.is_empty());
        let name = match own {
            Some(own) if self.names.values().any(|known| *known == own) => {
                format!("{own}_{}", id.0)
            }
            own => own.unwrap_or(fallback),
        };
        self.names.insert(id, name.clone());
        name
    }

    pub(super) fn type_name(&self, ty: Id) -> String {
        let own = || self.layouts.types().name(self.layouts.of(ty));
        match (self.module.def(ty), self.module.pointee(ty)) {
            (_, Some((_, pointee))) if self.module.op_of(pointee) != Op::TypeStruct => {
                self.type_name_flat(pointee) + "*"
            }
            (_, Some((_, pointee))) => format!("struct{}*", pointee.0),
            (Some(def), _) => match def.op {
                Op::TypeVoid => "void".to_owned(),
                Op::TypeImage => "image".to_owned(),
                Op::TypeSampler => "sampler".to_owned(),
                Op::TypeSampledImage => "sampledImage".to_owned(),
                Op::TypeStruct if self.module.name(ty).is_none() => format!("struct{}", ty.0),
                _ => own(),
            },
            (None, _) => own(),
        }
    }

    /// The same, but a pointer to a pointer is not followed.
    fn type_name_flat(&self, ty: Id) -> String {
        if self.module.pointee(ty).is_some() { "void*".to_owned() } else { self.type_name(ty) }
    }

    /// Declares the variables and constants that the entry point uses.
    pub(super) fn declare_globals(&mut self, entry: &EntryPoint) {
        let module = self.module;
        let used: FxHashSet<Id> =
            entry.code(module).into_iter().flat_map(|inst| module.id_operands(inst)).collect();
        self.line("");
        let ids = SpecConstant::all(module).into_iter().map(|constant| constant.id);
        let has_id =
            |inst: &&Instruction| module.decoration(inst.result, Decoration::SpecId).is_some();
        for (inst, id) in module
            .globals()
            .iter()
            .filter(has_id)
            .zip(ids)
            .filter(|(inst, _)| used.contains(&inst.result))
        {
            let (value, ty) = (self.expression(inst.result).text, self.type_name(inst.ty));
            let name = self.name(inst.result, format!("constant{id}"));
            self.line(&format!("const {ty} {name} = {value};"));
        }
        for inst in module
            .globals()
            .iter()
            .filter(|inst| inst.op == Op::Variable && used.contains(&inst.result))
        {
            self.declare(inst);
        }
    }

    fn declare(&mut self, inst: &Instruction) {
        let (module, id) = (self.module, inst.result);
        let Some((class, pointee)) = module.pointee(inst.ty) else { return };
        let slot = [Decoration::DescriptorSet, Decoration::Binding]
            .map(|it| module.decoration(id, it).unwrap_or(0));
        let is_array = module.is_descriptor_array(id);
        let ty = module.def(pointee).filter(|_| is_array).map_or(pointee, |array| array.id(0));
        let is_storage = module.decoration(ty, Decoration::BufferBlock).is_some();
        let word = match class {
            StorageClass::Uniform if !is_storage => "uniform",
            StorageClass::Uniform | StorageClass::StorageBuffer => "buffer",
            StorageClass::UniformConstant if module.op_of(ty) == Op::TypeSampler => "sampler",
            StorageClass::UniformConstant => "image",
            StorageClass::PushConstant => "push",
            StorageClass::Workgroup => "shared",
            _ => "static",
        };
        let is_bound = matches!(word, "uniform" | "buffer" | "sampler" | "image");
        let bound = if slot[0] == 0 {
            format!("{word}{}", slot[1])
        } else {
            format!("{word}{}_{}", slot[0], slot[1])
        };
        let fallback = match module.decoration(id, Decoration::BuiltIn).and_then(BuiltIn::from_u32)
        {
            Some(built_in) => return drop(self.name(id, built_in_name(built_in))),
            None if is_bound && self.names.values().any(|known| *known == bound) => {
                format!("{bound}_v{}", id.0)
            }
            None if is_bound => bound,
            None if word == "push" => word.to_owned(),
            None => format!("{word}{}", id.0),
        };
        // The members of a block without a name are reached by their own.
        let is_anonymous = module.name(id).is_none() && module.member_name(ty, 0).is_some();
        let name = if is_anonymous { String::new() } else { self.name(id, fallback) };
        let contents = match &self.layouts.types()[self.layouts.of(ty)] {
            Type::Struct { members, .. } => match &members[..] {
                [only] if only.name == "_0" => self.layouts.types().name(only.ty) + " ",
                _ => {
                    let member = |it: &trace_format::Member| {
                        format!("{} {}; ", self.layouts.types().name(it.ty), it.name)
                    };
                    format!("{{ {}}} ", members.iter().map(member).collect::<String>())
                }
            },
            Type::Opaque => String::new(),
            Type::Scalar(_) | Type::Sequence { .. } => self.type_name(ty) + " ",
        };
        let place = if is_bound {
            format!("  // set {}, binding {}", slot[0], slot[1])
        } else {
            String::new()
        };
        self.line(&format!("{word} {contents}{name}{};{place}", if is_array { "[]" } else { "" }));
    }
}

/// As GLSL calls it.
fn built_in_name(built_in: BuiltIn) -> String {
    let name = format!("{built_in:?}").replace("Id", "ID").replace("Workgroup", "WorkGroup");
    format!("gl_{}", name.replace("SubgroupLocalInvocation", "SubgroupInvocation"))
}
