//! The variables that stand for a draw's targets and buffers.

use trace_format::{
    ATTRIBUTE_SET, DEPTH_SLOT, INDEX_SLOT, ImageKind, OUTPUT_SET, Scalar, ShaderStage,
};
use wavedbg_spirv::{ImageType, ResourceKind};

use super::Stages;
use crate::View;
use crate::images::Wanted;
use crate::inputs::{Interface, Slot, Variable};

pub fn add_variables(interface: &mut Interface, stages: &Stages) {
    let options = &stages.options;
    let stored = options.stored.as_ref();
    for (index, port) in (0..).zip(&stages.ports.outputs) {
        match (stages.stage, port.location()) {
            (ShaderStage::Vertex, _) => {
                let view = View::packed(port.wide_scalar(), port.count);
                add(interface, vec![port.name.clone()], (OUTPUT_SET, index), view, true);
            }
            (_, Some(location)) => {
                let mut names = vec![
                    port.name.clone(),
                    format!("target{location}"),
                    format!("SV_Target{location}"),
                ];
                names.extend(
                    ["target", "SV_Target"]
                        .map(str::to_owned)
                        .into_iter()
                        .filter(|_| location == 0),
                );
                let view = image(port.wide_scalar(), port.count as u8, false);
                add(interface, names, (OUTPUT_SET, location), view, true);
            }
            (_, None) => {}
        }
    }
    let has_depth = options.depth.is_some() || stored.is_some_and(|it| it.depth.is_some());
    if has_depth && stages.stage == ShaderStage::Fragment {
        let view = image(Scalar::Float(32), 1, true);
        add(interface, vec!["depth".to_owned()], DEPTH_SLOT, view, !options.keeps_depth);
    }
    if stored.is_some() {
        return;
    }
    for (index, slot) in stages.slots().into_iter().enumerate() {
        let member = slot.name.rsplit_once('.').map(|(_, member)| member.to_owned());
        let names = [Some(slot.name), member, (index == 0).then(|| "vertices".to_owned())];
        let view = View::packed(slot.texel.scalar, slot.texel.channels.into());
        let names = names.into_iter().flatten().collect();
        add(interface, names, (ATTRIBUTE_SET, slot.location), view, false).is_optional = true;
    }
    if options.indexed {
        add(
            interface,
            vec!["indices".to_owned()],
            INDEX_SLOT,
            View::packed(Scalar::Uint(32), 1),
            false,
        );
    }
}

fn image(scalar: Scalar, channels: u8, depth: bool) -> View {
    let ty = ImageType {
        kind: ImageKind::D2,
        scalar,
        format: None,
        storage: true,
        depth,
        multisampled: false,
    };
    View::wanting(Wanted { ty, channels })
}

/// A name that a variable has already gets `draw.` before it.
fn add(
    interface: &mut Interface,
    mut names: Vec<String>,
    slot: Slot,
    view: View,
    writable: bool,
) -> &mut Variable {
    if interface.buffers().any(|known| known.name() == names[0]) {
        names[0].insert_str(0, "draw.");
    }
    let kind = view.wanted.map_or(ResourceKind::Storage, |wanted| ResourceKind::Image(wanted.ty));
    interface.variables.push(Variable::of_draw(names, kind, slot, view, writable));
    interface.variables.last_mut().expect("it was just added")
}
