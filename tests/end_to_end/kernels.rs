//! Whole kernels of the kinds that people write, against plain calculations.

use libtest_mimic::Trial;
use serde_json::json;
use trace_format::WAVE_SIZES;

use crate::support::{Scratch, project, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        the_samples_pass_at_every_wave_size: Slangc + Glslang,
        the_samples_have_no_findings: Slangc,
        one_scan_agrees_in_four_languages: Slangc + Glslang,
        a_look_back_scan_of_a_million_values_is_right_at_every_wave_size: Slangc,
        a_quantized_product_views_one_binding_two_ways: Glslang,
    ]
}

fn bytes(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_le_bytes).collect()
}

/// Small numbers in no order.
fn scattered(index: u32) -> u32 {
    index.wrapping_mul(2_654_435_761) >> 24
}

fn the_samples_pass_at_every_wave_size() {
    for size in WAVE_SIZES {
        let ran = Scratch::new().run(&format!("test '{}' --wave-size {size}", project("samples")));
        // The shaders in the folders are no tests without their job files.
        ran.exits(0).says("sort.toml\n").says(" 0 failed, 4 skipped");
    }
}

fn the_samples_have_no_findings() {
    let files = std::fs::read_dir(project("samples")).expect("there are samples").flatten();
    for path in files
        .map(|entry| entry.path())
        .filter(|path| path.extension().is_some_and(|ending| ending == "slang"))
    {
        let report =
            Scratch::new().run(&format!("run '{}' --json", path.display())).exits(0).json();
        assert_eq!(
            [&report["findings"], &report["notices"]],
            [&json!([]); 2],
            "{}",
            path.display()
        );
    }
}

fn one_scan_agrees_in_four_languages() {
    let values: Vec<u32> = (0..128).map(scattered).collect();
    let odd = |value: &u32| value * (value & 1);
    let sums: Vec<u32> =
        (0..128).map(|at| values[at / 64 * 64..=at].iter().map(odd).sum()).collect();
    let even_lanes = |wave: &[u32]| {
        (0..).zip(wave).fold(0u32, |mask, (lane, value)| mask | (!value & 1) << lane)
    };
    let masks: Vec<String> = (values[..64].chunks(16))
        .flat_map(|wave| [0xffff, 0xffff, even_lanes(wave)])
        .map(|mask| format!("{mask:#x}"))
        .collect();

    let scratch = Scratch::with("values.bin", bytes(values.clone()));
    for ending in ["slang", "hlsl", "comp", "wgsl"] {
        let file = project(&format!("tests/kernels/scan.{ending}"));
        let options =
            "--groups 2 --wave-size 16 --buffer values=@values.bin --buffer sums=zeros:128";
        let report = scratch
            .run(&format!("record '{file}' {options} -o t.wavetrace --json"))
            .exits(0)
            .json();
        assert_eq!(
            (&report["buffers"]["sums"], &report["findings"]),
            (&json!(sums), &json!([])),
            "{ending}"
        );
        let mut events = scratch.run("export t.wavetrace --format jsonl").exits(0).json_lines();
        events.retain(|event| event["kind"] == "wave-op");
        events.sort_by_key(|event| event["wave"].as_u64());
        assert_eq!(
            json!(events.iter().map(|event| &event["mask"]).collect::<Vec<_>>()),
            json!(masks),
            "{ending}"
        );
    }
}

fn a_look_back_scan_of_a_million_values_is_right_at_every_wave_size() {
    let values = (0..1_000_000).map(scattered);
    let scratch = Scratch::with("values.bin", bytes(values.clone()));
    let sums = bytes(values.scan(0, |sum, value| {
        *sum += value;
        Some(*sum)
    }));
    let file = project("tests/kernels/look-back.hlsl");
    let inputs =
        "--groups 977 --set count=1000000 --buffer values=@values.bin --buffer sums=zeros:1000000";
    for size in WAVE_SIZES {
        // One size with the checks and both builds is enough, and the rest are quick without.
        let quick = if size == 32 { "" } else { "--no-checks --record none" };
        let ran = scratch.run(&format!(
            "run '{file}' {inputs} --wave-size {size} {quick} --save sums=sums.bin --json --allow waits-for-workgroup"
        ));
        assert_eq!(ran.exits(0).json()["findings"], json!([]));
        assert!(scratch.read("sums.bin") == sums, "at {size} lanes");
    }
}

fn a_quantized_product_views_one_binding_two_ways() {
    const COLUMNS: u32 = 70;
    let biases = [0.5f32, -1.0, 2.0, 0.0];
    // 0.5 and 2.0 as halves.
    let scale = |block: u32| [(0.5, 0x3800u16), (2.0, 0x4000)][block as usize % 2];
    let weight = |index| scattered(index) as u8 as i8;
    let mut matrix = bytes(biases.map(f32::to_bits));
    for block in 0..4 * COLUMNS / 14 {
        matrix.extend(scale(block).1.to_le_bytes());
        matrix.extend((0..14).map(|index| weight(block * 14 + index) as u8));
    }
    let row = |row: u32| {
        let term = |column| {
            scale((row * COLUMNS + column) / 14).0
                * f32::from(weight(row * COLUMNS + column))
                * column as f32
        };
        (0..COLUMNS).map(term).sum::<f32>() * 0.25 + biases[row as usize]
    };
    let wanted = bytes([0, 1, 2, 3].map(|index| row(index).to_bits()));

    let scratch = Scratch::with("matrix.bin", matrix);
    let file = project("tests/kernels/matvec.comp");
    let inputs = "--groups 4 --buffer Blocks=@matrix.bin --buffer x=iota:70 --buffer y=zeros:4 --set p.ncols=70 --set gain=0.25";
    for size in WAVE_SIZES {
        let ran = scratch.run(&format!(
            "run '{file}' {inputs} --wave-size {size} --set THREADS=$wave --save y=y.bin"
        ));
        ran.exits(0).says(&format!("4 workgroups of {size} threads"));
        assert_eq!(scratch.read("y.bin"), wanted, "at {size} lanes");
    }
    scratch
        .run(&format!("run '{file}' {inputs}"))
        .says("the constants with id 0 have different defaults");
}
