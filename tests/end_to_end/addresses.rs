//! Buffers that a shader reaches by address, against values that can be worked out by hand.

use libtest_mimic::Trial;
use serde_json::{Value, json};
use trace_format::{Record, RunOptions, Trace};
use wavedbg_spirv::Plan;

use crate::agreement::{assert_agreement, assert_valid, record_both, wave_sizes};
use crate::support::{Scratch, project, trials};

pub fn tests() -> Vec<Trial> {
    trials![
        pointers_pass_through_structs_groupshared_memory_and_buffers: Slangc,
        references_and_integers_lead_to_their_buffers: Glslang,
        a_device_follows_the_same_pointers: Vulkan + Slangc + Glslang + SpirvVal,
        a_wild_pointer_reads_zero_on_a_device_too: Vulkan + Glslang,
        a_bad_pointer_is_named_by_the_buffer_that_it_came_from: Slangc,
        an_overrun_into_the_next_buffer_is_out_of_bounds: Glslang,
        races_and_undefined_values_hold_through_pointers: Slangc,
        the_debugger_prints_and_follows_pointers: Slangc,
        a_pointer_that_one_dispatch_stores_holds_in_the_next: Slangc,
        a_slang_test_gives_pointers_handles_and_addresses_in_data: Slangc,
        an_array_of_arrays_of_buffers_is_one_array: Slangc,
    ]
}

fn pointers() -> String {
    let buffers = "table=iota:18 --buffer nodes=zeros:16 --buffer result=zeros:16 --buffer total=0";
    format!("'{}' --buffer {buffers}", project("tests/kernels/pointers.slang"))
}

fn references(shift: i32) -> String {
    let buffers =
        "source=iota:16 --buffer result=zeros:16 --buffer words=iota:16 --buffer turn=1,2,3,4";
    format!("'{}' --buffer {buffers} --set shift={shift}", project("tests/kernels/references.comp"))
}

/// A shader of four threads with the pointers `a` and `b`. Its body is on line 2.
fn shader(body: &str) -> Scratch {
    let head = "[numthreads(4, 1, 1)] void computeMain(uint i: SV_GroupIndex, uniform uint* a, uniform uint* b) {";
    Scratch::with("a.slang", format!("{head}\n{body}\n}}"))
}

fn only_finding(body: &str, options: &str) -> (Value, String) {
    let report =
        shader(body).run(&format!("run a.slang --buffer a=iota:4 {options} --json")).json();
    let [finding] = &report["findings"].as_array().unwrap()[..] else { panic!("{body}: {report}") };
    (finding["code"].clone(), finding["message"].as_str().unwrap().to_owned())
}

fn pointers_pass_through_structs_groupshared_memory_and_buffers() {
    // Thread i reads the node after node 15 - i, and node n weighs n + (n + 1) + (n + 2).
    let wanted: Vec<f32> = (0..16).map(|i| (3 * ((16 - i) % 16) + 3 + 12) as f32).collect();
    for size in [4, 32] {
        let report = Scratch::new()
            .run(&format!("run {} --wave-size {size} --json", pointers()))
            .exits(0)
            .json();
        assert_eq!(
            [&report["buffers"]["result"], &report["buffers"]["total"]],
            [&json!(wanted), &json!([120])]
        );
        assert_eq!(report["findings"], json!([]));
    }
}

fn references_and_integers_lead_to_their_buffers() {
    let report = Scratch::new().run(&format!("run {} --json", references(0))).exits(0).json();
    let result: Vec<f32> = (0..16).map(|i| i as f32 * 3.0 + 4.0).collect();
    let words: Vec<u32> = (0..16).map(|i| 2 * i).collect();
    assert_eq!(
        [&report["buffers"]["result"], &report["buffers"]["words"]],
        [&json!(result), &json!(words)]
    );
}

fn a_device_follows_the_same_pointers() {
    for (arguments, size) in
        [pointers(), references(0)].into_iter().zip(wave_sizes().into_iter().cycle())
    {
        let scratch = Scratch::new();
        let (report, diff) = record_both(&scratch, &arguments, size);
        assert_eq!(report["notices"], json!([]));
        assert_agreement(&diff);
        assert_valid(&scratch);
    }
}

fn a_wild_pointer_reads_zero_on_a_device_too() {
    for (shift, inside) in [(-3, 3..16), (400_000_000, 0..0)] {
        let line = format!("run {} --backend vulkan --json", references(shift));
        let read = |i: i32| if inside.contains(&i) { (i + shift) as f32 } else { 0.0 };
        let wanted: Vec<f32> = (0..16).map(|i| read(i) * 3.0 + 4.0).collect();
        assert_eq!(Scratch::new().run(&line).exits(0).json()["buffers"]["result"], json!(wanted));
    }
}

fn a_bad_pointer_is_named_by_the_buffer_that_it_came_from() {
    for (body, options, code, words) in [
        ("b[i] = a[i + 1];", "", "out-of-bounds", "`a+16` is out of bounds: `a` has 16 bytes"),
        ("b[i] = a[int(i) - 1];", "", "out-of-bounds", "`a-4` is out of bounds"),
        ("b[i] = a[i];", "--set b=null", "out-of-bounds", "the pointer is null"),
        ("b[i] = a[i];", "--set b=a+16", "out-of-bounds", "`a+16` is out of bounds"),
        ("b[i] = *(uint*)((uint64_t)a + i);", "", "misaligned-address", "`a+1` is no multiple"),
    ] {
        let (found, message) = only_finding(body, options);
        assert!(found == code && message.contains(words), "{body} {options}: {found} {message}");
    }
}

/// A program's own buffers may lie side by side.
fn an_overrun_into_the_next_buffer_is_out_of_bounds() {
    let scratch = Scratch::new();
    scratch.run(&format!("record {} -o t.wavetrace", references(1)));
    let mut dispatch = Trace::open(&scratch.path("t.wavetrace")).unwrap().dispatch;
    for (at, buffer) in dispatch.buffers.values_mut().iter_mut().enumerate() {
        let address = 0x7f00_0000_0000 + 64 * at as u64;
        buffer.address = Some(address);
        dispatch.push_constants[8 * at..][..8].copy_from_slice(&address.to_le_bytes());
    }
    let options = RunOptions { record: Record::Groups(Vec::new()), ..RunOptions::default() };
    let control =
        wavedbg_emulator::Control { threads: 1, progress: &Default::default(), watch: None };
    let outcome =
        wavedbg_emulator::run(&dispatch, &Plan::new(&dispatch).unwrap(), &options, control)
            .unwrap();
    let [finding] = &outcome.execution.findings[..] else {
        panic!("{:?}", outcome.execution.findings)
    };
    let words = "`source+64` is out of bounds: `source` has 64 bytes, and on a device it would reach `result`";
    assert!(finding.message.starts_with(words) && finding.count == 1, "{finding:?}");
}

fn races_and_undefined_values_hold_through_pointers() {
    let (code, message) = only_finding("a[i] = b[0] + 7;", "--set b=a+4");
    assert!(code == "data-race" && message.contains("`a[1]`"), "{message}");
    let (code, message) = only_finding("b[i] = WaveReadLaneAt(a[i], 9);", "");
    assert!(code == "inactive-lane-read" && message.contains("through a pointer"), "{message}");
}

fn the_debugger_prints_and_follows_pointers() {
    let commands = [
        "break 25",
        "continue",
        "print far",
        "print *far",
        "print far[-1]",
        "print table + 2",
        "print own",
        "print own->next.weight",
        "origin result[0]",
    ];
    let commands: String = commands.map(|command| format!(" -x '{command}'")).concat();
    let ran = Scratch::new().run(&format!("run {} --wave-size 4{commands}", pointers()));
    ran.exits(0)
        .says("far = table+48 in every lane\n*far = 12.0 in every lane\nfar[-1] = 11.0")
        .says("table + 2 = table+8 in")
        .says("own = [ nodes+0, nodes+16, nodes+32, nodes+48 ]")
        .says("own->next.weight = [ 6.0, 9.0, 12.0, 15.0 ]")
        .says("store nodes[0].weight = 3.0")
        .says("load 12.0 from table[12]");
}

fn a_pointer_that_one_dispatch_stores_holds_in_the_next() {
    let source = "[shader(\"compute\")][numthreads(4, 1, 1)]
        void link(uint i: SV_GroupIndex, uniform uint* values, uniform uint** links) { links[i] = values + 3 - i; }
        [shader(\"compute\")][numthreads(4, 1, 1)]
        void follow(uint i: SV_GroupIndex, uniform uint* target, uniform uint** links) { target[i] = *links[i]; *links[i] = i; }";
    let job = r#"shader = "a.slang"
        [buffers]
        values = "10,20,30,40"
        links = "zeros:4"
        reversed = "zeros:4"
        [[dispatch]]
        entry = "link"
        [[dispatch]]
        entry = "follow"
        bind = { target = "reversed" }
        [expect]
        reversed = "40,30,20,10"
        values = "3,2,1,0""#;
    let scratch = Scratch::with("a.slang", source);
    scratch.write("job.toml", job);
    let report = scratch.run("run job.toml --json").exits(0).json();
    assert_eq!([&report["verdict"], &report["findings"]], [&json!("pass"), &json!([])]);
    scratch.run("run job.toml -x 'dispatch 1' -x 'print links[1]'").exits(0).says("values+8");
}

fn a_slang_test_gives_pointers_handles_and_addresses_in_data() {
    let source = "//TEST:COMPARE_COMPUTE(filecheck-buffer=C): -vk -output-using-type
//TEST_INPUT: set leaf = ubuffer(data=[5 6], stride=4)
uniform int* leaf;
struct Branch { int* leaf; int add; }
//TEST_INPUT: set branch = ubuffer(data=[leaf 100 0], stride=4)
uniform Branch* branch;
//TEST_INPUT: set fixed = ubuffer(data=[7], stride=4)
uniform StructuredBuffer<int>.Handle fixed;
//TEST_INPUT: set loose = ubuffer(data=[8], stride=4)
uniform RWStructuredBuffer<int>.Handle loose;
//TEST_INPUT: ubuffer(data=[0 0], stride=4):out,name=result
uniform int* result;
[numthreads(1, 1, 1)] void computeMain() {
    loose[0] += 1;
    result[0] = branch.leaf[1] + branch.add;
    result[1] = fixed[0] * loose[0];
}
// C: 106
// C-NEXT: 63
";
    Scratch::with("a.slang", source).run("test a.slang").exits(0).says("1 passed");
}

fn an_array_of_arrays_of_buffers_is_one_array() {
    let source = "RWStructuredBuffer<int> parts[2][3]; RWStructuredBuffer<int> result;
        int last(RWStructuredBuffer<int> row[3]) { return row[2][0]; }
        [numthreads(1, 1, 1)] void computeMain() { for (int i = 0; i < 2; i++) result[i] = last(parts[i]); }";
    let line = "test a.slang --buffer parts[2]=20 --buffer parts[5]=50 --expect result=20,50";
    Scratch::with("a.slang", source).run(line).exits(0).says("1 passed");
}
