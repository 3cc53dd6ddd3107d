//! Lists the wave ops of a trace, with their lines, masks and results.
//!
//! `cargo run -p wavedbg-trace-format --example wave_ops -- bug.wavetrace`

use std::path::PathBuf;

use wavedbg_trace_format::{Role, SiteKind, Trace, WaveLog, printable};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let path = PathBuf::from(std::env::args_os().nth(1).ok_or("name a .wavetrace file")?);
    let trace = Trace::open(&path)?;
    for damage in &trace.provenance.damage {
        eprintln!("damaged: {}", printable(damage));
    }
    for group in &trace.execution.groups {
        for (number, wave) in group.waves.iter().enumerate() {
            println!("workgroup {:?}, wave {number}", group.group);
            (0..wave.log.len()).for_each(|step| print_wave_op(&trace, &wave.log, step));
        }
    }
    Ok(())
}

fn print_wave_op(trace: &Trace, log: &WaveLog, step: usize) {
    let (site, mask) = (&trace.maps.sites[log.site(step)], log.mask(step));
    let SiteKind::WaveOp { name, .. } = &site.kind else { return };
    let line = site.location.map_or("a library".to_owned(), |at| format!("line {}", at.line));
    println!("  step {step}, {line}: {} in {}", printable(name), mask.describe());

    // An event has one column for each flattened scalar of each of its site's fields.
    let leaves = site.fields.iter().flat_map(|field| {
        trace.maps.types.leaves(field.ty).into_iter().map(|leaf| (field.role, leaf.scalar))
    });
    for ((role, scalar), column) in leaves.zip(log.columns(step)) {
        if role == Role::Result && column.recorded {
            let values = mask.lanes().map(|lane| match column.undefined.contains(lane) {
                true => "undefined".to_owned(),
                false => scalar.number(column.bits[lane.index()]).to_string(),
            });
            println!("    {}", values.collect::<Vec<_>>().join(" "));
        }
    }
}
