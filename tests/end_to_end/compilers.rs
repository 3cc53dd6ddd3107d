//! Finding, installing and calling the compilers, their errors, and the cache.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use libtest_mimic::Trial;
use serde_json::json;
use wavedbg_frontend::Tool;

use crate::support::{Ran, Scratch, trials, words};

pub fn tests() -> Vec<Trial> {
    trials![
        a_missing_file_is_named,
        a_missing_compiler_comes_with_advice,
        a_download_with_another_hash_is_not_installed,
        a_compiler_that_crashes_is_blamed,
        wgsl_errors_are_at_the_users_line,
        errors_in_a_section_are_at_the_files_own_line: Slangc,
        glsl_errors_are_at_the_included_line: Glslang,
        an_unknown_entry_point_lists_the_others: Slangc,
        other_stages_are_refused_by_name: Slangc,
        the_cache_sees_changed_and_newly_nearer_includes: Slangc,
        a_compiled_module_runs_with_and_without_names: Glslang,
        an_invalid_module_is_not_cached: Slangc,
        an_ending_in_capitals_runs: Slangc,
        dxc_gets_the_flags_of_a_vulkan_build: Glslang,
        a_debug_build_that_differs_is_noticed_in_a_long_run: Glslang,
        recording_from_two_folders_gives_the_same_bytes: Slangc + Glslang,
    ]
}

const STORE: &str =
    "RWStructuredBuffer<uint> o;\n[numthreads(1,1,1)]\nvoid main() { o[0] = VALUE; }\n";
const GLSL_STORE: &str =
    "#version 450\nlayout(binding = 2) buffer B { uint o[2]; };\nvoid main() { o[1] = 7; }\n";

fn script(scratch: &Scratch, name: &str, body: &str) {
    scratch.write(name, format!("#!/bin/sh\n{body}\n"));
    fs::set_permissions(scratch.path(name), fs::Permissions::from_mode(0o755))
        .expect("the file is ours");
}

/// Runs on a machine whose only programs are those in the scratch folder's `bin`.
fn bare(scratch: &Scratch, line: &str) -> Ran {
    let mut command = scratch.command(words(line));
    Ran::of(
        command
            .env_clear()
            .env("PATH", scratch.path("bin"))
            .env("WAVEDBG_CACHE_DIR", scratch.path("cache")),
    )
}

fn a_missing_file_is_named() {
    for command in ["run", "test", "record -o t.wavetrace"] {
        Scratch::new()
            .run(&format!("{command} nowhere.slang"))
            .exits(2)
            .says("cannot read nowhere.slang");
    }
    Scratch::with("a.txt", "").run("run a.txt").exits(2).says("--lang");
    Scratch::with("a.spv", "text").run("run a.spv").exits(2).says("not a SPIR-V module");
}

fn a_missing_compiler_comes_with_advice() {
    let scratch = Scratch::with("a.slang", STORE);
    scratch.write("a.comp", GLSL_STORE);
    bare(&scratch, "run a.slang --offline").exits(2).says("wavedbg doctor --install");
    bare(&scratch, "run a.slang").exits(2).says("python3 cannot be started").says("WAVEDBG_SLANGC");
    bare(&scratch, "run a.comp").exits(2).says("glslang was not found");
    bare(&scratch, "doctor").exits(0).says("not found: GLSL needs it");
}

fn a_download_with_another_hash_is_not_installed() {
    let scratch = Scratch::new();
    script(&scratch, "bin/python3", "echo other > slangtorch.whl");
    bare(&scratch, "doctor --install").exits(2).says("pinned SHA-256");
    assert_eq!(fs::read_dir(scratch.path("cache")).expect("the cache was made").count(), 0);
}

fn a_compiler_that_crashes_is_blamed() {
    let scratch = Scratch::with("a.slang", STORE);
    script(&scratch, "bin/slangc", "kill -SEGV $$");
    bare(&scratch, "run a.slang").exits(2).says("slangc crashed").says("fault of the compiler");
    script(&scratch, "bin/slangc", "exit 0");
    bare(&scratch, "run a.slang").exits(2).says("slangc wrote no valid module");
}

fn wgsl_errors_are_at_the_users_line() {
    let scratch = Scratch::with("a.wgsl", "enable subgroups;\n\nfn main() { oops(); }");
    scratch.run("run a.wgsl").exits(2).says("a.wgsl:3:");
}

fn errors_in_a_section_are_at_the_files_own_line() {
    let scratch =
        Scratch::with("dir/a.test", format!("# One.\n# Two.\n#--- source.hlsl\n{STORE}#--- end\n"));
    scratch
        .run("run dir/a.test --compiler slangc")
        .exits(2)
        .says("--> dir/a.test:6:")
        .says("VALUE");
    scratch.write("dir/b.slang", STORE);
    scratch.run("run dir/b.slang").exits(2).says("dir/b.slang:3:");
}

fn glsl_errors_are_at_the_included_line() {
    let scratch =
        Scratch::with("a.comp", "#version 450\n#include \"inc/b.glsl\"\nvoid main() {}\n");
    scratch.write("inc/b.glsl", "\nint f() { return oops; }\n");
    scratch.run("run a.comp").exits(2).says("inc/b.glsl:2:");
}

fn an_unknown_entry_point_lists_the_others() {
    let scratch = Scratch::with(
        "a.slang",
        format!("{STORE}[numthreads(1,1,1)] void other() {{ o[0] = 2; }}"),
    );
    scratch.run("run a.slang -DVALUE=1").exits(2).says("--entry: main, other");
    scratch.run("run a.slang -DVALUE=1 --entry third").exits(2).says("`third`; it has main, other");
    scratch.run("run a.slang -DVALUE=1 --entry other --expect o=2").exits(0);
}

fn other_stages_are_refused_by_name() {
    let scratch = Scratch::with("b.slang", "[shader(\"raygeneration\")] void main() {}");
    scratch.run("run b.slang").exits(2).says("stages other than compute, vertex and fragment");
}

fn the_cache_sees_changed_and_newly_nearer_includes() {
    let scratch = Scratch::with("a.slang", format!("#include \"v.h\"\n{STORE}"));
    for (header, value) in [("far/v.h", 1), ("far/v.h", 2), ("v.h", 3)] {
        scratch.write(header, format!("#define VALUE {value}\n"));
        scratch.run(&format!("run a.slang -I far --build plain --expect o={value}")).exits(0);
    }
    let slangc = Tool::Slangc.find().ok().flatten().expect("the test needs slangc");
    script(&scratch, "bin/slangc", &format!("echo >> calls\nexec '{}' \"$@\"", slangc.display()));
    for _ in 0..2 {
        bare(&scratch, "run a.slang --expect o=3").exits(0);
        assert_eq!(scratch.read("calls").len(), 3, "one call to preprocess, one for each build");
    }
}

fn a_compiled_module_runs_with_and_without_names() {
    let scratch = Scratch::with("a.comp", GLSL_STORE);
    let glslang = Tool::Glslang.find().ok().flatten().expect("the test needs glslang");
    for (debug, name) in [("-g", "o"), ("-gVS", "o"), ("-g0", "0.2")] {
        let mut compile = std::process::Command::new(&glslang);
        Ran::of(
            compile
                .args(["-V", debug, "-o"])
                .arg(scratch.path("a.spv"))
                .arg(scratch.path("a.comp")),
        )
        .exits(0);
        let report = scratch.run("run a.spv --buffer 0.2=5,5 --json").exits(0).json();
        assert_eq!(report["buffers"][name], json!([5, 7]), "{debug}");
    }
}

/// The stand-in leaves the module cut off, as a full disk does.
fn an_invalid_module_is_not_cached() {
    let slangc = Tool::Slangc.find().ok().flatten().expect("the test needs slangc");
    for left in ["", "cut"] {
        let scratch = Scratch::with("a.slang", STORE.replace("VALUE", "7"));
        let body = format!(
            "'{}' \"$@\" || exit\n[ -e full ] || exit 0\n\
             while [ \"$1\" != -o ]; do shift; done\nprintf '{left}' > \"$2\"",
            slangc.display()
        );
        script(&scratch, "bin/slangc", &body);
        scratch.write("full", "");
        bare(&scratch, "test a.slang --expect o=7").exits(2).says("wrote no valid module");
        fs::remove_file(scratch.path("full")).expect("the file is ours");
        bare(&scratch, "test a.slang --expect o=7").exits(0);
    }
}

fn an_ending_in_capitals_runs() {
    for name in ["K.SLANG", "K.Slang", "K.HLSL"] {
        Scratch::with(name, STORE).run(&format!("run {name} -DVALUE=7 --expect o=7")).exits(0);
    }
}

/// A stand-in notes its arguments, and has glslang write the module.
fn dxc_gets_the_flags_of_a_vulkan_build() {
    let scratch = Scratch::with("a.hlsl", STORE);
    scratch.write("a.comp", GLSL_STORE);
    let glslang = Tool::Glslang.find().ok().flatten().expect("the test needs glslang");
    let body = format!(
        "echo \"$@\" >> calls\nwhile [ \"$1\" != -Fo ]; do shift; done\nexec '{}' -V a.comp -o \"$2\"",
        glslang.display()
    );
    script(&scratch, "bin/dxc", &body);
    bare(&scratch, "run a.hlsl -D VALUE=$wave --expect o=0,7").exits(0);
    let calls = String::from_utf8(scratch.read("calls")).expect("the calls are text");
    assert_eq!(calls.matches("-spirv -E main -T cs_6_6").count(), 2, "{calls}");
    assert_eq!(
        (calls.matches("-D VALUE=32").count(), calls.matches("-fspv-debug").count()),
        (3, 1)
    );
}

fn recording_from_two_folders_gives_the_same_bytes() {
    let files = [
        "look-back.hlsl",
        "look-back.hlsli",
        "matvec.comp",
        "quantized.glsl",
        "scan.slang",
        "scan.wgsl",
    ];
    let folders = [Scratch::new(), Scratch::new()];
    for file in files {
        folders.iter().for_each(|scratch| scratch.copy(&[&format!("tests/kernels/{file}")]));
    }
    for file in ["look-back.hlsl", "matvec.comp", "scan.slang", "scan.wgsl"] {
        let [a, b] = folders.each_ref().map(|scratch| {
            scratch
                .run(&format!("record '{}' -o t.wavetrace", scratch.path(file).display()))
                .exits(0);
            scratch.read("t.wavetrace")
        });
        assert!(a == b, "{file}");
    }
}

/// A long run first asks whether both builds are one program.
fn a_debug_build_that_differs_is_noticed_in_a_long_run() {
    let scratch = Scratch::with(
        "a.comp",
        "#version 450\nlayout(binding = 0) buffer B { uint sum; };
        void main() { uint own = 0; for (uint i = 0; i < 50000; i++) own += STEP; sum = own; }",
    );
    let real = Tool::Glslang.find().expect("it can be looked for").expect("it is there");
    for (step, codes) in [(1, json!([])), (2, json!(["debug-build-differs"]))] {
        let choice = format!("case \"$*\" in *-gVS*) step={step} ;; *) step=1 ;; esac");
        let name = format!("glslang{step}");
        script(
            &scratch,
            &name,
            &format!("{choice}\nexec '{}' -DSTEP=$step \"$@\"", real.display()),
        );
        let ran = scratch.run_with(
            &[("WAVEDBG_GLSLANG", scratch.path(&name))],
            "run a.comp --json --expect sum=50000",
        );
        let report = ran.json();
        let found =
            report["findings"].as_array().expect("it is a list").iter().map(|it| &it["code"]);
        assert_eq!((&report["verdict"], json!(found.collect::<Vec<_>>())), (&json!("pass"), codes));
    }
}
