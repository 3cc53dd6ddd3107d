//! WGSL with the directives of vello and Bevy.

use libtest_mimic::Trial;
use serde_json::json;

use crate::support::{Scratch, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        imported_text_shares_its_names_and_keeps_its_lines,
        modules_keep_their_names_apart,
        conditions_follow_the_definitions,
        mistakes_are_named_by_file_and_line,
    ]
}

const OUT: &str = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;\n";

fn main_of(head: &str, body: &str) -> String {
    format!("{head}\n{OUT}@compute @workgroup_size(1)\nfn main() {{\n{body}\n}}\n")
}

fn imported_text_shares_its_names_and_keeps_its_lines() {
    let scratch =
        Scratch::with("my shaders/main.wgsl", main_of("#import put\n#import put", "put(9u);"));
    let put = "\u{feff}// Stores.\r\nfn put(at: u32) {\r\n\tout[at] = 1u;\r\n}\r\n";
    scratch.write("my shaders/shared/put.wgsl", put);
    let line = "check 'my shaders/main.wgsl' --buffer out=zeros:4";
    let finding = scratch.run(&format!("{line} --json")).exits(1).json()["findings"][0].take();
    assert_eq!((&finding["file"], &finding["line"]), (&json!("shared/put.wgsl"), &json!(3)));
    assert_eq!(finding["stack"][1], json!({"function": "main", "file": "main.wgsl", "line": 6}));

    let log = scratch.run(&format!("{line} --format sarif")).exits(1).json();
    let result = &log["runs"][0]["results"][0];
    assert_eq!(
        [&log["version"], &result["ruleId"], &result["level"]],
        ["2.1.0", "out-of-bounds", "error"]
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({"artifactLocation": {"uri": "my%20shaders/shared/put.wgsl"}, "region": {"startLine": 3}})
    );
}

fn modules_keep_their_names_apart() {
    let head = "#import game::{\n  a::{K, twice as double},\n  b,\n}\n#import \"lib/c.wgsl\"::C\nconst BASE = 1000u;";
    let body = "out[0] = K; out[1] = b::K; out[2] = double(3u); out[3] = BASE + C;
        let L = 5u; out[4] = L + b::L; out[5] = game::b::min(7u, 9u); out[6] = min(7u, 9u);";
    let scratch = Scratch::with("assets/shaders/main.wgsl", main_of(head, body));
    scratch.write("assets/lib/c.wgsl", "const C = 4u;");
    let a = "#define_import_path game::a\nconst K = 1u; const BASE = 2u;\nfn twice(K: u32) -> u32 { return K * BASE; }
        @group(0) @binding(0) var<uniform> unused: Missing;";
    scratch.write("engine/one.wgsl", a);
    let b = "#define_import_path game::b\nconst K = 20u; const L = 30u;\nfn min(x: u32, y: u32) -> u32 { return x + y; }";
    scratch.write("engine/deep/two.wgsl", b);
    let ran = scratch.run("run assets/shaders/main.wgsl -I engine --buffer out=zeros:7 --json");
    assert_eq!(ran.exits(0).json()["buffers"]["out"], json!([1, 20, 6, 1004, 35, 16, 7]));
}

fn conditions_follow_the_definitions() {
    let body = "#ifdef A\nout[0] = 1u;\n#else ifdef B // comment\nout[0] = 2u;\n#else\nout[0] = 3u;\n#endif
        /* /* */\n#endif\n*/\n#if N >= 5\nout[1] = #{N}u;\n#ifndef OWN\nbroken\n#endif\n#endif";
    let scratch = Scratch::with("main.wgsl", main_of("#define OWN", body));
    for (defines, expected) in
        [("-D A -D B -D N=5", [1, 5]), ("-D B -D N=4", [2, 0]), ("-D A=false -D N=12", [3, 12])]
    {
        let ran = scratch.run(&format!("run main.wgsl --buffer out=zeros:2 --json {defines}"));
        assert_eq!(ran.exits(0).json()["buffers"]["out"], json!(expected), "{defines}");
    }
}

fn mistakes_are_named_by_file_and_line() {
    let cases = [
        ("#import nothing", "", "main.wgsl:1: no WGSL file"),
        ("#import twin", "", "`twin` could be"),
        ("#ifdef A", "", "main.wgsl:1: this has no #endif"),
        ("#else", "", "main.wgsl:1: #else has no #if"),
        ("", "out[0] = #{N};", "main.wgsl:5: `N` has no value"),
        ("#import bad", "", "bad.wgsl:3:"),
        ("#import m::gone", "out[0] = gone;", "main.wgsl:5: m has no `gone`"),
    ];
    for (head, body, complaint) in cases {
        let scratch = Scratch::with("main.wgsl", main_of(head, body));
        scratch.write("a/twin.wgsl", "");
        scratch.write("b/twin.wgsl", "");
        scratch.write("m.wgsl", "#define_import_path m");
        scratch.write("bad.wgsl", "#import bad\n\nconst X = unknown;");
        scratch.run("run main.wgsl").exits(2).says(complaint);
    }
}
