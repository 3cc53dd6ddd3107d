//! `--image`, `--save` and `--expect`, and images in job files.

use libtest_mimic::Trial;
use serde_json::json;

use super::{COPY, assert_close, copier, numbers, shader};
use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        an_image_that_nothing_names_covers_the_dispatch: Glslang,
        every_kind_of_file_gives_back_what_was_saved: Glslang,
        srgb_codes_pass_through_a_png_unchanged: Glslang,
        a_wrong_texel_is_named_with_its_writer: Glslang,
        mips_are_made_and_layers_lie_below_each_other: Glslang,
        compressed_blocks_come_from_raw_bytes: Glslang,
        a_bad_image_is_refused_by_name: Glslang,
        saving_replaces_no_file_of_another_kind: Glslang,
        images_live_across_dispatches: Glslang,
    ]
}

fn an_image_that_nothing_names_covers_the_dispatch() {
    let scratch = copier("rg16f", "imageStore(target, p, vec4(p, 0, 0));");
    let report = scratch.run("run a.comp --groups 2,1 --json").exits(0).json();
    let target = &report["images"]["target"];
    assert_eq!((&target["size"], &target["format"]), (&json!([8, 4]), &json!("rg16f")));
    assert_eq!(numbers(&target["values"])[14..20], [7.0, 0.0, 0.0, 1.0, 1.0, 1.0]);
    scratch
        .run("run a.comp")
        .says("target: 2-D image, 4x4 rg16f")
        .says("[0,1] | 0.0 1.0 | 1.0 1.0 |");
}

fn every_kind_of_file_gives_back_what_was_saved() {
    let scratch = copier("rgba8", COPY);
    let codes: Vec<f64> = (0..64).map(|code| f64::from(code) / 255.0).collect();
    for file in ["a.png", "a.exr", "a.npy", "a.csv", "a.bin"] {
        scratch
            .run(&format!("run a.comp --image source=4x4:rgba8:iota --save target={file}"))
            .exits(0);
        let shape = if matches!(file, "a.csv" | "a.bin") { "4x4:rgba8:" } else { "" };
        let line = format!(
            "run a.comp --json --image source={shape}@{file} --expect target=@{file} --tolerance 0"
        );
        assert_close(&scratch.run(&line).exits(0).json()["images"]["target"]["values"], &codes);
    }
    assert_eq!(scratch.read("a.bin"), Vec::from_iter(0..64));
    assert!(String::from_utf8_lossy(&scratch.read("a.npy")).contains("(4,4,4,)"));
}

fn srgb_codes_pass_through_a_png_unchanged() {
    let scratch = copier("rgba32f", COPY);
    scratch.write("codes.bin", [188u8; 64]);
    scratch.run("run a.comp --image source=4x4:rgba8_srgb:@codes.bin --save source=a.png").exits(0);
    for (format, red) in [("", 188.0 / 255.0), (":rgba8_srgb", 0.502_886)] {
        let ran = scratch.run(&format!("run a.comp --json --image source=@a.png{format}"));
        assert_close(
            &ran.exits(0).json()["images"]["target"]["values"],
            &[red, red, red, 188.0 / 255.0],
        );
    }
}

fn a_wrong_texel_is_named_with_its_writer() {
    let scratch = copier("rg8", "imageStore(target, p, vec4(0.5, p == ivec2(3, 2), 0, 0));");
    let ran = scratch.run("run a.comp --expect target=fill:0.5,0");
    ran.exits(1).says("target[3,2].y is 1.0, expected 0.0").says("by thread 3,2,0");
    ran.says("origin target[3,2].y");
    scratch.run("run a.comp --expect target=0.503,0").exits(0);
    scratch.run("run a.comp --expect target=0.51,0").exits(1);
}

fn mips_are_made_and_layers_lie_below_each_other() {
    let declarations = "layout(binding = 0) uniform sampler2DArray t; layout(binding = 1) buffer O { float o[]; };";
    let scratch = shader([1, 1], declarations, "o[0] = texelFetch(t, ivec3(0, 0, 1), 1).x;");
    scratch.run("run a.comp --image t=2x2x2:r32f:mips:iota --expect o=9").exits(0);
    scratch
        .run("run a.comp --image t=2x2x2:r32f:mips:0,0,0,0,1,2,3,6 --expect o=3 --save t=t.exr")
        .exits(0);
    scratch.run("run a.comp --image t=@t.exr:layers=2:mips --expect o=3 --expect t.mips[1].layers[1]=3,3,3,1").exits(0);
}

fn compressed_blocks_come_from_raw_bytes() {
    let scratch = copier("r32f", COPY);
    // The two ends of a BC4 block, and the indices 0, 1, 2 and 7.
    scratch.write("block.raw", [210, 70, 0b1000_1000, 0b0000_1110, 0, 0, 0, 0]);
    let ran = scratch.run("run a.comp --json --image source=4x4:bc4:@block.raw");
    assert_close(
        &ran.exits(0).json()["images"]["target"]["values"],
        &[210.0, 70.0, 190.0, 90.0].map(|it| it / 255.0),
    );
}

fn a_bad_image_is_refused_by_name() {
    let scratch = copier("rgba8", COPY);
    scratch.write("cut.png", b"\x89PNG\r\n\x1a\n\0\0");
    for (option, why) in [
        ("--image target=4x4:r32f", "declares the format rgba8, so it cannot be r32f"),
        ("--image source=4x4:r32ui", "takes it for floats, but r32ui holds unsigned integers"),
        ("--image source=4x4x4", "wants a 2-D image"),
        ("--image source=4x4:rgba9", "`rgba9` is no size"),
        ("--image source=0x4", "1 to 65536 texels"),
        ("--image source=60000x60000:iota", "the limit is 2 GiB"),
        ("--image source=4x4:mips=4", "1 to 3 mips"),
        ("--image source=2x2:r8:0,1,0", "it has 3 texels"),
        ("--image source=1x1:r8:255", "runs from 0 to 1"),
        ("--image source=@cut.png", "no readable PNG"),
        ("--image source=@cut.png:r32ui", "r32ui holds unsigned integers"),
        ("--buffer source=1,2", "give it with --image"),
        ("--sampler source=smooth", "`smooth` is no word"),
        ("--sampler target=linear", "no sampler"),
        ("--save target.mips[1]=a.png", "no mip 1"),
    ] {
        scratch.run(&format!("run a.comp {option}")).exits(2).says(why);
    }
}

fn saving_replaces_no_file_of_another_kind() {
    let scratch = copier("rgba32f", "imageStore(target, p, vec4(2));");
    scratch.write("notes.png", "some words of mine\n");
    scratch.run("run a.comp --save target=notes.png").exits(2).says("is a text file");
    for _ in 0..2 {
        scratch.run("run a.comp --save target=a.png").exits(0).says("cannot hold");
    }
}

fn images_live_across_dispatches() {
    let scratch: Scratch =
        copier("r32f", "imageStore(target, p, textureLod(source, (p + 1.5) / 4, 0) + 1);");
    let job = "shader = \"a.comp\"\nsampler = { source = \"nearest,repeat\" }\n[images]\none = \"4x4:iota\"\ntwo = \"4x4x2\"\n\
        [[dispatch]]\nbind = { source = \"one\", target = \"two.layers[1]\" }\n\
        [[dispatch]]\nbind = { source = \"two.layers[1]\", target = \"one\" }\n\
        [expect]\none = [12, 13, 10, 11]\n\"two.layers[0]\" = \"zeros\"\n";
    scratch.write("job.toml", job);
    scratch.run("check job.toml").exits(0);
    scratch
        .run("run job.toml --dispatch 1 -x 'origin one[0,0]'")
        .says("dispatch 0")
        .says("store target[1,1]");
    scratch.run("run job.toml --image one=4x4:rgba8").exits(2).says("declares the format r32f");
}
