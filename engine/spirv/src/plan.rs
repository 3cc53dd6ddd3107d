//! All that the back ends know of a dispatch before they run it.

use trace_format::{Dispatch, Maps};

use crate::{Constants, EntryPoint, Layouts, Module, SpirvError};

/// A module with its maps and probe sites. It is a pure function of the dispatch.
#[derive(Clone, Debug)]
pub struct Plan {
    pub module: Module,
    pub constants: Constants,
    pub layouts: Layouts,
    pub entry: EntryPoint,
    pub maps: Maps,
}

impl Plan {
    pub fn new(dispatch: &Dispatch) -> Result<Self, SpirvError> {
        let module = Module::parse(&dispatch.module)?;
        let constants = Constants::new(&module, &dispatch.specialization);
        let layouts = Layouts::new(&module, &constants)?;
        let entry = EntryPoint::find(&module, &dispatch.entry)?;
        let group_size = entry.group_size(&module, &constants)?;
        let (files, types) = (dispatch.sources.clone(), layouts.types().clone());
        let maps = Maps { files, types, group_size, ..Maps::default() };
        Ok(Self { module, constants, layouts, entry, maps })
    }
}
