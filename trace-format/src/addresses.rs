//! Device addresses: which buffer a pointer points into, and what the shader takes to lie there.
//!
//! A pointer has the same bits in the emulator and on every device, namely those that
//! [`crate::Buffer::address`] gives.

use crate::{
    AllocationId, BufferId, Dispatch, Initial, MAX_BUFFER_BYTES, Maps, MemoryId, MemoryTable,
    OUT_OF_BOUNDS, Scalar, Space, Type, TypeId, Types, View,
};

/// How far outside a buffer an address is still told by its distance from that buffer.
const NEAR: u64 = 1 << 36;
/// The most scalars of one value, and elements of one array, among which pointers are looked for.
const MAX_SEARCHED: u32 = 1024;

/// The buffers of a dispatch that have an address. A buffer's position among them is the `Element`
/// of an access to [`Space::Addressed`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Addresses(Vec<AddressedBuffer>);

/// A buffer that has an address.
#[derive(Clone, Debug, PartialEq)]
pub struct AddressedBuffer {
    /// Which one it is.
    pub id: BufferId,
    /// The name that reports use.
    pub name: String,
    /// The address of its first byte.
    pub start: u64,
    /// Its size in bytes.
    pub len: u32,
    /// The type of its contents, if the host gave a pointer to its first byte.
    pub ty: Option<TypeId>,
}

impl Addresses {
    /// What [`Self::resolve`] gives as the element of an address that is near no buffer.
    pub const NOWHERE: u32 = u32::MAX;

    /// Without the types of the buffers, which only a [`MemoryTable`] knows.
    pub fn new(dispatch: &Dispatch) -> Self {
        let addressed = dispatch.buffers.iter().filter_map(|(id, buffer)| {
            let (name, len) = (buffer.name.clone(), buffer.size.min(MAX_BUFFER_BYTES) as u32);
            Some(AddressedBuffer { id, name, start: buffer.address?, len, ty: None })
        });
        let mut all: Vec<_> = addressed.collect();
        all.sort_by_key(|buffer| (buffer.start, buffer.len));
        Self(all)
    }

    /// The buffers, by rising address.
    pub fn buffers(&self) -> &[AddressedBuffer] {
        &self.0
    }

    /// The buffer that holds an address, or else the one that ends just before it.
    pub fn holding(&self, address: u64) -> Option<usize> {
        let before = &self.0[..self.0.partition_point(|buffer| buffer.start <= address)];
        let reaches =
            |buffer: &AddressedBuffer, more| address - buffer.start < u64::from(buffer.len) + more;
        let find = |more| before.iter().rposition(|buffer| reaches(buffer, more));
        find(0).or_else(|| find(1))
    }

    /// The buffer that holds an address, or else the nearest one, unless that is far away.
    pub fn nearest(&self, address: u64) -> Option<usize> {
        let distance = |buffer: &AddressedBuffer| match address.checked_sub(buffer.start) {
            Some(offset) => offset.saturating_sub(buffer.len.into()),
            None => buffer.start - address,
        };
        self.holding(address).or_else(|| {
            let (gap, nearest) = self.0.iter().map(distance).zip(0..).min()?;
            // An address near zero was made from a null pointer.
            (gap < NEAR && gap < address).then_some(nearest)
        })
    }

    /// The `Element` and the `Offset` of an access at an address.
    pub fn resolve(&self, address: u64) -> [u32; 2] {
        self.nearest(address).map_or([Self::NOWHERE, OUT_OF_BOUNDS], |element| {
            let offset = address.wrapping_sub(self.0[element].start);
            [element as u32, offset.min(OUT_OF_BOUNDS.into()) as u32]
        })
    }

    /// An address in words: `table+48` for 48 bytes into `table`, `null`, or else its bits.
    pub fn describe(&self, address: u64) -> String {
        match self.nearest(address).map(|element| &self.0[element]) {
            _ if address == 0 => "null".to_owned(),
            Some(AddressedBuffer { name, start, .. }) => {
                format!("{name}{:+}", address.wrapping_sub(*start) as i64)
            }
            None => format!("{address:#x}"),
        }
    }
}

impl AddressedBuffer {
    /// All its bytes.
    pub fn view(&self) -> View {
        let allocation = AllocationId::Buffer(self.id);
        View { allocation, offset: 0, len: self.len, format: crate::Format::Bytes }
    }
}

impl MemoryTable {
    /// What the source calls one view of a memory, and the type of what lies in it.
    pub fn named(&self, maps: &Maps, id: MemoryId, element: usize) -> (String, TypeId) {
        let memory = &maps.memories[id];
        match (memory.space, self.addresses().0.get(element)) {
            (Space::Addressed, Some(buffer)) => {
                (buffer.name.clone(), buffer.ty.unwrap_or(memory.ty))
            }
            (Space::Buffer { arrayed: true, .. }, _) => {
                (format!("{}[{element}]", memory.name), memory.ty)
            }
            _ => (memory.name.clone(), memory.ty),
        }
    }

    /// Gives each buffer the type of the first pointer to its start that the inputs hold.
    pub(crate) fn typed(&self, mut addresses: Addresses, maps: &Maps) -> Addresses {
        if addresses.0.is_empty() {
            return addresses;
        }
        let declared = maps.memories.iter().filter(|(_, memory)| memory.space != Space::Addressed);
        let views = declared.filter_map(|(id, memory)| Some((*self.views(id).first()?, memory.ty)));
        let mut pending: Vec<(View, TypeId)> = views.rev().collect();
        while let Some((view, ty)) = pending.pop() {
            let Initial::Contents(bytes) = &self.allocation(view.allocation).initial else {
                continue;
            };
            let bytes = bytes.get(view.offset as usize..).unwrap_or_default();
            for (offset, pointee) in pointers(&maps.types, ty) {
                let address = Scalar::Uint(64).read(bytes, offset as usize).unwrap_or(0);
                let Some(element) = addresses.holding(address) else { continue };
                let buffer = &mut addresses.0[element];
                if buffer.start == address && buffer.ty.is_none() {
                    buffer.ty = maps.pointees.get(usize::from(pointee)).copied();
                    pending.extend(buffer.ty.map(|ty| (buffer.view(), ty)));
                }
            }
        }
        addresses
    }
}

/// The offsets of the first pointers in a value, each with the number of its pointee.
fn pointers(types: &Types, ty: TypeId) -> Vec<(u64, u16)> {
    let (mut found, mut pending, mut visits) = (Vec::new(), vec![(ty, 0u64)], 0..8 * MAX_SEARCHED);
    while let Some(((ty, offset), _)) = pending.pop().zip(visits.next()) {
        match &types[ty] {
            Type::Scalar(Scalar::Address(pointee)) => found.push((offset, *pointee)),
            Type::Sequence { element, len, stride, .. } if types.holds_address(*element) => {
                let indices = (0..len.unwrap_or(u32::MAX).min(MAX_SEARCHED)).rev().map(u64::from);
                pending.extend(indices.map(|at| (*element, offset + at * u64::from(*stride))));
            }
            Type::Struct { members, .. } => {
                let members = members.iter().rev().take(MAX_SEARCHED as usize);
                pending.extend(members.map(|it| (it.ty, offset + u64::from(it.offset))));
            }
            _ => {}
        }
    }
    found
}

impl Types {
    /// Whether a pointer is among the scalars of a type.
    pub fn holds_address(&self, ty: TypeId) -> bool {
        match &self[ty] {
            Type::Scalar(Scalar::Address(_)) => true,
            Type::Sequence { element, .. } => self.holds_address(*element),
            Type::Struct { members, .. } => members.iter().any(|it| self.holds_address(it.ty)),
            _ => false,
        }
    }
}
