//! Lets a device run a module on the addresses of its dispatch, though the device chooses its own.
//!
//! A pointer keeps its bits everywhere, also in buffers. Only at each access is it turned into the
//! device's address of the same byte. One that is in no buffer, or misaligned, goes to a spare page
//! instead, so that a read gives zero and a write is dropped, as with robust buffer access.

use spirv::{Capability, Decoration, MemoryAccess, Op};
use trace_format::Addresses;

use super::editor::Editor;
use crate::{
    Constants, Id, Instruction, Layouts, MatrixAccess, Module, PathStep, PointerPath, SpirvError,
};

/// The size of each of the two spare pages: first that for reads, then that for writes.
pub const SPARE_PAGE_BYTES: u64 = 1 << 18;

/// The lowest specialization constant above all those of a module.
pub fn first_free_constant(module: &Module) -> u32 {
    let ids =
        module.globals().iter().filter_map(|it| module.decoration(it.result, Decoration::SpecId));
    ids.max().map_or(0, |last| last.saturating_add(1))
}

/// The module with new specialization constants of 64 bits, from `first_constant` on: the device's
/// address of each of the buffers, and then that of the spare pages.
pub fn with_device_addresses(
    module: &Module,
    specialization: &[(u32, u64)],
    buffers: &Addresses,
    first_constant: u32,
) -> Result<Module, SpirvError> {
    let constants = Constants::new(module, specialization);
    let layouts = Layouts::new(module, &constants)?;
    let has_long =
        Instruction::new(Op::Capability, Id::NONE, Id::NONE, vec![Capability::Int64 as u32]);
    let mut missing = Some(has_long).filter(|it| !module.globals().contains(it));
    let (mut translation, mut fault) = (None, None);
    let patched = Editor::rewrite(module, |editor, inst| {
        missing.take().into_iter().for_each(|capability| editor.push(capability));
        if translation.is_none() && inst.name().starts_with("OpType") {
            translation =
                Some(Translation::new(editor, &constants, &layouts, buffers, first_constant));
        }
        let Some(translation) = &translation else { return editor.keep(inst) };
        let mut own = inst.clone();
        for operand in module.addressed_operands(inst) {
            if translation.redirect(editor, &mut own, operand.position, operand.writes).is_none() {
                fault = Some(inst.name());
            }
        }
        editor.push(own);
        if module.instructions().last().is_some_and(|last| std::ptr::eq(inst, last)) {
            translation.write_function(editor);
        }
    })?;
    match fault {
        Some(name) => {
            Err(SpirvError::Invalid(format!("{name} through an address cannot be guarded")))
        }
        None => Ok(patched),
    }
}

struct Translation<'a> {
    constants: &'a Constants,
    layouts: &'a Layouts,
    buffers: &'a Addresses,
    long: Id,
    bool: Id,
    /// Takes an address, the bytes of the access, a mask for its alignment, and a spare page.
    function: Id,
    /// The device's addresses.
    starts: Vec<Id>,
}

impl<'a> Translation<'a> {
    fn new(
        editor: &mut Editor<'_>,
        constants: &'a Constants,
        layouts: &'a Layouts,
        buffers: &'a Addresses,
        first_constant: u32,
    ) -> Self {
        let long = editor.declare(Op::TypeInt, Id::NONE, &[64, 0]);
        let start = |index: u32| {
            let id = editor.declare(Op::SpecConstant, long, &[index, 0]);
            let number = first_constant.wrapping_add(index);
            editor.effect(Op::Decorate, &[id.0, Decoration::SpecId as u32, number]);
            id
        };
        let starts = (0..=buffers.buffers().len() as u32).map(start).collect();
        let (bool, function) = (editor.declare(Op::TypeBool, Id::NONE, &[]), editor.fresh());
        Self { constants, layouts, buffers, long, bool, function, starts }
    }

    fn number(&self, editor: &mut Editor<'_>, value: u64) -> u32 {
        editor.declare(Op::Constant, self.long, &[value as u32, (value >> 32) as u32]).0
    }

    /// Makes one pointer of an access the device's. None if the access is larger than a spare page.
    fn redirect(
        &self,
        editor: &mut Editor<'_>,
        inst: &mut Instruction,
        position: usize,
        writes: bool,
    ) -> Option<()> {
        let (module, long, pointer) = (editor.module, self.long, inst.id(position));
        let path = PointerPath::new(module, self.constants, self.layouts, pointer)?;
        let ty = path.ty;
        let matrix = MatrixAccess::decode(module, self.constants, self.layouts, inst);
        let bytes = matrix.map_or(self.layouts.types().size(ty), |it| it.lines().1.into());
        (bytes <= SPARE_PAGE_BYTES).then_some(())?;
        let mut size = self.number(editor, bytes);
        if let Some(access) = matrix {
            let mut stride = inst.word(access.stride_operand);
            if crate::scalar_type(module, module.type_of(Id(stride)))?.bits() < 64 {
                stride = editor.value(Op::UConvert, long, &[stride]).0;
            }
            let each =
                self.number(editor, u64::from(access.lines().0 - 1) * u64::from(access.unit));
            let last = editor.value(Op::IMul, long, &[stride, each]);
            size = editor.value(Op::IAdd, long, &[last.0, size]).0;
        }
        let alignment = self.layouts.alignment(ty);
        let [mask, page] = [u64::from(alignment - 1), u64::from(writes) * SPARE_PAGE_BYTES]
            .map(|value| self.number(editor, value));
        let spare = editor.value(Op::IAdd, long, &[self.starts.last()?.0, page]).0;
        let address = path.device_address(module, |op, operands| match op {
            Op::Constant => editor.declare(op, long, operands),
            _ => editor.value(op, long, operands),
        })?;
        let found =
            editor.value(Op::FunctionCall, long, &[self.function.0, address.0, size, mask, spare]);

        // The chain is made again, since its members hold layouts and coherence. It takes the first
        // element of every array, from a root that is moved by as much.
        let (root, indices) = module.pointer_links(pointer);
        let members = self.number(editor, path.member_bytes());
        let start = editor.value(Op::ISub, long, &[found.0, members]);
        let mut chain = vec![editor.value(Op::ConvertUToPtr, module.type_of(root), &[start.0]).0];
        chain.extend(path.steps.iter().zip(indices).map(|(step, index)| match step {
            PathStep::Member { .. } => index.0,
            PathStep::Element { .. } => editor.integer(module.type_of(index), 0).0,
        }));
        inst.operands[position] = match chain[..] {
            [root] => root,
            _ => editor.value(Op::AccessChain, module.type_of(pointer), &chain).0,
        };
        if let Some(access) = matrix {
            let (stride, packed) =
                (inst.id(access.stride_operand), access.lines().1.next_multiple_of(16));
            let ty = module.type_of(stride);
            let packed = editor.integer(ty, packed.div_ceil(access.unit.max(1)));
            let is_spare = editor.value(Op::IEqual, self.bool, &[found.0, spare]);
            let chosen = editor.value(Op::Select, ty, &[is_spare.0, packed.0, stride.0]);
            *inst.operands.get_mut(access.stride_operand)? = chosen.0;
        } else if let Op::Load | Op::Store = inst.op {
            // A device may fault where a larger alignment is promised than the pointer has.
            let flags = if inst.op == Op::Load { 1 } else { 2 };
            if inst.word(flags) & MemoryAccess::ALIGNED.bits() != 0 {
                *inst.operands.get_mut(flags + 1)? = alignment;
            }
        }
        Some(())
    }

    fn write_function(&self, editor: &mut Editor<'_>) {
        let (module, long, bool) = (editor.module, self.long, self.bool);
        let signature = [long.0; 5];
        let mut types = module.globals().iter();
        let known = types.find(|inst| inst.op == Op::TypeFunction && inst.operands == signature);
        let ty = known
            .map_or_else(|| editor.declare(Op::TypeFunction, Id::NONE, &signature), |it| it.result);
        editor.push(Instruction::new(Op::Function, long, self.function, vec![0, ty.0]));
        let [address, size, mask, spare] =
            [(); 4].map(|()| editor.value(Op::FunctionParameter, long, &[]).0);
        editor.value(Op::Label, Id::NONE, &[]);
        let mut found = spare;
        for (buffer, device_start) in self.buffers.buffers().iter().zip(&self.starts) {
            let [start, len] =
                [buffer.start, buffer.len.into()].map(|value| self.number(editor, value));
            let offset = editor.value(Op::ISub, long, &[address, start]).0;
            let room = editor.value(Op::ISub, long, &[len, offset]).0;
            let begins = editor.value(Op::ULessThan, bool, &[offset, len]).0;
            let ends = editor.value(Op::ULessThanEqual, bool, &[size, room]).0;
            let is_inside = editor.value(Op::LogicalAnd, bool, &[begins, ends]).0;
            let moved = editor.value(Op::IAdd, long, &[device_start.0, offset]).0;
            found = editor.value(Op::Select, long, &[is_inside, moved, found]).0;
        }
        let (rest, zero) =
            (editor.value(Op::BitwiseAnd, long, &[found, mask]).0, self.number(editor, 0));
        let is_aligned = editor.value(Op::IEqual, bool, &[rest, zero]).0;
        let result = editor.value(Op::Select, long, &[is_aligned, found, spare]);
        editor.effect(Op::ReturnValue, &[result.0]);
        editor.effect(Op::FunctionEnd, &[]);
    }
}
